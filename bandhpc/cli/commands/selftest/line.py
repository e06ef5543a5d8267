"""A straight line with a normal prior, whose posterior and evidence are known exactly."""

import numpy as np
from scipy import stats

from bandhpc.core.arrays import Floats

X = np.array([-1.0, 0.0, 1.0, 2.0])
Y = np.array([-0.4, 0.5, 0.9, 1.9])
SD = 0.5
PRIOR = {"offset": stats.norm(), "slope": stats.norm()}

_BASIS = np.column_stack([np.ones_like(X), X])
_COVARIANCE = np.linalg.inv(np.eye(2) + _BASIS.T @ _BASIS / SD**2)
POSTERIOR_MEAN = _COVARIANCE @ _BASIS.T @ Y / SD**2
POSTERIOR_SD = np.sqrt(np.diag(_COVARIANCE))
LOG_EVIDENCE = float(stats.multivariate_normal(cov=_BASIS @ _BASIS.T + SD**2 * np.eye(len(X))).logpdf(Y))


def predict(theta: Floats) -> Floats:
    """(p,) to (n,), or (B, p) to (B, n)."""
    outputs: Floats = theta @ _BASIS.T
    return outputs
