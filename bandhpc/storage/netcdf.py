"""The container of every file that bandhpc stores: netCDF-4, with groups of arrays and metadata as JSON."""

import io
import json
from collections.abc import Iterator, Mapping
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
    groups: Mapping[str, Group] = field(default_factory=dict)  # within it


def write(path: Path, kind: str, metadata: Mapping[str, Any], groups: Mapping[str, Group]) -> None:
    # In memory first: HDF5 does not survive a full disk, and a parallel file system is slow at its small writes.
    image = io.BytesIO()
    with h5netcdf.File(image, "w") as file:
        file.attrs["format"] = f"bandhpc {kind}"
        file.attrs["format_version"] = FORMAT_VERSION
        file.attrs["metadata"] = json.dumps(metadata)
        _write_group(file, Group({}, groups=groups))
    with replacing(path) as scratch:
        scratch.write_bytes(image.getbuffer())


def read(path: Path, kind: str) -> tuple[dict[str, Any], dict[Any, Arrays]]:
    """The metadata, and each group's arrays under their given names. An inner group's key is a pair of names."""
    if not path.is_file():
        raise InputError(f"{path}: expected a bandhpc {kind}, but there is no such file.")
    try:
        # Through Python's file, since HDF5 would want a lock, or the flags of any other reader in this process.
        with path.open("rb") as stream, h5py.File(stream, "r") as file:
            _check_format(path, kind, file.attrs)
            groups: dict[Any, Arrays] = {}
            for name, group in _members(file, h5py.Group):
                groups[name] = _read_group(group)
                groups |= {(name, key): _read_group(inner) for key, inner in _members(group, h5py.Group)}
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
    taken = {*group.labels, *(axis for axes in group.axes.values() for axis in axes)}
    for name, array in group.arrays.items():
        stored = _legal_name(name, taken)
        axes = group.axes.get(name) or tuple(f"size_{size}_{i}" for i, size in enumerate(array.shape))
        for axis, size in zip(axes, array.shape, strict=True):
            if axis not in target.dimensions:
                target.dimensions[axis] = size
        # So that a damaged number is never believed. HDF5 has checksums only for arrays that it can cut in chunks.
        checked = {"fletcher32": True} if array.size and array.ndim else {}
        boolean = array.dtype == bool  # netCDF has no such type; this is how xarray keeps it
        variable = target.create_variable(
            stored, axes, data=array.astype("i1") if boolean else array, **checked
        )
        variable.attrs.update({"long_name": name} | ({"dtype": "bool"} if boolean else {}))
    for name, inner in group.groups.items():
        created = target.create_group(_legal_name(name, taken))
        created.attrs["long_name"] = name
        _write_group(created, inner)


def _members(group: Any, kind: Any) -> Iterator[tuple[str, Any]]:
    """By the names that they were given. A dataset without one is an axis."""
    for stored, member in group.items():
        if isinstance(member, kind) and ("long_name" in member.attrs or kind is h5py.Group):
            yield member.attrs.get("long_name", stored), member


def _read_group(group: Any) -> Arrays:
    return {
        name: np.asarray(each[()], dtype=each.attrs.get("dtype"))
        for name, each in _members(group, h5py.Dataset)
    }


def _legal_name(name: str, taken: set[str]) -> str:
    """HDF5 reads a slash as a path, and netCDF reserves the names of axes."""
    legal = name.replace("/", "∕")
    while legal in taken or legal == ".":
        legal += "_"
    taken.add(legal)
    return legal
