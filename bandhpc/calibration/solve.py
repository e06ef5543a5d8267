"""From a job and the user's options to a result, by way of the output file."""

import logging
import secrets
import time
from dataclasses import asdict, replace
from typing import Any, cast

import numpy as np

from bandhpc.calibration.average import Average
from bandhpc.calibration.checkpoints import Saver
from bandhpc.calibration.jobs import Job
from bandhpc.calibration.options import DEFAULT_CHAINS, Options
from bandhpc.calibration.result import Result
from bandhpc.calibration.result_file import Stored
from bandhpc.calibration.resume import earlier_plan, require_same_problem
from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.parallel.ledger import seconds_spent
from bandhpc.parallel.team import Team
from bandhpc.sampling.averaging import Survey
from bandhpc.sampling.plan import Plan
from bandhpc.sampling.state import State
from bandhpc.sampling.target import Target
from bandhpc.storage import memo
from bandhpc.storage.files import check_writable
from bandhpc.storage.workspace import Workspace

logger = logging.getLogger(__name__)


def solve[Progress: (State, Survey), Found: (Result, Average)](
    job: Job[Progress, Found],
    options: Options,
    team: Team,
    workspace: Workspace | None,
    stored: Stored | None,
    rehearsed: Progress | None = None,
) -> Found:
    """`stored` is the run to go on from, if any. Whatever else the output holds is replaced.

    `rehearsed` is what `run_unsaved` gave for this very job, and need not be made again.
    """
    team.require_same(job.fingerprint() | options.plan | options.limits)
    for problem, target in zip(job.problems, job.targets, strict=True):
        _try_on_every_rank(target, problem.trial_points(), team)
    if workspace is None:
        return _timed(job.conclude(rehearsed or run_unsaved(job, options, team), finished=True), team)

    progress = cast("Progress", stored.progress) if stored else None
    afresh = False
    if stored and progress:
        require_same_problem(workspace.output, stored, job, options, team)
        cut = any(state.settings.doubts.cut for state in job.states(progress))
        afresh = cut and options.limits["max_calls"] > stored.result.settings["max_calls"]
        if (
            stored.result.settings["finished"]
            and job.satisfied(progress)
            and not afresh
            and not any(team.allgather(workspace.damaged))
        ):
            logger.info("%s already holds this run, finished", workspace.output)
            workspace.finished = True
            return cast("Found", stored.result)
        if afresh:
            logger.info("Starting the run in %s afresh, with a whole search for modes", workspace.output)
        else:
            logger.info("Continuing the run in %s from %d calls", workspace.output, stored.result.calls)
        team.on_root(lambda: check_writable(workspace.output))
    earlier = earlier_plan(workspace, job, options, team)
    plan = progress.plan if progress else earlier or _new_plan(job, options, team)
    rehearsed = rehearsed if rehearsed and rehearsed.plan == plan else None
    header = {"problem": job.fingerprint(), "plan": asdict(plan), "saved": stored is not None}
    team.on_root(lambda: workspace.write_header(header))
    workspace.claimed = True

    keeper = _Keeper(job, workspace, team, progress)
    with memo.using(memo.likelihoods, workspace.likelihoods):
        progress = job.run((None if afresh else progress) or rehearsed or job.start(plan), keeper.keep)
    keeper.offer(progress)
    result = _timed(job.conclude(progress, finished=True), team)
    team.on_root(lambda: keeper.finish(Stored(result, progress)))
    workspace.finished = True
    return result


def run_unsaved[Progress: (State, Survey)](job: Job[Progress, Any], options: Options, team: Team) -> Progress:
    with memo.likelihoods.set(None):  # not that of a run whose simulator has called this one
        return job.run(job.start(_new_plan(job, options, team)), lambda _: None)


class _Keeper[Progress: (State, Survey)]:
    """Holds the latest state between rounds, to save when that is due or the run is stopped."""

    def __init__(
        self, job: Job[Progress, Any], workspace: Workspace, team: Team, saved: Progress | None
    ) -> None:
        self._job: Job[Progress, Any] = job
        self._workspace, self._team, self._saver = workspace, team, Saver(workspace)
        self._saved: Progress | None = saved
        self._latest: Progress | None = saved
        self._first: tuple[float, int] | None = None  # the time and the calls, from which to judge the pace
        workspace.on_stop = self._save

    def offer(self, progress: Progress) -> None:
        self._latest = progress

    def keep(self, progress: Progress) -> None:
        self.offer(progress)
        if self._team.on_root(self._attend):
            self._workspace.likelihoods.forget()

    def finish(self, stored: Stored) -> None:
        self._saver.write(stored)
        self._saved = self._latest

    def _attend(self) -> bool:
        assert self._latest is not None
        outlook, status = self._job.outlook(self._latest), self._workspace.status
        self._first = began, calls = self._first or (time.time(), outlook.calls)
        status.diagnostics, status.estimated, status.seconds_left = outlook.lines, time.time(), None
        if outlook.calls_left is not None and outlook.calls > calls:
            status.seconds_left = outlook.calls_left * (time.time() - began) / (outlook.calls - calls)
        status.write(self._workspace.status_file)
        if saved := self._saver.due() and self._save():
            self._workspace.drop_likelihoods()
        return saved

    def _save(self) -> bool:
        """It needs no other rank: an unfinished result has no predictions."""
        latest = self._latest
        if latest is None or latest is self._saved:
            return False
        if self._saver.checkpoint(lambda: Stored(self._job.conclude(latest, finished=False), latest)):
            self._saved = latest
        return self._saved is latest


def _try_on_every_rank(target: Target, z: Floats, team: Team) -> None:
    """So that a model which does not fit the data, or differs between ranks, is refused before any is sampled."""
    with team.in_groups(target.ranks):
        found = np.fmax(team.map(lambda _: target.log_likelihood(z)[0], range(team.group.count)), -np.inf)
    for group in np.flatnonzero(~np.isclose(found, found[0], rtol=1e-6, atol=1e-4))[:1]:
        raise InputError(
            f"{target.label}The model must be the same on every rank, but at one theta ln L is {found[0]:.9g} on "
            f"rank 0 and {found[group]:.9g} on rank {group * (target.ranks or 1)}. Do all ranks have its inputs? If "
            "it is stochastic, seed it through takes_seed."
        )


def _timed[Found: (Result, Average)](result: Found, team: Team) -> Found:
    ledgers = team.allgather(seconds_spent())
    activities = sorted({activity for ledger in ledgers for activity in ledger})
    return replace(result, seconds={name: [each.get(name, 0.0) for each in ledgers] for name in activities})


def _new_plan(job: Job[Any, Any], options: Options, team: Team) -> Plan:
    seed, chains = options.plan["seed"], options.plan["chains"] or DEFAULT_CHAINS
    groups = max(team.size // (target.ranks or 1) for target in job.targets)
    plan = Plan.make(
        job.targets[0],
        seed=team.on_root(lambda: secrets.randbits(32)) if seed is None else seed,
        chains=chains,
        tiles=options.plan["tiles"] or Plan.tiles_for(groups, chains),
    )
    logger.info(
        "Plan: %d ladders in %d tiles over %d ranks. To repeat it: seed=%d, chains=%d, tiles=%d",
        *(plan.ladders, plan.tiles, team.size, plan.seed, plan.chains, plan.tiles),
    )
    return plan
