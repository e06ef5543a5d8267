"""One Gaussian process with a Matern 5/2 kernel, and the fit of its hyperparameters.

The kernel is a (1 + s + s^2/3) exp(-s), with s^2 = sum_j (w_j (x_j - x'_j))^2, plus a nugget g on the diagonal.
Hyperparameters are kept as the vector (ln w_1, ..., ln w_p, ln a, ln g).
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from bandhpc.core.arrays import Floats, Integers
from bandhpc.storage.memo import remembered_fit

JITTER = 1e-10  # of the amplitude; it counts in the predicted variance like the nugget
MOST_RUNS_FOR_HYPERPARAMETERS = 1000
PANEL_ENTRIES = 2**15
LARGEST_INVERTED_WHOLE = 64
LONGEST_STEP = 1.5
MOST_STEPS = 40
SETTLED_GAIN = 0.1  # in ln posterior, which is far inside the hyperparameters' own uncertainty


@dataclass(frozen=True)
class Training:
    """Points (m, p) in a centred unit box, values (m,) of about unit variance, and their known noise."""

    points: Floats
    values: Floats
    noise: Floats

    def rows(self, rows: Integers | slice) -> "Training":
        return Training(self.points[rows], self.values[rows], self.noise[rows])


def matern(squared_distances: Floats) -> Floats:
    """The correlation at these s^2, which are overwritten."""
    polynomial = np.abs(squared_distances, out=squared_distances)  # rounding can leave them negative
    distances = np.sqrt(polynomial)
    polynomial *= 1 / 3
    polynomial += distances
    polynomial += 1
    polynomial *= np.exp(np.negative(distances, out=distances), out=distances)
    return polynomial


def distance_factors(scaled: Floats) -> tuple[Floats, Floats]:
    """For points (..., m, p), factors (..., m, p + 2) whose products left @ right' are squared distances."""
    norms = (scaled**2).sum(axis=-1, keepdims=True)
    ones = np.ones_like(norms)
    return np.concatenate([-2 * scaled, norms, ones], axis=-1), np.concatenate([scaled, ones, norms], axis=-1)


def covariance_factor(training: Training, hyperparameters: Floats) -> Floats:
    """L, where L L' is the covariance of the training values."""
    left, right = distance_factors(training.points * np.exp(hyperparameters[:-2]))
    correlation, height = np.zeros((len(left), len(left))), max(PANEL_ENTRIES // len(left), 8)
    for start in range(0, len(left), height):  # one triangle, in pieces that stay in the cache
        correlation[start : start + height, start:] = matern(left[start : start + height] @ right[start:].T)
    return _cholesky(correlation, training, hyperparameters)


def inverse_factor(training: Training, hyperparameters: Floats) -> Floats:
    """L^-1."""
    return _inverted(covariance_factor(training, hyperparameters))


def _inverted(factor: Floats) -> Floats:
    """Of a lower triangle, in place. By halves it is all matrix products, at twice the speed of OpenBLAS's dtrtri."""
    if len(factor) <= LARGEST_INVERTED_WHOLE:
        factor[:] = lapack.dtrtri(factor, lower=True)[0]
        return factor
    half = len(factor) // 2
    first, second = _inverted(factor[:half, :half]), _inverted(factor[half:, half:])
    across = blas.dtrmm(-1.0, second, factor[half:, :half], lower=True)
    factor[half:, :half] = blas.dtrmm(1.0, first, across, side=1, lower=True, overwrite_b=True)
    return factor


def fit_hyperparameters(training: Training, start: Floats | None = None) -> Floats:
    """The mode of the hyperparameters' posterior.

    Newton steps with the average information in place of the Hessian cost no more than a gradient, and need
    about a fifth as many evaluations as L-BFGS.
    """
    return remembered_fit((*vars(training).values(), start), lambda: _climb(training, start))


def _climb(training: Training, start: Floats | None) -> Floats:
    if len(training.values) > MOST_RUNS_FOR_HYPERPARAMETERS:
        rows = np.linspace(0, len(training.values) - 1, MOST_RUNS_FOR_HYPERPARAMETERS).astype(int)
        training = training.rows(rows)
    prior = _Hyperprior.of(training.points.shape[1])
    here = _Evaluation(training, prior, prior.mean if start is None else start)
    for _ in range(MOST_STEPS):
        gradient, information = here.derivatives()
        step = np.linalg.solve(information, gradient)
        if gradient @ step < 2 * SETTLED_GAIN:
            break
        step *= min(1.0, LONGEST_STEP / np.abs(step).max())
        trials = (_Evaluation(training, prior, here.hyperparameters + step / 3**cuts) for cuts in range(4))
        better = next((trial for trial in trials if trial.log_posterior > here.log_posterior), None)
        if better is None:
            break
        here = better
    return here.hyperparameters


@dataclass(frozen=True)
class _Hyperprior:
    mean: Floats
    precision: Floats

    @classmethod
    def of(cls, parameters: int) -> "_Hyperprior":
        """The ln w share an uncertain level, so that few runs give similar lengths and many tell them apart."""
        mean = np.append(np.full(parameters, 0.9 - 0.5 * np.log(parameters)), [1.0, -4.0])
        covariance = np.diag(np.append(np.full(parameters, 0.8**2), [3.0**2, 5.0**2]))
        covariance[:parameters, :parameters] += 1.0
        return cls(mean, np.linalg.inv(covariance))


class _Evaluation:
    """The ln posterior at one choice of hyperparameters, and on request its derivatives."""

    def __init__(self, training: Training, prior: _Hyperprior, hyperparameters: Floats) -> None:
        self.hyperparameters, self._training, self._prior = hyperparameters, training, prior
        self._scaled = training.points * np.exp(hyperparameters[:-2])
        left, right = distance_factors(self._scaled)
        squares = np.abs(left @ right.T)
        distances = np.sqrt(squares)
        decay = np.exp(-distances)
        distances += 1
        self._slopes = np.multiply(distances, decay, out=distances)  # -6 d(correlation) / d(s^2)
        squares *= decay
        squares *= 1 / 3
        squares += self._slopes
        self._factor = _cholesky(squares, training, hyperparameters)
        self._weights = lapack.dpotrs(self._factor, training.values, lower=True)[0]
        self._pull = prior.precision @ (prior.mean - hyperparameters)
        misfit = training.values @ self._weights + (prior.mean - hyperparameters) @ self._pull
        self.log_posterior = float(-misfit / 2 - np.log(np.diagonal(self._factor)).sum())

    def derivatives(self) -> tuple[Floats, Floats]:
        """The gradient, and the average information. Uses up the factor."""
        scaled, weights = self._scaled, self._weights
        amplitude, nugget = np.exp(self.hyperparameters[-2:])
        noise = nugget + self._training.noise

        # Each column is (dK / dh) K^-1 y for one hyperparameter h.
        sums = self._slopes @ (weights[:, None] * np.column_stack([scaled, scaled**2, np.ones(len(scaled))]))
        first, second = np.hsplit(sums[:, :-1], 2)
        by_length = -amplitude / 3 * (scaled**2 * sums[:, -1:] - 2 * scaled * first + second)
        changes = np.column_stack([by_length, self._training.values - noise * weights, nugget * weights])
        white = lapack.dtrtrs(self._factor, changes, lower=True)[0]

        # tr(K^-1 dK / dh). LAPACK gives one triangle of K^-1, which is enough: the diagonal has no distance.
        inverse = lapack.dlauum(_inverted(self._factor), lower=True, overwrite_c=True)[0].T
        diagonal = np.diagonal(inverse).copy()
        inverse *= self._slopes
        np.fill_diagonal(inverse, 0.0)
        spread = (inverse.sum(axis=0) + inverse.sum(axis=1)) @ scaled**2
        spread -= 2 * (scaled * (inverse @ scaled)).sum(axis=0)
        traces = np.append(
            -2 * amplitude / 3 * spread, [len(noise) - diagonal @ noise, nugget * diagonal.sum()]
        )
        return (weights @ changes - traces) / 2 + self._pull, white.T @ white / 2 + self._prior.precision


def _cholesky(correlation: Floats, training: Training, hyperparameters: Floats) -> Floats:
    """The lower factor of the values' covariance. Reads the upper triangle of `correlation`, and overwrites it."""
    amplitude, nugget = np.exp(hyperparameters[-2:])
    correlation *= amplitude
    np.fill_diagonal(correlation, amplitude * (1 + JITTER) + nugget + training.noise)
    # The transpose is the same matrix, in the order that LAPACK can work on in place.
    factor, failed = lapack.dpotrf(correlation.T, lower=True, clean=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("A Gaussian process's covariance could not be factored.")
    return np.asarray(factor)
