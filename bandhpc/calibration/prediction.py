"""Distributions of predicted quantities."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bandhpc.core.arrays import Floats, positive_number
from bandhpc.core.names import Names


@dataclass(frozen=True)
class Band:
    """A model's weight at each of n points, with the bounds of its central 95%."""

    mean: Floats
    sd: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, draws: Floats, size: int) -> Band:
        summaries = draws.mean(axis=0), draws.std(axis=0), *np.quantile(draws, [0.025, 0.975], axis=0)
        return cls(*(np.broadcast_to(each, size).copy() for each in summaries))


@dataclass(frozen=True)
class Prediction:
    """A posterior predictive distribution of n quantities."""

    mean: Floats  # (n,)
    sd: Floats  # (n,)
    draws: Floats  # (draws, n)
    x: Floats | None = None
    names: Names | None = None
    weights: dict[str, Band] | None = None  # of a mixture's models

    def interval(self, level: float = 0.95) -> Floats:
        """The lower and upper bounds (2, n) of the central interval that holds this share of the draws."""
        tail = (1 - positive_number(level, "level", most=1)) / 2
        return np.quantile(self.draws, [tail, 1 - tail], axis=0)


def averaged(parts: Sequence[Prediction], shares: Floats, count: int, rng: np.random.Generator) -> Prediction:
    """The mixture of these. Its moments are exact sums, and its `count` draws come from each in proportion."""
    shares = shares / shares.sum()
    means, sds = (np.array([getattr(part, name) for part in parts]) for name in ("mean", "sd"))
    mean = np.tensordot(shares, means, 1)
    counts = np.diff(np.floor(count * np.append(0.0, shares.cumsum()).clip(max=1) + 0.5).astype(int))
    chosen = [
        part.draws[np.resize(rng.permutation(len(part.draws)), n)]
        for part, n in zip(parts, counts, strict=True)
    ]
    sd = np.sqrt(np.tensordot(shares, sds**2 + (means - mean) ** 2, 1))
    return Prediction(mean, sd, rng.permutation(np.concatenate(chosen)), parts[0].x, parts[0].names)
