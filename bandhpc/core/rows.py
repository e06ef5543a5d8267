"""Finding rows of numbers and text in a table of such rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandhpc.core.arrays import Floats, Integers

Rows = NDArray[Any]

ABSENT = -1
TOLERANCE = 2e-7  # relative: passes a number that was once in single precision
NEAR_ZERO = 1e-13  # of a column's largest number


def matches(wanted: Rows, known: Rows) -> list[Integers]:
    """For each wanted row, the known ones that equal it, or else those that do so to rounding."""
    exact: dict[tuple[Any, ...], list[int]] = {}
    for index, row in enumerate(known.tolist()):
        exact.setdefault(tuple(row), []).append(index)
    found = [np.array(exact.get(tuple(row), ()), dtype=np.int64) for row in wanted.tolist()]
    if all(map(len, found)):
        return found
    numbers, own = _numbers(known), _numbers(wanted)
    slack = TOLERANCE * np.abs(numbers) + NEAR_ZERO * np.abs(np.nan_to_num(numbers)).max(axis=0)
    for index in np.flatnonzero([not len(each) for each in found]).tolist():
        near = np.abs(numbers - own[index]) <= slack
        if (text := np.isnan(own[index])).any():
            near[:, text] = known[:, text].astype(object) == wanted[index, text]
        found[index] = np.flatnonzero(near.all(axis=1))
    return found


def first_matches(wanted: Rows, known: Rows) -> Integers:
    return np.array([each[0] if len(each) else ABSENT for each in matches(wanted, known)], dtype=np.int64)


def _numbers(rows: Rows) -> Floats:
    """NaN in place of text."""
    return np.array(
        [[np.nan if isinstance(each, str) else each for each in row] for row in rows.tolist()], dtype=float
    )
