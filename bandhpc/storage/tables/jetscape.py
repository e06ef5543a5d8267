"""JETSCAPE's text files. Each data file is a group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, as_names, quoted
from bandhpc.storage.tables.groups import DataGroup, MatrixBlock, bin_names, one_name
from bandhpc.storage.tables.limits import check_cells
from bandhpc.storage.tables.numbers import read_numbers
from bandhpc.storage.tables.table import Table
from bandhpc.storage.tables.text import COMMENT, NO_CONTENT, Line, read_lines, without_end_comment


@dataclass(frozen=True)
class _Sheet:
    path: Path
    headings: dict[str, list[str]]  # what follows the first word of each comment
    rows: list[Line]

    @classmethod
    def read(cls, path: Path) -> _Sheet:
        sheet = cls(path, {}, [])
        for line, text in read_lines(path):
            if COMMENT.match(text):
                key, *rest = without_end_comment(text.strip().lstrip("#")).split(maxsplit=1) or [""]
                sheet.headings.setdefault(key.casefold().rstrip(":"), []).append("".join(rest).strip())
            elif not NO_CONTENT.fullmatch(text):
                sheet.rows.append((line, without_end_comment(text)))
        return sheet

    def values(self, *, allow_missing: bool = False) -> Floats:
        if not self.rows:
            raise InputError(f"{self.path}: expected rows of numbers, but found none.")
        shape = len(self.rows), len(self.rows[0][1].split())
        check_cells(self.path, shape)
        values = np.empty(shape)
        for row, (line, text) in enumerate(self.rows):
            numbers = read_numbers(text.split(), ".", allow_missing, f"{self.path}, line {line}")
            if len(numbers) != shape[1]:
                raise InputError(
                    f"{self.path}, line {line}: expected {shape[1]} numbers, as in the first row, but found "
                    f"{len(numbers)}."
                )
            values[row] = numbers
        return values

    def heading(self, key: str, words: int = 1) -> str:
        """One of so many `words` if there is a choice, since a remark may start as a heading does."""
        found = self.headings.get(key.casefold(), [""])
        if not (text := min(found, key=lambda each: len(each.split()) != words)):
            raise InputError(
                f'{self.path}: expected a line "# {key} ...", as JETSCAPE\'s format has, but found none.'
            )
        return text

    def table(self, key: str) -> Table:
        values = self.values()
        names = self.heading(key, values.shape[1]).split()
        columns = as_names(names, values.shape[1], f'{self.path}, "# {key}"')
        return Table(self.path, columns, None, values, tuple(line for line, _ in self.rows))


def read_design(path: Path) -> Table:
    return _Sheet.read(path).table("Parameter")


def read_group(path: Path) -> DataGroup:
    """A bin lies at its middle, and an error that differs up and down is taken as their mean."""
    table = _Sheet.read(path).table("Label")
    labels = as_names(map(str.casefold, table.columns), None, f'{path}, "# Label"')
    given = dict(zip(labels, table.values.T, strict=True))
    if "xmin" in given and "xmax" in given:
        given["x"] = (given.pop("xmin") + given.pop("xmax")) / 2
    if not {"x", "y"} <= given.keys():
        raise InputError(f'{path}: expected "y", and "x" or "xmin" and "xmax", but found {quoted(given)}.')
    mean, x = given.pop("y"), given.pop("x")
    sides: dict[str, list[Floats]] = {}
    for label, column in given.items():
        error = ",".join(word for word in label.split(",") if word not in ("low", "high"))
        sides.setdefault(error, []).append(column)
    errors = {error: np.abs(columns).mean(axis=0) for error, columns in sides.items()}
    return DataGroup(_group_name(path.name), path, mean, x[:, None], errors)


def read_predictions(paths: Sequence[Path], design: Path) -> Table:
    """A row a run, though the files have a column a run. Each says which data file and design it belongs to."""
    groups, parts = [], []
    for sheet in map(_Sheet.read, paths):
        if Path(sheet.heading("Design")).name != design.name:
            raise InputError(
                f'{sheet.path}: its runs are of "{sheet.heading("Design")}", but the design is {design}.'
            )
        groups.append(_group_name(sheet.heading("Data")))
        parts.append(sheet.values(allow_missing=True))
        if (runs := parts[-1].shape[1]) != parts[0].shape[1]:
            raise InputError(
                f"{sheet.path}: expected {parts[0].shape[1]} runs, as in {paths[0]}, but found {runs}."
            )
    as_names(groups, None, "the data that the predictions name")
    columns: Names = tuple(
        name for group, part in zip(groups, parts, strict=True) for name in bin_names(group, len(part))
    )
    return Table(one_name(paths), columns, None, np.vstack(parts).T)


def read_block(path: Path, bins: Mapping[str, int]) -> MatrixBlock | None:
    """Between the data files on its "# Data1" and "# Data2" lines, or None for a table with neither."""
    sheet = _Sheet.read(path)
    if {"data1", "data2"}.isdisjoint(sheet.headings):
        return None
    groups = [_group_name(sheet.heading(key)) for key in ("Data1", "Data2")]
    for group in groups:
        if group not in bins:
            raise InputError(f'{path}: it is of "{group}", but the data\'s groups are {quoted(bins)}.')
    rows, columns = (bin_names(group, bins[group]) for group in groups)
    if (values := sheet.values()).shape != (len(rows), len(columns)):
        raise InputError(
            f"{path}: expected {len(rows)} rows of {len(columns)} numbers, as its data files have bins, but found "
            f"{len(values)} of {values.shape[1]}."
        )
    return MatrixBlock(path, rows, columns, values)


def _group_name(data_file: str) -> str:
    return Path(data_file).stem.removeprefix("Data_")
