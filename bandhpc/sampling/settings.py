"""How the moves are set at each temperature. Settings are fixed within a round."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bandhpc.core.arrays import Floats, Integers
from bandhpc.sampling.peaks import Peaks
from bandhpc.sampling.reference import References

_ROW_ARRAYS = (
    "betas",
    "frames",
    "frozen",
    "metrics",
    "trajectories",
    "leapfrog_steps",
    "local_steps",
    "fresh_shares",
)


@dataclass(frozen=True)
class Doubts:
    """Why the search for modes may have missed some."""

    cut: bool = False  # short, by max_calls
    unresolved: tuple[int, ...] = ()  # coordinates in which the likelihood oscillates too fast


@dataclass(frozen=True)
class Settings:
    """Arrays have a row for each of S temperatures, from hot to cold."""

    betas: Floats  # all above 0
    references: References
    frames: Floats  # (S, d, d), factors of the covariance within a mode
    frozen: Floats  # for the force
    metrics: Floats  # (S, d, d), factors of the inverse mass matrices
    trajectories: Floats  # the lengths to aim for
    leapfrog_steps: Floats
    local_steps: Floats
    fresh_shares: Floats  # of the mixture moves
    peaks: Peaks  # of the posterior, for every row
    leapfrogs: int
    hamiltonian_share: float  # of the scans
    doubts: Doubts = Doubts()

    @classmethod
    def stacked(cls, parts: Sequence[Settings]) -> Settings:
        """What all rows have in common comes from the last part."""
        rows: dict[str, Any] = {n: np.concatenate([getattr(part, n) for part in parts]) for n in _ROW_ARRAYS}
        return replace(parts[-1], references=References.joined([part.references for part in parts]), **rows)

    def take(self, rows: Integers) -> Settings:
        taken: dict[str, Any] = {name: getattr(self, name)[rows] for name in _ROW_ARRAYS}
        return replace(self, references=self.references.take(rows), **taken)
