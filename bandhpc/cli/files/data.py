"""The measurements of a study, from its data tables and their covariance."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bandhpc.cli.files.error_sources import listed_columns, read_groups, read_sources, source_columns
from bandhpc.cli.files.labelled_errors import LabelledErrors
from bandhpc.cli.files.matrices import Matrix, read_matrix
from bandhpc.cli.files.published import PublishedFiles
from bandhpc.cli.files.quantities import Quantities
from bandhpc.cli.keys.section import Section, located
from bandhpc.core.arrays import Floats
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, as_names, quoted, renamed, suggestion
from bandhpc.storage.tables import Table, read_names, read_table

DATA_KEYS = (
    "file",
    "format",
    "columns",
    "names",
    "ignore",
    "covariance",
    "correlation",
    "x",
    "errors",
    "groups",
)
# Published errors are often rounded to two digits.
_SD_TOLERANCE = 0.05
_SPREADS = ("variance", "sd", "percent")


class DataFiles:
    """The study's [data]. Its table may hold no column that the study does not use, since that could be an error."""

    def __init__(self, keys: Section, discrepancies: Sequence[str]) -> None:
        file_format = keys.choice("format", ("table", "jetscape", "hepdata")) if "format" in keys else "table"
        self._keys = keys
        self._published = None if file_format == "table" else PublishedFiles(keys, file_format)
        grouped = self._published.grouped if self._published else None
        self._labels = grouped.errors if grouped else []
        self.file = grouped.table.path if grouped else keys.path("file")
        self.x_columns = keys.texts("x") if "x" in keys else (grouped and grouped.x_columns) or ["x"]
        self._sources = keys.optional_section("errors")
        self._used = source_columns(self._sources, self._labels)
        self._ignored = listed_columns(keys, "ignore", self._labels) if "ignore" in keys else []
        self._set_aside = [*discrepancies, *self._ignored]
        self.table = self._read_table(grouped.table.columns if grouped else (), discrepancies)
        self.names = self._stated_names() if "names" in keys else self.table.names

    def data(self) -> Data:
        options, matrix = self._options(), self._matrix()
        return self._counted(matrix, options) if self._are_counts else self._measured(matrix, options)

    def _read_table(self, published: Names, discrepancies: Sequence[str]) -> Quantities:
        """With every column that the study names. `published` are those that its format brings."""
        study, named = self._keys.file, [*self._used, *self._set_aside]
        known = ("mean", "counts", *_SPREADS, *self.x_columns, *named, *published)
        try:
            table = Quantities(self._source(known), known, unbounded=discrepancies)
        except InputError as error:
            note = f" {study} asks for the columns {quoted(named)}." if named else ""
            raise InputError(f"{error}{note}") from None
        for name in named:
            if name not in table:
                hint = suggestion(name, table.headings) or f" It has {quoted(table.headings, most=20)}."
                raise InputError(f'{study}: "{name}" is no number, and no column of {self.file}.{hint}')
        if "counts" in table and "mean" in table and "counts" not in map(str.casefold, named):
            raise InputError(
                f'{self.file}: expected "mean" or "counts", but found both. "counts" may be in "ignore".'
            )
        return table

    def _options(self) -> dict[str, Any]:
        """Those of `Data`, but for its plain errors."""
        keys, table, published = self._keys, self.table, self._published
        options: dict[str, Any] = {"names": self.names, "groups": published and published.grouped.groups}
        if "x" in keys or self.x_columns[0] in table:
            x = np.column_stack([table[name] for name in self.x_columns])
            options["x"] = x[:, 0] if len(self.x_columns) == 1 else x
        if "groups" in keys:
            options["groups"] = read_groups(keys.section("groups"), self.names)
        if "errors" in keys:
            shifts = published is not None and published.is_hepdata
            options["errors"] = read_sources(self._sources, table, self._labels, shifts=shifts)
        return options

    def _counted(self, matrix: Matrix | None, options: dict[str, Any]) -> Data:
        if matrix or any(name in self.table for name in _SPREADS):
            raise InputError(
                f'{self.file}: "counts" have Poisson\'s errors. For Gaussian ones, call them "mean".'
            )
        with located(self.file):
            return Data(self._values, counts=True, **options)

    def _measured(self, matrix: Matrix | None, options: dict[str, Any]) -> Data:
        keys, y = self._keys, self._values
        sd = self._labelled_sd(matrix, options["groups"]) if self._published else self._independent_sd(matrix)
        if matrix is not None:
            covariance = self._covariance(matrix, sd)
            with located(matrix.path):
                return Data(y, cov=covariance, **options)
        if sd is None and "errors" not in keys:
            raise InputError(
                f'{self.file}: expected "variance" or "sd" beside "mean", or a covariance file or errors in the study, '
                "but found none."
            )
        with located(f"{keys.file}, [data]" if "errors" in keys else self.file):
            return Data(y, sd=sd, **options)

    def _covariance(self, matrix: Matrix, sd: Floats | None) -> Floats:
        if "correlation" not in self._keys:
            return matrix.values
        if sd is None:
            raise InputError(f"{matrix.path}: expected errors in {self.file} to correlate, but none is left.")
        return matrix.with_sd(sd)

    @property
    def _are_counts(self) -> bool:
        return "counts" in self.table and "mean" not in self.table

    @property
    def _values(self) -> Floats:
        return self.table["counts" if self._are_counts else "mean"]

    def _source(self, known: Sequence[str]) -> Path | Table:
        keys = self._keys
        if "columns" not in keys:
            return self._published.grouped.table if self._published else self.file
        if self._published:
            raise InputError(f"{keys.place('columns')}: this format names its own columns. Remove the key.")
        table = read_table(self.file, numeric=known, allow_infinite=True, allow_nameless=True)
        return table.with_columns(keys.texts("columns"), keys.place("columns"))

    def _stated_names(self) -> Names:
        stated, place = self._keys.names("names"), self._keys.place("names")
        names = as_names(read_names(stated) if isinstance(stated, Path) else stated, len(self._values), place)
        return renamed(self.table.names or (), names, place, str(self.file))

    def _matrix(self) -> Matrix | None:
        keys, size = self._keys, len(self._values)
        stated = [key for key in ("covariance", "correlation") if key in keys]
        if len(stated) > 1:
            raise InputError(
                f'{keys.file}, [data]: expected either "covariance" or "correlation", but found both.'
            )
        if not stated:
            return None
        if self._published:
            return self._published.matrix(stated[0])
        path = keys.path(stated[0])
        return Matrix(path, read_matrix(path, self.names, size, self.file), np.ones(size, dtype=bool))

    def _labelled_sd(self, matrix: Matrix | None, groups: Sequence[str]) -> Floats | None:
        sizes = {label: self.table[label] for label in self._labels}
        errors = LabelledErrors(sizes, self.names or (), tuple(groups), self._sources, self._set_aside)
        sd = errors.unclaimed(matrix)
        if matrix and "covariance" in self._keys:
            errors.check_covariance(matrix, sd)
        return sd if sd.any() else None

    def _independent_sd(self, matrix: Matrix | None) -> Floats | None:
        """Unless a named source has taken that column for its own."""
        table = self.table
        given = [name for name in _SPREADS if name in table and name not in map(str.casefold, self._ignored)]
        if len(given) > 1:
            raise InputError(f'{self.file}: expected either "{given[0]}" or "{given[1]}", but found both.')
        if not given or (spread := given[0]) in map(str.casefold, self._used):
            return None
        table.require(spread, table[spread] > 0, "positive")
        sd = np.sqrt(table[spread]) if spread == "variance" else table[spread]
        if spread == "percent":
            table.require("mean", table["mean"] != 0, "other than 0, since its error is a percentage")
            sd = np.abs(table["mean"]) * sd / 100
        if matrix and "covariance" in self._keys:
            agrees = np.isclose(sd, matrix.sd, rtol=_SD_TOLERANCE, atol=0)
            table.require(
                spread, agrees, f"left out or agree with the diagonal of {matrix.path}, the whole error"
            )
        return sd
