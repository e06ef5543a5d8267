"""Changes of coordinates that straighten curved ridges, even out funnels and draw in heavy tails."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bandhpc.core.arrays import Booleans, Floats, Integers, evenly_spaced
from bandhpc.sampling.squeezes import Squeezes

DEGREE = 4
REACH = 6.0  # in sds. Beyond it a polynomial says nothing, and is held level
MOST_LOG_SCALE = 8.0
FUNNEL_DEPTH = 3.0  # the range of ln of the volume, over the middle 90% of the draws
DEPTH_OF_EACH = 0.7  # the same, for each coordinate that is rescaled
DIFFERENCE = 1e-3


@dataclass(frozen=True)
class Warps:
    """S maps w = (z - m(z)) exp(-s(z)), where m and s are sparse polynomials in the standardised coordinates.

    The `squeezes` follow.

    No coordinate depends on itself, even by way of others. So the Jacobian is triangular, and a few
    substitutions give the inverse.
    """

    centres: Floats  # (S, d)
    sds: Floats  # (S, d)
    terms: Integers  # (S, T, DEGREE): the coordinates that each multiplies, where d stands for a factor of 1
    coefficients: Floats  # (S, T, 2 d), of m and then of s. A map with fewer terms is padded with zeros
    depths: Integers  # (S,), of the longest chain of dependence
    squeezes: Squeezes

    @classmethod
    def none(cls, count: int, dimension: int) -> Warps:
        terms, depths = np.zeros((count, 0, DEGREE), dtype=np.int64), np.zeros(count, dtype=np.int64)
        ones = np.ones((count, dimension))
        return cls(
            0 * ones,
            ones,
            terms,
            np.zeros((count, 0, 2 * dimension)),
            depths,
            Squeezes.none(count, dimension),
        )

    @classmethod
    def joined(cls, parts: Sequence[Warps]) -> Warps:
        most = max(part.terms.shape[1] for part in parts)

        def padded(array: Floats | Integers) -> Floats | Integers:
            whole = np.zeros((len(array), most, array.shape[2]), dtype=array.dtype)
            whole[:, : array.shape[1]] = array
            return whole

        each = [(p.centres, p.sds, padded(p.terms), padded(p.coefficients), p.depths) for p in parts]
        centres, sds, terms, coefficients, depths = map(np.concatenate, zip(*each, strict=True))
        return cls(centres, sds, terms, coefficients, depths, Squeezes.joined([p.squeezes for p in parts]))

    def take(self, rows: Integers) -> Warps:
        most = self.terms.shape[1] if self.depths[rows].any() else 0
        terms, coefficients = self.terms[rows, :most], self.coefficients[rows, :most]
        return Warps(
            self.centres[rows],
            self.sds[rows],
            terms,
            coefficients,
            self.depths[rows],
            self.squeezes.take(rows),
        )

    def __bool__(self) -> bool:
        return bool(self.terms.size) or self.squeezes.used

    def parents(self) -> Booleans:
        """(S, d): the coordinates on which others depend."""
        rows, terms = np.nonzero(self.coefficients.any(axis=2))
        found = np.zeros((len(self.centres), self.centres.shape[1] + 1), dtype=bool)
        found[rows[:, None], self.terms[rows, terms]] = True
        return found[:, :-1]

    def forward(self, z: Floats) -> tuple[Floats, Floats | float]:
        """w at points (S, L, d), and ln of the Jacobian (S, L)."""
        if not self.terms.size:
            return self.squeezes.forward(z)
        shifts, log_scales = self._polynomials(z)
        w, log_jacobians = self.squeezes.forward((z - shifts) * np.exp(-log_scales))
        return w, log_jacobians - log_scales.sum(axis=-1)

    def log_volumes(self, z: Floats) -> Floats:
        """The sum of the last map's s, at points (n, d)."""
        sums: Floats = self.take(np.array([-1]))._polynomials(z[None])[1][0].sum(axis=-1)
        return sums

    def evens_a_funnel(self, z: Floats) -> bool:
        """Whether the last map rescales these draws (n, d) by volumes that differ widely, and not just by many
        slight changes."""
        rescaled = np.count_nonzero(self.coefficients[-1, :, z.shape[1] :].any(axis=0))
        return bool(rescaled and self._steps_of_volume(z).sum() > max(FUNNEL_DEPTH, DEPTH_OF_EACH * rescaled))

    def spans_a_gap(self, z: Floats) -> bool:
        """Whether those volumes fall into separate groups, as they do for modes of unequal width."""
        return bool(
            self.depths[-1] and (steps := self._steps_of_volume(z)).max() > max(steps.sum(), FUNNEL_DEPTH) / 2
        )

    def _steps_of_volume(self, z: Floats) -> Floats:
        return np.diff(np.quantile(self.log_volumes(evenly_spaced(z, 1000)), np.linspace(0.05, 0.95, 19)))

    def back(self, w: Floats) -> Floats:
        z = w = self.squeezes.back(w)
        for _ in range(self.depths.max() if self.terms.size else 0):
            shifts, log_scales = self._polynomials(z)
            z = shifts + w * np.exp(log_scales)
        return z

    def of_gaussians(self, means: Floats, factors: Floats) -> tuple[Floats, Floats]:
        """Means (K, d) and factors (K, d, d) under a single map, to first order."""
        if not self:
            return means, factors
        points = np.concatenate([means[:, None], means[:, None] + DIFFERENCE * factors.mT], axis=1)
        w = self.forward(np.concatenate(points)[None])[0].reshape(points.shape)
        return w[:, 0], (w[:, 1:] - w[:, :1]).mT / DIFFERENCE

    def _polynomials(self, z: Floats) -> tuple[Floats, Floats]:
        values = monomials(standardised(z, self.centres, self.sds), self.terms).mT @ self.coefficients
        dimension = z.shape[-1]
        return values[..., :dimension], values[..., dimension:].clip(-MOST_LOG_SCALE, MOST_LOG_SCALE)


def standardised(z: Floats, centres: Floats, sds: Floats) -> Floats:
    """Points (S, L, d) as (S, d + 1, L), with a last coordinate of 1."""
    scores = np.ones((len(z), z.shape[2] + 1, z.shape[1]))
    np.clip((z.mT - centres[..., None]) / sds[..., None], -REACH, REACH, out=scores[:, :-1])
    return scores


def monomials(scores: Floats, terms: Integers) -> Floats:
    """(S, T, L)."""
    count, size, points = scores.shape
    rows = np.moveaxis(terms, 2, 0) + size * np.arange(count)[:, None]
    products: Floats = scores.reshape(count * size, points).take(rows, axis=0).prod(axis=0)
    return products
