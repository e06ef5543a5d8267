"""A cheap stand-in for the gradient of an emulator's likelihood.

With the variances frozen, ln L is -r' P r / 2 in the components' residuals r. Where the emulator's own error
dominates, that misses by half a nat or more, which a trajectory pays for in acceptance. So each residual is also
divided by the growth of its total sd along a smooth trend of the variances.
"""

from functools import cached_property

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.prior import Prior
from bandhpc.emulation.slopes import Slopes, VarianceTrend
from bandhpc.models.span import Span
from bandhpc.solvers.projected import ProjectedSolver

SINGLE_PRECISION_MISFIT = 0.05  # the chi-squared by which single precision may move the means
COSTLY_SHARE = 0.5  # of the components, in double precision


class EmulatorForce:
    """`caution` is the weight of the covariance's determinant, which is 1 in the likelihood itself."""

    def __init__(self, prior: Prior, span: Span, solver: ProjectedSolver, caution: float) -> None:
        self._prior, self._span, self._solver, self._caution = prior, span, solver, caution
        ends = np.cumsum([emulator.components for emulator, _ in span.sources]).tolist()
        self._components = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    @property
    def costly(self) -> bool:
        return bool(
            np.concatenate([slopes.double for slopes, _ in self._approximations]).mean() > COSTLY_SHARE
        )

    def freeze(self, z: Floats) -> Floats:
        """(k + 3, k): P, the means that fit best, and the fixed and the trending share of each variance."""
        theta = self._prior.theta(z)
        means, variances = (each.mean(axis=0) for each in self._span.scores(theta))
        precision, pull = np.hsplit(self._solver.quadratic(variances), [len(means)])
        units = np.sqrt(np.diagonal(precision)) + 1e-100
        step, *_ = np.linalg.lstsq(
            precision / units / units[:, None], (pull[:, 0] - precision @ means) / units
        )
        shares = np.minimum(np.diagonal(precision) * variances, 0.99)
        return np.vstack([precision, means + step / units, 1 - shares, shares / self._levels(theta)])

    def gradient(self, frozen: Floats, z: Floats) -> Floats:
        theta, stretches = self._prior.theta_and_slope(z.reshape(-1, z.shape[-1]))
        theta = theta.reshape(-1, z.shape[-3] * z.shape[-2], z.shape[-1])
        means, trends = np.empty((2, *theta.shape[:2], frozen.shape[-1]))
        parts, shape = [], (*z.shape[:-1], -1)
        for (emulator, columns), (slopes, trend), own in zip(
            self._span.sources, self._approximations, self._components, strict=True
        ):
            box, arguments = emulator.fit.box, theta.take(columns, axis=-1)
            points = box.points(arguments)
            means[..., own], gradients = slopes.at(points)
            trends[..., own], inside = trend.at(points)
            parts.append((columns, own, trend, gradients, inside, box.slopes(arguments)))

        pulls, by_log_variance = self._pulls(frozen, means.reshape(shape), trends.reshape(shape))
        pulls, by_log_variance = pulls.reshape(means.shape), by_log_variance.reshape(means.shape)
        gradient = np.zeros_like(theta)
        for columns, own, trend, gradients, inside, by_argument in parts:
            by_point = trend.chain(by_log_variance[..., own], inside)
            by_point += (pulls[..., None, own].astype(gradients.dtype) @ gradients)[..., 0, :]
            gradient[..., columns] += by_point * by_argument
        return gradient.reshape(z.shape) * stretches.reshape(z.shape)

    def _pulls(self, frozen: Floats, means: Floats, trends: Floats) -> tuple[Floats, Floats]:
        """The gradients in the means and in the ln variances. All but `frozen` are (..., S, L, k)."""
        trending = frozen[..., -1:, :] * trends
        growth = frozen[..., -2:-1, :] + trending
        shortfalls = frozen[..., -3:-2, :] - means
        shrink = 1 / np.sqrt(growth)
        pulls = (shortfalls * shrink) @ frozen[..., :-3, :] * shrink
        return pulls, (pulls * shortfalls - self._caution) * trending / (2 * growth)

    def _levels(self, theta: Floats) -> Floats:
        """The mean (k,) of each trend over these points."""
        sources = zip(self._span.sources, self._approximations, strict=True)
        return np.concatenate(
            [
                trend.at(emulator.fit.box.points(theta[:, columns]))[0].mean(axis=0)
                for (emulator, columns), (_, trend) in sources
            ]
        )

    @cached_property
    def _approximations(self) -> list[tuple[Slopes, VarianceTrend]]:
        """Single precision where it will do. It will not for a nearly exact component, whose weights cancel."""
        banks, found = [emulator.bank for emulator, _ in self._span.sources], []
        exact = [bank.predict(bank.points[:32]) for bank in banks]
        precision = self._solver.quadratic(np.concatenate([variances.mean(axis=0) for _, variances in exact]))
        for bank, (means, _), own in zip(banks, exact, self._components, strict=True):
            errors = Slopes(bank).at(bank.points[None, :32])[0][0] - means
            misfits = (errors**2).mean(axis=0) * np.diagonal(precision)[own]
            double = misfits > SINGLE_PRECISION_MISFIT / len(misfits)
            found.append((Slopes(bank, double), VarianceTrend(bank)))
        return found


class CorrelatedForce(EmulatorForce):
    """Where the components' errors are correlated, no residual can be rescaled by itself.

    So the k x k system is solved at each point, with the variances from their trend. Only the slopes of the
    determinant are frozen.
    """

    def freeze(self, z: Floats) -> Floats:
        """(2, k): each variance over its trend, and the slope of the ln determinant in its logarithm."""
        theta = self._prior.theta(z)
        variances = self._span.scores(theta)[1].mean(axis=0)
        return np.vstack([variances / self._levels(theta), self._solver.determinant_slopes(variances)])

    def _pulls(self, frozen: Floats, means: Floats, trends: Floats) -> tuple[Floats, Floats]:
        by_mean, by_log_variance = self._solver.misfit_slopes(means, frozen[..., :1, :] * trends)
        return by_mean, by_log_variance - self._caution * frozen[..., 1:, :] / 2
