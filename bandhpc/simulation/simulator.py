"""A user's function as a predictor."""

import logging
from collections.abc import Callable, Iterable
from typing import Any, Literal

import numpy as np

from bandhpc.core.arrays import Floats, as_floats
from bandhpc.core.covariance import Covariance, Dense, Diagonal
from bandhpc.core.errors import InputError
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.names import Names, as_names
from bandhpc.core.predictor import FailedCallError, describe_point

logger = logging.getLogger(__name__)


class Simulator:
    """A function from theta (p,) to outputs (n,), or to a `Gaussian` if it has an error of its own.

    With `vectorized` it maps (B, p) to (B, n). With `takes_x` it is called as f(theta, x), and can predict at
    new x. A call that raises, or returns NaN or inf, ends the run with a `ModelError`; with
    `on_failure="reject"` that theta has zero likelihood instead, and the result says how often.
    `observables` names the outputs, to match them to the data's names.
    """

    parameters: Names | None = None

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        vectorized: bool = False,
        takes_x: bool = False,
        on_failure: Literal["raise", "reject"] = "raise",
        observables: Iterable[str] | None = None,
    ) -> None:
        if not callable(function):
            raise InputError(f"Simulator: expected a function of theta, but found {function!r}.")
        if on_failure not in ("raise", "reject"):
            raise InputError(f'on_failure is {on_failure!r}, but it must be "raise" or "reject".')
        self.function, self.vectorized, self.takes_x = function, vectorized, takes_x
        self.on_failure = on_failure
        self.observables = None if observables is None else as_names(observables, None, "observables")

    def predict(self, theta: Floats, *, x: Floats | None = None) -> Gaussian:
        """theta (B, p) -> a Gaussian with mean (B, n). Rejected calls are rows of NaN."""
        if self.takes_x and x is None:
            raise InputError("The simulator takes x, but there is none. Give the data x=.")
        prediction = self._call_batch(theta, x) if self.vectorized else self._call_each(theta, x)
        if not np.isfinite(prediction.mean).all():
            self._handle_non_finite(theta, prediction.mean)
        elif self.observables is not None and prediction.mean.shape[1] != len(self.observables):
            raise InputError(
                f"The simulator returned {prediction.mean.shape[1]} outputs, but names {len(self.observables)}."
            )
        return prediction

    def _call(self, theta: Floats, x: Floats | None) -> Any:
        # Copies, because user code may write into its arguments.
        if self.takes_x and x is not None:
            return self.function(theta.copy(), x.copy())
        return self.function(theta.copy())

    def _call_batch(self, theta: Floats, x: Floats | None) -> Gaussian:
        try:
            output = self._call(theta, x)
        except Exception as error:
            if len(theta) == 1:
                self._handle_crash(theta[0], error)
                return _stack([None])
            # One call a row finds the rows at fault.
            rows = _stack([_only_row(self._call_batch(row[None], x)) for row in theta])
            if self.on_failure == "raise":
                raise FailedCallError(theta[0], f"raised {error!r} in a batch of {len(theta)}") from error
            return rows
        return _as_batch(output, len(theta))

    def _call_each(self, theta: Floats, x: Floats | None) -> Gaussian:
        outputs: list[Floats | Gaussian | None] = []
        for point in theta:
            try:
                output = self._call(point, x)
            except Exception as error:
                self._handle_crash(point, error)
                outputs.append(None)
            else:
                outputs.append(_as_row(output))
        return _stack(outputs)

    def _handle_crash(self, theta: Floats, error: Exception) -> None:
        if self.on_failure == "raise":
            raise FailedCallError(theta, f"raised {error!r}") from error
        logger.debug("Rejected %s: the simulator raised %r", describe_point(theta), error)

    def _handle_non_finite(self, theta: Floats, mean: Floats) -> None:
        bad = ~np.isfinite(mean)
        if self.on_failure == "raise":
            row, column = np.argwhere(bad)[0]
            raise FailedCallError(theta[row], f"returned {mean[row, column]} as output {column}")
        mean[bad.any(axis=1)] = np.nan


def _as_row(output: Any) -> Floats | Gaussian:
    if output is None:
        raise InputError("The simulator returned None, but it must return its outputs.")
    row = output if isinstance(output, Gaussian) else as_floats(output, "the simulator's output")
    shape = _mean(row).shape
    if len(shape) > 1:
        raise InputError(
            f"The simulator must return shape (n,), a value an observable, but returned {shape}."
        )
    return row


def _as_batch(output: Any, points: int) -> Gaussian:
    given = output if isinstance(output, Gaussian) else None
    mean = as_floats(given.mean if given else output, "the simulator's output")
    if mean.shape == (points,) and not given:
        mean = mean[:, None]
    if mean.ndim != 2 or len(mean) != points:
        raise InputError(
            f"A vectorized simulator must return shape ({points}, n) for {points} points, a row a point, "
            f"but returned {mean.shape}."
        )
    return Gaussian.structured(mean, given.structure if given else None)


def _only_row(batch: Gaussian) -> Floats | Gaussian | None:
    if np.isnan(batch.mean).all():
        return None
    return Gaussian(batch.mean[0], cov=batch.cov[0]) if batch.structure else batch.mean[0]


def _mean(row: Floats | Gaussian) -> Floats:
    return row.mean if isinstance(row, Gaussian) else row


def _stack(rows: list[Floats | Gaussian | None]) -> Gaussian:
    """Single outputs as one batch, with the simplest structure that holds them all. None is a failure."""
    # A bare NaN is how many simulators say that they failed, whatever their number of outputs.
    means = {index: _mean(row) for index, row in enumerate(rows) if row is not None}
    sizes = {mean.size for mean in means.values() if mean.size != 1 or np.isfinite(mean).all()} or {1}
    if len(sizes) > 1:
        raise InputError(
            f"The simulator returned {min(sizes)} outputs at one theta and {max(sizes)} at another, but the "
            "number must not change."
        )
    mean = np.full((len(rows), sizes.pop()), np.nan)
    for index, row_mean in means.items():
        mean[index] = row_mean
    errors = {i: row.structure for i, row in enumerate(rows) if isinstance(row, Gaussian) and row.structure}
    return Gaussian.structured(mean, _stack_errors(errors, *mean.shape) if errors else None)


def _stack_errors(errors: dict[int, Covariance], points: int, size: int) -> Covariance:
    independent = all(isinstance(error, Diagonal) for error in errors.values())
    stacked = np.zeros((points, size) if independent else (points, size, size))
    for index, error in errors.items():
        stacked[index] = error.diagonal() if independent else error.dense()
    return Diagonal(stacked) if independent else Dense(stacked)
