"""A prediction with no parameters, from a table or a list of numbers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bandhpc.cli.files.data import DataFiles
from bandhpc.cli.files.quantities import Quantities
from bandhpc.cli.keys.section import Section, located
from bandhpc.core.arrays import Floats
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.names import quoted, respelled
from bandhpc.models.model import Model
from bandhpc.models.observer import Observer
from bandhpc.simulation.fixed import Fixed

FIXED_KEYS = ("prediction", "column")


@dataclass(frozen=True)
class StudyPrediction:
    source: Path | list[float]
    column: str | None  # of a table that holds several predictions

    @classmethod
    def read(cls, model: Section) -> StudyPrediction:
        if not isinstance(model.value("prediction"), list):
            return cls(model.path("prediction"), model.text("column") if "column" in model else None)
        model.forbid(["column"], "this key has no meaning beside a list of numbers.")
        return cls(model.numbers("prediction"), None)

    def at(self, data: Data, files: DataFiles) -> tuple[Floats, Floats | None]:
        """Its values at the data's points, and their sds if its table gives them."""
        if isinstance(self.source, list):
            return np.array(self.source), None
        column = self.column or "mean"
        table = Quantities(
            self.source, (column, "sd", *files.x_columns), unbounded=["sd"], others=bool(self.column)
        )
        if "sd" in table and column.casefold() != "mean":
            raise InputError(
                f'{self.source}: it is not clear that "sd" belongs to "{column}". Rename or remove it.'
            )
        matching = self._matching(table, data, files.x_columns)
        values, numbers = table[column], np.arange(len(table[column]))
        with located(self.source):
            numbered = Observer(Model(Fixed(numbers, **matching), name=self.source.name), data)
            rows = numbered.predict(np.zeros((1, 0))).mean[0].astype(int)
        return values[rows], table["sd"][rows] if "sd" in table else None

    def _matching(self, table: Quantities, data: Data, x_columns: list[str]) -> dict[str, Any]:
        if data.x is None or (data.names and table.names):
            return {"observables": table.names and respelled(table.names, data.names or (), self.source)}
        if any(name in table for name in x_columns):
            return {"x": np.column_stack([table[name] for name in x_columns])}
        # Its row labels, or one of the columns that are ignored, may be x under another name.
        if table.names or self.column:
            raise InputError(
                f"{self.source}: expected {quoted(x_columns)}, by which to match its rows to the data."
            )
        return {}
