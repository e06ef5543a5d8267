"""From a job and the user's options to a result, by way of the output file."""

import logging
import secrets
import time
from typing import cast

from bandhpc.calibration.jobs import Found, Job, Progress
from bandhpc.calibration.options import DEFAULT_CHAINS, Options
from bandhpc.calibration.result_file import Stored, write_stored
from bandhpc.calibration.resume import require_same_problem
from bandhpc.parallel.team import Team
from bandhpc.sampling.plan import Plan
from bandhpc.storage.files import check_writable

SAVE_SECONDS = 60.0

logger = logging.getLogger(__name__)


def solve(job: Job[Progress, Found], options: Options, team: Team, stored: Stored | None) -> Found:
    """`stored` is the run to go on from, if any. Whatever else the output holds is replaced."""
    output = options.output
    team.require_same(job.fingerprint() | options.plan | options.limits | {"output": output and output.name})
    if output and stored:
        require_same_problem(output, stored, job, options, team)
        progress = cast("Progress", stored.progress)
        if stored.result.settings["finished"] and job.satisfied(progress):
            logger.info("%s already holds this run, finished", output)
            return cast("Found", stored.result)
        logger.info("Continuing the run in %s from %d calls", output, stored.result.calls)
        team.on_root(lambda: check_writable(output))
    else:
        progress = job.start(_new_plan(job, options, team))
    saved_at = time.monotonic()

    def save(progress: Progress, *, finished: bool) -> Found:
        result = job.conclude(progress, finished=finished)
        if output:
            team.on_root(lambda: write_stored(output, Stored(result, progress)))
        return result

    def save_if_due(progress: Progress) -> None:
        nonlocal saved_at
        if output and team.on_root(lambda: time.monotonic() - saved_at > SAVE_SECONDS):
            save(progress, finished=False)
            saved_at = time.monotonic()

    return save(job.run(progress, save_if_due), finished=True)


def _new_plan(job: Job[Progress, Found], options: Options, team: Team) -> Plan:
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
