"""Data that are published as a table for each group, whose bins are named group[0], group[1], ..."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, as_names, quoted
from bandhpc.storage.tables.table import Table

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class DataGroup:
    """`mean` is NaN in a bin that was not measured, and `x` is (bins, d) with d = 0 where the bins have no place."""

    name: str
    path: Path
    mean: Floats
    x: Floats
    errors: Mapping[str, Floats]  # by label, in lower case


@dataclass(frozen=True)
class MatrixBlock:
    """The part of a covariance or correlation matrix between the bins of these names."""

    path: Path
    rows: Names
    columns: Names
    values: Floats


@dataclass(frozen=True)
class Grouped:
    """A row for each measured bin, with the columns "mean", those of x, and the errors."""

    table: Table
    groups: list[str]
    x_columns: list[str]
    errors: list[str]


def bin_names(group: str, count: int) -> Names:
    return tuple(f"{group}[{row}]" for row in range(count))


def group_of(bin_name: str) -> str:
    return bin_name.rpartition("[")[0]


def joined(groups: Sequence[DataGroup]) -> Grouped:
    """An error that a group lacks is 0 there. There is an x only if all groups have one of the same kind."""
    as_names([group.name for group in groups], None, "the groups of the data files")
    path = one_name([group.path for group in groups])
    widths = {group.x.shape[1] for group in groups}
    width = min(widths) if len(widths) == 1 else 0
    x_columns = ["x"] if width == 1 else [f"x{axis + 1}" for axis in range(width)]
    errors = list(dict.fromkeys(label for group in groups for label in group.errors))
    values = np.vstack(
        [
            np.column_stack(
                [each.mean, each.x[:, :width], *(each.errors.get(label, 0 * each.mean) for label in errors)]
            )
            for each in groups
        ]
    )
    measured = np.flatnonzero(~np.isnan(values[:, 0]))
    names = [name for group in groups for name in bin_names(group.name, len(group.mean))]
    labels = tuple(names[row] for row in measured)
    if not labels:
        raise InputError(f"{path}: expected measured values, but all are missing.")
    if missing := [names[row] for row in np.flatnonzero(np.isnan(values[:, 0]))]:
        logger.info("%s: left out, as they have no value: %s", path, quoted(missing))
    columns = as_names(["mean", *x_columns, *errors], None, f"{path}, the labels of the errors")
    return Grouped(
        Table(path, columns, labels, values[measured]), list(map(group_of, labels)), x_columns, errors
    )


def one_name(paths: Sequence[Path]) -> Path:
    """Several files, for a message."""
    first, *others = dict.fromkeys(paths)
    return Path(f"{first} and {len(others)} more") if others else first
