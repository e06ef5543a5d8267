"""The shapes that surmise takes for x and theta. A column of x may hold text."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.core.arrays import Floats, as_floats, as_points
from bandhpc.core.errors import InputError
from bandhpc.core.rows import Rows


def as_x(x: ArrayLike, columns: int | None = None) -> Rows:
    """(n, d). A flat array is a column, or one row if there must be several `columns`."""
    rows = np.array(x)
    if rows.dtype.kind not in "fiub":
        rows = np.array(x, dtype=object)  # so that numbers beside text stay numbers
    shape = rows.shape
    if rows.ndim == 1:
        rows = rows[None] if (columns or 1) > 1 else rows[:, None]
    if rows.ndim != 2 or not rows.size or columns not in (None, rows.shape[1]):
        raise InputError(f"x: expected shape (n, {columns or 'd'}), a row an output, but found {shape}.")
    for row, column in (
        np.ndindex(rows.shape) if rows.dtype == object else np.argwhere(~np.isfinite(rows))[:1]
    ):
        entry = rows[row, column] = _plain(rows[row, column])
        if not isinstance(entry, str) and not (isinstance(entry, Real) and np.isfinite(float(entry))):
            raise InputError(f"x[{row}, {column}] is {entry!r}, but it must be a finite number or text.")
    return rows


def as_theta(theta: ArrayLike, parameters: int | None = None) -> Floats:
    """(s, p). A flat array is a column, or one point if there must be several `parameters`."""
    points = np.atleast_1d(as_floats(theta, "theta"))
    if not points.size:
        raise InputError(f"theta: expected a row for each point, but found shape {points.shape}.")
    if points.ndim == 1 and (parameters or 1) == 1:
        points = points[:, None]
    return as_points(points, parameters or points.shape[-1])


def _plain(entry: Any) -> Any:
    return entry.item() if isinstance(entry, np.generic) else entry
