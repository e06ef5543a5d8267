"""k fitted Gaussian processes on one design, evaluated together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.emulation.process import JITTER, Training, distance_factors, inverse_factor, matern
from bandhpc.emulation.sketch import SKETCH_RUNS

PANEL_ROWS = 64
MOST_POINTS_AT_ONCE = 128
SKETCHED_POINTS_AT_ONCE = 16
CACHE_BYTES = 300_000  # for one array of correlations, so that the passes over it stay in the L2 cache


@dataclass(frozen=True)
class Conditioned:
    """One process given its training values: all that predicting needs, and the costly part to compute."""

    hyperparameters: Floats
    weights: Floats  # a K^-1 y
    panels: list[Floats]  # bands of rows of a L^-1, each cut off at the diagonal
    power: float = 1.0  # of a sketch, whose panels cover only its first runs

    @classmethod
    def on(cls, training: Training, hyperparameters: Floats) -> Conditioned:
        inverse = inverse_factor(training, hyperparameters)
        amplitude = np.exp(hyperparameters[-2])
        return cls(
            hyperparameters,
            amplitude * (inverse.T @ (inverse @ training.values)),
            _panels(inverse, amplitude),
        )

    @classmethod
    def sketched(
        cls,
        training: Training,
        hyperparameters: Floats,
        weights: Floats,
        power: float,
        first: int = SKETCH_RUNS,
    ) -> Conditioned:
        """From what `sketch` returns."""
        inverse = inverse_factor(training.rows(slice(first)), hyperparameters)
        return cls(hyperparameters, weights, _panels(inverse, np.exp(hyperparameters[-2])), power)

    @classmethod
    def blank(cls, runs: int, parameters: int, exact: int) -> Conditioned:
        """For timing: as slow as a process on `runs` runs, whose variance comes from `exact` of them."""
        return cls(np.zeros(parameters + 2), np.zeros(runs), _panels(np.zeros((exact, exact)), 1.0))


def _panels(inverse: Floats, amplitude: float) -> list[Floats]:
    starts = range(0, len(inverse), PANEL_ROWS)
    return [amplitude * inverse[start : start + PANEL_ROWS, : start + PANEL_ROWS] for start in starts]


class Bank:
    """The variances cost a triangular product for each process.

    Done in panels, that skips the zeros, runs on BLAS's best kernel and covers many processes in a call.
    """

    def __init__(self, points: Floats, processes: Sequence[Conditioned]) -> None:
        hyperparameters = np.exp([process.hyperparameters for process in processes])
        self.points = points
        self.inverse_lengths = hyperparameters[:, None, :-2]
        self.weights = np.array([process.weights for process in processes])
        self._amplitudes = hyperparameters[:, -2]
        self._nuggets = hyperparameters[:, -1] + JITTER * self._amplitudes
        self._design = distance_factors(points * self.inverse_lengths)[0][:, None]
        self._panels = [
            np.array(band)[:, None] for band in zip(*(each.panels for each in processes), strict=True)
        ]
        self._powers = np.array([process.power for process in processes])
        self._ones = np.ones(self._panels[-1].shape[-1])
        self._stretches = self.inverse_lengths[..., None]
        self._sketched = self._panels[-1].shape[-1] < len(points)

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """Means and variances, each (..., B, k), at points (..., B, p). No batch's bits depend on the others."""
        batches = points.reshape(prod(points.shape[:-2]), *points.shape[-2:])
        # A small emulator's time goes to the number of NumPy's calls, and not to their size.
        found = np.empty((2, *batches.shape[:2], len(self.weights)))
        by_process = found.transpose(0, 3, 1, 2)
        at_once = SKETCHED_POINTS_AT_ONCE if self._sketched else MOST_POINTS_AT_ONCE
        for start in range(0, batches.shape[1], at_once):
            rows = slice(start, start + at_once)
            columns = self._columns(batches[:, rows])
            for group, some in cache_sized_blocks(
                columns.shape[:2], 8 * columns.shape[-1] * len(self.points)
            ):
                correlations = matern(self._design[group] @ columns[group, some])
                by_process[0, group, some, rows] = (self.weights[group, None, None] @ correlations)[..., 0, :]
                white = self._whitened(group, correlations)
                by_process[1, group, some, rows] = self._ones @ np.square(white, out=white)
        found = found.reshape(2, *points.shape[:-1], len(self.weights))
        means, variances = found[0], np.maximum(self._amplitudes - found[1], 0.0)
        if self._sketched:
            variances = self._amplitudes * (variances / self._amplitudes) ** self._powers
        return means, variances + self._nuggets

    def covariances(self, points: Floats) -> tuple[Floats, Floats]:
        """The processes' covariances (k, B, B) between points (B, p), and the nuggets (k, 1) that a run would add."""
        assert not self._sketched
        left, right = distance_factors(points * self.inverse_lengths)
        white = self._whitened(slice(None), matern(self._design @ right.mT[:, None]))[:, 0]
        unconditioned = self._amplitudes[:, None, None] * matern(right @ left.mT)
        return unconditioned - white.mT @ white, self._nuggets[:, None]

    def _columns(self, batches: Floats) -> Floats:
        """For points (T, B, p), the right one of `distance_factors`, as (k, T, p + 2, B)."""
        count, size, parameters = batches.shape
        columns = np.empty((len(self.weights), count, parameters + 2, size))
        scaled = np.multiply(batches.mT, self._stretches, out=columns[:, :, :-2])
        columns[:, :, -2] = 1.0
        np.add.reduce(np.square(scaled), axis=2, out=columns[:, :, -1])
        return columns

    def _whitened(self, group: slice, correlations: Floats) -> Floats:
        white = np.empty((*correlations.shape[:2], len(self._ones), correlations.shape[-1]))
        for panel in self._panels:
            height, width = panel.shape[-2:]
            np.matmul(panel[group], correlations[..., :width, :], out=white[..., width - height : width, :])
        return white


@lru_cache(maxsize=256)
def cache_sized_blocks(shape: tuple[int, ...], bytes_each: int) -> list[tuple[slice, slice]]:
    """Blocks of (process, batch). A process's batches come together, so that its arrays are fetched once."""
    (processes, batches), size = shape, max(1, CACHE_BYTES // bytes_each)
    height = max(1, size // batches)
    return [
        (slice(process, process + height), slice(batch, batch + size))
        for process in range(0, processes, height)
        for batch in range(0, batches, size)
    ]
