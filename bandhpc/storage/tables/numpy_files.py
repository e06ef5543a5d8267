"""NumPy's and MATLAB's files. No pickle is loaded, since that would run whatever code it holds."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np

from bandhpc.core.errors import InputError
from bandhpc.storage.tables.arrays import Array, Collected, Labelled, Stored, absent
from bandhpc.storage.tables.limits import check_bytes, check_cells


def load_npy(file: Path, member: str) -> Stored:
    check_bytes(file, file.stat().st_size)
    array = np.asarray(np.lib.format.open_memmap(file, mode="r"))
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
                arrays[name] = np.lib.format.read_array(stream, allow_pickle=False)
    if member or (len(names) == 1 and (names == ["arr_0"] or not _is_vector(arrays[names[0]]))):
        return Labelled(arrays[names[0]])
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


def _is_vector(array: Array) -> bool:
    return array.ndim == 1 and not array.dtype.names
