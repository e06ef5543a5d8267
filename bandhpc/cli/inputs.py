"""Reads the files that a study names, and refuses what can be refused before any computing."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bandhpc.cli.data_files import DataFiles
from bandhpc.cli.discrepancies import StudyDiscrepancy, discrepancy_columns, read_discrepancy
from bandhpc.cli.priors import read_prior_table
from bandhpc.cli.run_files import Wanted, read_runs
from bandhpc.cli.section import located
from bandhpc.cli.simulators import StudySimulator
from bandhpc.cli.study import RunTables, SavedEmulator, Study
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.prior import Prior
from bandhpc.emulation.emulator import Emulator
from bandhpc.simulation.runs import Runs
from bandhpc.storage.files import check_writable


@dataclass(frozen=True)
class EmulatorFit:
    runs: Runs
    components: int | None


@dataclass(frozen=True)
class Inputs:
    """Plain data, which one rank can read and send to the others."""

    data: Data | None
    prior: Prior
    discrepancy: StudyDiscrepancy | None
    source: EmulatorFit | Emulator | StudySimulator


def read_inputs(study: Study) -> Inputs:
    _check_output(study)
    stated = study.model.discrepancy
    files = DataFiles(study.data, discrepancy_columns(stated)) if study.data else None
    data = files.data() if files else None
    prior, source = study.model.prior, study.model.source
    prior_place = f"{study.file}, model.prior"
    if isinstance(prior, Path):
        prior, prior_place = read_prior_table(prior), str(prior)
    inputs = partial(Inputs, data, prior, read_discrepancy(stated, files) if stated and files else None)

    if isinstance(source, SavedEmulator):
        return inputs(Emulator.load(source.file))
    if isinstance(source, RunTables):
        if data is None or files is None:
            raise InputError(
                f"{study.file}, model: its runs are given as tables, so there is nothing to simulate."
            )
        return inputs(_read_fit(source, Wanted(prior.names, prior_place), data, files.file))
    if source.options.get("takes_x") and (data is None or data.x is None):
        raise InputError(
            f'{study.file}, model.takes_x: expected "x" in {files.file if files else "[data]"}, but found none.'
        )
    return inputs(source)


def _read_fit(tables: RunTables, parameters: Wanted, data: Data, data_file: Path) -> EmulatorFit:
    observables = Wanted(data.names, str(data_file)) if data.names else None
    runs = read_runs(
        tables.design, tables.outputs, tables.outputs_sd, parameters=parameters, observables=observables
    )
    with located(data_file):
        data.columns_in(runs.observables, runs.outputs.shape[1], str(tables.outputs))
    return EmulatorFit(runs, tables.components)


def _check_output(study: Study) -> None:
    data = [study.data.path(key) for key in ("file", "covariance") if key in study.data] if study.data else []
    named = (study.file, *data, study.model.prior, *vars(study.model.source).values())
    with located(f"{study.file}, output"):
        if study.output.resolve() in [path.resolve() for path in named if isinstance(path, Path)]:
            raise InputError(f"{study.output} is one of the study's inputs. Choose another name.")
        check_writable(study.output)
