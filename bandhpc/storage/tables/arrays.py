"""Arrays from a binary file, as a table."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, as_names, quoted, suggestion
from bandhpc.storage.tables.limits import check_cells
from bandhpc.storage.tables.table import LABEL_HEADING, NOTE_HEADING, Table

logger = logging.getLogger(__name__)

Array = NDArray[Any]


@dataclass(frozen=True)
class Labelled:
    """One array, with any names that its file gives along the first axis and the second."""

    array: Array
    rows: Names | None = None
    columns: Names | None = None
    beside: Sequence[Names] = ()  # its file's arrays of text, of which one may name an axis


@dataclass(frozen=True)
class Collected:
    """The arrays of an archive or a group: those of one axis, and the names of the others."""

    vectors: Mapping[str, Array]
    others: Collection[str] = ()


Stored = Labelled | Collected


def as_table(address: Path, stored: Stored, wanted: Collection[str]) -> Table:
    """A vector is one column. Fields, and the vectors of a collection, are a column each."""
    if isinstance(stored, Collected):
        return _of_vectors(address, stored, wanted)
    array = stored.array
    if array.dtype.names:
        return _of_vectors(address, Collected({name: array[name] for name in array.dtype.names}), wanted)
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(
            f"{address}: expected a table of one or two axes, but found the shape {array.shape}."
        )
    rows, columns = (
        (stored.rows, stored.columns) if stored.rows or stored.columns else _beside(address, stored, wanted)
    )
    columns = as_names(columns or (), None, f"{address}, the names of the columns")
    return Table(address, columns, rows, _as_numbers(address, array).reshape(len(array), -1))


def _beside(address: Path, stored: Labelled, wanted: Collection[str]) -> tuple[Names | None, Names | None]:
    """The names along each axis, from an array of text that has its length and some of the wanted names."""
    found = []
    for length in (*stored.array.shape, 1)[:2]:
        fitting = {
            each
            for each in stored.beside
            if len(each) == length and any(n.casefold() in wanted for n in each)
        }
        if len(fitting) > 1:
            raise InputError(
                f"{address}: several arrays of text in this file could be its names. Keep only one."
            )
        found.append(next(iter(fitting), None))
    return found[0], found[1]


def holds_text(array: Array) -> bool:
    return array.dtype.kind in "SU" or (
        array.dtype.kind == "O" and all(isinstance(each, str | bytes) for each in array.flat)
    )


def as_texts(array: Array) -> Names:
    """Fortran and MATLAB pad their names with spaces."""
    return tuple(
        (each.decode() if isinstance(each, bytes) else str(each)).strip() for each in array.ravel().tolist()
    )


def absent(file: Path, member: str, members: Collection[str]) -> InputError:
    hint = suggestion(member, members) or f" It has {quoted(members, most=12) or 'nothing'}."
    return InputError(f'{file}: there is no array "{member}".{hint}')


def _of_vectors(address: Path, stored: Collected, wanted: Collection[str]) -> Table:
    def is_label(name: str) -> bool:
        array = stored.vectors[name]
        counts = array.dtype.kind in "iu" and LABEL_HEADING.fullmatch(name) and name.casefold() not in wanted
        return bool(counts) or holds_text(array)

    labels = [name for name in stored.vectors if is_label(name)]
    numeric = [name for name in stored.vectors if name not in labels]
    if not numeric:
        members = [*stored.others, *stored.vectors]
        raise InputError(
            f"{address}: expected one array, or a vector of numbers for each column, but found "
            f"{quoted(members, most=12) or 'nothing'}. Name the array after a colon, as in runs.npz:theta."
        )
    labels = [name for name in labels if not NOTE_HEADING.fullmatch(name)]
    labels = [name for name in labels if holds_text(stored.vectors[name])] or labels
    if len(labels) > 1:
        raise InputError(f"{address}: expected one array of labels, but found {quoted(labels)}.")
    length = stored.vectors[numeric[0]].size
    for name in numeric + labels:
        if (shape := stored.vectors[name].shape) != (length,) or not length:
            raise InputError(
                f'{address}: expected columns of one axis and one length, but "{name}" has the shape {shape}'
                + f' and "{numeric[0]}" has {length} entries.' * (name != numeric[0])
            )
    check_cells(address, (length, len(numeric)))
    if stored.others:
        logger.info("%s: left out, as they are not vectors: %s", address, quoted(stored.others))
    values = np.array([_as_numbers(f'{address}, "{name}"', stored.vectors[name]) for name in numeric]).T
    return Table(address, tuple(numeric), as_texts(stored.vectors[labels[0]]) if labels else None, values)


def _as_numbers(place: object, array: Array) -> Floats:
    if array.dtype.kind not in "fiu":
        found = "text" if holds_text(array) else f"values of the type {array.dtype}"
        raise InputError(f"{place}: expected real numbers, but found {found}.")
    check_cells(place, array.shape)
    return np.array(array, dtype=float)
