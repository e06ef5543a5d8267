"""Modes that are known from climbing, and how a reference is made to cover them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax

from bandhpc.core.arrays import Booleans, Floats, Integers, evenly_spaced
from bandhpc.sampling.reference import References
from bandhpc.sampling.relabelling import Order
from bandhpc.sampling.target import log_prior

LEAST_LOG_MASS = -14.0
LEAST_SHARE, MOST_SHARE = 0.05, 0.85  # of a reference, for the peaks that are added to it
POINTS_FOR_SHARE = 256
COVERED = 1.0  # nats by which a reference may fall short at a peak
RIVALS_DISTANCE, RIVALS_LAG = 10.0, 4.0  # in sds, and in nats
_ARRAYS = ("z", "log_likelihood", "axes", "curvatures")


@dataclass(frozen=True)
class Peaks:
    """Gaussian approximations of M modes of the posterior."""

    z: Floats  # (M, d)
    log_likelihood: Floats  # (M,)
    axes: Floats  # (M, d, d), in columns
    curvatures: Floats  # (M, d), of -ln L along those axes
    symmetries: tuple[Order, ...] = ()  # relabellings that take each mode to another, or to itself

    @classmethod
    def none(cls, dimension: int) -> Peaks:
        return cls(
            np.zeros((0, dimension)),
            np.zeros(0),
            np.zeros((0, dimension, dimension)),
            np.zeros((0, dimension)),
        )

    @classmethod
    def at(cls, z: Floats, heights: Floats, covariances: Floats) -> Peaks:
        """Those of these modes that may hold some of the posterior."""
        variances, axes = np.linalg.eigh(covariances)
        return cls(z, heights - log_prior(z), axes, 1 / variances.clip(1e-24, 1.0) - 1).weighty()

    @classmethod
    def joined(cls, parts: Sequence[Peaks]) -> Peaks:
        """With the symmetries of the first."""
        arrays: dict[str, Any] = {n: np.concatenate([getattr(part, n) for part in parts]) for n in _ARRAYS}
        return replace(parts[0], **arrays)

    def take(self, rows: Integers | Booleans) -> Peaks:
        return replace(self, **{name: getattr(self, name)[rows] for name in _ARRAYS})

    def weighty(self) -> Peaks:
        return self.take(log_softmax(self.log_masses) > LEAST_LOG_MASS)

    @property
    def heights(self) -> Floats:
        return self.log_likelihood + log_prior(self.z)

    @property
    def log_masses(self) -> Floats:
        """ln of each one's part of Z."""
        masses: Floats = self.heights - np.log1p(self.curvatures).sum(axis=1) / 2
        return masses

    @property
    def rivalled(self) -> bool:
        """Whether a mode far from the heaviest weighs nearly as much."""
        best = self.log_masses.argmax()
        offsets = self.z - self.z[best]
        own, theirs = (
            np.vecdot(along**2, 1 + curvatures)
            for along, curvatures in (
                (offsets @ self.axes[best], self.curvatures[best]),
                ((offsets[:, None] @ self.axes)[:, 0], self.curvatures),
            )
        )
        far = np.minimum(own, theirs) > RIVALS_DISTANCE**2
        return bool((self.log_masses[far] > self.log_masses[best] - RIVALS_LAG).any())

    @property
    def covariances(self) -> Floats:
        covariances: Floats = self.axes / (1 + self.curvatures[:, None]) @ self.axes.mT
        return covariances

    def relabelled(self, order: Order) -> Peaks:
        return replace(self, z=self.z[:, list(order)], axes=self.axes[:, list(order)])

    def tempered(self, beta: float) -> tuple[Floats, Floats, Floats]:
        """Each mode's centre at this beta, ln L there, and its sds along the axes."""
        variances = 1 / (1 + beta * self.curvatures)
        shifts = (beta - 1) * variances * self.slopes  # a warmer mode lies nearer to the prior's centre
        centres = self.z + (self.axes @ shifts[..., None])[..., 0]
        at_centres = self.log_likelihood + np.vecdot(shifts, self.slopes - self.curvatures * shifts / 2)
        return centres, at_centres, np.sqrt(variances)

    @property
    def slopes(self) -> Floats:
        """(M, d), of ln L along the axes. At a mode they balance the prior's."""
        slopes: Floats = (self.z[:, None] @ self.axes)[:, 0]
        return slopes

    def added_to(self, reference: References, beta: float, z: Floats) -> References:
        """The mixture for draws z (n, d) at `beta`, with a component more for each peak where it is too thin."""
        if not len(self.z):
            return reference
        centres, at_centres, sds = self.tempered(beta)
        dimension, factors = reference.dimension, self.axes * sds[:, None]
        log_volumes = np.log(sds).sum(axis=1)
        log_masses = log_softmax(beta * at_centres + log_prior(centres) + log_volumes)
        wanted = log_masses - log_volumes - dimension * np.log(2 * np.pi) / 2 - COVERED
        # A light mode has few independent draws. A fit to those may cover its top, and miss its flanks.
        points = centres[:, None] + np.sqrt(dimension) * np.pad(factors.mT, ((0, 0), (1, 0), (0, 0)))
        blend, chosen = reference, np.zeros(len(centres), dtype=bool)
        while True:  # those that are added take weight from the rest, which may then be too thin in turn
            densities = blend.log_density(points.reshape(1, -1, dimension)).reshape(points.shape[:2])
            levels = np.minimum(densities[:, 0], densities[:, 1:].mean(axis=1) + dimension / 2)
            if not (thin := (levels < wanted) & (log_masses > LEAST_LOG_MASS) & ~chosen).any():
                return blend
            chosen |= thin
            weights = softmax(log_masses[chosen] / 2)  # the root, so that a light mode is still tried often
            shapes = reference.warps.of_gaussians(centres[chosen], factors[chosen])
            added = References(weights[None], shapes[0][None], shapes[1][None], reference.warps)
            blend = reference.extended(_share(added, reference, z) * weights, *shapes)


def _share(added: References, fitted: References, z: Floats) -> float:
    """The weight of `added` in the blend of the two that best describes the draws z (n, d)."""
    z = evenly_spaced(z, POINTS_FOR_SHARE)[None]
    ours, theirs = added.log_density(z), fitted.log_density(z)
    shares = np.linspace(LEAST_SHARE, MOST_SHARE, 9)[:, None]
    fits = np.logaddexp(np.log(shares) + ours, np.log1p(-shares) + theirs).sum(axis=1)
    return float(shares[fits.argmax(), 0])
