"""The means of a bank of processes and their gradients: cheap, and only as accurate as a force must be."""

import numpy as np

from bandhpc.core.arrays import Booleans, Floats
from bandhpc.emulation.bank import Bank, cache_sized_blocks
from bandhpc.emulation.process import distance_factors


class Slopes:
    """Costs O(k m p) a point, against O(k m^2) for a variance. Only the `double` processes have double precision."""

    def __init__(self, bank: Bank, double: Booleans | bool = False) -> None:
        self.double = np.broadcast_to(double, len(bank.weights))
        self._groups = [
            (processes, _SlopesAtPrecision(bank, processes, precision))
            for processes, precision in ((~self.double, np.float32), (self.double, np.float64))
            if processes.any()
        ]

    def at(self, points: Floats) -> tuple[Floats, Floats]:
        """Means (T, B, k) and their gradients (T, B, k, p) at T batches of points (T, B, p)."""
        if len(self._groups) == 1:
            return self._groups[0][1].at(points)
        means = np.empty((*points.shape[:2], len(self.double)))
        gradients = np.empty((*means.shape, points.shape[2]))
        for processes, group in self._groups:
            means[:, :, processes], gradients[:, :, processes] = group.at(points)
        return means, gradients


class _SlopesAtPrecision:
    def __init__(self, bank: Bank, processes: Booleans, precision: type[np.floating]) -> None:
        self._precision = precision
        self._inverse_lengths = bank.inverse_lengths[processes, None].astype(precision)
        scaled = (bank.points * bank.inverse_lengths[processes])[:, None]
        self._design = distance_factors(scaled)[1].mT.astype(precision, order="C")
        weights = bank.weights[processes, None, :, None]
        self._thirds = (weights / 3).astype(precision)
        self._moments = np.concatenate([weights * scaled, weights], axis=-1).astype(precision)

    def at(self, points: Floats) -> tuple[Floats, Floats]:
        scaled = points.astype(self._precision) * self._inverse_lengths
        left = distance_factors(scaled)[0]
        moments = np.empty((*scaled.shape[:-1], scaled.shape[-1] + 1), self._precision)
        quadratic = np.empty((*scaled.shape[:-1], 1), self._precision)
        for block in cache_sized_blocks(scaled.shape[:2], points.shape[1] * self._thirds[0].nbytes):
            squares = left[block] @ self._design[block[0]]
            distances = np.sqrt(np.abs(squares, out=squares))
            decay = np.negative(distances)
            np.exp(decay, out=decay)
            distances += 1
            distances *= decay
            squares *= decay
            np.matmul(distances, self._moments[block[0]], out=moments[block])
            np.matmul(squares, self._thirds[block[0]], out=quadratic[block])
        total = moments[..., -1:]
        gradients = (moments[..., :-1] - total * scaled) * (self._inverse_lengths / 3)
        return (total + quadratic)[..., 0].transpose(1, 2, 0), gradients.transpose(1, 2, 0, 3)


class VarianceTrend:
    """Each ln variance as a sum of parabolas, one a parameter: it is least amid the design, and rises outward."""

    def __init__(self, bank: Bank) -> None:
        parameters = bank.points.shape[1]
        varied = np.ptp(bank.points, axis=0) > 0
        points = np.random.default_rng(0).uniform(-0.5, 0.5, (64 + 6 * parameters, parameters)) * varied
        terms = np.column_stack([points, points**2, np.ones(len(points))])
        coefficients = np.linalg.lstsq(terms, np.log(bank.predict(points)[1]))[0]
        self._linear, self._square = coefficients[:parameters], coefficients[parameters:-1]

    def at(self, points: Floats) -> tuple[Floats, Floats]:
        """The variances (..., B, k), each up to a factor, and the points as far out as the trend is followed."""
        inside = np.minimum(np.maximum(points, -0.6), 0.6)
        return np.exp(inside @ self._linear + inside**2 @ self._square), inside

    def chain(self, by_log_variance: Floats, inside: Floats) -> Floats:
        """A gradient in the ln variances (..., B, k), as one in the points (..., B, p)."""
        gradient: Floats = by_log_variance @ self._linear.T + 2 * inside * (by_log_variance @ self._square.T)
        return gradient
