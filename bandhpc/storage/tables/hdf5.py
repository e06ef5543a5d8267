"""Datasets and groups of HDF5 files, netCDF-4's among them."""

import logging
from math import ceil, prod
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from bandhpc.core.errors import InputError
from bandhpc.core.names import Names
from bandhpc.storage.tables.address import address_of
from bandhpc.storage.tables.arrays import Array, Collected, Labelled, Stored, absent, as_texts, holds_text
from bandhpc.storage.tables.limits import check_bytes, check_cells

# The attributes that hold names, and the axes that each may name. Its length then tells which.
_NAMED_AXES = {
    **dict.fromkeys(("names", "parameters", "observables"), (0, 1)),
    **dict.fromkeys(("rows", "index"), (0,)),
    "columns": (1,),
}
# What netCDF's library leaves in unwritten cells of each type but bytes, with no attribute to say so.
_NETCDF_FILLS = (9.969209968386869e36, 1 - 2**15, 1 - 2**31, 2 - 2**63, 2**16 - 1, 2**32 - 1, 2**64 - 2)

logger = logging.getLogger(__name__)


def load_hdf5(file: Path, member: str) -> Stored:
    address = address_of(file, member)
    with h5py.File(file, "r", locking=False) as root:  # clusters' file systems often have no locks
        found = root.get(member or "/")
        if found is None:
            paths: list[str] = []
            root.visit(paths.append)
            raise absent(file, member.lstrip("/"), paths)
        if isinstance(found, h5py.Dataset):
            return _labelled(address, found)
        datasets = {name: each for name, each in found.items() if _holds_values(each)}
        vectors = {name: each for name, each in datasets.items() if each.ndim == 1 and not each.dtype.names}
        others = [name for name in found if name not in vectors]
        tables = [each for each in datasets.values() if not each.is_scale]
        if len(tables) == 1 and (tables[0].ndim > 1 or tables[0].dtype.names):
            return _labelled(address, tables[0])
        _check_size(address, list(vectors.values()))
        return Collected({name: _values(address, each) for name, each in vectors.items()}, others)


def _holds_values(member: Any) -> bool:
    """netCDF keeps an empty dataset for an axis that has no labels."""
    return isinstance(member, h5py.Dataset) and "not a netCDF variable" not in str(member.attrs.get("NAME"))


def _labelled(address: Path, dataset: Any) -> Labelled:
    array = _values(address, dataset)
    if array.ndim not in (1, 2) or array.dtype.names:
        return Labelled(array)
    shape = (*array.shape, 1)[:2]
    names: dict[int, Names] = {}
    for attribute in (each for each in dataset.attrs if each.casefold() in _NAMED_AXES):
        texts = as_texts(np.asarray(dataset.attrs[attribute]))
        if len(texts) == 1 and 1 not in shape:  # C and Fortran find one string easier to write
            texts = tuple(name.strip() for name in texts[0].split("," if "," in texts[0] else None))
        axes = [axis for axis in _NAMED_AXES[attribute.casefold()] if shape[axis] == len(texts)]
        if not axes:
            raise InputError(
                f'{address}: the attribute "{attribute}" has {len(texts)} names, which do not fit the '
                f"shape {array.shape}."
            )
        names = dict.fromkeys(axes, texts) | names if len(axes) > 1 else names | {axes[0]: texts}
    for axis, scales in enumerate(dataset.dims):
        for scale in filter(_holds_values, scales.values()):
            labels = _values(address, scale)
            if labels.shape == (shape[axis],) and (holds_text(labels) or labels.dtype.kind in "iu"):
                names.setdefault(axis, as_texts(labels))
    texts_beside = [
        as_texts(_values(address, each))
        for each in ([] if names else filter(_holds_values, dataset.parent.values()))
        if each.ndim == 1 and len(each) in shape and h5py.check_string_dtype(each.dtype)
    ]
    return Labelled(array, names.get(0), names.get(1), texts_beside)


def _check_size(address: Path, datasets: list[Any]) -> None:
    check_cells(address, (sum(each.size or 0 for each in datasets),))
    check_bytes(f"{address}, unpacked", sum((each.size or 0) * each.dtype.itemsize for each in datasets))


def _values(address: Path, dataset: Any) -> Array:
    _check_size(address, [dataset])
    if dataset.is_virtual:
        raise InputError(
            f"{address}: expected stored values, but found a virtual dataset, in which a lost file would read as "
            "zeros. Name its source files."
        )
    array = np.asarray(dataset[()])
    if array.dtype.kind not in "fiu":
        return array
    if dataset.fillvalue == 0 and not _is_written(dataset):
        logger.warning('%s: parts of "%s" were never written, and are read as zeros', address, dataset.name)
    return _unpacked(array, dataset)


def _is_written(dataset: Any) -> bool:
    """As far as can be told: HDF5 allots its space a chunk at a time, on the first write."""
    if not dataset.chunks:
        return not dataset.size or bool(dataset.id.get_storage_size())
    chunks = prod(ceil(length / step) for length, step in zip(dataset.shape, dataset.chunks, strict=True))
    return bool(dataset.id.get_num_chunks() >= chunks)


def _unpacked(array: Array, dataset: Any) -> Array:
    """By netCDF's conventions, with NaN in the gaps."""
    attributes = dataset.attrs
    marks = [attributes[key] for key in ("_FillValue", "missing_value") if key in attributes]
    if dataset.fillvalue.item() in _NETCDF_FILLS:
        marks.append(dataset.fillvalue)
    gaps = [np.isin(array, mark) for mark in marks]
    if not {"valid_range", "valid_min", "valid_max"}.isdisjoint(attributes):
        bounds = attributes.get("valid_min", -np.inf), attributes.get("valid_max", np.inf)
        low, high = attributes.get("valid_range", bounds)
        gaps.append((array < low) | (array > high))
    if (missing := np.any(gaps, axis=0)).any():
        array = np.where(missing, np.nan, array)
    if "scale_factor" in attributes or "add_offset" in attributes:
        array = array * attributes.get("scale_factor", 1.0) + attributes.get("add_offset", 0.0)
    return array
