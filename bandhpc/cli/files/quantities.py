"""Tables that give a few known quantities, such as mean and sd, for each of many names."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bandhpc.core.arrays import Booleans, Floats
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, as_names, quoted, suggestion
from bandhpc.storage.tables import Table, read_table


class Quantities:
    """The quantities may head the columns or label the rows, in any order and letter case.

    Those that are `unbounded` may be inf. Unknown ones are refused, unless `others` are allowed.
    A bare vector is the first of the `known`.
    """

    def __init__(
        self,
        source: Path | Table,
        known: Sequence[str],
        *,
        unbounded: Sequence[str] = (),
        others: bool = False,
    ) -> None:
        known = [name.casefold() for name in known]
        if isinstance(source, Path):
            source = read_table(
                source,
                numeric=known,
                allow_missing=others,
                allow_infinite=bool(unbounded),
                allow_nameless=True,
            )
        self._table = table = _headed(source, known)
        self._in_rows = _lie_in_rows(table, known)
        headings = (table.labels or ()) if self._in_rows else table.columns
        if not others:
            self._refuse_unknown(headings, known)
        self.headings = as_names([heading.casefold() for heading in headings], len(headings), str(table.path))
        self._values = table.values if self._in_rows else table.values.T
        self.names: Names | None = (table.columns or None) if self._in_rows else table.row_names()
        for key in filter(self.__contains__, known):
            infinite = key in map(str.casefold, unbounded)
            self.require(key, np.isfinite(self[key]) | (infinite & (self[key] > 0)), "a finite number")

    def __contains__(self, key: str) -> bool:
        return key.casefold() in self.headings

    def __getitem__(self, key: str) -> Floats:
        if key not in self:
            raise InputError(
                f'{self._table.path}: expected "{key}" too, but found only {quoted(self.headings)}.'
            )
        values: Floats = self._values[self.headings.index(key.casefold())]
        return values

    def require(self, key: str, good: Booleans, expected: str) -> None:
        """Refuse the first value of a quantity that is not `good`."""
        if not good.all():
            cell = self.headings.index(key.casefold()), int(np.argmin(good))
            row, column = cell if self._in_rows else reversed(cell)
            raise InputError(
                f"{self._table.place(row, column)}: the {key} is {self._values[cell]:g}, "
                f"but it must be {expected}."
            )

    def _refuse_unknown(self, headings: Names, known: Sequence[str]) -> None:
        for index, heading in enumerate(headings):
            if heading.casefold() not in known:
                place = self._table.row_place(index) if self._in_rows else "header"
                raise InputError(
                    f'{self._table.path}, {place}: found "{heading}", but expected one of {quoted(known)}.'
                    + suggestion(heading, known)
                )


def _headed(table: Table, known: Sequence[str]) -> Table:
    bare = not table.columns and table.values.shape[1] == 1
    if bare and known[0] not in map(str.casefold, table.labels or ()):
        return replace(table, columns=(known[0],))
    if not table.columns and not table.labels:
        raise InputError(
            f"{table.path}: expected rows or columns named {quoted(known)}, but found no names. Give it a header, "
            'or in [data] list them, as in columns = ["x", "mean", "sd"].'
        )
    return table


def _lie_in_rows(table: Table, known: Sequence[str]) -> bool:
    in_rows, in_columns = (
        sum(heading.casefold() in known for heading in headings)
        for headings in (table.labels or (), table.columns)
    )
    if not in_rows and not in_columns:
        raise InputError(
            f"{table.path}: expected rows or columns named {quoted(known)}, but found the columns "
            f"{quoted(table.columns) or '(unnamed)'} and the row labels {quoted(table.labels or ()) or '(none)'}."
        )
    # A share, not a count: one parameter may well be called "max", or one observable "x".
    rows, columns = map(int, table.values.shape)
    return in_rows / rows > in_columns / columns
