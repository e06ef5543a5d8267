"""The sampler's main loop: start, tune in rounds that double, then extend one frozen run until it will do."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bandhpc.parallel.team import Team
from bandhpc.sampling.discovery import discover
from bandhpc.sampling.plan import Plan
from bandhpc.sampling.rounds import calls_a_scan, run_round
from bandhpc.sampling.schedule import FIRST_SCANS, Round
from bandhpc.sampling.shared_likelihood import SharedLikelihood
from bandhpc.sampling.start import begin
from bandhpc.sampling.state import Ladders, State, exact_state
from bandhpc.sampling.tails import kurtosis, tail_thinness
from bandhpc.sampling.target import Calls, Target
from bandhpc.sampling.trace import Trace
from bandhpc.sampling.tuning import retune
from bandhpc.sampling.verdict import Diagnostics, Earlier, diagnose

MOST_DRAWS = 2**16  # unless the target needs more; a longer run is thinned
LEAST_KEPT_SCANS = 64

logger = logging.getLogger(__name__)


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
    sampler = Sampler(target, team, ess)
    state = start if isinstance(start, State) else sampler.start(start, max_calls)
    while state.diagnostics.shortfalls(ess) and affordable(state, calls := max_calls - state.calls.total):
        keep(state)
        state = sampler.advance(state, calls)
    return state


def affordable(state: State, calls: int) -> Round | None:
    """The next round, as far as these calls pay for it."""
    cost = state.plan.ladders * calls_a_scan(len(state.replicas.z), len(state.settings.betas))
    return state.next_round.within(calls // cost, state.trace.scans)


@dataclass(frozen=True)
class Sampler:
    """Takes one target from state to state. Collective."""

    target: Target
    team: Team
    ess: int

    def start(self, plan: Plan, max_calls: int) -> State:
        with self.team.in_groups(self.target.ranks):
            if not self.target.dimension:
                (value,) = self.team.map(self.target.log_likelihood, [np.zeros((1, 0))])
                return exact_state(plan, float(np.fmax(value[0], -np.inf)))
            ladders, tuned = begin(self.target, plan, self.team, max_calls)
            first = Round.afresh(tuned_on=FIRST_SCANS * tuned)
            return self._run(ladders, first, None, Earlier(), max_calls - ladders.calls.total)

    def advance(self, state: State, calls: int) -> State:
        """By the next round, which these calls must pay for in part at least."""
        round_ = affordable(state, calls)
        assert round_ is not None
        with self.team.in_groups(self.target.ranks):
            if round_.extends:
                return self._run(state, round_, state.trace, state.diagnostics.before_tuning, calls)
            # An emulator is smooth, so it has no funnel of its own.
            warps = None if self.target.force else state.settings.references.warps
            before = Earlier.of(state.trace, state.diagnostics, warps)
            return self._run(state, round_, None, before, calls)

    def _run(
        self, ladders: Ladders, round_: Round, earlier: Trace | None, before_tuning: Earlier, most_calls: int
    ) -> State:
        target, team, plan, settings = self.target, self.team, ladders.plan, ladders.settings
        walkers = plan.ladders * (len(ladders.replicas.z) - len(settings.betas))
        most_scans = max(max(MOST_DRAWS, 8 * self.ess) // walkers, LEAST_KEPT_SCANS)
        stride = _stride(round_.stop, most_scans, earlier)
        record = run_round(target, plan, team, settings, ladders.replicas, round_, stride)
        trace = earlier.thinned(stride).followed_by(record.trace) if earlier else record.trace
        betas = np.append(0.0, settings.betas)
        found = diagnose(trace, betas, plan.chains, team, before_tuning)
        found = replace(found, kurtosis=kurtosis(record, betas, trace, target))
        if not target.force:  # which takes replicas into the tails whatever the reference is
            found = replace(found, tail_thinness=tail_thinness(trace))
        likelihood = SharedLikelihood(target, plan, team)
        if peaks := discover(
            likelihood, target, settings, record, found.evidence.value, most_calls - record.calls.total
        ):
            settings, found = replace(settings, peaks=peaks), replace(found, new_mode=True)
        replicas, calls = record.replicas, ladders.calls + record.calls + likelihood.calls
        following = round_.following(found, target, int(np.count_nonzero(settings.references.weights[-1])))
        _report(target, round_, found, calls)
        if not following.extends:
            settings, replicas = retune(target, team, settings, record, found)
        return State(plan, settings, replicas, calls, following, trace, found)


def _stride(scans: int, most_kept: int, earlier: Trace | None) -> int:
    stride = earlier.stride if earlier else 1
    while scans // stride > most_kept:
        stride *= 2
    return stride


def _report(target: Target, round_: Round, found: Diagnostics, calls: Calls) -> None:
    logger.info(
        "%sRound %d (%s): %d rungs, %d scans, %s, %d calls",
        target.label,
        round_.number,
        "sampling" if round_.tuned_on else "tuning",
        len(found.betas),
        round_.stop,
        found.headline(),
        calls.total,
    )
