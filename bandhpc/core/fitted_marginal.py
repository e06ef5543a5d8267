"""One parameter's distribution as its draws show it: a smooth, rising map from a standard normal z."""

import numpy as np
from scipy.interpolate import CubicHermiteSpline
from scipy.special import ndtr, ndtri

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.core.marginal import FARTHEST_Z, log_normal

MOST_KNOTS = 21
# The least and the most by which ln of the slope rises for each unit of z, in a widened tail.
GROWTH = (0.2, 4.0)


class FittedMarginal:
    """A cubic through quantiles of the draws. It goes on beyond them for ever, since data may pull that far.

    Its tails are straight, or with `widened` exponential, so that a heavy tail of the truth is light in z.
    """

    reach = FARTHEST_Z

    def __init__(self, name: str, draws: Floats, *, widened: bool) -> None:
        self._edge = float(-ndtri(1 / (6 * np.sqrt(len(draws)))))
        knots = np.linspace(-self._edge, self._edge, int(np.clip(np.cbrt(len(draws)) / 1.8, 3, MOST_KNOTS)))
        quantiles = np.quantile(draws, ndtr(knots))
        secants = np.diff(quantiles) / np.diff(knots)
        if not (secants > 0).all():
            tied = quantiles[secants.argmin()]
            raise InputError(
                f'prior of "{name}": expected a continuous parameter, but many draws are {tied:g}.'
            )
        # Harmonic means are under twice the lesser secant, which keeps the cubic rising.
        inner = 2 / (1 / secants[1:] + 1 / secants[:-1])
        rises = secants[[0, -1]] / secants[[1, -2]]
        first, last = secants[[0, -1]] * np.sqrt(rises).clip(0.3, 2.0)
        self._cubic = CubicHermiteSpline(knots, quantiles, [first, *inner, last])
        self._growth = (np.log(rises) / (knots[1] - knots[0])).clip(*GROWTH) if widened else np.full(2, 1e-9)

    def theta(self, z: Floats) -> Floats:
        within, beyond, growth = self._split(z)
        theta: Floats = (
            self._cubic(within) + np.sign(z) * self._cubic(within, 1) * np.expm1(growth * beyond) / growth
        )
        return theta

    def log_slope(self, z: Floats) -> Floats:
        within, beyond, growth = self._split(z)
        logs: Floats = np.log(self._cubic(within, 1)) + growth * beyond
        return logs

    def z(self, theta: Floats) -> Floats:
        grid = FARTHEST_Z * np.linspace(-1, 1, 4001) ** 3
        z: Floats = np.interp(theta, self.theta(grid), grid)
        return z

    def log_density(self, theta: Floats) -> Floats:
        return log_normal(z := self.z(theta)) - self.log_slope(z)

    def _split(self, z: Floats) -> tuple[Floats, Floats, Floats]:
        within = z.clip(-self._edge, self._edge)
        beyond = np.minimum(np.abs(z), FARTHEST_Z) - np.abs(within)
        return within, beyond, np.where(z > 0, self._growth[1], self._growth[0])
