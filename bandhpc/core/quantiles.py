"""Each parameter's quantiles at the scores z of a standard normal, quickly."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bandhpc.core.arrays import Booleans, Floats
from bandhpc.core.fitted_marginal import FittedMarginal
from bandhpc.core.marginal import FARTHEST_Z, Marginal

TABLE_REACH = 6
CELLS_PER_UNIT = 64
CELLS = 2 * TABLE_REACH * CELLS_PER_UNIT
ROUGH_CELLS_PER_UNIT = 16
TABLE_TOLERANCE = 2e-7  # in z
FORCE_TOLERANCE = 2e-4  # which the knots of a fitted marginal meet too


class Quantiles:
    """SciPy takes a tenth of a millisecond a parameter to compute quantiles, which would outweigh most
    likelihoods. So the map from z to theta is tabulated as cubics, each checked against SciPy at the middle
    of its cell. SciPy serves wherever the check fails, and beyond the table.
    """

    def __init__(self, distributions: Mapping[str, Any]) -> None:
        self.names = tuple(map(str, distributions))
        self.marginals = [
            each if isinstance(each, FittedMarginal) else Marginal(name, each)
            for name, each in distributions.items()
        ]
        self._first_cell = np.arange(len(self.names)) * CELLS

    def theta(self, z: Floats) -> Floats:
        """The parameters (B, p) at z (B, p)."""
        (constant, linear, square, cube), within, trusted = self._look_up(z, TABLE_TOLERANCE)
        theta: Floats = constant + within * (linear + within * (square + within * cube))
        for column, rows in self._untabulated(trusted):
            theta[rows, column] = self.marginals[column].theta(z[rows, column])
        return theta

    def theta_and_slope(self, z: Floats) -> tuple[Floats, Floats]:
        """The parameters, and d theta / d z to the accuracy that a force needs."""
        (constant, linear, square, cube), within, trusted = self._look_up(z, FORCE_TOLERANCE)
        inner = square + within * cube
        outer = linear + within * inner
        theta = constant + within * outer
        slope = CELLS_PER_UNIT * (outer + within * (inner + within * cube))
        if not trusted.all():  # trajectories often swing out beyond the table, where straight lines will do
            rows, columns = np.nonzero(~trusted)
            place = (z[rows, columns] + FARTHEST_Z) * ROUGH_CELLS_PER_UNIT
            cell = np.fmin(np.fmax(place, 0.0), self._rough_table.shape[1] - 2).astype(np.int64)
            start, end = self._rough_table[columns, cell], self._rough_table[columns, cell + 1]
            theta[rows, columns] = start + (place - cell) * (end - start)
            slope[rows, columns] = (end - start) * ROUGH_CELLS_PER_UNIT
        return theta, slope

    def out_of_reach(self, z: Floats) -> list[str]:
        """The parameters that these points push so far into a tail that its quantiles cannot be computed."""
        farthest = np.abs(z).max(axis=0) + 0.5
        beyond = self.theta(np.array([z.min(axis=0) - 0.5, z.max(axis=0) + 0.5]))
        return [
            name
            for column, (name, marginal) in enumerate(zip(self.names, self.marginals, strict=True))
            if farthest[column] > marginal.reach or not np.isfinite(beyond[:, column]).all()
        ]

    def signature(self) -> list[list[str]]:
        z = np.linspace(-4, 4, 33)
        # Rounded, so that another SciPy's last digits do not make another prior.
        return [[f"{value:.11g}" for value in marginal.theta(z)] for marginal in self.marginals]

    def _look_up(self, z: Floats, tolerance: float) -> tuple[Floats, Floats, Booleans]:
        """Each point's cubic, its place in its cell from 0 to 1, and whether the cubic may be used."""
        coefficients, errors = self._table
        place = np.fmin(np.fmax((z + TABLE_REACH) * CELLS_PER_UNIT, 0.0), CELLS - 1.0)
        cell = place.astype(np.int64)
        index = cell + self._first_cell
        return coefficients.take(index, axis=1), place - cell, errors.take(index) < tolerance

    @staticmethod
    def _untabulated(trusted: Booleans) -> list[tuple[int, Booleans]]:
        if trusted.all():
            return []
        return [(int(column), ~trusted[:, column]) for column in np.flatnonzero(~trusted.all(axis=0))]

    @cached_property
    def _rough_table(self) -> Floats:
        z = np.linspace(-FARTHEST_Z, FARTHEST_Z, round(2 * FARTHEST_Z * ROUGH_CELLS_PER_UNIT) + 1)
        return np.array([marginal.theta(z) for marginal in self.marginals]).clip(-1e150, 1e150)

    @cached_property
    def _table(self) -> tuple[Floats, Floats]:
        """Coefficients (4, p * CELLS) of the cubic through each cell's four nearest nodes, and its error in z."""
        z = np.arange(-2, 2 * CELLS + 3) / (2 * CELLS_PER_UNIT) - TABLE_REACH
        exact = np.array([marginal.theta(z) for marginal in self.marginals]).reshape(-1, len(z))
        nodes, middles = sliding_window_view(exact[:, ::2], 4, axis=1), exact[:, 3:-3:2]
        with np.errstate(all="ignore"):
            before, start, end, after = np.moveaxis(nodes, 2, 0)
            rise, fall, far = end - start, before - start, after - start
            square = (rise + fall) / 2
            cube = (far - 3 * rise - fall) / 6
            coefficients = np.array([start, rise - square - cube, square, cube])
            error = start + coefficients[1] / 2 + square / 4 + cube / 8 - middles
            errors = np.where(rise > 0, np.abs(error) / (CELLS_PER_UNIT * rise), np.inf)
        errors[:, [0, -1]] = np.inf  # points beyond the table land in its end cells
        return np.where(errors < FORCE_TOLERANCE, coefficients, 0.0).reshape(4, -1), errors.ravel()
