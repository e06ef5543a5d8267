"""A dependent variable of a HEPData table, from its cells, whichever format they came in."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.storage.tables.numbers import is_missing, is_number, is_text, read_number

_OPEN_EDGE = re.compile(r"([-+]?)\.?inf(inity)?", re.IGNORECASE)
_RANGE = re.compile(r"(-?[\d.]+) ?(?:-|to) ?(-?[\d.]+)", re.IGNORECASE)


class BinCells(NamedTuple):
    value: str
    low: str = ""
    high: str = ""


class ErrorCells(NamedTuple):
    label: str
    plus: str
    minus: str | None  # None for a symmetric error


class RowCells(NamedTuple):
    place: str
    bins: Sequence[BinCells]
    value: str
    errors: Sequence[ErrorCells]


class Bin(NamedTuple):
    """Along one independent variable. A point has no edges, and a category has its text as its centre."""

    centre: float | str
    edges: tuple[float, float] | None


Point = tuple[Bin, ...]


@dataclass(frozen=True)
class Variable:
    """Its cells are read only on demand, since a table's other variables may hold text or limits."""

    header: str
    qualifiers: Sequence[str]  # their values
    rows: Sequence[RowCells]
    mark: str = "."

    def values(self) -> Floats:
        return np.array([read_number(row.value, self.mark, True, row.place) for row in self.rows])

    def points(self) -> list[Point]:
        known: dict[BinCells, Bin] = {}  # a matrix repeats each bin many times
        for row in self.rows:
            known |= {cells: self._bin(cells, row.place) for cells in row.bins if cells not in known}
        return [tuple(known[cells] for cells in row.bins) for row in self.rows]

    def errors(self) -> dict[str, Floats]:
        """Signed shifts by label, 0 in a bin that does not list one."""
        found: dict[str, Floats] = {}
        for index, (row, value) in enumerate(zip(self.rows, self.values(), strict=True)):
            if math.isnan(value):
                continue
            for label, error in zip(_distinct(each.label for each in row.errors), row.errors, strict=True):
                if label not in found:
                    found[label] = np.zeros(len(self.rows))
                found[label][index] = self._shift(error, value, f'{row.place}, error "{label}"')
        return {label: shifts for label, shifts in found.items() if shifts.any()}

    def _shift(self, error: ErrorCells, value: float, place: str) -> float:
        """The mean size of the two sides. Half their difference would vanish where both are given as positive."""
        plus = self._side(error.plus, value, place)
        minus = -plus if error.minus is None else self._side(error.minus, value, place)
        return math.copysign((abs(plus) + abs(minus)) / 2, plus or -minus)

    def _side(self, cell: str, value: float, place: str) -> float:
        if cell.endswith("%"):
            return read_number(cell[:-1].strip(), self.mark, False, place) * value / 100
        return 0.0 if cell in ("", "-") else read_number(cell, self.mark, False, place)

    def _bin(self, cells: BinCells, place: str) -> Bin:
        value, low, high = cells
        if is_number(bare := value.strip("$")):  # set in TeX
            value = bare
        if not (low or high) and (stated_range := _RANGE.fullmatch(value)):
            value, (low, high) = "", stated_range.groups()
            if not (is_number(low) and is_number(high)):
                return Bin(cells.value, None)
        if not (low or high) or (low == high == value):
            return Bin(self._edge(value, place) if is_number(value) else value, None)
        edges = self._edge(low, place), self._edge(high, place)
        finite = [edge for edge in edges if math.isfinite(edge)] or [0.0]  # an open bin lies at its one edge
        if is_text(value) and not _OPEN_EDGE.fullmatch(value):
            raise InputError(f'{place}: expected a number within the bin, but found "{value[:40]}".')
        stated = not is_missing(value) and is_number(value)
        centre = self._edge(value, place) if stated else _rounded(sum(finite) / len(finite))
        return Bin(centre, None if edges == (centre, centre) else edges)

    def _edge(self, cell: str, place: str) -> float:
        if is_open := _OPEN_EDGE.fullmatch(cell):
            return float(f"{is_open[1]}inf")
        return _rounded(read_number(cell, self.mark, False, f"{place}, its bin"))


def _rounded(place: float) -> float:
    """So that a bin is the same in two tables, whichever program took its middle."""
    return float(f"{place:.12g}")


def _distinct(labels: Iterable[str]) -> list[str]:
    """As HEPData's own exports have them: "error" for none, and sys_1, sys_2 for one that repeats."""
    listed = [label.casefold() or "error" for label in labels]
    uses, seen = Counter(listed), Counter[str]()
    for position, label in enumerate(listed):
        if uses[label] > 1:
            seen[label] += 1
            listed[position] = f"{label}_{seen[label]}"
    return listed
