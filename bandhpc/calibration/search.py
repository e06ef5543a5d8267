"""A local search that never asks for a point where the prior is zero, and yet can end on the edge."""

from collections.abc import Callable
from functools import partial

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.prior import Prior

BISECTIONS = 48
RESTARTS = 2
STEP_BACK = 0.02  # of the way from the edge to the start

Inside = Callable[[Floats], Floats]


def search_within(prior: Prior, start: Floats, search: Callable[[Inside, Floats], Floats]) -> Floats:
    """The scores (p,) at which it ends. `search(inside, z)` goes from z, and takes its points (B, p) through `inside`.

    A point beyond the edge counts as the one where its way from the allowed `start` meets the edge. So a search slides
    along the edge where a wall would stop it. Nothing draws it back from there, and so it is started again from within.
    """
    inside = partial(_pulled_inside, prior, start)
    end = search(inside, start)
    for _ in range(RESTARTS):
        if prior.allows(end[None])[0]:
            break
        edge = inside(end[None])[0]
        end = search(inside, edge + STEP_BACK * (start - edge))
    found: Floats = inside(end[None])[0]
    return found


def _pulled_inside(prior: Prior, anchor: Floats, z: Floats) -> Floats:
    if (allowed := prior.allows(z)).all():
        return z
    inner, outer = np.broadcast_to(anchor, z[~allowed].shape), z[~allowed]
    for _ in range(BISECTIONS):
        good = prior.allows(middle := (inner + outer) / 2)[:, None]
        inner, outer = np.where(good, middle, inner), np.where(good, outer, middle)
    pulled = z.copy()
    pulled[~allowed] = inner
    return pulled
