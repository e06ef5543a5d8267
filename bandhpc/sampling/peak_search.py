"""Looks for separate modes by climbing from many prior draws.

A narrow mode can hold much of the posterior and yet weigh next to nothing at every warmer rung, so that
tempering alone takes thousands of round trips to find it. A climb needs only to start in its basin.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy.special import ndtr

from bandhpc.core.arrays import Booleans, Floats, Integers
from bandhpc.sampling.peaks import Peaks
from bandhpc.sampling.target import height_under, log_prior

MOST_PEAKS = 32
DIFFERENCE = 1e-6
STEP_FRACTIONS = np.array([1.0, 0.4, 0.1])
VALLEY_FRACTIONS = np.array([0.03, 0.12, 0.5])  # a narrow mode's valley lies close to it
SETTLED_GAIN = 0.05
MEASURING_STEP, MOST_MEASUREMENTS = 0.5, 3  # the first in sds
ROWS = 64  # of distances at once

Height = Callable[[Floats], Floats]


@dataclass
class _Climbers:
    """Quasi-Newton (BFGS) ascents, as arrays over climbers."""

    z: Floats
    heights: Floats  # ln of prior times likelihood
    covariances: Floats  # the estimates of the inverse Hessians
    gradients: Floats  # before the last step
    steps: Floats
    settled: Booleans

    def take(self, rows: Integers | Booleans) -> _Climbers:
        return _Climbers(*(getattr(self, field.name)[rows] for field in fields(self)))

    def put(self, rows: Booleans, other: _Climbers) -> None:
        for field in fields(self):
            getattr(self, field.name)[rows] = getattr(other, field.name)


def find_peaks(
    log_likelihood: Height, z: Floats, at_z: Floats, *, starts: int, most_steps: int, least_peaks: int = 2
) -> Peaks:
    """Climbs from the `starts` most promising of the prior draws z (n, d), whose ln L are `at_z`.

    The climbs end early once fewer than `least_peaks` are left.
    """
    height = height_under(log_likelihood)
    # A draw that is far from any better one is likely to lie in a basin of its own.
    chosen = np.argsort(-_nearest_better(ndtr(z).astype(np.float32), at_z)[1], kind="stable")[:starts]
    z, (count, dimension) = z[chosen], z[chosen].shape
    identities = np.tile(np.eye(dimension), (count, 1, 1))
    climbers = _Climbers(
        z, at_z[chosen] + log_prior(z), identities, 0 * z, 0 * z, np.zeros(count, dtype=bool)
    )
    with np.errstate(all="ignore"):  # cliffs and plateaus give infinite or zero slopes, and end a climb
        for step in range(most_steps):
            if len(climbers.z) < least_peaks or climbers.settled.all():
                break
            climbing = ~climbers.settled
            climbers.put(climbing, _climb(climbers.take(climbing), height, first=step == 0))
            most = max(starts >> (step + 1), MOST_PEAKS)
            climbers = climbers.take(_distinct(climbers.z, climbers.heights, height, most))
        covariances = _measured(climbers, height) if len(climbers.z) >= least_peaks else climbers.covariances
    return Peaks.at(climbers.z, climbers.heights, covariances)


def merged(log_likelihood: Height, parts: Sequence[Peaks]) -> Peaks:
    """The heaviest of all these peaks, each only once."""
    z, at_z, covariances = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("z", "log_likelihood", "covariances")
    )
    heights = at_z + log_prior(z)
    rows = _distinct(z, heights, height_under(log_likelihood), len(z))
    log_masses = heights[rows] + np.linalg.slogdet(covariances[rows])[1] / 2
    rows = rows[np.argsort(-log_masses, kind="stable")[:MOST_PEAKS]]
    return Peaks.at(z[rows], heights[rows], covariances[rows])


def _measured(climbers: _Climbers, height: Height) -> Floats:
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


def _climb(climbers: _Climbers, height: Height, *, first: bool) -> _Climbers:
    z, heights, covariances = climbers.z, climbers.heights, climbers.covariances
    dimension = z.shape[1]
    gradients = (height(z[:, None] + DIFFERENCE * np.eye(dimension)) - heights[:, None]) / DIFFERENCE
    gradients[~(np.abs(gradients) < 1e100)] = 0.0
    if not first:
        covariances = _updated(covariances, climbers.steps, climbers.gradients - gradients)
    directions = (covariances @ gradients[..., None])[..., 0]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-300

    # The top of the parabola along each ray, which stays in the basin where a long stride might leave it.
    slopes = np.vecdot(gradients, directions)
    probes = (1 / slopes).clip(10 * DIFFERENCE, 0.01) if not first else np.full(len(z), 1e-3)
    curvatures = 2 * (heights + slopes * probes - height(z + probes[:, None] * directions)) / probes**2
    curvatures = np.where(np.isfinite(curvatures), np.maximum(curvatures, 1.0), 1.0)
    if first:
        covariances = covariances / curvatures[:, None, None]
    lengths = np.minimum(slopes / curvatures, np.sqrt(dimension) / 2)
    strides = (lengths[:, None] * STEP_FRACTIONS)[..., None] * directions[:, None]
    reached = height(z[:, None] + strides)
    best = np.arange(len(z)), reached.argmax(axis=1)
    gains = np.maximum(reached[best] - heights, 0.0)
    steps = strides[best] * (gains > 0)[:, None]
    return _Climbers(
        z + steps, np.maximum(reached[best], heights), covariances, gradients, steps, gains < SETTLED_GAIN
    )


def _updated(covariances: Floats, steps: Floats, changes: Floats) -> Floats:
    """The BFGS update, left out where the last step met no curvature."""
    products = np.vecdot(steps, changes)[:, None, None]
    projectors = np.eye(steps.shape[1]) - steps[:, :, None] * changes[:, None] / products
    updated = projectors @ covariances @ projectors.mT + steps[:, :, None] * steps[:, None] / products
    return np.where(
        (products > 0) & np.isfinite(updated).all(axis=(1, 2), keepdims=True), updated, covariances
    )


def _distinct(z: Floats, heights: Floats, height: Height, most: int) -> Integers:
    """The points that a valley parts from their nearest better neighbour; at most `most`, the most isolated."""
    if len(z) == 1:
        return np.arange(1)
    neighbours, distances = _nearest_better(z, heights)
    best, *others = np.argsort(-distances, kind="stable")[:most]
    ends = z[others, None]
    between = height(ends + VALLEY_FRACTIONS[:, None] * (z[neighbours[others], None] - ends))
    parted = between.min(axis=1) < heights[others] - SETTLED_GAIN
    return np.append(best, np.array(others)[parted])


def _nearest_better(points: Floats, heights: Floats) -> tuple[Integers, Floats]:
    """For each point, the nearest higher one and its squared distance, which is infinite for the highest."""
    order = np.argsort(-heights, kind="stable")
    ordered = points[order]
    left = np.column_stack([-2 * ordered, np.ones_like(ordered[:, 0])])
    norms = np.vecdot(ordered, ordered)
    right, not_higher = (
        np.column_stack([ordered, norms]),
        np.triu(np.full((ROWS, ROWS), np.inf, points.dtype)),
    )
    neighbours, distances = np.empty(len(order), dtype=np.int64), np.empty(len(order))
    for start in range(0, len(order), ROWS):
        stop = min(start + ROWS, len(order))
        squares = left[start:stop] @ right[:stop].T
        squares[:, start:] += not_higher[: stop - start, : stop - start]
        nearest = squares.argmin(axis=1)
        neighbours[order[start:stop]] = order[nearest]
        distances[order[start:stop]] = squares[np.arange(stop - start), nearest] + norms[start:stop]
    return neighbours, distances
