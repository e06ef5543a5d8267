"""Covariances W + Sigma(theta) that must be factored anew at each theta."""

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.covariance import Covariance, Dense, Diagonal
from bandhpc.core.errors import InputError
from bandhpc.solvers.constant import LOG_TWO_PI, ConstantSolver

# Up to this size one call that factors the whole batch beats a call a matrix.
LARGEST_BATCHED = 64


class NotPositiveDefiniteError(ArithmeticError):
    """W + Sigma(theta) cannot be factored at one row of a batch."""

    def __init__(self, row: int, reason: str) -> None:
        super().__init__(reason)
        self.row = row


def log_density(residuals: Floats, constant: Diagonal | Dense, varying: Covariance) -> Floats:
    """ln N(r_b; 0, W + Sigma_b) for residuals (B, n), by the cheapest solver that the structures allow."""
    if isinstance(constant, Diagonal) and isinstance(varying, Diagonal):
        variances = constant.variances + varying.variances
        densities: Floats = -(residuals**2 / variances + np.log(variances) + LOG_TWO_PI).sum(axis=1) / 2
        return densities
    matrix = constant.dense()
    if len(matrix) <= LARGEST_BATCHED:
        try:
            return batched_log_density(residuals, matrix + varying.dense())
        except np.linalg.LinAlgError:
            pass  # the loop below finds the row and the reason
    densities = np.empty(len(residuals))
    for row, residual in enumerate(residuals):
        own = varying.at(np.array([row])).dense()[0]
        try:
            densities[row] = ConstantSolver(Dense(matrix + own)).log_density(residual[None])[0]
        except InputError as error:
            raise NotPositiveDefiniteError(row, str(error)) from None
    return densities


def batched_log_density(residuals: Floats, covariances: Floats) -> Floats:
    """ln N(r_b; 0, C_b) for residuals (B, n) and covariances (B, n, n), in one call to LAPACK.

    NumPy has no batched triangular solve. But with r as an extra row of C, the last row of the Cholesky
    factor is L^-1 r, whatever stands in the corner so long as it is large.
    """
    batch, size = residuals.shape
    bordered = np.empty((batch, size + 1, size + 1))
    bordered[:, :size, :size] = covariances
    bordered[:, size, :size] = bordered[:, :size, size] = residuals
    bordered[:, size, size] = np.finfo(float).max
    factor = np.linalg.cholesky(bordered)
    white = factor[:, size, :size]
    log_pivots = np.log(np.diagonal(factor, axis1=1, axis2=2)[:, :size]).sum(axis=1)
    densities: Floats = -log_pivots - (np.einsum("bn,bn->b", white, white) + size * LOG_TWO_PI) / 2
    return densities
