"""Exact answers for Gaussian data and a few parameters, on a grid, with none of bandhpc's code."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from known import Floats, Indicator, Known, Prior, Region
from scipy.special import logsumexp, ndtr, softmax

REACH = 6.0  # of the grid, in the prior's normal scores


@dataclass(frozen=True)
class Law:
    """theta ~ prior, and y ~ N(mean, cov), where `moments` takes an array for each parameter and broadcasts.

    The trapezoid rule in the prior's normal scores converges exponentially with the `nodes` of each parameter.
    """

    prior: Prior
    moments: Callable[..., tuple[Floats, Floats]]  # -> (..., n) and (..., n, n)
    nodes: tuple[int, ...]

    def draw(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """theta and y."""
        theta = np.array([each.rvs(random_state=rng) for each in self.prior.values()])
        return theta, rng.multivariate_normal(*self.moments(*theta), method="cholesky")

    def log_likelihood(self, y: Floats, theta: Floats) -> Floats:
        """At theta (p,) or (B, p)."""
        return _gaussian(*self.moments(*theta.T))(y)

    def log_evidence(self, y: Floats) -> float:
        return float(logsumexp(self._log_masses(y)))

    def posterior(self, y: Floats, regions: Mapping[str, Indicator]) -> Known:
        """Its draws are nodes of the grid, and a region's edge must lie where there is no weight."""
        points = np.column_stack([each.ravel() for each in np.broadcast_arrays(*self._grid)])
        weights = softmax(self._log_masses(y)).ravel()
        mean = weights @ points
        return Known(
            partial(self.log_likelihood, y),
            self.prior,
            self.log_evidence(y),
            mean,
            np.sqrt(weights @ (points - mean) ** 2),
            lambda rng, count: rng.choice(points, count, p=weights),
            {name: Region(holds, weights @ holds(points)) for name, holds in regions.items()},
        )

    def _log_masses(self, y: Floats) -> Floats:
        log_weights = sum(-(z**2) / 2 - logsumexp(-(z**2) / 2) for z in self._scores)
        return log_weights + self._on_grid(y)

    @property
    def _scores(self) -> tuple[Floats, ...]:
        return np.ix_(*(np.linspace(-REACH, REACH, count) for count in self.nodes))

    @property
    def _grid(self) -> list[Floats]:
        return [each.ppf(ndtr(z)) for each, z in zip(self.prior.values(), self._scores, strict=True)]

    @cached_property
    def _on_grid(self) -> Callable[[Floats], Floats]:
        return _gaussian(*self.moments(*self._grid))


def _gaussian(mean: Floats, cov: Floats) -> Callable[[Floats], Floats]:
    """ln of the density, as a function of y."""
    precision, constant = np.linalg.inv(cov), np.linalg.slogdet(2 * np.pi * cov).logabsdet
    weighted = np.einsum("...ij,...j->...i", precision, mean)
    constant = constant + (weighted * mean).sum(axis=-1)
    return lambda y: weighted @ y - (precision @ y @ y + constant) / 2
