"""Array types, and the checks that turn users' numbers into them."""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bandhpc.core.errors import InputError

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Booleans = NDArray[np.bool_]


def as_floats(values: ArrayLike, what: str) -> Floats:
    """A private C-ordered copy in double precision, with masked entries as NaN."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("found complex numbers")
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(float), np.nan)
        return np.array(values, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{what}: expected a rectangular array of real numbers ({error}).") from None


def as_points(theta: ArrayLike, parameters: int) -> Floats:
    """Parameter points as (B, p); one point of shape (p,) becomes a batch of one."""
    points = np.atleast_2d(as_floats(theta, "theta"))
    if points.ndim != 2 or points.shape[1] != parameters:
        raise InputError(
            f"theta: expected shape (points, {parameters}), a column a parameter, but found {points.shape}."
        )
    require(np.isfinite(points), points, "theta", "finite")
    return points


def require(
    good: Booleans, values: Floats, what: str, expected: str, names: Sequence[str] | None = None
) -> None:
    """Refuse the first entry of `values` that is not `good`. `names` label the last axis."""
    if good.all():
        return
    index = tuple(int(i) for i in np.argwhere(~good)[0])
    place = f"{what}[{', '.join(map(str, index))}]" if index else what
    if names is not None and index:
        place += f' ("{names[index[-1]]}")'
    others = int((~good).sum()) - 1
    more = f" ({others} more like it)" if others else ""
    raise InputError(f"{place} is {values[index]:g}, but it must be {expected}{more}.")


def whole_number(value: object, what: str, *, least: int, most: int | None = None) -> int:
    """An integer option. A float such as 1e4 will do if it is whole."""
    if isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool):
        whole = isinstance(value, int | np.integer) or float(value).is_integer()
        if whole and value >= least and (most is None or value <= most):
            return int(value)
    bounds = f"of at least {least}" if most is None else f"from {least} to {most}"
    raise InputError(f"{what} is {value!r}, but it must be a whole number {bounds}.")


def positive_number(value: object, what: str, *, most: float = np.inf) -> float:
    if isinstance(value, int | float | np.integer | np.floating) and 0 < value <= most and value < np.inf:
        return float(value)
    raise InputError(
        f"{what} is {value!r}, but it must be a positive number{f' of at most {most:g}' * (most < np.inf)}."
    )


def digest(*parts: object) -> str:
    """A fingerprint of arrays and plain values, equal exactly when their contents are."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(repr(part.shape).encode())
            hasher.update(np.ascontiguousarray(part, dtype="<f8").data)
        else:
            hasher.update(repr(part).encode())
        hasher.update(b"\0")
    return hasher.hexdigest()[:32]


def evenly_spaced[Number: np.generic](rows: NDArray[Number], most: int) -> NDArray[Number]:
    """At most so many of these rows, from the first to the last."""
    return rows.take(np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int), axis=0)
