"""One parameter's prior, as a map from a standard normal z to the parameter."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError

# Beyond this the normal's tail probability underflows, so no quantile function can follow.
FARTHEST_Z = 37.0


def log_normal(z: Floats) -> Floats:
    logs: Floats = -(z**2 + np.log(2 * np.pi)) / 2
    return logs


def _along(start: float, end: float, shares: Floats) -> Floats:
    return start + (end - start) * shares


class Marginal:
    """A continuous SciPy distribution, of the frozen kind (`stats.norm(0, 1)`) or the newer (`stats.Normal`)."""

    def __init__(self, name: str, distribution: Any) -> None:
        newer = hasattr(distribution, "icdf")
        methods = ("icdf", "iccdf", "logpdf") if newer else ("ppf", "isf", "logpdf")
        discrete = any(kind.__name__ == "DiscreteDistribution" for kind in type(distribution).__mro__)
        if discrete or not all(hasattr(distribution, method) for method in methods):
            raise InputError(
                f'prior of "{name}": expected a continuous SciPy distribution of one variable, such as '
                f"stats.uniform(low, high - low), but found {distribution!r}."
            )
        self._lower_quantile, self._upper_quantile, self.log_density = (
            getattr(distribution, method) for method in methods
        )
        self._distribution, self._upper_tail = distribution, "ccdf" if newer else "sf"
        try:
            with np.errstate(invalid="ignore"):
                low, middle, high = (np.asarray(self._lower_quantile(p)) for p in ndtr([-1.0, 0.0, 1.0]))
        except (TypeError, ValueError) as error:
            raise InputError(f'prior of "{name}": it has no quantiles ({error}).') from None
        if middle.shape != () or not -np.inf < low < high < np.inf:
            raise InputError(
                f'prior of "{name}": expected one number a quantile and a positive width, but its 16% and '
                f"84% quantiles are {low} and {high}. Check its arguments."
            )
        with np.errstate(all="ignore"):
            bounds = np.array([self._lower_quantile(0.0), self._upper_quantile(0.0)], dtype=float)
        self._inside = np.where(np.isfinite(bounds), np.nextafter(bounds, middle), [-np.inf, np.inf])
        family = getattr(getattr(distribution, "dist", None), "name", type(distribution).__name__)
        self._line = (float(middle), float(high - low) / 2) if family in ("norm", "Normal") else None
        if family in ("uniform", "Uniform"):  # the commonest prior is spared SciPy's overhead
            self._lower_quantile = partial(_along, *bounds)
            self._upper_quantile = partial(_along, *bounds[::-1])

    @property
    def reach(self) -> float:
        """The largest |z| that the map follows."""
        return np.inf if self._line else FARTHEST_Z

    def theta(self, z: Floats) -> Floats:
        if self._line:
            return self._line[0] + self._line[1] * z
        # Each tail from its own side: 1 - p rounds to 1 from z = 8.3.
        tail, upper = ndtr(-np.minimum(np.abs(z), FARTHEST_Z)), z > 0
        theta = np.empty_like(z)
        with np.errstate(all="ignore"):
            for side, quantile in ((upper, self._upper_quantile), (~upper, self._lower_quantile)):
                if side.any():
                    theta[side] = quantile(tail[side])
        # Many a model is singular at a bound itself, which rounding would otherwise reach.
        inside: Floats = theta.clip(*self._inside)
        return inside

    def z(self, theta: Floats) -> Floats:
        if self._line:
            return (theta - self._line[0]) / self._line[1]
        lower, upper = self._distribution.cdf(theta), getattr(self._distribution, self._upper_tail)(theta)
        z: Floats = np.where(lower < upper, ndtri(lower), -ndtri(upper))
        return z.clip(-FARTHEST_Z, FARTHEST_Z)
