"""Reads the files that a study names, and refuses what can be refused before any computing."""

from dataclasses import dataclass
from pathlib import Path

from bandhpc.cli.data_files import read_data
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
    source: EmulatorFit | Emulator | StudySimulator


def read_inputs(study: Study) -> Inputs:
    _check_output(study)
    data = read_data(study.data, study.covariance) if study.data else None
    prior, source = study.model.prior, study.model.source
    prior_place = f"{study.file}, model.prior"
    if isinstance(prior, Path):
        prior, prior_place = read_prior_table(prior), str(prior)

    if isinstance(source, SavedEmulator):
        return Inputs(data, prior, Emulator.load(source.file))
    if isinstance(source, RunTables):
        if data is None or study.data is None:
            raise InputError(
                f"{study.file}, model: its runs are given as tables, so there is nothing to simulate."
            )
        return Inputs(data, prior, _read_fit(source, Wanted(prior.names, prior_place), data, study.data))
    if source.options.get("takes_x") and (data is None or data.x is None):
        raise InputError(
            f'{study.file}, model.takes_x: expected "x" in {study.data or "[data]"}, but found none.'
        )
    return Inputs(data, prior, source)


def _read_fit(tables: RunTables, parameters: Wanted, data: Data, data_file: Path) -> EmulatorFit:
    observables = Wanted(data.names, str(data_file)) if data.names else None
    runs = read_runs(
        tables.design, tables.outputs, tables.outputs_sd, parameters=parameters, observables=observables
    )
    with located(data_file):
        data.columns_in(runs.observables, runs.outputs.shape[1], str(tables.outputs))
    return EmulatorFit(runs, tables.components)


def _check_output(study: Study) -> None:
    named = (study.file, study.data, study.covariance, study.model.prior, *vars(study.model.source).values())
    with located(f"{study.file}, output"):
        if study.output.resolve() in [path.resolve() for path in named if isinstance(path, Path)]:
            raise InputError(f"{study.output} is one of the study's inputs. Choose another name.")
        check_writable(study.output)
