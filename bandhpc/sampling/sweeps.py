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
LEAST_DEPTH = 1.0  # nats from a crest down to either neighbour, so that a little noise makes none


def crests(log_likelihood: Height, centre: Floats, count: int, max_calls: int) -> tuple[Floats, Floats]:
    """The `count` highest (n, d) on those lines through `centre` (d,) that oscillate, and ln L at them."""
    found, at_found = np.zeros((0, len(centre))), np.zeros(0)
    for coordinate in range(len(centre)):
        size, best = FIRST_POINTS, (found, at_found)
        while size <= min(MOST_POINTS, MOST_NUMBERS // len(centre), max_calls):
            z = np.tile(centre, (size, 1))
            z[:, coordinate] = ndtri((np.arange(size) + 0.5) / size)
            values, max_calls = log_likelihood(z), max_calls - size
            higher, lower = np.maximum(values[:-2], values[2:]), np.minimum(values[:-2], values[2:])
            rows = 1 + np.flatnonzero((values[1:-1] > higher) & (values[1:-1] > lower + LEAST_DEPTH))
            if size > FIRST_POINTS:
                best = np.vstack([found, z[rows]]), np.append(at_found, values[rows])
            if len(rows) * POINTS_A_CREST <= size:
                break
            size *= REFINEMENT
        highest = np.argsort(-best[1], kind="stable")[:count]
        found, at_found = best[0][highest], best[1][highest]
    return found, at_found
