"""Reads the files that a study names, and refuses what can be refused before any computing."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bandhpc.cli.files.data import DataFiles
from bandhpc.cli.files.fixed import StudyPrediction
from bandhpc.cli.files.prior import read_prior_table
from bandhpc.cli.files.run_axes import Wanted
from bandhpc.cli.files.runs import RunTables, read_runs
from bandhpc.cli.keys.priors import joined
from bandhpc.cli.keys.section import located
from bandhpc.cli.keys.simulators import StudySimulator
from bandhpc.cli.study.discrepancies import StudyDiscrepancy, discrepancy_columns, read_discrepancy
from bandhpc.cli.study.study_file import SavedEmulator, Study, StudyModel
from bandhpc.core.arrays import Floats
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.prior import Prior
from bandhpc.emulation.emulator import Emulator
from bandhpc.models.discrepancy import Discrepancy
from bandhpc.simulation.runs import Runs
from bandhpc.storage.files import check_writable


@dataclass(frozen=True)
class EmulatorFit:
    runs: Runs
    options: dict[str, Any]  # for emulate


@dataclass(frozen=True)
class ModelInputs:
    prior: Prior
    discrepancy: StudyDiscrepancy | None
    source: EmulatorFit | Emulator | StudySimulator | Floats


@dataclass(frozen=True)
class Inputs:
    """Plain data, which one rank can read and send to the others."""

    data: Data | None
    models: list[ModelInputs]  # of those that the study needs, in its order


def read_inputs(study: Study) -> Inputs:
    _check_output(study)
    columns = [name for model in study.models for name in discrepancy_columns(model.discrepancy)]
    files = DataFiles(study.data, columns) if study.data else None
    data = files.data() if files else None
    return Inputs(data, [_read_model(study, model, data, files) for model in study.needed])


def _read_model(study: Study, model: StudyModel, data: Data | None, files: DataFiles | None) -> ModelInputs:
    prior, source, prior_place = model.prior, model.source, f"{study.file}, {model.key}.prior"
    if isinstance(prior, Path):
        prior, prior_place = read_prior_table(prior), str(prior)
    if "prior" in model.keys or "problem" not in model.keys:  # a problem's own is known once it is loaded
        prior = joined(prior, model.keys)
    discrepancy = read_discrepancy(model.discrepancy, files) if model.discrepancy and files else None

    if isinstance(source, SavedEmulator):
        return ModelInputs(prior, discrepancy, Emulator.load(source.file))
    if isinstance(source, StudySimulator):
        if source.options.get("takes_x") and (data is None or data.x is None):
            where = files.file if files else "[data]"
            raise InputError(f'{study.file}, {model.key}.takes_x: expected "x" in {where}, but found none.')
        return ModelInputs(prior, discrepancy, source)
    if data is None or files is None:
        raise InputError(
            f"{study.file}, {model.key}: it is given as tables, so there is nothing to simulate."
        )
    if isinstance(source, StudyPrediction):
        values, sd = source.at(data, files)
        if sd is not None and discrepancy:
            raise InputError(
                f'{study.file}, {model.key}.discrepancy: {source.source} gives "sd" too. Remove one.'
            )
        return ModelInputs(
            prior, discrepancy if sd is None else StudyDiscrepancy(Discrepancy, {"sd": sd}), values
        )
    return ModelInputs(
        prior, discrepancy, _read_fit(source, Wanted(prior.names, prior_place), data, files.file)
    )


def _read_fit(tables: RunTables, parameters: Wanted, data: Data, data_file: Path) -> EmulatorFit:
    observables = Wanted(data.names, str(data_file)) if data.names else None
    runs = read_runs(tables, parameters=parameters, observables=observables)
    with located(data_file):
        data.columns_in(runs.observables, runs.outputs.shape[1], str(tables.outputs[0]))
    return EmulatorFit(runs, tables.emulator_options)


def _check_output(study: Study) -> None:
    inputs = [file.resolve() for file in (study.file, *study.input_files())]
    with located(f"{study.file}, output"):
        if study.output.resolve() in inputs:
            raise InputError(f"{study.output} is one of the study's inputs. Choose another name.")
        check_writable(study.output)
