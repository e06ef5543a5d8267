"""Text tables whose cells are separated by commas, semicolons, tabs or spaces."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.storage.tables.layout import Layout, find_layout
from bandhpc.storage.tables.numbers import are_allowed, decimal_mark, read_numbers, rewritten
from bandhpc.storage.tables.table import Table
from bandhpc.storage.tables.text import Line, cell_at, split

# Few enough that one odd cell sends little down the slow way.
_BLOCK_ROWS = 32
_INFINITY = re.compile(r"\s*\+?(inf|infinity|∞)\s*", re.IGNORECASE)


def read_delimited(
    path: Path, wanted: Collection[str], *, allow_missing: bool, allow_infinite: bool, allow_nameless: bool
) -> Table:
    layout = find_layout(path, wanted, allow_nameless=allow_nameless)
    reader, rows = _RowReader(path, layout, allow_missing, allow_infinite), layout.rows
    values = np.empty((len(rows), len(layout.numeric)))
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = rows[start : start + _BLOCK_ROWS]
        plain = reader.plain_block(block)
        values[start : start + _BLOCK_ROWS] = [reader.row(*row) for row in block] if plain is None else plain
    empty_lines = tuple(
        line
        for line, text in layout.blanks
        if line > layout.header_line and len(split(text, layout.separator)) > layout.last
    )
    return Table(path, layout.columns, layout.labels, values, tuple(line for line, _ in rows), empty_lines)


@dataclass(frozen=True)
class _RowReader:
    path: Path
    layout: Layout
    allow_missing: bool
    allow_infinite: bool

    @cached_property
    def _mark(self) -> str:
        separator, first = self.layout.separator, self.layout.numeric[0]
        texts = [text for _, text in self.layout.rows]
        comma = '"' if separator == "," else ","  # between commas, only quotes can hold another
        if separator != ";" and not any(comma in text for text in texts):
            return "."
        marked = (text for text in texts if "." in text or comma in text)
        return decimal_mark((cell for text in marked for cell in split(text, separator)[first:]), separator)

    @cached_property
    def _margins(self) -> set[int]:
        return set(range(max(self.layout.width, self.layout.filled[-1]))) - set(self.layout.filled)

    @cached_property
    def _words(self) -> set[int]:
        return set(self.layout.filled) - set(self.layout.numeric)

    def plain_block(self, rows: Sequence[Line]) -> Floats | None:
        """In one sweep of NumPy's, or None if any cell needs a closer look."""
        layout = self.layout
        if layout.width <= layout.last or (layout.separator == "," and self._mark != "."):
            return None
        lengths: dict[int | str, Callable[[str], int]] = dict.fromkeys(
            self._margins | self._words, lambda cell: len(cell.strip())
        )
        try:
            cells = np.loadtxt(
                [rewritten(text, self._mark) for _, text in rows],
                delimiter=layout.separator.strip(" ") or None,
                converters=lengths,
                comments=None,
                quotechar='"',
                ndmin=2,
            )
        except ValueError:
            return None
        if cells.shape != (len(rows), layout.width) or cells[:, list(self._margins)].any():
            return None
        values: Floats = cells[:, layout.numeric]
        return values if are_allowed(values, self.allow_missing) else None

    def row(self, line: int, text: str) -> Floats:
        layout, cells = self.layout, split(text, self.layout.separator)
        spare = [cell_at(cells, i) for i in self._margins] + cells[layout.filled[-1] + 1 :]
        # Where rows end in a separator, one that has lost a cell would pass as one with a missing value.
        shifted = len(cells) < layout.width and not "".join(cells[layout.last :]).strip()
        if len(cells) <= layout.last or shifted or "".join(spare).strip():
            raise InputError(
                f"{self.path}, line {line}: expected {len(layout.filled)} cells, as on line {layout.header_line}, "
                f'but found {len(cells)} in "{text[:40]}". Look for a lost cell, or for a separator inside '
                "a name or number. Start titles and notes with #."
            )
        cells = [cells[i] for i in layout.numeric]
        infinite = (
            [i for i, cell in enumerate(cells) if _INFINITY.fullmatch(cell)] if self.allow_infinite else []
        )
        for i in infinite:
            cells[i] = "0"
        values = read_numbers(
            cells, self._mark, self.allow_missing, f"{self.path}, line {line}", layout.columns
        )
        values[infinite] = np.inf
        return values
