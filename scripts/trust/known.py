"""A posterior with its exact answers, and the pieces that such problems share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Floats = NDArray[np.float64]
Indicator = Callable[[Floats], NDArray[np.bool_]]  # (B, p) -> (B,)
Prior = dict[str, Any]  # of independent SciPy distributions


@dataclass(frozen=True)
class Region:
    """A mode, or another part of the space, and the posterior's weight in it."""

    holds: Indicator
    weight: float


@dataclass(frozen=True)
class Known:
    """Where the answers ignore a prior's bounds, those cut off less than 1e-9 of the posterior."""

    log_likelihood: Callable[[Floats], Floats]  # (B, p) -> (B,)
    prior: Prior
    log_evidence: float
    mean: Floats  # (p,)
    sd: Floats  # (p,)
    unbounded_draws: Callable[[np.random.Generator, int], Floats]  # as if the prior had no bounds
    regions: Mapping[str, Region] = field(default_factory=dict)

    @property
    def dimension(self) -> int:
        return len(self.prior)

    def draws(self, rng: np.random.Generator, count: int) -> Floats:
        """Exact and independent, (count, p)."""
        low, high = np.transpose([each.support() for each in self.prior.values()])
        kept = np.empty((0, self.dimension))
        while len(kept) < count:
            more = self.unbounded_draws(rng, count - len(kept))
            kept = np.vstack([kept, more[((low < more) & (more < high)).all(axis=1)]])
        return kept


def normal(x: Floats, mean: Floats | float, sd: Floats | float) -> Floats:
    """ln of the density of independent normals along the last axis."""
    return (-(((x - mean) / sd) ** 2) / 2 - np.log(sd * np.sqrt(2 * np.pi))).sum(axis=-1)


def alike(dimension: int, marginal: Any) -> Prior:
    return {f"x{index}": marginal for index in range(dimension)}


def box(dimension: int, edge: float) -> Prior:
    return alike(dimension, stats.uniform(-edge, 2 * edge))
