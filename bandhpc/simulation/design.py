"""Space-filling points through a prior."""

from typing import Any

import numpy as np

from bandhpc.core.arrays import Floats, whole_number
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names
from bandhpc.core.prior import Prior, PriorLike, as_prior

MOST_POINTS = 10_000_000


class Design(np.ndarray[tuple[int, ...], np.dtype[np.float64]]):
    """An array of points (m, p) that knows its `parameters`, for as long as only rows are taken from it."""

    parameters: Names | None = None

    def __getitem__(self, key: Any) -> Any:
        taken = super().__getitem__(key)
        if isinstance(taken, Design) and taken.ndim == 2 and not isinstance(key, tuple):
            taken.parameters = self.parameters
            return taken
        return np.asarray(taken) if isinstance(taken, Design) else taken

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
        """The results of arithmetic are plain arrays."""
        return np.asarray(array)[()] if return_scalar else np.asarray(array)


def design(prior: Prior | PriorLike, points: int, *, seed: int = 0) -> Floats:
    """`points` rows that fill the prior evenly, with a column a parameter: a scrambled Sobol sequence,
    less the points that its constraints or its classifier reject.

    A longer design with the same seed starts with the shorter one, so its runs can be extended. The default
    seed is fixed, so that every rank, and every restart, makes the same points.
    """
    prior = as_prior(prior)
    if not len(prior):
        raise InputError("prior: expected at least one parameter to vary, but found none.")
    points = whole_number(points, "points", least=1, most=MOST_POINTS)
    theta = prior.draw(points, seed=seed)
    if prior.has_factor and (distinct := len(np.unique(theta, axis=0))) < points:
        raise InputError(f"points is {points}, but the draws of this joint prior give only {distinct}.")
    made = theta.view(Design)
    made.parameters = prior.names
    return made
