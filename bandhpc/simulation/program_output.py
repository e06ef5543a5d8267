"""The numbers that an external program has left in a file."""

import re
from pathlib import Path

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.storage.tables import read_table, read_text

_FORTRAN_EXPONENT = re.compile(r"(?<=[\d.])([dD]|(?=[-+]\d{3}$))")  # as in 1.0D-5 and 1.0-100


def read_output(file: Path, column: str | int | None) -> Floats:
    """All of them in order, or one column, by its name or its number from 0."""
    if isinstance(column, str):
        table = read_table(file, numeric=[column], allow_missing=True)
        if column not in table.columns:
            raise InputError(f'{file}: there is no column "{column}".')
        return table.values[:, table.columns.index(column)]
    rows = list(map(_words, read_text(file).splitlines()))
    if column is not None and any(0 < len(row) <= column for row in rows):
        raise InputError(f"{file} has no column {column}, counting from 0")
    words = [word for row in rows if row for word in (row if column is None else [row[column]])]
    if not words:
        raise InputError(f"{file} holds no number")
    return np.array([float(_FORTRAN_EXPONENT.sub("e", word)) for word in words])


def _words(line: str) -> list[str]:
    """An empty cell before a comma is a missing value, or the cells after it would shift."""
    *cells, last = line.partition("#")[0].split(",")
    return [word for cell in cells for word in cell.split() or ["nan"]] + last.split()
