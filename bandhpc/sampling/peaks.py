"""Modes that are known from climbing, and how a reference is made to cover them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from bandhpc.core.arrays import Floats
from bandhpc.sampling.reference import References
from bandhpc.sampling.target import log_prior

LEAST_LOG_MASS = -14.0
LEAST_SHARE, MOST_SHARE = 0.05, 0.5  # of a reference, for the peaks that are added to it
COVERED = 1.0  # nats by which a reference may fall short at a peak


@dataclass(frozen=True)
class Peaks:
    """Gaussian approximations of M modes of the posterior."""

    z: Floats  # (M, d)
    log_likelihood: Floats  # (M,)
    axes: Floats  # (M, d, d), in columns
    curvatures: Floats  # (M, d), of -ln L along those axes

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
        variances = variances.clip(1e-24, 1.0)
        kept = log_softmax(heights + np.log(variances).sum(axis=1) / 2) > LEAST_LOG_MASS
        return cls(z[kept], (heights - log_prior(z))[kept], axes[kept], 1 / variances[kept] - 1)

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

    def added_to(self, reference: References, beta: float) -> References:
        """One mixture, with a component more for each peak, as tempered to `beta`, where it is too thin."""
        if not len(self.z):
            return reference
        centres, at_centres, sds = self.tempered(beta)
        log_volumes = np.log(sds).sum(axis=1)
        log_masses = log_softmax(beta * at_centres + log_prior(centres) + log_volumes)
        log_tops = log_masses - log_volumes - reference.dimension * np.log(2 * np.pi) / 2
        thin = reference.log_density(centres[None])[0] < log_tops - COVERED
        if len(self.z) > 1:
            # A light mode has few independent draws. A fit to those may cover its top, and miss its flanks.
            steps = np.sqrt(reference.dimension) * (self.axes * sds[:, None]).mT
            flanks = reference.log_density((centres[:, None] + steps).reshape(1, -1, reference.dimension))
            thin |= flanks.reshape(sds.shape).mean(axis=1) + reference.dimension / 2 < log_tops - COVERED
        thin &= log_masses > LEAST_LOG_MASS
        if not thin.any():
            return reference
        share = np.clip(np.exp(log_masses[thin]).sum(), LEAST_SHARE, MOST_SHARE)
        weights = np.exp(log_masses[thin] / 2)  # the root, so that a light mode is still tried often
        weights *= share / weights.sum()
        return reference.extended(
            weights, *reference.warps.of_gaussians(centres[thin], (self.axes * sds[:, None])[thin])
        )
