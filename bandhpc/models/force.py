"""A cheap stand-in for the gradient of an emulator's likelihood.

With the variances frozen, ln L is -r' P r / 2 in the components' residuals r. Where the emulator's own error
dominates, that misses by half a nat or more, which a trajectory pays for in acceptance. So each residual is also
divided by the growth of its total sd along a smooth trend of the variances.
"""

from functools import cached_property

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.emulation.emulator import Emulator
from bandhpc.emulation.slopes import Slopes, VarianceTrend
from bandhpc.models.model import Model
from bandhpc.solvers.projected import ProjectedSolver

SINGLE_PRECISION_MISFIT = 1e-4  # the chi-squared by which single precision may move the means


class EmulatorForce:
    """`caution` is the weight of the covariance's determinant, which is 1 in the likelihood itself."""

    def __init__(self, model: Model, emulator: Emulator, solver: ProjectedSolver, caution: float) -> None:
        self._prior, self._columns, self._caution = model.prior, model.columns, caution
        self._in_prior_order = np.argsort(model.columns)
        self._emulator, self._box, self._solver = emulator, emulator.fit.box, solver

    def freeze(self, z: Floats) -> Floats:
        """(k + 3, k): P, the means that fit best, and the fixed and the trending share of each variance."""
        theta = self._prior.theta(z)[:, self._columns]
        means, variances = (each.mean(axis=0) for each in self._emulator.predict_scores(theta))
        precision, pull = np.hsplit(self._solver.quadratic(variances), [len(means)])
        units = np.sqrt(np.diagonal(precision)) + 1e-100
        step = np.linalg.lstsq(precision / units / units[:, None], (pull[:, 0] - precision @ means) / units)[
            0
        ]
        shares = np.minimum(np.diagonal(precision) * variances, 0.99)
        level = self._trend.at(self._box.points(theta))[0].mean(axis=0)
        return np.vstack([precision, means + step / units, 1 - shares, shares / level])

    def gradient(self, frozen: Floats, z: Floats) -> Floats:
        theta, slopes = self._prior.theta_and_slope(z.reshape(-1, z.shape[-1]))
        theta = theta[:, self._columns]
        points, shape = self._box.points(theta), (*z.shape[:2], -1)
        means, gradients = self._slopes.at(points)
        trend, inside = self._trend.at(points)

        trending = frozen[:, -1:] * trend.reshape(shape)
        growth = frozen[:, -2:-1] + trending
        shortfalls = frozen[:, -3:-2] - means.T.reshape(shape)
        shrink = 1 / np.sqrt(growth)
        pulls = (shortfalls * shrink) @ frozen[:, :-3] * shrink
        by_log_variance = (pulls * shortfalls - self._caution) * trending / (2 * growth)

        by_point = self._trend.chain(by_log_variance.reshape(len(points), -1), inside)
        by_point += (pulls.reshape(len(points), 1, -1).astype(gradients.dtype) @ gradients.swapaxes(0, 1))[
            :, 0
        ]
        gradient: Floats = (by_point * self._box.slopes(theta))[:, self._in_prior_order] * slopes
        return gradient.reshape(z.shape)

    @cached_property
    def _trend(self) -> VarianceTrend:
        return VarianceTrend(self._emulator.bank)

    @cached_property
    def _slopes(self) -> Slopes:
        """Single precision where it will do. It will not for a nearly exact emulator, whose weights cancel."""
        bank = self._emulator.bank
        points, single = bank.points[:32], Slopes(bank, np.float32)
        means, variances = bank.predict(points)
        errors = single.at(points)[0].T - means
        precision = self._solver.quadratic(variances.mean(axis=0))[:, :-1]
        accurate = np.vecdot(errors @ precision, errors).mean() < SINGLE_PRECISION_MISFIT
        return single if accurate else Slopes(bank, np.float64)
