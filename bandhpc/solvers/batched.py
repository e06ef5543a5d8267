"""Many small covariances at once."""

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.solvers.constant import LOG_TWO_PI


def batched_log_density(residuals: Floats, covariances: Floats, *, least_share: float = 0.0) -> Floats:
    """ln N(r_b; 0, C_b) for residuals (B, n) and covariances (B, n, n), in one call to LAPACK.

    NumPy has no batched triangular solve. But with r as an extra row of C, the last row of the Cholesky
    factor is L^-1 r, whatever stands in the corner so long as it is large. The result is NaN where the rows
    above some row leave it no more than `least_share` of its variance.
    """
    batch, size = residuals.shape
    bordered = np.empty((batch, size + 1, size + 1))
    bordered[:, :size, :size] = covariances
    bordered[:, size, :size] = bordered[:, :size, size] = residuals
    bordered[:, size, size] = np.finfo(float).max
    factor = np.linalg.cholesky(bordered)
    white = factor[:, size, :size]
    pivots = np.diagonal(factor, axis1=1, axis2=2)[:, :size]
    if least_share:
        pivots = np.where(
            pivots**2 > least_share * np.diagonal(covariances, axis1=1, axis2=2), pivots, np.nan
        )
    log_pivots = np.log(pivots).sum(axis=1)
    densities: Floats = -log_pivots - (np.einsum("bn,bn->b", white, white) + size * LOG_TWO_PI) / 2
    return densities
