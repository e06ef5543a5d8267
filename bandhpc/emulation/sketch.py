"""A process on many runs: the exact mean, and a variance that costs no more than on a few hundred.

The variance is that given the first runs alone, which must be a random sample. As a share of the amplitude it is
raised to a power, which makes it right on average amid the design and leaves it whole far outside.
"""

import numpy as np
from scipy import optimize
from scipy.linalg import lapack

from bandhpc.core.arrays import Floats
from bandhpc.emulation.process import JITTER, Training, covariance_factor
from bandhpc.storage.memo import remembered_fit

MOST_RUNS_UNSKETCHED = 1000
SKETCH_RUNS = 512
MOST_EASY_RUNS_UNSKETCHED = 600  # where the variance is too small for the data to see
EASY_SKETCH_RUNS = 256
PROBES = 200
MOST_POWER = 8.0


def sketch(training: Training, hyperparameters: Floats, first: int = SKETCH_RUNS) -> tuple[Floats, float]:
    """The weights of the mean, a K^-1 y, and the power for the variance from the `first` runs."""
    found = remembered_fit(
        ("sketch", *vars(training).values(), hyperparameters, first),
        lambda: _solve(training, hyperparameters, first),
    )
    return found[:-1], float(found[-1])


def _solve(training: Training, hyperparameters: Floats, first: int) -> Floats:
    factor = covariance_factor(training, hyperparameters)
    amplitude, nugget = np.exp(hyperparameters[-2:])
    # The factor's last rows hold both variances at their runs: given nearly all the others, and given the first.
    last, noise = factor[-PROBES:], nugget + JITTER * amplitude + training.noise[-PROBES:]
    exact = np.mean(np.diagonal(factor)[-PROBES:] ** 2 - noise) / amplitude
    coarse = np.clip(1 - (last[:, :first] ** 2).sum(axis=1) / amplitude, 0.0, 1.0)

    def excess(power: float) -> float:
        return float(np.mean(coarse**power) - exact)

    if excess(1.0) <= 0 or excess(MOST_POWER) >= 0:
        power = 1.0 if excess(1.0) <= 0 else MOST_POWER
    else:
        power = optimize.brentq(excess, 1.0, MOST_POWER, xtol=1e-6)
    return np.append(amplitude * lapack.dpotrs(factor, training.values, lower=True)[0], power)
