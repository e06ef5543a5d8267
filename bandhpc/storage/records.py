"""Nested dataclasses as plain values and arrays, which can be stored without a pickle."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from math import prod
from typing import Any, get_type_hints

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.storage.netcdf import Arrays


def flatten(record: Any, prefix: str = "") -> tuple[dict[str, Any], Arrays]:
    """The values that JSON can hold, and the arrays, each under its dotted path."""
    values: dict[str, Any] = {}
    arrays: Arrays = {}
    for field in fields(record):
        key, value = prefix + field.name, getattr(record, field.name)
        if is_dataclass(value):
            inner_values, inner_arrays = flatten(value, f"{key}.")
            values |= inner_values
            arrays |= inner_arrays
        elif isinstance(value, np.ndarray):
            arrays[key] = value
        else:
            values[key] = value
    return values, arrays


def restore[Record](kind: type[Record], flat: Mapping[str, Any], prefix: str = "") -> Record:
    """The record whose flattened values and arrays are in `flat`. Its sequences are tuples."""
    parts: dict[str, Any] = {}
    for name, hint in get_type_hints(kind).items():
        # A field with a default may be newer than the file.
        if hasattr(kind, name) and not any(f"{key}.".startswith(f"{prefix}{name}.") for key in flat):
            continue
        if isinstance(hint, type) and is_dataclass(hint):
            parts[name] = restore(hint, flat, f"{prefix}{name}.")
        else:
            value = flat[prefix + name]
            parts[name] = tuple(value) if isinstance(value, list) else value
    return kind(**parts)


def pack(record: Any) -> tuple[dict[str, Any], Floats]:
    """As plain values and one array, which is far quicker to store than dozens. Its integers must be small."""
    values, arrays = flatten(record)
    layout = [[key, array.dtype.name, array.shape] for key, array in arrays.items()]
    return {"values": values, "layout": layout}, np.concatenate(
        [each.ravel() for each in arrays.values()], dtype=float
    )


def unpack[Record](kind: type[Record], description: Mapping[str, Any], numbers: Floats) -> Record:
    flat, start = dict(description["values"]), 0
    for key, dtype, shape in description["layout"]:
        flat[key] = numbers[start : start + prod(shape)].astype(dtype).reshape(shape)
        start += prod(shape)
    return restore(kind, flat)
