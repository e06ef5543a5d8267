"""HEPData's tables as groups of data: one for each dependent variable."""

import gc
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bandhpc.core.errors import InputError
from bandhpc.core.names import quoted
from bandhpc.storage.tables.address import file_and_member
from bandhpc.storage.tables.groups import DataGroup
from bandhpc.storage.tables.hepdata_csv import read_csv
from bandhpc.storage.tables.hepdata_variables import Point, Variable
from bandhpc.storage.tables.hepdata_yaml import read_json, read_yaml

_READERS = {".yaml": read_yaml, ".yml": read_yaml, ".json": read_json, ".csv": read_csv}
_DOWNLOAD_PREFIX = re.compile(r"^HEPData-(ins)?\d+-v\d+-")


@dataclass(frozen=True)
class BinnedGroup(DataGroup):
    points: Sequence[Point]  # by which a matrix finds its rows


def read_variables(address: Path) -> dict[int | None, Variable]:
    """All of a file, or the one that the address picks, by their numbers from 1. A file's only one has none."""
    file, member = file_and_member(address)
    if (read := _READERS.get(file.suffix.casefold())) is None:
        raise InputError(
            f'{file}: expected a name that ends in one of {quoted(_READERS)}, but found "{file.suffix}".'
        )
    with _without_collection():
        variables = dict(enumerate(read(file), start=1))
    if not any(variable.rows for variable in variables.values()):
        raise InputError(f"{file}: expected a dependent variable with values, but found none.")
    picked = [_picked(file, member, variables)] if member else list(variables)
    return {number if len(variables) > 1 else None: variables[number] for number in picked}


def read_groups(address: Path, name: str | None) -> list[BinnedGroup]:
    """Named `name`, or else as the file. Several variables of a file are told apart as name.1, name.2, ..."""
    variables = read_variables(address)
    stem = name or _DOWNLOAD_PREFIX.sub("", file_and_member(address)[0].stem)
    alone = name is not None and len(variables) == 1
    return [
        _group(stem if alone or number is None else f"{stem}.{number}", address, variable)
        for number, variable in variables.items()
    ]


@contextmanager
def _without_collection() -> Iterator[None]:
    """Searching millions of new objects for cycles takes longer than parsing them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _picked(file: Path, member: str, variables: dict[int, Variable]) -> int:
    def titles(variable: Variable) -> list[str]:
        return [variable.header, variable.header.rpartition(" [")[0], *variable.qualifiers]

    found = [number for number in variables if str(number) == member] or [
        number for number, each in variables.items() if member.casefold() in map(str.casefold, titles(each))
    ]
    if len(found) != 1:
        listed = quoted((f"{number}: {each.header}" for number, each in variables.items()), most=12)
        raise InputError(
            f'{file}: expected one variable with "{member}" as its number, name or qualifier, but found '
            f"{len(found)}. It has {listed}."
        )
    return found[0]


def _group(name: str, address: Path, variable: Variable) -> BinnedGroup:
    mean, points = variable.values(), variable.points()
    axes = [[each.centre for each in axis] for axis in zip(*points, strict=False)]
    numeric = [axis for axis in axes if not any(isinstance(centre, str) for centre in axis)]
    x = np.array(numeric, dtype=float).reshape(len(numeric), len(mean)).T
    return BinnedGroup(name, address, mean, x, variable.errors(), points)
