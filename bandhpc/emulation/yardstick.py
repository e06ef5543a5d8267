"""How fine an emulator must be: the data's errors, carried into the space of the emulated outputs."""

import numpy as np

from bandhpc.core.arrays import Booleans, Floats, Integers
from bandhpc.emulation.request import Request
from bandhpc.solvers.constant import ConstantSolver

SMOOTH_COMPONENTS = 16
LEAST_ROUGHNESS = 0.02


class Yardstick:
    """`outputs` (m, n) are transformed, and NaN where missing."""

    def __init__(self, request: Request, outputs: Floats, varied: Booleans) -> None:
        data, size = request.data, outputs.shape[1]
        self._data, self._transforms = data, request.transforms
        self._measured = data.columns_in(request.runs.observables, size, "the runs") if data else np.arange(0)
        y, self.errors = np.full((2, size), np.nan)  # NaN for an output that is not measured
        if data:
            y[self._measured], self.errors[self._measured] = data.y, data.sd
            self._solver = ConstantSolver(data.covariance)
        slopes = self._transforms.slopes(self._transforms.nearest(y, outputs))
        self.slopes: Floats = np.where(varied, slopes, 1.0)
        self.units = self._units(outputs, varied)

    def by_misfit(self, outputs: Floats) -> Integers:
        """The order of complete runs, from the one that fits the data best."""
        assert self._data
        residuals = self._transforms.back(outputs)[:, self._measured] - self._data.y
        return np.argsort(-self._solver.log_density(residuals), kind="stable")

    def resolution(self, basis: Floats) -> Floats | None:
        """The variance to which the data determine each component."""
        if self._data is None:
            return None
        precision = (self._solver.whiten((self.slopes * basis.T)[:, self._measured]) ** 2).sum(axis=1)
        resolution: Floats = 1 / np.maximum(precision, 1e-30)
        return resolution

    def _units(self, outputs: Floats, varied: Booleans) -> Floats:
        """The unit of each output: its measurement's error where there is one, so that components follow those."""
        spreads = np.where(varied, np.nanstd(outputs, axis=0), 1.0)
        if self._data is None:
            return spreads * np.sqrt(_roughness(outputs, spreads))
        errors, measured = self.errors / self.slopes, ~np.isnan(self.errors)
        usual = np.median((errors / spreads)[varied & measured]) if (varied & measured).any() else 1.0
        return np.where(measured, errors, spreads * usual)


def _roughness(outputs: Floats, spreads: Floats) -> Floats:
    """The share of each output's sd that the leading components leave, which is mostly the simulator's noise.

    Giving rough outputs less weight keeps their noise out of the components.
    """
    standard = np.nan_to_num((outputs - np.nanmean(outputs, axis=0)) / spreads)
    _, singular, directions = np.linalg.svd(standard, full_matrices=False)
    leading = min(SMOOTH_COMPONENTS, min(standard.shape) // 4)
    shares: Floats = np.sqrt(singular[leading:] ** 2 @ directions[leading:] ** 2 / len(standard))
    return np.maximum(shares, LEAST_ROUGHNESS)
