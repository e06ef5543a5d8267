"""Space-filling points through a prior."""

from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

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
    """`points` rows that fill the prior evenly, with a column a parameter: a scrambled Sobol sequence.

    A longer design with the same seed starts with the shorter one, so its runs can be extended. The default
    seed is fixed, so that every rank, and every restart, makes the same points.
    """
    prior = as_prior(prior)
    if not len(prior):
        raise InputError("prior: expected at least one parameter to vary, but found none.")
    points = whole_number(points, "points", least=1, most=MOST_POINTS)
    sobol = qmc.Sobol(len(prior), rng=np.random.default_rng(whole_number(seed, "seed", least=0)))
    # Drawn one and then the rest, since SciPy warns of a first draw that is no power of 2.
    quantiles = np.vstack([sobol.random(1), sobol.random(points - 1)]) + 0.5 / 2**sobol.bits
    made = prior.theta(ndtri(quantiles)).view(Design)
    made.parameters = prior.names
    return made
