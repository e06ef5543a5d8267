"""What every reader returns: numbers, with whatever names their file gives them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, as_names, renamed

RUN_HEADING = re.compile(r"(run|design|point)s?([ _]?(id|no\.?|number))?", re.IGNORECASE)
LABEL_HEADING = re.compile(rf"|unnamed: 0|index|id|labels?|names?|{RUN_HEADING.pattern}", re.IGNORECASE)
NOTE_HEADING = re.compile(r"(remark|note|comment|description|source|reference|unit)s?", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    """`values` is (rows, columns), with NaN for a missing cell. `columns` is empty where the file has no names.

    In a text file, `lines` gives each row's line, and `empty_lines` hold separators and nothing else: only the
    caller can tell a spacer from a failed run. A table that is `turned` has the file's columns as its rows.
    """

    path: Path
    columns: Names
    labels: Names | None
    values: Floats
    lines: tuple[int, ...] = ()
    empty_lines: tuple[int, ...] = ()
    turned: bool = False

    def place(self, row: int, column: int) -> str:
        if self.turned:
            return self.transposed().place(column, row)
        across = f'"{self.columns[column]}"' if self.columns else column + 1
        return f"{self.path}, {self.row_place(row)}, column {across}"

    def row_place(self, row: int) -> str:
        return f"line {self.lines[row]}" if self.lines else f"row {row + 1}"

    def row_names(self) -> Names | None:
        """The labels, where they must name something."""
        if self.labels and "" in self.labels:
            place = self.row_place(self.labels.index(""))
            raise InputError(f"{self.path}, {place}: expected a name for this row, but found none.")
        return self.labels and as_names(self.labels, None, f"{self.path}, first column")

    def transposed(self) -> Table:
        return Table(
            self.path, self.labels or (), self.columns or None, self.values.T, self.lines, (), not self.turned
        )

    def with_columns(self, names: Sequence[str], stated_by: str) -> Table:
        """With the names that a study gives to the columns, in their order."""
        if len(names) != (width := self.values.shape[1]):
            raise InputError(f"{stated_by}: found {len(names)} names, but {self.path} needs {width}.")
        names = renamed(self.columns, as_names(names, None, stated_by), stated_by, str(self.path))
        return replace(self, columns=names)


def is_numbering(names: Sequence[str]) -> bool:
    """pandas and xarray count from 0 where there are no names."""
    return all(name == str(position) for position, name in enumerate(names))
