"""The coordinates in which the processes see the parameters."""

from dataclasses import dataclass

import numpy as np

from bandhpc.core.arrays import Booleans, Floats

LEAST_LOG_RANGE = 30.0  # of the largest value to the smallest
LOW_MEDIAN = 0.2  # of the way from the smallest value to the largest


@dataclass(frozen=True)
class Box:
    """The extent of a design. A parameter that it does not vary has a scale of 0.

    One that it spreads over decades is taken as asinh(theta / knee): a logarithm that is defined everywhere.
    """

    centre: Floats
    scale: Floats
    knees: Floats  # 0 for a parameter that is taken as it is

    @classmethod
    def around(cls, theta: Floats, varied: Booleans, knees: Floats) -> Box:
        warped = _warped(theta, knees)
        low, high = warped.min(axis=0), warped.max(axis=0)
        return cls((low + high) / 2, varied / np.where(high > low, high - low, 1.0), knees)

    def points(self, theta: Floats) -> Floats:
        """theta in a unit box about the origin."""
        return (_warped(theta, self.knees) - self.centre) * self.scale

    def slopes(self, theta: Floats) -> Floats:
        """d points / d theta, in a shape that broadcasts to theta's."""
        if not self.knees.any():
            return self.scale
        return self.scale / np.where(self.knees > 0, np.hypot(theta, self.knees), 1.0)


def knees_of(theta: Floats) -> Floats:
    """For points (m, p) that fill a prior."""
    low, median, high = np.quantile(theta, [0, 0.5, 1], axis=0)
    decades = (low > 0) & (high > LEAST_LOG_RANGE * low) & (median - low < LOW_MEDIAN * (high - low))
    # An even spread from near 0 looks like that by chance where runs are few, but its logarithms are lopsided.
    knees: Floats = np.where(decades & (median**3 < low * high**2), low, 0.0)
    return knees


def _warped(theta: Floats, knees: Floats) -> Floats:
    if not knees.any():
        return theta
    return np.where(knees > 0, np.arcsinh(theta / np.where(knees > 0, knees, 1.0)), theta)
