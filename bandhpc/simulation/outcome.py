"""What a simulator's call can end in, and how the outcomes of several calls make one batch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from bandhpc.core.arrays import Floats, Integers, as_floats
from bandhpc.core.covariance import PANEL, Covariance, Dense, Diagonal, Index, Lazy
from bandhpc.core.errors import InputError
from bandhpc.core.gaussian import Gaussian


@dataclass(frozen=True)
class Failure:
    """A call that gave no outputs. `reason` completes the sentence "The simulator ...", and `log` is what it said."""

    reason: str
    log: str = ""
    malformed: bool = False  # it returned the wrong kind of thing, which is no property of one theta
    error: Exception | None = field(default=None, compare=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """The exception belongs to user code, and stays on its rank."""
        return Failure, (self.reason, self.log, self.malformed)


Output = Floats | Gaussian
Outcome = Output | Failure


def mean_of(output: Output) -> Floats:
    return output.mean if isinstance(output, Gaussian) else output


def as_outcome(returned: Any, points: int | None = None) -> Outcome:
    """A private copy of what user code returned: for one point (n,), or for a batch of `points` (B, n)."""
    if returned is None:
        return Failure("returned None in place of its outputs", malformed=True)
    given = returned if isinstance(returned, Gaussian) else None
    try:
        mean = as_floats(given.mean if given else returned, "its output")
    except InputError as error:
        return Failure(f"returned something unusable; {str(error).rstrip('.')}", malformed=True)
    if points is None:
        mean = mean.reshape(1) if mean.ndim == 0 else mean
        fits, expected = mean.ndim == 1, "(n,), a value an observable,"
    else:
        mean = mean[:, None] if mean.ndim == 1 and not given else mean
        fits, expected = mean.ndim == 2 and len(mean) == points, f"({points}, n), a row a point,"
    if not fits or not mean.size:
        return Failure(
            f"must return shape {expected} but returned {np.shape(mean_of(returned))}", malformed=True
        )
    return Gaussian.structured(mean, given.structure) if given else mean


def only_row(batch: Outcome) -> Outcome:
    """The outcome of a batch of one point, as that of the point."""
    if not isinstance(batch, Gaussian):
        return batch if isinstance(batch, Failure) else batch[0]
    if batch.structure is None:
        return only_row(batch.mean)
    independent = isinstance(batch.structure, Diagonal)
    return Gaussian.structured(
        batch.mean[0], Diagonal(batch.sd[0] ** 2) if independent else Dense(batch.cov[0])
    )


def stack(rows: Sequence[Outcome]) -> Gaussian:
    """Single outcomes as one batch, with the simplest structure that holds them all. A failure is a row of NaN."""
    means = {index: mean_of(row) for index, row in enumerate(rows) if not isinstance(row, Failure)}
    # A bare NaN is how many simulators say that they failed, whatever their number of outputs.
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
    if not independent and (size > PANEL or any(isinstance(error, Lazy) for error in errors.values())):
        whole = {index: e if isinstance(e, Dense | Lazy) else Dense(e.dense()) for index, e in errors.items()}
        return Lazy(partial(_blocks_of, whole), (points, size))
    stacked = np.zeros((points, size) if independent else (points, size, size))
    for index, error in errors.items():
        stacked[index] = error.diagonal() if independent else error.dense()
    return Diagonal(stacked) if independent else Dense(stacked)


def _blocks_of(errors: dict[int, Dense | Lazy], points: Integers, rows: Index, columns: Index) -> Floats:
    only, exact = np.arange(1), np.zeros((1, 1))
    blocks = [
        errors[point].block(only, rows, columns) if point in errors else exact for point in points.tolist()
    ]
    return (
        blocks[0]
        if len(blocks) == 1
        else np.stack(np.broadcast_arrays(*(b.reshape(b.shape[-2:]) for b in blocks)))
    )
