"""The container of every file that bandhpc stores: netCDF-4, with groups of arrays and metadata as JSON."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np
from numpy.typing import NDArray

from bandhpc.core.errors import InputError
from bandhpc.storage.files import replacing

FORMAT_VERSION = 1

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Group:
    """Named arrays. Those that `axes` leaves out get axes of their own."""

    arrays: Mapping[str, NDArray[Any]]
    axes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    labels: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # of the entries along an axis


def write(path: Path, kind: str, metadata: Mapping[str, Any], groups: Mapping[str, Group]) -> None:
    with replacing(path) as scratch, h5netcdf.File(scratch, "w", locking=False) as file:
        file.attrs["format"] = f"bandhpc {kind}"
        file.attrs["format_version"] = FORMAT_VERSION
        file.attrs["metadata"] = json.dumps(metadata)
        for name, group in groups.items():
            _write_group(file.create_group(name), group)


def read(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, Arrays]]:
    """The metadata, and each group's arrays under the names that they were given."""
    if not path.is_file():
        raise InputError(f"{path}: expected a bandhpc {kind}, but there is no such file.")
    try:
        with h5py.File(path, "r", locking=False) as file:
            _check_format(path, kind, file.attrs)
            groups = {name: _read_group(group) for name, group in file.items()}
            return json.loads(file.attrs["metadata"]), groups
    except (OSError, KeyError, RuntimeError, json.JSONDecodeError) as error:
        raise InputError(
            f"{path}: expected a bandhpc {kind}, but the file is damaged or of another kind ({error})."
        ) from None


def _check_format(path: Path, kind: str, attributes: Mapping[str, Any]) -> None:
    found = str(attributes.get("format", "file from another program"))
    if found != f"bandhpc {kind}":
        raise InputError(f"{path}: expected a bandhpc {kind}, but found a {found}.")
    if attributes["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path}: its format version is {attributes['format_version']}, but this bandhpc reads up to "
            f"{FORMAT_VERSION}. Upgrade bandhpc."
        )


def _write_group(target: Any, group: Group) -> None:
    for axis, labels in group.labels.items():
        target.dimensions[axis] = len(labels)
        text = labels.dtype.kind == "U"
        target.create_variable(
            axis,
            (axis,),
            h5py.string_dtype() if text else labels.dtype,
            labels.astype(object) if text else labels,
        )
    taken = {axis for axes in group.axes.values() for axis in axes}
    for name, array in group.arrays.items():
        stored = _legal_name(name, taken)
        axes = group.axes.get(name) or tuple(f"size_{size}_{i}" for i, size in enumerate(array.shape))
        for axis, size in zip(axes, array.shape, strict=True):
            if axis not in target.dimensions:
                target.dimensions[axis] = size
        checked = {"fletcher32": True} if array.size else {}  # so that a damaged number is never believed
        boolean = array.dtype == bool  # netCDF has no such type; this is how xarray keeps it
        variable = target.create_variable(
            stored, axes, data=array.astype("i1") if boolean else array, **checked
        )
        variable.attrs.update({"long_name": name} | ({"dtype": "bool"} if boolean else {}))


def _read_group(group: Any) -> Arrays:
    named = (dataset for dataset in group.values() if "long_name" in dataset.attrs)
    return {each.attrs["long_name"]: np.asarray(each[()], dtype=each.attrs.get("dtype")) for each in named}


def _legal_name(name: str, taken: set[str]) -> str:
    """HDF5 reads a slash as a path, and netCDF reserves the names of axes."""
    legal = name.replace("/", "∕")
    while legal in taken or legal == ".":
        legal += "_"
    taken.add(legal)
    return legal
