"""NumPy's and MATLAB's files. No pickle is loaded, since that would run whatever code it holds."""

from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from bandhpc.core.errors import InputError
from bandhpc.core.names import Names
from bandhpc.storage.tables.arrays import Array, Collected, Labelled, Stored, absent, as_texts
from bandhpc.storage.tables.limits import check_bytes, check_cells

_MOST_HEADER_BYTES = 1_000_000  # NumPy's own limit allows only a few hundred named fields


def load_npy(file: Path, member: str) -> Stored:
    with file.open("rb") as stream:
        array = _read_array(file, stream)
    if member and member not in (array.dtype.names or ()):
        raise absent(file, member, array.dtype.names or ())
    return Labelled(array[member] if member else array)


def load_npz(file: Path, member: str) -> Stored:
    with ZipFile(file) as archive:
        entries = {entry.filename.removesuffix(".npy"): entry for entry in archive.infolist()}
        if member and member not in entries:
            raise absent(file, member, entries)
        names = [member] if member else list(entries)
        check_bytes(f"{file}, unpacked", sum(entries[name].file_size for name in names))
        arrays: dict[str, Array] = {}
        for name in names:
            with archive.open(entries[name]) as stream:
                arrays[name] = _read_array(f"{file}:{name}", stream)
        beside = list(_texts(archive)) if member else []
    if member or (len(names) == 1 and (names == ["arr_0"] or not _is_vector(arrays[names[0]]))):
        return Labelled(arrays[names[0]], beside=beside)
    vectors = {name: array for name, array in arrays.items() if _is_vector(array)}
    return Collected(vectors, [name for name in arrays if name not in vectors])


def load_mat(file: Path, member: str) -> Stored:
    from scipy.io import loadmat, whosmat  # slow to import, and seldom needed

    check_bytes(file, file.stat().st_size)
    variables = {name: (shape, kind) for name, shape, kind in whosmat(str(file))}
    if member not in variables:
        raise absent(file, member, variables)
    shape, kind = variables[member]
    if kind in ("cell", "struct", "sparse", "object"):
        raise InputError(f'{file}: expected a full matrix as "{member}", but found a {kind} array.')
    check_cells(f"{file}:{member}", shape)
    array = np.asarray(loadmat(str(file), variable_names=[member])[member])
    return Labelled(array.ravel() if array.shape == (1, array.size) else array)  # MATLAB has no vectors


def _texts(archive: ZipFile) -> Iterator[Names]:
    for name in (name for name in archive.namelist() if name.endswith(".npy")):
        with archive.open(name) as stream:
            shape, dtype = _header(stream)
            if len(shape) == 1 and dtype.kind in "SU":
                stream.seek(0)
                yield as_texts(_read_array(f"{archive.filename}:{name}", stream))


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    # Version 3 differs from 2 only in the encoding of the fields' names, which do not matter yet.
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream, max_header_size=_MOST_HEADER_BYTES)
    return shape, dtype


def _read_array(place: object, stream: IO[bytes]) -> Array:
    shape, dtype = _header(stream)
    if dtype.hasobject:
        raise InputError(
            f"{place}: expected numbers or text, but found pickled objects, which are never loaded. "
            "Save the array with .astype(float), or names with .astype(str)."
        )
    check_cells(place, shape)
    check_bytes(place, prod(shape) * dtype.itemsize)
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False, max_header_size=_MOST_HEADER_BYTES)


def _is_vector(array: Array) -> bool:
    return array.ndim == 1 and not array.dtype.names
