"""Outputs that are emulated by their logarithm or their square root, and the way back to their own units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bandhpc.core.arrays import Booleans, Floats, Integers

KINDS = ("none", "log", "sqrt")
# Far outside a design a process may claim anything. Beyond these a prediction says nothing more, and would overflow.
MOST_LOG_VARIANCE = 9.0
MOST_LOG = 150.0


@dataclass(frozen=True)
class Transforms:
    """z = g(y) for each output. Arrays are (..., n)."""

    log: Booleans
    sqrt: Booleans

    @classmethod
    def named(cls, kinds: tuple[str, ...]) -> Transforms:
        return cls(np.array(kinds) == "log", np.array(kinds) == "sqrt")

    @cached_property
    def linear(self) -> bool:
        return not (self.log.any() or self.sqrt.any())

    def select(self, outputs: Integers) -> Transforms:
        return Transforms(self.log[outputs], self.sqrt[outputs])

    def forward(self, y: Floats) -> Floats:
        z = y.copy()
        z[..., self.log], z[..., self.sqrt] = np.log(y[..., self.log]), np.sqrt(y[..., self.sqrt])
        return z

    def of_noisy(self, y: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """z and its known variance. g is concave, so noise lowers g(y) on average; that is made good."""
        z, variances, log, sqrt = self.forward(y), noise.copy(), self.log, self.sqrt
        variances[:, log] = np.log1p(noise[:, log] / y[:, log] ** 2)
        z[:, log] += variances[:, log] / 2
        # The root of noise = 4 y v + 2 v^2, which stays finite at y = 0.
        reach = 2 * y[:, sqrt] + np.sqrt(4 * y[:, sqrt] ** 2 + 2 * noise[:, sqrt])
        variances[:, sqrt] = noise[:, sqrt] / np.where(reach > 0, reach, 1.0)
        z[:, sqrt] = np.sqrt(y[:, sqrt] + variances[:, sqrt])
        return z, np.nan_to_num(variances)

    def back(self, z: Floats) -> Floats:
        return self.moments(z, np.zeros_like(z))[0]

    def slopes(self, z: Floats) -> Floats:
        """dy / dz."""
        return self.moments(z, np.zeros_like(z))[2]

    def bounded(self, variances: Floats) -> Floats:
        return np.where(self.log, np.minimum(variances, MOST_LOG_VARIANCE), variances)

    def moments(self, means: Floats, variances: Floats) -> tuple[Floats, Floats, Floats]:
        """For Gaussian z: the mean of y, its variance, and the mean of dy / dz."""
        mean, variance, slope = means.copy(), variances.copy(), np.ones_like(means)
        if self.log.any():
            z, v = means[..., self.log], self.bounded(variances)[..., self.log]
            mean[..., self.log] = slope[..., self.log] = level = np.exp(np.minimum(z + v / 2, MOST_LOG))
            variance[..., self.log] = level**2 * np.expm1(v)
        if self.sqrt.any():
            z, v = means[..., self.sqrt], variances[..., self.sqrt]
            mean[..., self.sqrt], slope[..., self.sqrt] = z**2 + v, 2 * z
            variance[..., self.sqrt] = 4 * z**2 * v + 2 * v**2
        return mean, variance, slope

    def nearest(self, y: Floats, runs: Floats) -> Floats:
        """The z (n,) at which to linearise: that of measured values y, kept among those of the `runs` (m, n).

        A measurement may be negative, or NaN for an output that is not measured.
        """
        low, middle, high = np.nanquantile(runs, [0.01, 0.5, 0.99], axis=0)
        low = np.where(self.sqrt, np.maximum(low, high / 100), low)  # at 0 a square has no slope
        inside = self.forward(np.clip(y, self.back(low), self.back(high)))
        return np.where(np.isnan(y), np.maximum(middle, low), inside)
