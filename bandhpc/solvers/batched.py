"""Many small covariances at once."""

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.solvers.constant import LOG_TWO_PI


def batched_log_density(residuals: Floats, covariances: Floats, *, least_share: float = 0.0) -> Floats:
    """ln N(r_b; 0, C_b) for residuals (..., n) and covariances (..., n, n), in one call to LAPACK.

    NumPy has no batched triangular solve. But with r as an extra row of C, the last row of the Cholesky
    factor is L^-1 r, whatever stands in the corner so long as it is large. The result is NaN where the rows
    above some row leave it no more than `least_share` of its variance.
    """
    *batch, size = residuals.shape
    bordered = np.empty((*batch, size + 1, size + 1))
    bordered[..., :size, :size] = covariances
    bordered[..., size, :size] = bordered[..., :size, size] = residuals
    bordered[..., size, size] = np.finfo(float).max
    factor = np.linalg.cholesky(bordered)
    white, pivots = factor[..., size, :size], np.linalg.diagonal(factor)[..., :size]
    if least_share:
        pivots = np.where(pivots**2 > least_share * np.linalg.diagonal(covariances), pivots, np.nan)
    densities: Floats = -np.log(pivots).sum(axis=-1) - (np.vecdot(white, white) + size * LOG_TWO_PI) / 2
    return densities
