"""Which way a table of runs lies, and which of its rows and columns are which."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, as_names, permutation, positions, quoted, respelled
from bandhpc.storage.tables import Table
from bandhpc.storage.tables.table import is_numbering

logger = logging.getLogger(__name__)

_WHOLE_NUMBER = re.compile(r"0*(\d+)(\.0*)?")
_HOW_TO_TURN = (
    'If it has a column a run, say so with runs_in = "columns", or runs_in.{} = "columns" for it alone.'
)


@dataclass(frozen=True)
class Wanted:
    """The names that a table must have, and the file that says so."""

    names: Names
    source: str


def a_row_a_run(table: Table, key: str, runs_in: str | None, names: Names, run_labels: Names | None) -> Table:
    """Turned if the study says so, or if its first column has the `names` or its header the `run_labels`.

    The shape never decides, since a table with a row too few would then be read crosswise.
    """
    labels, (count, width) = table.labels or (), table.values.shape
    down, across = _shared(labels, names), _shared(table.columns, names)
    if not (down or across or is_numbering(run_labels or ())):
        down, across = _shared(table.columns, run_labels or ()), _shared(labels, run_labels or ())
    same_both_ways = labels == table.columns and not is_numbering(labels)
    silent = same_both_ways or (
        not down and not across and is_numbering(labels) and is_numbering(table.columns)
    )
    if runs_in is None and silent and count == width > 1:
        raise InputError(
            f"{table.path}: it is square, and no names tell whether its runs are the rows or the columns. "
            f'Say which, with runs_in.{key} = "rows" or "columns".'
        )
    if runs_in == "columns" or (runs_in is None and down > across):
        table = replace(table, labels=table.row_names()).transposed()
    if is_numbering(table.columns) and not _shared(table.columns, names):
        table = replace(table, columns=())
    columns = respelled(table.columns, names, table.path)
    return replace(table, columns=columns, labels=None if same_both_ways else table.labels)


def wanted_columns(table: Table, key: str, wanted: Wanted | None) -> Floats:
    """By name, or by position where either side has none."""
    if wanted is None:
        return table.values
    if table.columns:
        found = positions(wanted.names, table.columns, wanted_by=wanted.source, offered_by=str(table.path))
        return table.values[:, found]
    if (width := table.values.shape[1]) != len(wanted.names):
        hint = (
            _HOW_TO_TURN.format(key)
            if len(table.values) == len(wanted.names)
            else (f"Name its columns with {'parameters' if key == 'design' else 'observables'} = [...].")
        )
        raise InputError(
            f"{table.path}: it has no names, so expected {len(wanted.names)} numbers a run, as in {wanted.source}, "
            f"but found {width}. {hint}"
        )
    logger.warning("%s has no names, so its columns are taken as %s", table.path, quoted(wanted.names))
    return table.values


def by_run(table: Table, key: str, wanted: Wanted | None, design: Table) -> Floats:
    """The wanted columns, with a row for each row of the design."""
    values = wanted_columns(table, key, wanted)
    if table.labels and design.labels and table.labels != design.labels:
        ours, theirs = _run_names(table), _run_names(design)
        ours = respelled(ours, theirs, table.path)
        our_place, their_place = f"the run labels of {table.path}", f"the run labels of {design.path}"
        return values[permutation(theirs, ours, wanted_by=their_place, offered_by=our_place)]

    runs = len(design.values)
    if len(values) == runs:
        return values
    # pandas writes a run that failed altogether as a row of bare separators.
    if len(values) + len(table.empty_lines) != runs:
        hint = (
            _HOW_TO_TURN.format(key) if table.values.shape[1] == runs else "A failed run needs a row of NaN."
        )
        raise InputError(
            f"{table.path}: expected {runs} {'columns' if table.turned else 'rows'}, one for each run of "
            f"{design.path}, but found {len(values)}. {hint}"
        )
    logger.info("%s: %d empty rows are taken as failed runs", table.path, len(table.empty_lines))
    filled = np.full((runs, values.shape[1]), np.nan)
    filled[np.searchsorted(sorted(table.lines + table.empty_lines), table.lines)] = values
    return filled


def _run_names(table: Table) -> Names:
    """7, 007 and 7.0 are one run, unless the table has several of them."""
    labels = as_names(table.labels or (), None, f"{table.path}, run labels")
    plain = tuple(found[1] if (found := _WHOLE_NUMBER.fullmatch(label)) else label for label in labels)
    return plain if len(set(plain)) == len(plain) else labels


def _shared(some: Sequence[str], others: Sequence[str]) -> int:
    """In any letter case, so that a near miss is reported for the right axis."""
    return len(set(map(str.casefold, some)) & set(map(str.casefold, others)))
