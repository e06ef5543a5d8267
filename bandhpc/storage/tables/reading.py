"""Reads a table in the format that its name gives."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, as_names
from bandhpc.storage.tables.address import HDF5_SUFFIXES, file_and_member
from bandhpc.storage.tables.arrays import Labelled, Stored, as_table, as_texts, holds_text
from bandhpc.storage.tables.delimited import read_delimited
from bandhpc.storage.tables.hdf5 import load_hdf5
from bandhpc.storage.tables.numpy_files import load_mat, load_npy, load_npz
from bandhpc.storage.tables.table import Table
from bandhpc.storage.tables.text import COMMENT, read_lines

_LOADERS: dict[str, Callable[[Path, str], Stored]] = {
    ".npy": load_npy,
    ".npz": load_npz,
    **dict.fromkeys(HDF5_SUFFIXES, load_hdf5),
}


def read_table(
    address: Path,
    *,
    numeric: Collection[str] = (),
    allow_missing: bool = False,
    allow_infinite: bool = False,
    allow_nameless: bool = False,
) -> Table:
    """A column that is named in `numeric` is never taken for labels. `allow_nameless` lets text go without a header."""
    wanted = {name.casefold() for name in numeric}
    with _refusing_damage(address):
        stored = _load(address)
        table = None if stored is None else as_table(address, stored, wanted)
    if table is None:
        return read_delimited(
            address,
            wanted,
            allow_missing=allow_missing,
            allow_infinite=allow_infinite,
            allow_nameless=allow_nameless,
        )
    values = table.values
    if not (good := np.isfinite(values)).all():
        good |= (allow_missing & np.isnan(values)) | (allow_infinite & np.isposinf(values))
        for row, column in np.argwhere(~good)[:1].tolist():
            raise InputError(
                f"{table.place(row, column)}: found {values[row, column]}, but expected a finite number"
                f"{', or NaN for a missing one' * allow_missing}."
            )
    return table


def read_names(address: Path) -> Names:
    """An array of text, or a text file with a name a line."""
    with _refusing_damage(address):
        stored = _load(address)
        if isinstance(stored, Labelled) and holds_text(stored.array):
            return as_names(as_texts(stored.array), None, str(address))
    if stored is not None:
        raise InputError(f"{address}: expected one array of text, but found something else.")
    lines = (text.strip() for _, text in read_lines(address) if not COMMENT.match(text))
    return as_names(filter(None, lines), None, str(address))


def _load(address: Path) -> Stored | None:
    """None for a text file."""
    file, member = file_and_member(address)
    suffix = file.suffix.casefold()
    if suffix == ".mat" and member:  # text matrices go by that name too
        return load_mat(file, member)
    return _LOADERS[suffix](file, member) if suffix in _LOADERS else None


@contextmanager
def _refusing_damage(address: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each library, and each codec under it, has errors of its own
        if isinstance(error, OSError) and error.errno:
            raise InputError(f"{address}: cannot be read ({os.strerror(error.errno)}).") from None
        raise InputError(
            f"{address}: expected the format that its name gives, but it is damaged or of another kind ({error})."
        ) from None
