"""The labels that pandas' and xarray's objects carry, read without importing either."""

from typing import Any

import numpy as np

from bandhpc.core.arrays import Floats, as_floats
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, as_names, positions


def labels(values: Any, axis: int) -> list[Any] | None:
    if hasattr(values, "dims"):
        index = values.indexes.get(values.dims[axis]) if values.dims else None
    else:
        index = values.axes[axis] if hasattr(values, "axes") else None
    return None if index is None else list(index)


def names_along(values: Any, axis: int) -> Names | None:
    """Labels that are all text. Numbers name nothing."""
    found = labels(values, axis)
    return (
        as_names(found, None, "the labels")
        if found and all(isinstance(each, str) for each in found)
        else None
    )


def aligned(values: Any, what: str, *wanted: list[Any] | None) -> Floats:
    """As numbers, with each of the last axes in the `wanted` order, where both sides have labels."""
    array = as_floats(values, what)
    for axis, order in zip(range(-1, -array.ndim - 1, -1), reversed(wanted), strict=False):
        own = labels(values, axis)
        if order is None or own is None or own == order or len(own) != len(order):
            continue
        if set(own) != set(order) and list(range(len(own))) in (
            own,
            order,
        ):  # pandas' default, which says nothing
            continue
        if len(set(own)) < len(own):
            raise InputError(f"{what}: its labels repeat, and differ from those that it must match.")
        texts = [list(map(str, each)) for each in (order, own)]
        array = np.take(array, positions(*texts, wanted_by="the labels to match", offered_by=what), axis=axis)
    return np.ascontiguousarray(array).reshape(array.shape)


def by_row(values: Any, what: str, order: list[Any] | None) -> Floats:
    return aligned(values, what, order, *[None] * (as_floats(values, what).ndim - 1))
