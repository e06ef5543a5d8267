"""The Cholesky factor of a matrix that one rank holds."""

from typing import Protocol

import numpy as np
from scipy.linalg import blas

from bandhpc.core.arrays import Floats
from bandhpc.core.covariance import cholesky
from bandhpc.core.terms import Parts

PANEL_ENTRIES = 2**15  # built at once, so that a kernel's passes over them stay in the cache
MATRIX = "the covariance"


class Factor(Protocol):
    """Holds the factor of one matrix C at a time, and keeps its memory for the next."""

    log_determinant: float

    def factor(self, parts: Parts, point: int) -> None:
        """Take for C the variances and blocks at this point of a batch. Raises `InputError` if it is no covariance."""
        ...

    def halves(self, rows: Floats) -> tuple[Floats, Floats]:
        """For rows R (m, n), two arrays of that shape whose product left right' is R C^-1 R'."""
        ...


class LocalFactor:
    def __init__(self, size: int) -> None:
        self._lower, self.log_determinant = np.zeros((size, size), order="F"), 0.0

    def factor(self, parts: Parts, point: int) -> None:
        upper, size, points, start = self._lower.T, len(self._lower), np.array([point]), 0
        while start < size:
            stop = min(start + max(PANEL_ENTRIES // (size - start), 8), size)
            upper[None, start:stop, start:] = parts.entries(points, slice(start, stop), slice(start, size))
            start = stop
        upper.reshape(-1)[:: size + 1] += parts.variances_at(point, size)
        cholesky(self._lower, MATRIX, in_place=True)
        self.log_determinant = 2 * float(np.log(np.diagonal(self._lower)).sum())

    def halves(self, rows: Floats) -> tuple[Floats, Floats]:
        if len(rows) == 1:  # which reads the matrix once, where dtrsm would first pack it
            white = blas.dtrsv(self._lower, rows[0], lower=True)[None]
        else:
            white = blas.dtrsm(1.0, self._lower, rows.T, lower=True).T
        return white, white
