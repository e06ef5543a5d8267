"""The labels that pandas' and xarray's objects carry, read without importing either."""

from typing import Any

import numpy as np

from bandhpc.core.arrays import Floats, Integers, as_floats
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, as_names, positions, renamed


def labels(values: Any, axis: int) -> list[Any] | None:
    if hasattr(values, "indexes") and hasattr(values, "dims"):
        index = values.indexes.get(values.dims[axis]) if values.dims else None
    else:
        index = values.axes[axis] if hasattr(values, "axes") else None
    return None if index is None else list(index)


def names_along(values: Any, axis: int) -> Names | None:
    return as_names(found, None, "the labels") if (found := _texts(values, axis)) else None


def as_frame(values: Any) -> Any:
    """An xarray Dataset as a table with a column a variable. Anything else is left as it is."""
    if not hasattr(values, "data_vars"):
        return values
    return values.to_dataarray("variable").transpose(..., "variable")


def by_names(values: Any, what: str, names: Names | None, *axes: int) -> Any:
    """With just the entries of these `names` along each axis, in their order, if its labels have them all.

    Otherwise the names replace its labels by position, unless that would swap some.
    """
    for axis in axes:
        if not names or not (own := _texts(values, axis)):
            continue
        if set(names) <= set(own) or (len(own) != len(names) and not set(names).isdisjoint(own)):
            found = positions(names, as_names(own, None, what), wanted_by="the names given", offered_by=what)
            values = _taken(values, found, axis)
        else:
            renamed(own, names, "the names given", what)
    return values


def turned_to(values: Any, names: Names | None, runs: Any) -> Any:
    """With a row a run, if its labels show that it has a column a run.

    They do where its rows have the `names`, or where its columns share a named axis or labels with the table `runs`.
    """
    if getattr(values, "ndim", 0) != 2:
        return values
    rows, columns = (set(labels(values, axis) or ()) for axis in (0, 1))
    if names and not (rows | columns).isdisjoint(names):
        return values.T if len(rows.intersection(names)) > len(columns.intersection(names)) else values
    if hasattr(values, "indexes") and hasattr(runs, "indexes"):
        down, across = values.dims
        if runs.sizes.get(across) == values.shape[1] and down not in runs.dims:
            return values.T
    run_labels = set(_texts(runs, 0) or ())
    return values.T if run_labels and columns == run_labels != rows else values


def reordered(values: Any, what: str, *wanted: list[Any] | None) -> Any:
    """With each of the last axes in the `wanted` order, where both sides have labels."""
    for axis, order in zip(range(-1, -getattr(values, "ndim", 0) - 1, -1), reversed(wanted), strict=False):
        own = labels(values, axis)
        if order is None or own is None or own == order:
            continue
        if len(own) != len(order) and not (_texts(values, axis) and set(order) < set(own)):
            continue  # the caller refuses its shape
        if set(own) != set(order) and list(range(len(own))) in (own, order):  # pandas' default says nothing
            continue
        if len(set(own)) < len(own):
            raise InputError(f"{what}: its labels repeat, and differ from those that it must match.")
        texts = [list(map(str, each)) for each in (order, own)]
        values = _taken(values, positions(*texts, wanted_by="the labels to match", offered_by=what), axis)
    return values


def aligned(values: Any, what: str, *wanted: list[Any] | None) -> Floats:
    """Reordered, and as numbers."""
    values = reordered(values, what, *wanted)
    if hasattr(values, "isna") and values.isna().to_numpy().any():  # pandas' NA is no number, not even NaN
        values = np.where(values.isna(), np.nan, values.to_numpy(dtype=object))
    return as_floats(values, what)


def by_row(values: Any, what: str, order: list[Any] | None) -> Floats:
    return aligned(values, what, order, *[None] * (getattr(values, "ndim", 1) - 1))


def _texts(values: Any, axis: int) -> Names | None:
    """Labels that are all text. Numbers name nothing."""
    found = labels(values, axis) if -getattr(values, "ndim", 0) <= axis < getattr(values, "ndim", 0) else None
    return tuple(found) if found and all(isinstance(each, str) for each in found) else None


def _taken(values: Any, entries: Integers, axis: int) -> Any:
    if hasattr(values, "isel"):
        return values.isel({values.dims[axis]: entries})
    return values.take(entries, axis=axis % values.ndim)
