"""Many ascents at once, by differences of the height, and the widths of the tops that they reach."""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np

from bandhpc.core.arrays import Booleans, Floats, Integers

DIFFERENCE, FIRST_DIFFERENCE = 1e-6, 1e-4  # the latter measures curvatures too
STEP_FRACTIONS = np.array([1.0, 0.4, 0.1])
STIFF = 10.0  # times the usual curvature
SETTLED_GAIN = 0.05
MEASURING_STEP, MOST_MEASUREMENTS = 0.5, 3  # the first in sds

Height = Callable[[Floats], Floats]


@dataclass
class Climbers:
    """Quasi-Newton (BFGS) ascents, as arrays over climbers."""

    z: Floats
    heights: Floats  # ln of prior times likelihood
    covariances: Floats  # the estimates of the inverse Hessians
    gradients: Floats  # before the last step
    steps: Floats
    settled: Booleans

    @classmethod
    def at(cls, z: Floats, heights: Floats, covariances: Floats) -> Climbers:
        return cls(z.copy(), heights, covariances.copy(), 0 * z, 0 * z, np.zeros(len(z), dtype=bool))

    def take(self, rows: Integers | Booleans) -> Climbers:
        return Climbers(*(getattr(self, field.name)[rows] for field in fields(self)))

    def put(self, rows: Booleans, other: Climbers) -> None:
        for field in fields(self):
            getattr(self, field.name)[rows] = getattr(other, field.name)


def measured(climbers: Climbers, height: Height) -> Floats:
    """Their covariances, with the width along each axis from second differences.

    A climb learns only the directions that it took. Its guess for the others can be out by many nats of volume, and
    then a true mode would look too light to keep.
    """
    variances, axes = np.linalg.eigh(climbers.covariances)
    sds = np.sqrt(variances.clip(1e-24, 1.0))
    unsure = np.ones(sds.shape, dtype=bool)
    for _ in range(MOST_MEASUREMENTS):
        peaks = np.nonzero(unsure)[0]
        steps = MEASURING_STEP * sds[unsure, None] * axes.mT[unsure]
        drops = climbers.heights[peaks] - height(climbers.z[peaks] + np.array([steps, -steps]))
        # At a cliff the other side must do, and with two the step was too long.
        drops = np.where(np.isfinite(drops), drops, drops[::-1]).sum(axis=0)
        factors = np.where(
            np.isfinite(drops), MEASURING_STEP / np.sqrt(drops.clip(1e-2 * MEASURING_STEP**2)), 0.1
        )
        factors = np.minimum(np.where(drops > 0, factors, 1.0), 1 / sds[unsure])
        sds[unsure] *= factors
        unsure[unsure] = np.abs(np.log(factors)) > 1
        if not unsure.any():
            break
    covariances: Floats = axes * sds[:, None] ** 2 @ axes.mT
    return covariances


def climb(climbers: Climbers, height: Height, *, first: bool) -> Climbers:
    z, heights, covariances = climbers.z, climbers.heights, climbers.covariances
    dimension = z.shape[1]
    difference = FIRST_DIFFERENCE if first else DIFFERENCE
    gradients = (height(z[:, None] + difference * np.eye(dimension)) - heights[:, None]) / difference
    if first:
        behind = (heights[:, None] - height(z[:, None] - difference * np.eye(dimension))) / difference
        covariances, gradients = _evened(np.abs(behind - gradients) / difference), (gradients + behind) / 2
    gradients[~(np.abs(gradients) < 1e100)] = 0.0
    if not first:
        covariances = _updated(covariances, climbers.steps, climbers.gradients - gradients)
    directions = (covariances @ gradients[..., None])[..., 0]
    norms = np.linalg.norm(directions, axis=1) + 1e-300
    directions /= norms[:, None]

    # The top of the parabola along each ray, which stays in the basin where a long stride might leave it.
    slopes = np.vecdot(gradients, directions)
    probes = (1 / slopes).clip(10 * DIFFERENCE, 0.01) if not first else np.full(len(z), 1e-3)
    curvatures = 2 * (heights + slopes * probes - height(z + probes[:, None] * directions)) / probes**2
    curvatures = np.where(np.isfinite(curvatures), np.maximum(curvatures, 1.0), 1.0)
    if first:
        covariances *= np.where(slopes > 0, slopes / norms / curvatures, 1 / curvatures)[:, None, None]
    lengths = np.minimum(slopes / curvatures, np.sqrt(dimension) / 2)
    strides = (lengths[:, None] * STEP_FRACTIONS)[..., None] * directions[:, None]
    reached = height(z[:, None] + strides)
    best = np.arange(len(z)), reached.argmax(axis=1)
    gains = np.maximum(reached[best] - heights, 0.0)
    steps = strides[best] * (gains > 0)[:, None]
    return Climbers(
        z + steps, np.maximum(reached[best], heights), covariances, gradients, steps, gains < SETTLED_GAIN
    )


def _evened(bends: Floats) -> Floats:
    """First shapes (n, d, d), up to a factor, from each coordinate's curvature (n, d).

    A stiff coordinate would set the stride of all, and the climb would stall at once. Lesser differences are left
    alone, since far from a mode they say little, and a stride that follows them leaves its basin more often.
    """
    bends = np.where(bends < 1e100, np.maximum(bends, 1.0), 1.0)
    usual = np.quantile(bends, 0.25, axis=1, keepdims=True, method="lower")
    shapes: Floats = np.eye(bends.shape[1]) * np.minimum(STIFF * usual / bends, 1.0)[:, None]
    return shapes


def _updated(covariances: Floats, steps: Floats, changes: Floats) -> Floats:
    """The BFGS update, left out where the last step met no curvature."""
    products = np.vecdot(steps, changes)[:, None, None]
    projectors = np.eye(steps.shape[1]) - steps[:, :, None] * changes[:, None] / products
    updated = projectors @ covariances @ projectors.mT + steps[:, :, None] * steps[:, None] / products
    return np.where(
        (products > 0) & np.isfinite(updated).all(axis=(1, 2), keepdims=True), updated, covariances
    )
