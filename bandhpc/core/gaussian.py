"""What a predictor returns: a mean, and a covariance that keeps its structure."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.core.arrays import Floats, Integers, as_floats, require
from bandhpc.core.covariance import Covariance, Dense, Diagonal, symmetrised
from bandhpc.core.errors import InputError


class Gaussian:
    """A prediction with an error of its own, Sigma(theta).

    `mean` is (n,), or (B, n) for a batch. Give `sd`, which broadcasts to the mean, or `cov`, of shape
    (n, n) or (B, n, n). With neither, the prediction is exact.
    """

    def __init__(self, mean: ArrayLike, *, sd: ArrayLike | None = None, cov: ArrayLike | None = None) -> None:
        self.mean = np.atleast_1d(as_floats(mean, "mean"))
        self.structure: Covariance | None = None
        if sd is not None and cov is not None:
            raise InputError("Gaussian: give sd or cov, not both.")
        if sd is not None:
            spread = _broadcast(as_floats(sd, "sd"), self.mean.shape, "sd")
            require(np.isfinite(spread) & (spread >= 0), spread, "sd", "finite and not negative")
            self.structure = Diagonal(spread**2)
        if cov is not None:
            matrix, size = as_floats(cov, "cov"), self.mean.shape[-1]
            if matrix.shape[-2:] != (size, size):
                raise InputError(f"cov: expected shape ({size}, {size}), but found {matrix.shape}.")
            self.structure = Dense(_broadcast(symmetrised(matrix, "cov"), (*self.mean.shape, size), "cov"))

    @classmethod
    def structured(cls, mean: Floats, structure: Covariance | None) -> "Gaussian":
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

    def at(self, points: Integers) -> "Gaussian":
        """These rows of a batch."""
        return Gaussian.structured(self.mean[points], self.structure and self.structure.at(points))

    def select(self, observables: Integers) -> "Gaussian":
        """The marginal of these observables, in this order."""
        structure = self.structure and self.structure.select(observables)
        return Gaussian.structured(self.mean[..., observables], structure)


def _broadcast(values: Floats, shape: tuple[int, ...], what: str) -> Floats:
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        raise InputError(f"{what}: expected shape {shape}, but found {values.shape}.") from None
