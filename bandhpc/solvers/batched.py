"""Many small covariances at once."""

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.solvers.constant import LOG_TWO_PI

HUGE = float(np.finfo(float).max)


def whitened(rows: Floats, covariances: Floats) -> tuple[Floats, Floats]:
    """L^-1 r for rows (..., m, n) and covariances L L' (..., n, n), and the diagonal of L, in one call to LAPACK.

    NumPy has no batched triangular solve. But with r as an extra row of C, that row of the Cholesky factor is
    L^-1 r, whatever stands on its diagonal so long as it is large.
    """
    *batch, count, size = rows.shape
    if count > size:
        inverse, pivots = whitened(np.broadcast_to(np.eye(size), covariances.shape), covariances)
        return rows @ inverse, pivots
    whole = size + count
    bordered = np.zeros((*batch, whole, whole))  # only its lower triangle is read
    bordered[..., :size, :size], bordered[..., size:, :size] = covariances, rows
    bordered.reshape(-1, whole**2)[:, size * (whole + 1) :: whole + 1] = HUGE
    factor = np.linalg.cholesky(bordered)
    return factor[..., size:, :size], factor.diagonal(0, -2, -1)[..., :size]


def batched_log_density(residuals: Floats, covariances: Floats, *, least_share: float = 0.0) -> Floats:
    """ln N(r_b; 0, C_b) for residuals (..., n) and covariances (..., n, n).

    The result is NaN where the rows above some row leave it no more than `least_share` of its variance.
    """
    white, pivots = whitened(residuals[..., None, :], covariances)
    if least_share:
        pivots = np.where(pivots**2 > least_share * np.linalg.diagonal(covariances), pivots, np.nan)
    misfits = np.vecdot(white, white)[..., 0]
    densities: Floats = -np.log(pivots).sum(axis=-1) - (misfits + residuals.shape[-1] * LOG_TWO_PI) / 2
    return densities
