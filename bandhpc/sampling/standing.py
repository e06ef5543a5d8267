"""What each model of an average still owes, given how probable it is."""

from collections.abc import Sequence

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.sampling.odds import Jumps, Probabilities
from bandhpc.sampling.state import State
from bandhpc.sampling.verdict import MOST_DISAGREEMENT, MOST_EVIDENCE_ERROR

MAJOR = 0.01  # from this probability on, a model's posterior is wanted too
NEGLIGIBLE = 1e-4  # below this, a model need not show round trips
HOPELESS = 1e-30  # below this, a model that will not mix is given up
PATIENCE = 4  # rounds, for such a model
LOG_PRECISION = 0.01  # the relative error of ln P that will do
MOST_JUMP_ERROR = 0.3


class Standing:
    def __init__(self, states: Sequence[State], weights: Floats, ess: int) -> None:
        self._states, self._ess = states, ess
        self.probabilities = Probabilities.of([state.diagnostics.evidence for state in states], weights)
        self._at_most = self.probabilities.at_most()
        self.possible: list[int] = np.flatnonzero(np.isfinite(self.probabilities.logs)).tolist()

    def is_major(self, model: int) -> bool:
        return bool(self._at_most[model] > MAJOR)

    def matters(self, model: int) -> bool:
        return bool(self._at_most[model] > HOPELESS)

    def to_visit(self) -> list[int]:
        """The models for the chains over the index: those that matter, and at least the best two."""
        best = np.argsort(-self.probabilities.logs, kind="stable")[:2]
        return [model for model in self.possible if self.matters(model) or model in best]

    def shortfalls(self, model: int, names: Sequence[str] | None = None) -> list[str]:
        """A sentence for each target that this model does not meet."""
        state, at_most = self._states[model], self._at_most[model]
        found = state.diagnostics
        if self.is_major(model) or not state.dimension:
            return found.shortfalls(self._ess, names)
        if not self.matters(model) and state.next_round.number > PATIENCE:
            return []
        tolerance = max(MOST_EVIDENCE_ERROR, -LOG_PRECISION * self.probabilities.logs[model])
        missing = found.evidence_shortfalls(tolerance, round_trips=at_most > NEGLIGIBLE)
        # During tuning a reference flatters the walkers that it was fitted to.
        return missing + ["The chains are still being tuned."] * (not state.next_round.extends)

    def disagreements(self, jumps: Jumps | None) -> dict[int, str]:
        """For each model whose Bayes factor differs between the jumps and its own ladders, how it does."""
        if jumps is None:
            return {}
        found, best = {}, self._states[jumps.best].diagnostics
        for model in filter(self.matters, self.possible):
            own, jumped, error = (
                self._states[model].diagnostics,
                jumps.log_bayes_factors[model],
                jumps.errors[model],
            )
            for method, ours, theirs in (
                ("stepping stones", own.stepping_stones, best.stepping_stones),
                ("bridge sampling", own.bridge, best.bridge),
            ):
                value, joint = ours.value - theirs.value, np.hypot(ours.error, theirs.error)
                if abs(jumped - value) > MOST_DISAGREEMENT * np.hypot(error, joint) + 1e-3:
                    found[model] = (
                        f"{jumped:.2f} +- {error:.2f} by jumps, but {value:.2f} +- {joint:.2f} by {method}"
                    )
        return found

    def unchecked(self, jumps: Jumps) -> list[int]:
        """The probable models that the jumps have not measured well enough to check."""
        return [
            model for model in filter(self.is_major, self.possible) if jumps.errors[model] > MOST_JUMP_ERROR
        ]
