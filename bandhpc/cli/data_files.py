"""The measurements of a study, from its data table and covariance table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bandhpc.cli.error_sources import read_groups, read_sources, source_columns
from bandhpc.cli.quantities import Quantities
from bandhpc.cli.section import Section, located
from bandhpc.core.arrays import Floats
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, as_names, positions, quoted
from bandhpc.storage.jetscape import read_data
from bandhpc.storage.tables import Table, read_table

DATA_KEYS = ("file", "format", "covariance", "x", "errors", "groups")
# Published errors are often rounded to two digits.
_SD_TOLERANCE = 0.05
_SPREADS = ("variance", "sd", "percent")


class DataFiles:
    """The study's [data]. Its table may hold no column that the study does not use, since that could be an error."""

    def __init__(self, keys: Section, discrepancies: Sequence[str]) -> None:
        self._groups: list[str] | None
        source, self._groups = (
            read_data(keys.paths("file")) if keys.is_jetscape() else (keys.path("file"), None)
        )
        self._keys, self.file = keys, source if isinstance(source, Path) else source.path
        self.x_columns = keys.texts("x") if "x" in keys else ["x"]
        self._sources = keys.section("errors") if "errors" in keys else Section(keys.file, {})
        self._used = source_columns(self._sources)
        named = [*self._used, *discrepancies]
        for name in source.columns[2:] if isinstance(source, Table) else ():
            if name not in map(str.casefold, named):
                raise InputError(
                    f'{keys.file}: the data have an error "{name}". Say how it is correlated, as in errors."{name}" = '
                    f'{{ kind = "statistical", sd = "{name}" }}, or with kind = "correlated".'
                )
        try:
            self.table = Quantities(
                source, ("mean", *_SPREADS, *self.x_columns, *named), unbounded=discrepancies
            )
        except InputError as error:
            note = f" {keys.file} asks for the columns {quoted(named)}." if named else ""
            raise InputError(f"{error}{note}") from None
        for name in (name for name in named if name not in self.table):
            raise InputError(f'{keys.file}: "{name}" is no number, and no column of {self.file}.')

    def data(self) -> Data:
        keys, table, file = self._keys, self.table, self.file
        x = np.column_stack([table[name] for name in self.x_columns]) if "x" in keys or "x" in table else None
        common: dict[str, Any] = {
            "x": x[:, 0] if x is not None and len(self.x_columns) == 1 else x,
            "names": table.names,
        }
        if "errors" in keys:
            common["errors"] = read_sources(self._sources, table)
        common["groups"] = (
            read_groups(keys.section("groups"), table.names) if "groups" in keys else self._groups
        )
        spread, sd = self._independent_errors()
        if "covariance" not in keys:
            if sd is None and "errors" not in keys:
                raise InputError(
                    f'{file}: expected "variance" or "sd" beside "mean", or a covariance file or errors in the study, '
                    "but found none."
                )
            with located(f"{keys.file}, [data]" if "errors" in keys else file):
                return Data(table["mean"], sd=sd, **common)

        covariance = keys.path("covariance")
        matrix = read_covariance(covariance, table.names, file)
        with located(covariance):
            data = Data(table["mean"], cov=matrix, **common)
        if sd is not None:
            agrees = np.isclose(sd, np.sqrt(np.diag(matrix)), rtol=_SD_TOLERANCE, atol=0)
            table.require(
                spread, agrees, f"left out or agree with the diagonal of {covariance}, the whole error"
            )
        return data

    def _independent_errors(self) -> tuple[str, Floats | None]:
        """Unless a named source has taken that column for its own."""
        table = self.table
        spread, *others = [name for name in _SPREADS if name in table] or ["sd"]
        if others:
            raise InputError(f'{self.file}: expected either "{spread}" or "{others[0]}", but found both.')
        if spread not in table or spread in map(str.casefold, self._used):
            return spread, None
        table.require(spread, table[spread] > 0, "positive")
        if spread == "percent":
            table.require("mean", table["mean"] != 0, "other than 0, since its error is a percentage")
            return spread, np.abs(table["mean"]) * table[spread] / 100
        return spread, np.sqrt(table[spread]) if spread == "variance" else table[spread]


def read_covariance(path: Path, names: Names | None, data_file: Path) -> Floats:
    """The rows and columns of the named observables, in that order."""
    table = read_table(path, numeric=names or ())
    if len(table.lines) != len(table.columns):
        raise InputError(
            f"{path}: expected a square matrix, but found {len(table.lines)} rows "
            f"and {len(table.columns)} columns."
        )
    labels = table.labels
    if labels is None or labels == tuple(map(str, range(len(labels)))):  # pandas' index names nothing
        labels = table.columns
    labels = as_names(labels, len(labels), f"{path}, first column")
    wanted, wanted_by = (names, str(data_file)) if names else (table.columns, f"the header of {path}")
    columns = positions(wanted, table.columns, wanted_by=wanted_by, offered_by=f"the header of {path}")
    rows = positions(wanted, labels, wanted_by=wanted_by, offered_by=f"the first column of {path}")
    return table.values[np.ix_(rows, columns)]
