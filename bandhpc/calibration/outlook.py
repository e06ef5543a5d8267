"""How a run stands, and how much is left of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from bandhpc.sampling.rounds import calls_a_scan
from bandhpc.sampling.state import State
from bandhpc.sampling.verdict import LEAST_ROUND_TRIPS, MOST_EVIDENCE_ERROR


@dataclass(frozen=True)
class Outlook:
    lines: list[str]
    calls: int
    calls_left: float | None  # unknown until tuning is over

    @classmethod
    def of(cls, unfinished: Sequence[tuple[str, State]], calls: int, ess: int, max_calls: int) -> Outlook:
        """From the names and states of the models that have yet to meet their targets."""
        lines = [
            f"{name}: after round {state.next_round.number - 1}, {state.diagnostics.headline()}"
            for name, state in unfinished
        ]
        if not all(state.tuned for _, state in unfinished):
            return cls(lines, calls, None)
        return cls(
            lines, calls, min(sum(_calls_left(state, ess) for _, state in unfinished), max_calls - calls)
        )


def _calls_left(state: State, ess: int) -> float:
    """Effective draws and round trips grow in proportion to the scans, and the error of ln Z falls as their root."""
    found, following = state.diagnostics, state.next_round
    growth = max(
        ess / max(found.least_ess, 1.0),
        min(found.evidence.error / MOST_EVIDENCE_ERROR, 10.0) ** 2,
        LEAST_ROUND_TRIPS / (found.round_trips + 1),
    )
    scans = max(growth * state.trace.scans, following.stop) - following.start
    return scans * state.plan.ladders * calls_a_scan(len(state.replicas.z), len(state.settings.betas))
