"""The sampler's main loop: start, tune in rounds that double, then extend one frozen run until it will do."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bandhpc.parallel.team import Team
from bandhpc.sampling.plan import Plan
from bandhpc.sampling.replicas import Replicas
from bandhpc.sampling.rounds import calls_a_scan, run_round
from bandhpc.sampling.schedule import DEFAULT_ESS, Round
from bandhpc.sampling.settings import Settings
from bandhpc.sampling.start import begin
from bandhpc.sampling.target import Calls, Target
from bandhpc.sampling.trace import Trace
from bandhpc.sampling.tuning import retune
from bandhpc.sampling.verdict import Diagnostics, diagnose

__all__ = ["DEFAULT_ESS", "State", "run_sampler"]

MOST_DRAWS = 2**16  # unless the target needs more; a longer run is thinned
LEAST_KEPT_SCANS = 64

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class State:
    """A run between rounds: the latest trace with its diagnostics, and all that is needed to go on."""

    plan: Plan
    settings: Settings
    replicas: Replicas
    next_round: Round
    calls: Calls
    trace: Trace
    diagnostics: Diagnostics


def run_sampler(
    target: Target,
    start: Plan | State,
    team: Team,
    *,
    ess: int,
    max_calls: int,
    keep: Callable[[State], None],
) -> State:
    """Run until the targets are met or the calls are spent. `keep` is offered the state after each round.

    A run that is extended later has the bits of one that was asked for more at once.
    """
    plan = start if isinstance(start, Plan) else start.plan
    most_draws = max(MOST_DRAWS, 8 * ess)

    def advance(
        settings: Settings, replicas: Replicas, calls: Calls, round_: Round, earlier: Trace | None
    ) -> State:
        walkers = plan.ladders * (len(replicas.z) - len(settings.betas))
        stride = _stride(round_.stop, max(most_draws // walkers, LEAST_KEPT_SCANS), earlier)
        outcome = run_round(target, plan, team, settings, replicas, round_, stride)
        trace = earlier.thinned(stride).followed_by(outcome.trace) if earlier else outcome.trace
        found = diagnose(trace, np.append(0.0, settings.betas), plan.chains, team)
        replicas, calls, following = outcome.replicas, calls + outcome.calls, round_.following(found, target)
        _report(round_, found, calls)
        if not following.extends:
            settings, replicas = retune(target, team, settings, outcome, found)
        return State(plan, settings, replicas, following, calls, trace, found)

    state = (
        start
        if isinstance(start, State)
        else advance(*begin(target, plan, team, max_calls), Round.afresh(), None)
    )
    while state.diagnostics.shortfalls(ess):
        cost = plan.ladders * calls_a_scan(len(state.replicas.z), len(state.settings.betas))
        round_ = state.next_round.within((max_calls - state.calls.total) // cost, state.trace.scans)
        if round_ is None:
            break
        keep(state)
        state = advance(
            state.settings, state.replicas, state.calls, round_, state.trace if round_.extends else None
        )
    return state


def _stride(scans: int, most_kept: int, earlier: Trace | None) -> int:
    stride = earlier.stride if earlier else 1
    while scans // stride > most_kept:
        stride *= 2
    return stride


def _report(round_: Round, found: Diagnostics, calls: Calls) -> None:
    logger.info(
        "Round %d (%s): %d rungs, %d scans, ESS %.0f, R-hat %.3f, %d round trips, ln Z = %.2f +- %.2f, %d calls",
        round_.number,
        "sampling" if round_.tuned_on else "tuning",
        len(found.betas),
        round_.stop,
        found.least_ess,
        found.r_hat.max(),
        found.round_trips,
        found.evidence.value,
        found.evidence.error,
        calls.total,
    )
