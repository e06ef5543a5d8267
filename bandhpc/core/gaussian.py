"""What a predictor returns: a mean, and a covariance that keeps its structure."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.core.arrays import Floats, Integers, as_floats, require
from bandhpc.core.covariance import Covariance, Dense, Diagonal, Index, Lazy, symmetrised
from bandhpc.core.errors import InputError


class Gaussian:
    """A prediction with an error of its own, Sigma(theta).

    `mean` is (n,), or (B, n) for a batch. Give `sd`, which broadcasts to the mean, or `cov`, of shape
    (n, n) or (B, n, n). With neither, the prediction is exact. `cov` may also be a function of two arrays of
    indices, rows and columns, that returns those entries; it is then never built whole on one rank.
    """

    def __init__(
        self,
        mean: ArrayLike,
        *,
        sd: ArrayLike | None = None,
        cov: ArrayLike | Callable[[Integers, Integers], ArrayLike] | None = None,
    ) -> None:
        self.mean = np.atleast_1d(as_floats(mean, "mean"))
        self.structure: Covariance | None = None
        if sd is not None and cov is not None:
            raise InputError("Gaussian: give sd or cov, not both.")
        if sd is not None:
            spread = _broadcast(as_floats(sd, "sd"), self.mean.shape, "sd")
            require(np.isfinite(spread) & (spread >= 0), spread, "sd", "finite and not negative")
            self.structure = Diagonal(spread**2)
        if callable(cov):
            self.structure = _lazy(cov, self.mean.shape)
        elif cov is not None:
            matrix, size = as_floats(cov, "cov"), self.mean.shape[-1]
            if matrix.shape[-2:] != (size, size):
                raise InputError(f"cov: expected shape ({size}, {size}), but found {matrix.shape}.")
            self.structure = Dense(_broadcast(symmetrised(matrix, "cov"), (*self.mean.shape, size), "cov"))

    @classmethod
    def structured(cls, mean: Floats, structure: Covariance | None) -> Gaussian:
        """A Gaussian from parts that are already checked. Nothing is copied."""
        gaussian = cls.__new__(cls)
        gaussian.mean, gaussian.structure = mean, structure
        return gaussian

    @property
    def covariance(self) -> Covariance:
        """The structure, with that of an exact prediction spelt out as zeros."""
        return self.structure or Diagonal(np.zeros_like(self.mean))

    @cached_property
    def sd(self) -> Floats:
        """The standard deviations, in the shape of the mean."""
        return np.sqrt(self.covariance.diagonal())

    @cached_property
    def cov(self) -> Floats:
        """The full covariance, (n, n) or (B, n, n). It is built on first use."""
        return self.covariance.dense()

    def at(self, points: Integers) -> Gaussian:
        """These rows of a batch."""
        return Gaussian.structured(self.mean[points], self.structure and self.structure.at(points))

    def select(self, observables: Integers) -> Gaussian:
        """The marginal of these observables, in this order."""
        structure = self.structure and self.structure.select(observables)
        return Gaussian.structured(self.mean[..., observables], structure)


def _lazy(function: Callable[[Integers, Integers], ArrayLike], shape: tuple[int, ...]) -> Lazy:
    every = np.arange(shape[-1])

    def block(points: Integers, rows: Index, columns: Index) -> Floats:
        down, across = every[rows].copy(), every[columns].copy()
        try:
            entries = np.asarray(function(down, across), dtype=float)
        except Exception as error:
            raise InputError(f"the function that gives cov raised {error!r}.") from error
        if entries.shape not in ((len(down), len(across)), (*shape[:-1], len(down), len(across))):
            raise InputError(
                f"cov: expected the function to return shape {len(down), len(across)}, but found {entries.shape}."
            )
        return entries if entries.ndim == 2 else entries[points]

    # Only one triangle is used later, so this is the one chance to see a function that is not symmetric.
    sample = every[:: len(every) // 8 + 1]
    symmetrised(block(np.arange(1), sample, sample), "a sample of cov")
    return Lazy(block, shape)


def _broadcast(values: Floats, shape: tuple[int, ...], what: str) -> Floats:
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        raise InputError(f"{what}: expected shape {shape}, but found {values.shape}.") from None
