"""JETSCAPE's text files, as tables. Each data file is a group, and its bins are named group[0], group[1], ..."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, as_names, quoted
from bandhpc.storage.tables import Table, read_numbers, read_text


@dataclass(frozen=True)
class _Sheet:
    path: Path
    headings: dict[str, str]  # what follows the first word of each comment
    values: Floats
    lines: tuple[int, ...]

    @classmethod
    def read(cls, path: Path, *, allow_missing: bool = False) -> "_Sheet":
        headings: dict[str, str] = {}
        rows = {}
        for line, text in enumerate(map(str.strip, read_text(path).split("\n")), start=1):
            if text.startswith("#"):
                key, *rest = text.lstrip("#").split(maxsplit=1) or [""]
                headings.setdefault(key.casefold(), "".join(rest))
            elif cells := text.split():
                columns = tuple(str(number + 1) for number in range(len(cells)))
                rows[line] = read_numbers(cells, ".", allow_missing, f"{path}, line {line}", columns)
        if not rows:
            raise InputError(f"{path}: expected rows of numbers, but found none.")
        width = len(next(iter(rows.values())))
        for line in (line for line, row in rows.items() if len(row) != width):
            raise InputError(
                f"{path}, line {line}: expected {width} numbers, as in the first row, but found {len(rows[line])}."
            )
        return cls(path, headings, np.array(list(rows.values())), tuple(rows))

    def heading(self, key: str) -> str:
        if not (text := self.headings.get(key.casefold())):
            raise InputError(
                f'{self.path}: expected a line "# {key} ...", as JETSCAPE\'s format has, but found none.'
            )
        return text

    def names(self, key: str) -> Names:
        return as_names(self.heading(key).split(), self.values.shape[1], f'{self.path}, "# {key}"')


def read_design(path: Path) -> Table:
    sheet = _Sheet.read(path)
    return Table(path, sheet.names("Parameter"), None, sheet.values, sheet.lines, ())


def read_data(paths: Sequence[Path]) -> tuple[Table, list[str]]:
    """A row a bin with "mean", "x" and each error, and each row's group. An error that a file lacks is 0 there."""
    sheets = [_Sheet.read(path) for path in paths]
    parts = [_quantities(sheet) for sheet in sheets]
    columns = tuple(dict.fromkeys(name for part in parts for name in part))
    values = np.vstack(
        [np.column_stack([part.get(name, 0 * part["mean"]) for name in columns]) for part in parts]
    )
    labels = _bins([(sheet.path.name, sheet) for sheet in sheets], "the data files")
    lines = tuple(line for sheet in sheets for line in sheet.lines)
    return Table(_named(paths), columns, labels, values, lines, ()), [
        label.rpartition("[")[0] for label in labels
    ]


def read_predictions(paths: Sequence[Path], design: Path) -> Table:
    """A row a run, though the files have a column a run. Each says which data file and design it belongs to."""
    sheets = [_Sheet.read(path, allow_missing=True) for path in paths]
    runs = sheets[0].values.shape[1]
    for sheet in sheets:
        if Path(sheet.heading("Design")).name != design.name:
            raise InputError(
                f'{sheet.path}: its runs are of "{sheet.heading("Design")}", but the design is {design}.'
            )
        if sheet.values.shape[1] != runs:
            raise InputError(
                f"{sheet.path}: expected {runs} runs, as in {paths[0]}, but found {sheet.values.shape[1]}."
            )
    columns = _bins(
        [(sheet.heading("Data"), sheet) for sheet in sheets], "the data that the predictions name"
    )
    return Table(
        _named(paths), columns, None, np.vstack([sheet.values for sheet in sheets]).T, (0,) * runs, ()
    )


def _quantities(sheet: _Sheet) -> dict[str, Floats]:
    """A bin lies at its middle, and an error that differs up and down is taken as their mean."""
    given = dict(zip(map(str.casefold, sheet.names("Label")), sheet.values.T, strict=True))
    if "xmin" in given and "xmax" in given:
        given["x"] = (given.pop("xmin") + given.pop("xmax")) / 2
    if not {"x", "y"} <= given.keys():
        raise InputError(
            f'{sheet.path}: expected "y", and "x" or "xmin" and "xmax", but found {quoted(given)}.'
        )
    found = {"mean": given.pop("y"), "x": given.pop("x")}
    sides: dict[str, list[Floats]] = {}
    for label, column in given.items():
        sides.setdefault(
            ",".join(word for word in label.split(",") if word not in ("low", "high")), []
        ).append(column)
    return found | {name: np.abs(columns).mean(axis=0) for name, columns in sides.items()}


def _bins(sheets: Sequence[tuple[str, _Sheet]], what: str) -> Names:
    groups = as_names([Path(name).stem.removeprefix("Data_") for name, _ in sheets], None, what)
    return tuple(
        f"{group}[{row}]"
        for group, (_, sheet) in zip(groups, sheets, strict=True)
        for row in range(len(sheet.lines))
    )


def _named(paths: Sequence[Path]) -> Path:
    return paths[0] if len(paths) == 1 else Path(f"{paths[0]} and {len(paths) - 1} more")
