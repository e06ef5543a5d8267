"""Heavy-tailed mixtures that approximate each rung's distribution."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import lgamma

import numpy as np

from bandhpc.core.arrays import Floats, Integers
from bandhpc.sampling.streams import Random
from bandhpc.sampling.target import log_prior
from bandhpc.sampling.warps import Warps
from bandhpc.solvers.constant import LOG_TWO_PI

PARENTS_FAVOUR = 4.0  # slides along a ridge or a funnel, for each of any other coordinate


@dataclass(frozen=True)
class References:
    """S mixtures of K Student t components each. A mixture with fewer is padded with weights of zero.

    The components live in the coordinates of each mixture's warp. Points and densities are in z.
    """

    weights: Floats  # (S, K)
    means: Floats  # (S, K, d)
    factors: Floats  # (S, K, d, d); F F' is a component's scale matrix
    warps: Warps

    @classmethod
    def unwarped(cls, weights: Floats, means: Floats, factors: Floats) -> References:
        return cls(weights, means, factors, Warps.none(len(means), means.shape[-1]))

    @classmethod
    def standard(cls, dimension: int) -> References:
        return cls.unwarped(np.ones((1, 1)), np.zeros((1, 1, dimension)), np.eye(dimension)[None, None])

    @classmethod
    def joined(cls, parts: Sequence[References]) -> References:
        most = max(part.weights.shape[1] for part in parts)
        padded = [(part, np.minimum(np.arange(most), part.weights.shape[1] - 1)) for part in parts]
        return cls(
            np.concatenate([part.weights[:, index] * (index == np.arange(most)) for part, index in padded]),
            np.concatenate([part.means[:, index] for part, index in padded]),
            np.concatenate([part.factors[:, index] for part, index in padded]),
            Warps.joined([part.warps for part in parts]),
        )

    def take(self, mixtures: Integers) -> References:
        used = int(np.count_nonzero(self.weights[mixtures], axis=1).max())
        weights, means, factors = (each[mixtures, :used] for each in (self.weights, self.means, self.factors))
        taken = References(weights, means, factors, self.warps.take(mixtures))
        # Rows are often taken many times over, and need not be inverted again.
        vars(taken).update(
            _whiteners=self._whiteners[mixtures, :used], _log_peaks=self._log_peaks[mixtures, :used]
        )
        return taken

    @property
    def dimension(self) -> int:
        return int(self.means.shape[-1])

    @property
    def freedom(self) -> float:
        """Degrees of freedom. They grow with d, since a wrong tail costs more acceptance in more dimensions."""
        return 4.0 + 2 * self.dimension

    def shape(self) -> Floats:
        """A factor (d, d) of the first mixture's mean scale matrix: the shape of a mode, not the gaps between."""
        rows = (np.sqrt(self.weights[0])[:, None, None] * self.factors[0].mT).reshape(-1, self.dimension)
        return np.asarray(np.linalg.qr(rows, mode="r")).T

    def extended(self, weights: Floats, means: Floats, factors: Floats) -> References:
        """The first mixture, with more components. Its own give up the weight that those take."""
        return References(
            np.append((1 - weights.sum()) * self.weights[0], weights)[None],
            np.concatenate([self.means[0], means])[None],
            np.concatenate([self.factors[0], factors])[None],
            self.warps,
        )

    def locate(self, z: Floats) -> tuple[Floats, Floats, Floats]:
        """For points (S, L, d): them whitened by each component (S, K, L, d), each component's share of
        the density (S, K, L), and the ln density (S, L)."""
        matrices, origins = self._side_by_side
        w, log_jacobians = self.warps.forward(z)
        white = (w @ matrices - origins).reshape(*z.shape[:2], *self.means.shape[1:]).swapaxes(1, 2)
        power = -(self.freedom + self.dimension) / 2
        terms = self._log_peaks + power * np.log1p(
            np.einsum("...d,...d->...", white, white, order="C") / self.freedom
        )
        if terms.shape[1] == 1:
            return white, np.ones_like(terms), terms[:, 0] + log_jacobians
        highest = terms.max(axis=1, keepdims=True)
        shares = np.exp(terms - highest)
        total = shares.sum(axis=1, keepdims=True)
        return white, shares / total, (highest + np.log(total))[:, 0] + log_jacobians

    def log_density(self, z: Floats) -> Floats:
        return self.locate(z)[2]

    def log_prior_over(self, z: Floats) -> Floats:
        """ln of the normalised prior over the reference."""
        ratios: Floats = log_prior(z) - self.dimension * LOG_TWO_PI / 2 - self.log_density(z)
        return ratios

    def thinness(self, z: Floats, log_likelihood: Floats, log_evidence: float) -> Floats:
        """The nats by which the first mixture lies below the posterior, at points (n, d)."""
        nats: Floats = log_likelihood + self.log_prior_over(z[None])[0] - log_evidence
        return nats

    def place(self, components: Integers, white: Floats) -> Floats:
        """The points (S, L, d) that have these whitened coordinates in these components (S, L)."""
        if self.weights.shape[1] == 1:
            return self.warps.back(self.means + white @ self.factors[:, 0].mT)
        chosen = np.arange(len(white))[:, None], components
        return self.warps.back(self.means[chosen] + (self.factors[chosen] @ white[..., None])[..., 0])

    def draw(self, count: int, rng: Random) -> Floats:
        """(S, count, d)."""
        return self.draw_from(rng.standard_normal((len(self.weights), count, self.dimension)), rng)

    def draw_from(self, normals: Floats, rng: Random) -> Floats:
        """Draws (S, L, d) that are made of these standard normals."""
        shape = normals.shape[:2]
        white = np.sqrt(self.freedom / rng.chisquare(self.freedom, shape))[..., None] * normals
        return self.place(choose(self.weights[:, :, None], rng.random(shape)), white)

    @cached_property
    def slides(self) -> tuple[Floats, Floats]:
        """How often to slide each coordinate (S, d), and the step of all (S, d, d) that goes with one sd of it."""
        covariances = (self.weights[..., None, None] * (self.factors @ self.factors.mT)).sum(axis=1)
        sds, parents = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2)), self.warps.parents()
        chances = (
            PARENTS_FAVOUR * parents / np.maximum(parents.sum(axis=1, keepdims=True), 1) + 1 / self.dimension
        )
        return chances, covariances / sds[..., None]

    @cached_property
    def _whiteners(self) -> Floats:
        return np.ascontiguousarray(np.linalg.inv(self.factors).mT)

    @cached_property
    def _side_by_side(self) -> tuple[Floats, Floats]:
        """All components' whiteners (S, d, K d) and whitened means, so that a mixture takes one product."""
        count, width = len(self.means), self.means[0].size
        matrices = self._whiteners.swapaxes(1, 2).reshape(count, self.dimension, width)
        return matrices, (self.means[:, :, None] @ self._whiteners).reshape(count, 1, width)

    @cached_property
    def _log_peaks(self) -> Floats:
        freedom, dimension = self.freedom, self.dimension
        constant = lgamma((freedom + dimension) / 2) - lgamma(freedom / 2)
        constant -= dimension / 2 * np.log(np.pi * freedom)
        with np.errstate(divide="ignore"):
            peaks: Floats = constant + np.log(self.weights) - np.linalg.slogdet(self.factors)[1]
        return peaks[:, :, None]


def choose(probabilities: Floats, uniforms: Floats) -> Integers:
    """Components (S, L) drawn from probabilities (S, K, L) by these uniform numbers (S, L)."""
    bounds = probabilities.cumsum(axis=1)
    components: Integers = (bounds < uniforms[:, None] * bounds[:, -1:]).sum(axis=1)
    return components
