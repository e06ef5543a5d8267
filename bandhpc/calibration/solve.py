"""From a problem and the user's options to a result, by way of the output file."""

import logging
import secrets
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bandhpc.calibration.conclude import conclude
from bandhpc.calibration.problem import Problem
from bandhpc.calibration.result import Result
from bandhpc.calibration.result_file import Stored, write_stored
from bandhpc.calibration.resume import stored_run
from bandhpc.core.arrays import whole_number
from bandhpc.core.errors import InputError
from bandhpc.core.prior import Prior
from bandhpc.parallel.launch import refuse_split_launch
from bandhpc.parallel.team import Communicator, Team
from bandhpc.sampling.plan import Plan
from bandhpc.sampling.sampler import State, run_sampler
from bandhpc.sampling.target import Target
from bandhpc.storage.files import as_output, check_writable

DEFAULT_CHAINS = 4
DEFAULT_CALLS = 20_000_000
CALLS_AN_ESS = 2000  # raises the default limit for a high target
MOST_ESS = 1_000_000
MOST_CHAINS = 4096
MOST_PARAMETERS = 500
SAVE_SECONDS = 60.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    plan: dict[str, int | None]  # None where the user left it open
    ess: int
    max_calls: int
    output: Path | None

    @classmethod
    def checked(
        cls,
        seed: Any,
        ess: Any,
        output: Any,
        chains: Any,
        max_calls: Any,
        tiles: Any,
        comm: Communicator | None,
    ) -> "Options":
        def optional(value: object, what: str, least: int, most: int | None = None) -> int | None:
            return None if value is None else whole_number(value, what, least=least, most=most)

        ess = whole_number(ess, "ess", least=1, most=MOST_ESS)
        plan = {
            "seed": optional(seed, "seed", 0),
            "chains": optional(chains, "chains", 2, MOST_CHAINS),
            "tiles": optional(tiles, "tiles", 1, 2**20),
        }
        max_calls = optional(max_calls, "max_calls", 1) or max(DEFAULT_CALLS, CALLS_AN_ESS * ess)
        if output is not None:
            refuse_split_launch(comm)
        return cls(plan, ess, max_calls, as_output(output))


def check_size(prior: Prior) -> None:
    if len(prior) > MOST_PARAMETERS:
        raise InputError(f"The prior has {len(prior)} parameters, but the limit is {MOST_PARAMETERS}.")


def solve(problem: Problem, options: Options, team: Team, *, resume: bool = True) -> Result:
    """Without `resume`, whatever the output holds is replaced."""
    check_size(problem.prior)
    output, ess, target = options.output, options.ess, problem.target()
    limits = {"ess": ess, "max_calls": options.max_calls}
    team.require_same(problem.fingerprint() | options.plan | limits | {"output": output and output.name})
    stored = stored_run(output, problem, options.plan, team) if output and resume else None
    if stored and stored.result.settings["finished"] and not stored.state.diagnostics.shortfalls(ess):
        logger.info("%s already holds this run, finished", output)
        return stored.result
    if output and stored:
        logger.info("Continuing the run in %s from %d calls", output, stored.result.calls)
        team.on_root(lambda: check_writable(output))
    start = stored.state if stored else _new_plan(target, options, team)
    saved_at = time.monotonic()

    def save(state: State, *, finished: bool) -> Result:
        result = conclude(problem, state, limits, team, finished=finished)
        if output:
            team.on_root(lambda: write_stored(output, Stored(result, state)))
        return result

    def save_if_due(state: State) -> None:
        nonlocal saved_at
        if output and team.on_root(lambda: time.monotonic() - saved_at > SAVE_SECONDS):
            save(state, finished=False)
            saved_at = time.monotonic()

    return save(run_sampler(target, start, team, keep=save_if_due, **limits), finished=True)


def _new_plan(target: Target, options: Options, team: Team) -> Plan:
    seed = options.plan["seed"]
    plan = Plan.make(
        target,
        seed=team.on_root(lambda: secrets.randbits(32)) if seed is None else seed,
        chains=options.plan["chains"] or DEFAULT_CHAINS,
        tiles=options.plan["tiles"],
        ranks=team.group.count,
    )
    logger.info(
        "Plan: %d ladders in %d tiles over %d ranks. To repeat it: seed=%d, chains=%d, tiles=%d",
        *(plan.ladders, plan.tiles, team.size, plan.seed, plan.chains, plan.tiles),
    )
    return plan
