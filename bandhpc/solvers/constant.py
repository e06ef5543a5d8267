"""A covariance that does not depend on theta: factor it once."""

import numpy as np
from scipy.linalg import solve_triangular

from bandhpc.core.arrays import Floats
from bandhpc.core.covariance import Dense, Diagonal, cholesky

LOG_TWO_PI = float(np.log(2 * np.pi))


class ConstantSolver:
    """ln N(r; 0, W) for a fixed W = L L'."""

    def __init__(self, covariance: Diagonal | Dense) -> None:
        if isinstance(covariance, Diagonal):
            self._factor = pivots = np.sqrt(covariance.variances)
        else:
            self._factor = cholesky(covariance.matrix, "the covariance")
            pivots = np.diagonal(self._factor)
        self.log_normaliser = float(-np.log(pivots).sum() - len(pivots) * LOG_TWO_PI / 2)

    def whiten(self, rows: Floats) -> Floats:
        """L^-1 r for each row r of `rows` (B, n)."""
        if self._factor.ndim == 1:
            return rows / self._factor
        return solve_triangular(self._factor, rows.T, lower=True, check_finite=False).T

    def log_density(self, residuals: Floats) -> Floats:
        """(B, n) -> (B,)."""
        white = self.whiten(residuals)
        densities: Floats = self.log_normaliser - np.einsum("bn,bn->b", white, white) / 2
        return densities
