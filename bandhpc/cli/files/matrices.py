"""The covariance or correlation matrix of a study's data, from one table or from blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bandhpc.core.arrays import Booleans, Floats
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, positions, respelled
from bandhpc.storage.tables import read_table
from bandhpc.storage.tables.groups import MatrixBlock
from bandhpc.storage.tables.table import is_numbering


@dataclass(frozen=True)
class Matrix:
    """`values` (n, n) is 0 outside the rows and columns that its files have `covered` (n,)."""

    path: Path
    values: Floats
    covered: Booleans

    @property
    def sd(self) -> Floats:
        result: Floats = np.sqrt(np.abs(np.diagonal(self.values)))
        return result

    def with_sd(self, sd: Floats) -> Floats:
        """Its correlations times these errors. Its own diagonal goes, so it may be in percent or in any units."""
        diagonal = np.where(self.covered, np.diagonal(self.values), 1.0)
        for row in np.flatnonzero(diagonal <= 0)[:1]:
            raise InputError(
                f"{self.path}: entry {row + 1} of the diagonal is {diagonal[row]:g}, but it must be positive."
            )
        factors = sd / np.sqrt(diagonal)
        scaled: Floats = self.values * np.outer(factors, factors)
        return scaled


def read_matrix(path: Path, names: Names | None, size: int, data_file: Path) -> Floats:
    """The rows and columns of the named observables, in that order. Without names on both sides, all of it."""
    table = read_table(path, numeric=names or (), allow_nameless=True)
    count, width = table.values.shape
    if count != width:
        raise InputError(f"{path}: expected a square matrix, but found {count} rows and {width} columns.")
    header, labels = (
        () if is_numbering(each) and set(each).isdisjoint(names or ()) else each
        for each in (table.columns, table.row_names() or ())
    )
    if header and is_numbering(labels):  # pandas' index names nothing
        labels = ()
    header, labels = (respelled(each, names or (), path) for each in (header or labels, labels or header))
    if not (names and header) and count != size:
        raise InputError(
            f"{path}: expected {size} rows, one for each value of {data_file}, but found {count}."
        )
    if not header:
        return table.values
    wanted, wanted_by = (names, str(data_file)) if names else (header, f"the header of {path}")
    columns = positions(wanted, header, wanted_by=wanted_by, offered_by=f"the header of {path}")
    rows = positions(wanted, labels, wanted_by=wanted_by, offered_by=f"the first column of {path}")
    return table.values[np.ix_(rows, columns)]


def assembled(path: Path, blocks: Sequence[MatrixBlock], names: Names, *, may_add: bool) -> Matrix:
    """Blocks of the same bins add. One between two groups also stands for its mirror image, if that is not given."""
    place = {name: position for position, name in enumerate(names)}
    values, given = np.zeros((len(names),) * 2), np.zeros((len(names),) * 2, dtype=bool)
    for block in blocks:
        rows, columns = (
            [i for i, name in enumerate(side) if name in place] for side in (block.rows, block.columns)
        )
        part = block.values[np.ix_(rows, columns)]
        for row, column in np.argwhere(np.isnan(part))[:1]:
            raise InputError(
                f'{block.path}: expected an entry for "{block.rows[rows[row]]}" and '
                f'"{block.columns[columns[column]]}", but found none.'
            )
        cells = np.ix_([place[block.rows[i]] for i in rows], [place[block.columns[i]] for i in columns])
        if not may_add and given[cells].any():
            raise InputError(f"{block.path}: another file has the correlations of the same bins. Remove one.")
        values[cells] += part
        given[cells] = True
    return Matrix(path, np.where(given, values, values.T), np.diagonal(given).copy())
