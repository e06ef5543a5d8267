"""From a table of runs to a validated emulator."""

import logging
from pathlib import Path

import numpy as np

from bandhpc.core.arrays import digest
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.paths import PathLike
from bandhpc.emulation.emulator import Emulator, Fit, read_fit
from bandhpc.emulation.folds import MANY_RUNS
from bandhpc.emulation.request import Focus, GroupsLike, Request, TransformLike
from bandhpc.emulation.screening import Screened, listed_runs, require_transformable, screen
from bandhpc.emulation.sketch import MOST_RUNS_UNSKETCHED
from bandhpc.emulation.wild import tamed_trial, wild_runs
from bandhpc.parallel.launch import Communicator
from bandhpc.parallel.ledger import Spending
from bandhpc.parallel.team import Team
from bandhpc.simulation.runs import Runs
from bandhpc.storage.files import as_output, check_writable
from bandhpc.storage.workspace import resumable

logger = logging.getLogger(__name__)


def emulate(
    runs: Runs,
    *,
    data: Data | None = None,
    components: int | None = None,
    transform: TransformLike = None,
    groups: GroupsLike = None,
    comm: Communicator | None = None,
    output: PathLike | None = None,
) -> Emulator:
    """Fit and cross-validate a principal-component Gaussian-process emulator. Collective over `comm`.

    The errors of `data` say how fine it must be. Cross-validation chooses the number of `components`. With
    `output` the emulator is saved there, and the same call resumes the fit or returns the finished one.

    `transform` is "log" or "sqrt": for all observables, as a list with an entry each, or as a dictionary from
    observables, groups or patterns such as "dN*". Predictions are in the outputs' own units all the same.

    Each of the `groups` of observables gets components of its own. They are True for the data's, a list with a
    name for each observable, or a dictionary from each group's name to its observables or patterns.
    """
    with resumable(comm, lambda: as_output(output)) as (team, workspace):
        request = Request.of(runs, data, components=components, transform=transform, groups=groups)
        description = request.description()
        team.require_same({"transform": None, "groups": None} | description)
        stored = (
            team.on_root(lambda: _stored_fit(workspace.output, digest(description))) if workspace else None
        )
        emulator = Emulator(stored or _fit(request, team), team)
        if workspace:
            team.on_root(lambda: None if stored else emulator.save(workspace.output))
            workspace.finished = True
        logger.info("The emulator has %d components; %s", emulator.components, emulator.validation)
        for warning in emulator.warnings:
            logger.warning("%s", warning)
        return emulator


def fit_runs(runs: Runs, data: Data | None, team: Team, *, focus: Focus) -> Fit:
    return _fit(Request.of(runs, data, focus=focus), team)


def usable_runs(request: Request) -> Screened:
    screened = screen(request.runs)
    require_transformable(screened, request.transforms, request.runs.observables)
    most_in_order = MANY_RUNS - 1 if request.data else MOST_RUNS_UNSKETCHED
    if len(screened.rows) <= most_in_order or request.focus:
        return screened
    # The first runs may stand for all, and a table may well be sorted.
    return screened.at(np.random.default_rng(0).permutation(len(screened.rows)))


def _fit(request: Request, team: Team) -> Fit:
    with Spending("emulator fits"):
        trial, left_out = tamed_trial(request, usable_runs(request), team)
        # With a focus, most runs lie where the emulator is meant to be rough.
        wild = trial.misses(wild_runs(trial) & (trial.near_data | (not request.focus)))
        runs = listed_runs(np.array(list(wild)))
        caution = (
            f"Far from what the other runs predict, yet fitted: {runs}. If they are sound, the runs are too sparse for "
            "the simulator there, and a fit to the data between them would be missed."
        )
        return trial.finish([caution] if wild else [], left_out | wild)


def _stored_fit(output: Path, fingerprint: str) -> Fit | None:
    if not output.is_file():
        check_writable(output)
        return None
    fit = read_fit(output)
    if fit.fingerprint != fingerprint:
        raise InputError(
            f"{output} holds an emulator of other runs, data or options. It is left as it is: remove it, or "
            "choose another output."
        )
    return fit
