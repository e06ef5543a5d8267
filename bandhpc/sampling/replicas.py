"""The moving state of all ladders."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bandhpc.core.arrays import Booleans, Floats, Integers


@dataclass(frozen=True)
class Replicas:
    """Arrays over (slot, ladder). Slot 0 is the prior's, each warm rung has one, and the rest are at beta = 1.

    Several cold walkers to a ladder put the work where the kept draws come from. They take turns to swap.
    """

    z: Floats
    log_likelihood: Floats
    from_prior: Booleans  # has been at the hot end since it was last at the cold one

    @classmethod
    def joined(cls, tiles: Sequence[Replicas]) -> Replicas:
        return cls(
            *(np.concatenate(parts, axis=1) for parts in zip(*(t.arrays() for t in tiles), strict=True))
        )

    def arrays(self) -> tuple[Floats, Floats, Booleans]:
        return self.z, self.log_likelihood, self.from_prior

    def take(self, slots: Integers | slice, ladders: slice = slice(None)) -> Replicas:
        """A copy of these slots and ladders."""
        parts: list[Any] = [array[slots][:, ladders].copy() for array in self.arrays()]
        return Replicas(*parts)


def rows_of_slots(rungs: int, slots: int) -> Integers:
    """For each slot but the prior's, its row in the settings of the `rungs` above beta = 0."""
    return np.minimum(np.arange(slots - 1), rungs - 1)
