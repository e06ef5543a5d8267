"""What the scans under one frozen tuning have recorded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np
from numpy.typing import NDArray

from bandhpc.core.arrays import Floats

SERIES = ("z", "log_likelihood", "walker_log_weights", "draw_log_weights")


@dataclass(frozen=True)
class Trace:
    """Every `stride`-th scan, as arrays over (scan, slot, ladder).

    A log weight is ln of prior times likelihood over the cold reference, at a cold walker or at a draw from
    that reference.
    """

    z: Floats  # of the cold walkers
    log_likelihood: Floats  # of every slot
    walker_log_weights: Floats
    draw_log_weights: Floats
    scans: int
    stride: int
    round_trips: int

    @classmethod
    def side_by_side(cls, tiles: Sequence[Trace]) -> Trace:
        return _concatenated(tiles, axis=2)

    def followed_by(self, later: Trace) -> Trace:
        return replace(_concatenated([self, later], axis=0), scans=self.scans + later.scans)

    def thinned(self, stride: int) -> Trace:
        step = stride // self.stride
        z, log_likelihood, walkers, draws = (getattr(self, name)[step - 1 :: step] for name in SERIES)
        return Trace(z, log_likelihood, walkers, draws, self.scans, stride, self.round_trips)

    @property
    def walkers(self) -> int:
        return int(self.z.shape[1])

    @property
    def usual_weight(self) -> tuple[float, float]:
        """The median of the walkers' log weights, and half the range of the middle 68%."""
        low, middle, high = np.quantile(self.walker_log_weights, [0.16, 0.5, 0.84])
        return float(middle), float(high - low) / 2

    @property
    def cold_log_likelihood(self) -> Floats:
        return self.log_likelihood[:, -self.walkers :]

    @property
    def rung_log_likelihood(self) -> Floats:
        """With one walker standing for the cold rung."""
        return self.log_likelihood[:, : self.log_likelihood.shape[1] - self.walkers + 1]


def as_chains[Number: np.generic](series: NDArray[Number], chains: int) -> NDArray[Number]:
    """(scan, walker, ladder, ...) as (chain, draw, ...).

    A chain is the walkers of a group of ladders, end to end: each walker's draws stay in order, so that any
    tool sees their autocorrelation, and chains stay independent of each other.
    """
    return series.swapaxes(0, 2).reshape(chains, prod(series.shape[:3]) // chains, *series.shape[3:])


def _concatenated(parts: Sequence[Trace], axis: int) -> Trace:
    z, log_likelihood, walkers, draws = (
        np.concatenate([getattr(part, name) for part in parts], axis=axis) for name in SERIES
    )
    trips = sum(part.round_trips for part in parts)
    return Trace(z, log_likelihood, walkers, draws, parts[0].scans, parts[0].stride, trips)
