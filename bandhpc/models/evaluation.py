"""Log likelihoods of a batch of points, where user code may fail at some of them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from bandhpc.core.arrays import Floats, Integers, as_floats
from bandhpc.core.errors import InputError, ModelError, UnfactoredError
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.predictor import describe_point

FAR_OUT = 4.5  # normal scores, beyond which lie 3 parts in a million of a prior


def where_predicted(
    log_density: Callable[[Floats, Gaussian], Floats], points: Floats, prediction: Gaussian
) -> Floats:
    """(B,), with NaN where the predictor failed and was allowed to. `log_density` never sees those points."""
    failed = np.isnan(prediction.mean[:, 0])
    if not failed.any():
        return log_density(points, prediction)
    values, good = np.full(len(points), np.nan), np.flatnonzero(~failed)
    if len(good):
        values[good] = log_density(points[good], prediction.at(good))
    return values


def sparing_far_tails(log_likelihood: Callable[[Floats], Floats], z: Floats) -> Floats:
    """(B,) at normal scores z, with NaN where a covariance cannot be factored far out in the prior's tails.

    The sampler probes there, and a sampled amplitude can then be so large that rounding hides the data's errors.
    """
    try:
        return log_likelihood(z)
    except UnfactoredError:
        far = np.abs(z).max(axis=1, initial=0.0) > FAR_OUT
        if not far.any():
            raise
    values = np.full(len(z), np.nan)
    if not far.all():
        values[~far] = log_likelihood(z[~far])
    for row in np.flatnonzero(far)[:, None]:
        with suppress(UnfactoredError):
            values[row] = log_likelihood(z[row])
    return values


def checked_log_likelihoods(
    at: Callable[[Integers], Any], points: Floats, names: Sequence[str], subject: str, hint: str
) -> Floats:
    """(B,) from a user's likelihood, which `at(rows)` calls for some of the points (B, p).

    `subject` names it in messages, and `hint` says what shapes it must take and give.
    """

    def called(rows: Integers) -> Any:
        try:
            return at(rows)
        except InputError as error:
            raise InputError(f"The {subject}: {error}") from None
        except Exception as error:
            for row in rows[:, None] if len(rows) > 1 else ():  # to find the one at fault
                called(row)
            place = describe_point(points[rows[0]], names)
            raise ModelError(f"The {subject} raised {error!r} at {place}.{hint}") from error

    values = as_floats(called(np.arange(len(points))), f"the {subject}")
    if values.size != len(points):
        raise InputError(
            f"The {subject} must return a value for each of {len(points)} points, but returned shape "
            f"{values.shape}.{hint}"
        )
    values = values.reshape(-1)
    for row in np.flatnonzero(~(values < np.inf))[:1]:
        place = describe_point(points[row], names)
        raise ModelError(f"The {subject} returned {values[row]} at {place}. Return -inf where it is zero.")
    return values
