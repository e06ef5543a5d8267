"""One Gaussian process with a Matern 5/2 kernel, and the fit of its hyperparameters.

The kernel is a (1 + s + s^2/3) exp(-s), with s^2 = sum_j (w_j (x_j - x'_j))^2, plus a nugget g on the diagonal.
Hyperparameters are kept as the vector (ln w_1, ..., ln w_p, ln a, ln g).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from bandhpc.core.arrays import Floats, Integers
from bandhpc.storage.memo import remembered_fit

JITTER = 1e-10  # of the amplitude; it counts in the predicted variance like the nugget
MOST_RUNS_FOR_HYPERPARAMETERS = 1000
PANEL_ENTRIES = 2**14
LARGEST_INVERTED_WHOLE = 64
FIRST_REACH, MOST_REACH = 1.5, 3.0  # of one hyperparameter in one step
MOST_STEPS = 40
SETTLED_GAIN = 0.1  # in ln posterior, which is far inside the hyperparameters' own uncertainty


@dataclass(frozen=True)
class Training:
    """Points (m, p) in a centred unit box, values (m,) of about unit variance, and their known noise."""

    points: Floats
    values: Floats
    noise: Floats

    def rows(self, rows: Integers | slice) -> Training:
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
    correlation = np.zeros((len(left), len(left)))
    for rows, columns in _upper_panels(len(left)):
        correlation[rows, columns] = matern(left[rows] @ right[columns].T)
    return _cholesky(correlation, training, hyperparameters)


def inverse_factor(training: Training, hyperparameters: Floats) -> Floats:
    """L^-1."""
    return _inverted(covariance_factor(training, hyperparameters))


def _upper_panels(size: int) -> Iterator[tuple[slice, slice]]:
    """Rows and columns that cover one triangle of a matrix, in pieces that stay in the cache."""
    height = max(PANEL_ENTRIES // size, 8)
    return ((slice(start, start + height), slice(start, None)) for start in range(0, size, height))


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


def fit_hyperparameters(
    training: Training,
    start: Floats | None = None,
    *,
    settled: float = SETTLED_GAIN,
    leaning: Floats | float = 0.0,
) -> Floats:
    """The mode of the hyperparameters' posterior, to within `settled` in its logarithm.

    Newton steps with the average information in place of the Hessian cost no more than a gradient, and need
    about a fifth as many evaluations as L-BFGS. `leaning` shifts the prior of the ln w.
    """
    return remembered_fit(
        (*vars(training).values(), start, settled, leaning), lambda: _climb(training, start, settled, leaning)
    )


def _climb(training: Training, start: Floats | None, settled: float, leaning: Floats | float) -> Floats:
    if len(training.values) > MOST_RUNS_FOR_HYPERPARAMETERS:
        rows = np.linspace(0, len(training.values) - 1, MOST_RUNS_FOR_HYPERPARAMETERS).astype(int)
        training = training.rows(rows)
    prior = _Hyperprior.of(training.points.shape[1], leaning)
    here = _Evaluation(training, prior, prior.mean if start is None else start)
    reach, step = np.full(len(prior.mean), FIRST_REACH), np.zeros(len(prior.mean))
    for _ in range(MOST_STEPS):
        gradient, information = here.derivatives()
        # A hyperparameter that went as far as it could may go farther, unless it has overshot.
        change = np.where(gradient * step > 0, 2.0, 1 / 3)
        reach = np.minimum(np.where(np.abs(step) > 0.99 * reach, change * reach, reach), MOST_REACH)
        step = _bounded_step(gradient, information, reach)
        if step @ (gradient - information @ step / 2) < settled:
            break
        trials = (_Evaluation(training, prior, here.hyperparameters + step / 3**cuts) for cuts in range(4))
        better = next((trial for trial in trials if trial.log_posterior > here.log_posterior), None)
        if better is None:
            break
        here, step = better, better.hyperparameters - here.hyperparameters
    return here.hyperparameters


def _bounded_step(gradient: Floats, information: Floats, reach: Floats) -> Floats:
    """Newton's step, bent so that each entry stops at its `reach` while the others go on.

    The nugget of an exact simulator hardly matters, and asks for huge steps. Shortening the whole step for its
    sake would stall the rest.
    """
    step, free = np.zeros(len(gradient)), np.arange(len(gradient))
    while len(free):
        onward = np.linalg.solve(information[np.ix_(free, free)], (gradient - information @ step)[free])
        overshoots = np.abs(onward) / (reach[free] - np.sign(onward) * step[free]).clip(min=1e-12)
        step[free] += onward / max(overshoots.max(), 1.0)
        if overshoots.max() <= 1:
            break
        free = np.delete(free, overshoots.argmax())
    return step


@dataclass(frozen=True)
class _Hyperprior:
    mean: Floats
    precision: Floats

    @classmethod
    def of(cls, parameters: int, leaning: Floats | float = 0.0) -> _Hyperprior:
        """The ln w share an uncertain level, so that few runs give similar lengths and many tell them apart."""
        mean = np.append(np.full(parameters, 0.9 - 0.5 * np.log(parameters)) + leaning, [1.0, -4.0])
        covariance = np.diag(np.append(np.full(parameters, 0.8**2), [3.0**2, 5.0**2]))
        covariance[:parameters, :parameters] += 1.0
        return cls(mean, np.linalg.inv(covariance))


class _Evaluation:
    """The ln posterior at one choice of hyperparameters, and on request its derivatives."""

    def __init__(self, training: Training, prior: _Hyperprior, hyperparameters: Floats) -> None:
        self.hyperparameters, self._training, self._prior = hyperparameters, training, prior
        self._scaled = training.points * np.exp(hyperparameters[:-2])
        left, right = distance_factors(self._scaled)
        # The upper triangles of the correlation, and of -6 d(correlation) / d(s^2).
        correlation, self._slopes = np.zeros((2, len(left), len(left)))
        for panel in _upper_panels(len(left)):
            squares = np.abs(left[panel[0]] @ right[panel[1]].T)
            distances = np.sqrt(squares)
            decay = np.exp(-distances)
            distances += 1
            slopes = np.multiply(distances, decay, out=self._slopes[panel])
            squares *= decay
            squares *= 1 / 3
            np.add(squares, slopes, out=correlation[panel])
        self._factor = _cholesky(correlation, training, hyperparameters)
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
        moments = weights[:, None] * np.column_stack([scaled, scaled**2, np.ones(len(scaled))])
        sums = blas.dsymm(1.0, self._slopes.T, moments, lower=True)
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
