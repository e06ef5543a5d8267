"""Finds the separate modes that climbs from many points lead to."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtr

from bandhpc.core.arrays import Booleans, Floats, Integers
from bandhpc.sampling.climbing import SETTLED_GAIN, Climbers, Height, climb, measured
from bandhpc.sampling.peaks import Peaks
from bandhpc.sampling.target import height_under, log_prior

MOST_PEAKS = 32
VALLEY_FRACTIONS = np.array([0.03, 0.12, 0.5])  # a narrow mode's valley lies close to it
ROWS = 64  # of distances at once


def most_isolated(z: Floats, at_z: Floats, count: int) -> Integers:
    """Of points z (n, d) whose ln L are `at_z`. One that is far from any better is likely to have its own basin."""
    return np.argsort(-_nearest_better(ndtr(z).astype(np.float32), at_z)[1], kind="stable")[:count]


def find_peaks(
    log_likelihood: Height,
    z: Floats,
    at_z: Floats,
    *,
    most_steps: int,
    least_peaks: int = 1,
    halving: bool = False,
    covariances: Floats | None = None,
    wanted: Callable[[Floats, Floats], Booleans] | None = None,
) -> Peaks:
    """Climbs from the points z (n, d), whose ln L are `at_z`, and whose modes may have known `covariances`.

    The climbs end early once fewer than `least_peaks` are left. With `halving`, only the more isolated half go on
    after each step. A climb is dropped where its point and ln L are no longer `wanted`.
    """
    height, (starts, dimension), blind = height_under(log_likelihood), z.shape, covariances is None
    shapes = np.tile(np.eye(dimension), (starts, 1, 1)) if covariances is None else covariances
    climbers = Climbers.at(z, at_z + log_prior(z), shapes)
    with np.errstate(all="ignore"):  # cliffs and plateaus give infinite or zero slopes, and end a climb
        for step in range(most_steps):
            if len(climbers.z) < least_peaks or climbers.settled.all():
                break
            climbing = ~climbers.settled
            climbers.put(climbing, climb(climbers.take(climbing), height, first=blind and step == 0))
            if wanted:
                climbers = climbers.take(wanted(climbers.z, climbers.heights - log_prior(climbers.z)))
            most = max(starts >> (step + 1), MOST_PEAKS) if halving else starts
            climbers = climbers.take(distinct(climbers.z, climbers.heights, height, most))
        if not len(climbers.z):
            return Peaks.none(dimension)
        shapes = measured(climbers, height) if len(climbers.z) >= least_peaks else climbers.covariances
    return Peaks.at(climbers.z, climbers.heights, shapes)


def merged(log_likelihood: Height, parts: Sequence[Peaks]) -> Peaks:
    """The heaviest of all these peaks, each only once."""
    peaks = Peaks.joined(parts)
    peaks = peaks.take(distinct(peaks.z, peaks.heights, height_under(log_likelihood), len(peaks.z)))
    return peaks.take(np.argsort(-peaks.log_masses, kind="stable")[:MOST_PEAKS]).weighty()


def distinct(z: Floats, heights: Floats, height: Height, most: int) -> Integers:
    """The points that a valley parts from their nearest better neighbour; at most `most`, the most isolated."""
    if len(z) <= 1:
        return np.arange(len(z))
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
