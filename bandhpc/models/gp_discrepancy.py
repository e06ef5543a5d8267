"""A model's own error as a Gaussian process over x, whose hyperparameters are sampled with theta."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from bandhpc.core.arrays import Floats, Integers, digest, positive_number
from bandhpc.core.covariance import PANEL, Block, Index
from bandhpc.core.errors import InputError
from bandhpc.core.names import quoted
from bandhpc.core.prior import Prior
from bandhpc.core.sources import require_positive
from bandhpc.core.terms import Parts, Points, Term, fixed, nominal
from bandhpc.emulation.process import distance_factors, matern
from bandhpc.models.discrepancy import Discrepancy
from bandhpc.models.observer import Measure, Observer
from bandhpc.solvers.markov import Line, Markov
from bandhpc.solvers.structured import LARGEST_BATCHED

LEAST_EIGENVALUE = 1e-9  # relative; below it, two parameters have the same effect
Hyperparameter = Any  # a number, or a SciPy distribution


def _matern32(squares: Floats) -> Floats:
    distances = np.sqrt(np.abs(squares, out=squares), out=squares)
    decay = np.exp(-distances)
    distances += 1
    return np.multiply(distances, decay, out=decay)


def _squared_exponential(squares: Floats) -> Floats:
    return np.exp(np.negative(squares, out=squares), out=squares)


# Each correlation as a function of c (distance / length)^2, and its c.
KERNELS: dict[str, tuple[Callable[[Floats], Floats], float]] = {
    "matern52": (matern, 5.0),
    "matern32": (_matern32, 3.0),
    "squared_exponential": (_squared_exponential, 0.5),
}
# Those that are sum_i c_i s^i exp(-s) / i!, and their c_i.
POLYNOMIALS = {"matern52": (1.0, 1.0, 2 / 3), "matern32": (1.0, 1.0)}


class MarkovTerm(Term):
    """Its one block is a `Markov`."""


class GPDiscrepancy(Discrepancy):
    """amplitude^2 k(x, x'), plus independent errors of sd `nugget`.

    Each of `amplitude`, `length` and `nugget` is a number, or a prior under which it is sampled. Those left out
    get priors that suit the data. `length` may be a list, with an entry for each coordinate of x.

    With `orthogonal`, the process cannot mimic a change of theta, which then means the model closest to the truth
    in L2 (Plumlee 2017). That norm is over the points `over`, if they are given.
    """

    def __init__(
        self,
        *,
        amplitude: Hyperparameter = None,
        length: Hyperparameter = None,
        nugget: Hyperparameter = 0.0,
        kernel: str = "matern52",
        orthogonal: bool = False,
        over: ArrayLike | None = None,
    ) -> None:
        if kernel not in KERNELS:
            raise InputError(f"kernel is {kernel!r}, but it must be one of {quoted(KERNELS)}.")
        if over is not None and not orthogonal:
            raise InputError("over has no effect without orthogonal=True.")
        self._amplitude, self._length, self._nugget = amplitude, length, nugget
        self._kernel, self._orthogonal, self._over = kernel, orthogonal, over

    def term(self, observer: Observer, x: Floats | None = None) -> Term:
        known = observer.data.x
        if known is None:
            raise InputError(
                f"The discrepancy of {observer.model.label} is a process over x, so the data need x."
            )
        settings = self._settings(observer, known.reshape(len(known), -1))
        values = {name: float(each) for name, each in settings.items() if isinstance(each, float)}
        prior = {name: each for name, each in settings.items() if name not in values}
        if prior:
            require_positive(prior)
        measure = Measure.of(observer, self._over) if self._orthogonal else None
        markov = self._kernel in POLYNOMIALS and not measure and x is None and known.size == len(known)
        line = Line(known.ravel()) if markov and len(known) > LARGEST_BATCHED else None
        process = _Process(observer, self._kernel, tuple(settings), values, known.mean(axis=0), measure, line)
        parts = partial(process.parts, known if x is None else x)
        fingerprint = digest(
            self._kernel, values, prior and Prior(prior).fingerprint(), measure and digest(measure.x)
        )
        term = (MarkovTerm if line else Term)(
            parts, fingerprint, prior, uses_theta=self._orthogonal, dense=True
        )
        return (
            Term(partial(fixed, nominal([term], observer.data.y)), fingerprint, dense=True)
            if term.constant
            else term
        )

    def _settings(self, observer: Observer, x: Floats) -> dict[str, Hyperparameter]:
        """The amplitude, the nugget and then the lengths, by name."""
        dimensions, ranges = x.shape[1], np.ptp(x, axis=0)
        lengths = list(self._length) if np.ndim(self._length) else [self._length] * dimensions
        if len(lengths) != dimensions:
            raise InputError(
                f"length: expected {dimensions}, one for each coordinate of x, but found {len(lengths)}."
            )
        # Sizes run from the data's errors to their spread, and lengths from the points' spacing to their range.
        error = float(np.median(observer.data.sd))
        size = _between(error, max(float(observer.data.y.std()), error))
        given = {"amplitude": (self._amplitude, size), "nugget": (self._nugget, size)}
        for axis, (length, extent) in enumerate(zip(lengths, np.where(ranges > 0, ranges, 1.0), strict=True)):
            default = _between(2 * extent / len(x) ** (1 / dimensions), 2 * extent)
            given["length" if dimensions == 1 else f"length[{axis}]"] = length, default
        return {f"discrepancy.{name}": _checked(name, *pair) for name, pair in given.items()}


def _between(low: float, high: float) -> Any:
    """A log-normal that has 95% between these, or is wider."""
    return stats.lognorm(max(np.log(high / low) / 4, 1.0), scale=np.sqrt(low * high))


def _checked(name: str, given: Hyperparameter, default: Any) -> Hyperparameter:
    if not isinstance(given, int | float | np.number):
        return default if given is None else given
    return 0.0 if name == "nugget" and given == 0 else positive_number(given, name)


@dataclass(frozen=True)
class _Process:
    observer: Observer
    kernel: str
    names: tuple[str, ...]
    values: dict[str, float]  # of the hyperparameters that are not sampled
    centre: Floats
    measure: Measure | None
    line: Line | None

    def parts(self, x: Floats, points: Points) -> Parts:
        batch = np.ones(len(points.theta))
        amplitudes, nuggets, *lengths = (
            self.values[name] * batch if name in self.values else points.sampled[name] for name in self.names
        )
        between = partial(self._between, amplitudes[:, None, None] ** 2, np.column_stack(lengths))
        block: Block
        if self.line:
            correlation, stretch = KERNELS[self.kernel]
            rates, dense = np.sqrt(stretch) / lengths[0], partial(between, x, x)
            block = Markov(self.line, amplitudes**2, rates, correlation, POLYNOMIALS[self.kernel], dense)
        else:
            block = between(x, x)
        if self.measure:
            block = partial(_less, block, self._along_slopes(between, x, points.theta, self.measure))
        return Parts(np.broadcast_to(nuggets[:, None] ** 2, (len(batch), len(x))), (block,))

    def _between(self, variances: Floats, lengths: Floats, first: Floats, second: Floats) -> Block:
        correlation, stretch = KERNELS[self.kernel]
        scales = np.sqrt(stretch) / lengths[:, None]
        left, right = (
            distance_factors((x - self.centre).reshape(len(x), -1) * scales)[side]
            for side, x in enumerate((first, second))
        )

        def block(points: Integers, rows: Index, columns: Index) -> Floats:
            entries = correlation(left[:, rows][points] @ right[:, columns][points].mT)
            entries *= variances[points]
            return entries

        return block

    def _along_slopes(
        self, between: Callable[[Floats, Floats], Block], x: Floats, theta: Floats, measure: Measure
    ) -> Floats:
        """H (B, n, p) with H H' = h' G^-1 h: the part of the process that a change of theta could mimic."""
        slopes = self.observer.slopes(theta, measure.new_x) * measure.weights[:, None]
        slopes /= np.abs(slopes).max(axis=1, keepdims=True) + 1e-300

        def smoothed(places: Floats) -> Floats:
            block, every = between(places, measure.x), np.arange(len(theta))
            panels = (slice(start, start + PANEL) for start in range(0, len(places), PANEL))
            return np.concatenate([block(every, panel, slice(None)) @ slopes for panel in panels], axis=1)

        at_measure = smoothed(measure.x)
        values, axes = np.linalg.eigh(np.nan_to_num(slopes.mT @ at_measure))
        values = np.where(values > LEAST_EIGENVALUE * values[:, -1:], values, np.inf)
        result: Floats = (at_measure if x is measure.x else smoothed(x)) @ (axes / np.sqrt(values)[:, None])
        return result


def _less(block: Block, factors: Floats, points: Integers, rows: Index, columns: Index) -> Floats:
    projected: Floats = (
        block(points, rows, columns) - factors[:, rows][points] @ factors[:, columns][points].mT
    )
    return projected
