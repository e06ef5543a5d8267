"""The sampler's main loop: anneal, tune in rounds that double, then extend one frozen run until it will do."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from bandhpc.parallel.team import Team
from bandhpc.sampling.annealing import anneal
from bandhpc.sampling.plan import Plan
from bandhpc.sampling.replicas import Replicas
from bandhpc.sampling.rounds import Outcome, Round, calls_a_scan, run_round
from bandhpc.sampling.settings import Settings
from bandhpc.sampling.target import Calls, Target
from bandhpc.sampling.trace import Trace
from bandhpc.sampling.tuning import retune
from bandhpc.sampling.verdict import Diagnostics, diagnose

DEFAULT_ESS = 1000
FIRST_SCANS = 12
GROWTH = 0.3  # of a frozen run, by each round that extends it
STALE = 16  # times the run that it was tuned on: a run this long that falls short is tuned again
MOST_DRAWS = 2**16

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Schedule:
    """What the next round is to do."""

    number: int
    scans: int
    extends: bool  # the trace, since the settings have not changed
    tuned_on: int  # scans, or 0 while the settings are provisional


@dataclass(frozen=True)
class State:
    """A run between rounds: the latest trace with its diagnostics, and all that is needed to go on."""

    plan: Plan
    settings: Settings
    replicas: Replicas
    schedule: Schedule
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

    Tuning and the lengths of rounds do not depend on `ess`, so a run that is extended later has the bits of
    one that was asked for more at once.
    """
    most_draws = max(MOST_DRAWS, 8 * ess)
    if isinstance(start, Plan):
        settings, replicas, calls = anneal(target, start, team, max_calls)
        schedule = Schedule(1, FIRST_SCANS, extends=False, tuned_on=0)
        state = _advance(target, team, start, settings, replicas, schedule, calls, None, most_draws)
    else:
        state = start
    while state.diagnostics.shortfalls(ess) and (schedule_ := _affordable(state, max_calls)):
        keep(state)
        earlier = state.trace if schedule_.extends else None
        state = _advance(
            target,
            team,
            state.plan,
            state.settings,
            state.replicas,
            schedule_,
            state.calls,
            earlier,
            most_draws,
        )
    return state


def _affordable(state: State, max_calls: int) -> Schedule | None:
    """The next round, cut to the calls that are left. None if that would give less than there is."""
    cost = state.plan.ladders * calls_a_scan(len(state.replicas.z), len(state.settings.betas))
    scans = min(state.schedule.scans, (max_calls - state.calls.total) // cost)
    least = state.schedule.scans if state.schedule.extends else state.trace.scans
    return replace(state.schedule, scans=scans) if scans >= min(least, state.schedule.scans) else None


def _advance(
    target: Target,
    team: Team,
    plan: Plan,
    settings: Settings,
    replicas: Replicas,
    schedule: Schedule,
    calls: Calls,
    earlier: Trace | None,
    most_draws: int,
) -> State:
    first = earlier.scans if earlier else 0
    stride, walkers = earlier.stride if earlier else 1, len(replicas.z) - len(settings.betas)
    while (first + schedule.scans) // stride > max(most_draws // (walkers * plan.ladders), 4 * FIRST_SCANS):
        stride *= 2
    round_ = Round(schedule.number, range(first, first + schedule.scans), stride)

    outcome = run_round(target, plan, team, settings, replicas, round_)
    trace = earlier.thinned(stride).followed_by(outcome.trace) if earlier else outcome.trace
    diagnostics = diagnose(trace, np.append(0.0, settings.betas), plan.chains, team)
    state = State(plan, settings, outcome.replicas, schedule, calls + outcome.calls, trace, diagnostics)
    _report(state)
    return _scheduled(state, target, team, outcome)


def _scheduled(state: State, target: Target, team: Team, outcome: Outcome) -> State:
    """The state with its next round decided, and retuned if that is called for."""
    schedule, scans, diagnostics = state.schedule, state.trace.scans, state.diagnostics
    # A reference has d^2 / 2 numbers to learn. A force makes up for a rough one.
    needed = max(100, 4 * target.dimension) if target.force else max(300, target.dimension**2)
    learnt = float(np.median(diagnostics.bulk_ess)) >= needed and diagnostics.least_ess >= needed / 4
    stale = scans >= STALE * schedule.tuned_on and diagnostics.shortfalls(DEFAULT_ESS)
    if schedule.tuned_on and learnt and not stale:
        more = max(ceil(GROWTH * scans), FIRST_SCANS)
        return replace(state, schedule=Schedule(schedule.number + 1, more, True, schedule.tuned_on))
    settings, replicas = retune(target, team, state.settings, outcome, diagnostics)
    length = scans // 2 if schedule.tuned_on and learnt else (3 if learnt else 2) * scans
    following = Schedule(schedule.number + 1, length, False, scans // 4 * 4 if learnt else 0)
    return replace(state, settings=settings, replicas=replicas, schedule=following)


def _report(state: State) -> None:
    found = state.diagnostics
    logger.info(
        "Round %d (%s): %d rungs, %d scans, ESS %.0f, R-hat %.3f, %d round trips, ln Z = %.2f +- %.2f, %d calls",
        state.schedule.number,
        "sampling" if state.schedule.tuned_on else "tuning",
        len(found.betas),
        state.trace.scans,
        found.least_ess,
        found.r_hat.max(),
        found.round_trips,
        found.evidence.value,
        found.evidence.error,
        state.calls.total,
    )
