"""Sweeps of one parameter at a time across its prior, made finer for as long as the likelihood oscillates.

A period has hundreds of narrow modes, far too many for climbs from random draws. But the heavy ones stand out along a
line through any other.
"""

import numpy as np
from scipy.special import ndtri

from bandhpc.core.arrays import Floats
from bandhpc.sampling.climbing import Height

FIRST_POINTS, REFINEMENT, MOST_POINTS = 48, 4, 50_000
MOST_NUMBERS = 2**22  # in the points of one sweep
POINTS_A_CREST = 24  # on average, for a line to count as resolved
# From a crest down to a neighbour, in nats and as a share of its way below the centre. Numerical noise makes less.
LEAST_DEPTH, LEAST_RELATIVE_DEPTH = 1.0, 0.003


def crests(log_likelihood: Height, centre: Floats, count: int, max_calls: int) -> tuple[Floats, Floats]:
    """The `count` highest (n, d) on those lines through `centre` (d,) that oscillate, and ln L at them."""
    found, at_found = np.zeros((0, len(centre))), np.zeros(0)
    for coordinate in range(len(centre)):
        z, at_z, calls = _sweep(log_likelihood, centre, coordinate, max_calls)
        found, at_found, max_calls = np.vstack([found, z]), np.append(at_found, at_z), max_calls - calls
        highest = np.argsort(-at_found, kind="stable")[:count]
        found, at_found = found[highest], at_found[highest]
    return found, at_found


def _sweep(
    log_likelihood: Height, centre: Floats, coordinate: int, max_calls: int
) -> tuple[Floats, Floats, int]:
    """The crests of one line, ln L at them, and the calls. A line that the first points resolve gives none."""
    found, at_found, size, calls = np.zeros((0, len(centre))), np.zeros(0), FIRST_POINTS, 0
    while size < min(MOST_POINTS, MOST_NUMBERS // len(centre), max_calls - calls):
        z = np.tile(centre, (size, 1))
        # Even steps could fall in time with the oscillation, and make it look smooth.
        z[:, coordinate] = ndtri((np.arange(size) + np.random.default_rng(0).uniform(0.1, 0.9, size)) / size)
        heights, calls = log_likelihood(np.vstack([centre, z])), calls + size + 1
        at_centre, values = heights[0], heights[1:]
        rows = 1 + np.flatnonzero(values[1:-1] > np.maximum(values[:-2], values[2:]))
        if size > FIRST_POINTS:
            found, at_found = z[rows], values[rows]
        depths = values[rows] - np.minimum(values[rows - 1], values[rows + 1])
        sharp = depths > np.maximum(LEAST_DEPTH, LEAST_RELATIVE_DEPTH * (at_centre - values[rows]))
        if np.count_nonzero(sharp) * POINTS_A_CREST <= size:
            break
        size *= REFINEMENT
    return found, at_found, calls
