"""A sweep of one parameter across its prior, made finer wherever the likelihood oscillates.

A period has hundreds of narrow modes, far too many for climbs from random draws. But the heavy ones stand out along a
line through any other.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from bandhpc.core.arrays import Booleans, Floats, Integers
from bandhpc.sampling.climbing import Height

FIRST_POINTS, REFINEMENT, MOST_REFINEMENTS = 48, 3, 14
MOST_POINTS = 200_000
POINTS_AT_ONCE = 4096
NUDGES = np.array([0.0, -1e-10, 1e-10])
CROWD, WINDOW = 3, 24  # this many crests within so many steps are not yet resolved
# From a crest down to a neighbour, in nats and as a share of its way below the centre. Numerical noise makes less.
LEAST_DEPTH, LEAST_RELATIVE_DEPTH = 1.0, 0.003


@dataclass(frozen=True)
class Sweep:
    """A line that the first points resolve has no crests."""

    crests: Floats  # values of the coordinate
    at_crests: Floats  # ln L
    unresolved: float = 0.0  # a share of the prior
    cut: bool = False  # for want of calls


def sweep(log_likelihood: Height, centre: Floats, coordinate: int, max_calls: int) -> Sweep:
    """Along the line through `centre` (d,). Its first points are always taken."""

    def along(shares: Floats) -> Floats:
        z = np.tile(centre, (len(shares), 1))
        z[:, coordinate] = ndtri(shares)
        return log_likelihood(z)

    rng, at_centre = np.random.default_rng(0), log_likelihood(centre + NUDGES[:, None])
    # A random likelihood would never be resolved, even if each point has a seed of its own.
    if not np.allclose(at_centre, at_centre[0], rtol=0, atol=LEAST_DEPTH / 100):
        return Sweep(np.zeros(0), np.zeros(0))
    shares = _between(np.zeros(1), np.ones(1), FIRST_POINTS, rng)
    values, cut, total = along(shares), False, len(shares)
    for refinements in range(MOST_REFINEMENTS + 1):
        shares, values = shares[values > -np.inf], values[values > -np.inf]  # a failed call is no trough
        rows, crowded = _crests(values, at_centre[0])
        edges = np.concatenate([[1e-12], shares, [1 - 1e-12]])
        starts, widths = edges[:-1][crowded], np.diff(edges)[crowded]
        total += (REFINEMENT - 1) * len(starts)
        if not len(starts) or refinements == MOST_REFINEMENTS or total > MOST_POINTS:
            break
        if cut := total > max_calls:
            break
        new = _between(starts, widths, REFINEMENT - 1, rng)
        at_new = [along(new[start : start + POINTS_AT_ONCE]) for start in range(0, len(new), POINTS_AT_ONCE)]
        order = np.argsort(shares := np.append(shares, new), kind="stable")
        shares, values = shares[order], np.concatenate([values, *at_new])[order]
    rows = rows if refinements else rows[:0]
    return Sweep(ndtri(shares[rows]), values[rows], float(widths.sum()), cut)


def _between(starts: Floats, widths: Floats, count: int, rng: np.random.Generator) -> Floats:
    """`count` points in each interval. Even steps could fall in time with an oscillation, and make it look smooth."""
    places = (np.arange(1, count + 1) + rng.uniform(-0.3, 0.3, (len(starts), count))) / (count + 1)
    points: Floats = (starts[:, None] + widths[:, None] * places).ravel()
    return points


def _crests(values: Floats, at_centre: float) -> tuple[Integers, Booleans]:
    """The local maxima of n values, and about which of the n + 1 steps beside those the deep ones crowd."""
    rows = 1 + np.flatnonzero(values[1:-1] > np.maximum(values[:-2], values[2:]))
    depths = values[rows] - np.minimum(values[rows - 1], values[rows + 1])
    deep = rows[depths > np.maximum(LEAST_DEPTH, LEAST_RELATIVE_DEPTH * (at_centre - values[rows]))]
    steps = np.arange(len(values) + 1)
    return rows, np.searchsorted(deep, steps + WINDOW // 2) - np.searchsorted(
        deep, steps - WINDOW // 2
    ) >= CROWD
