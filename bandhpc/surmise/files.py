"""What `save_to` writes: arrays and JSON in netCDF-4, and never a pickle."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from bandhpc.calibration.prediction import Prediction
from bandhpc.calibration.result import Result
from bandhpc.core.errors import InputError
from bandhpc.core.paths import PathLike
from bandhpc.emulation.emulator import Emulator, Fit
from bandhpc.parallel.team import open_team
from bandhpc.storage import netcdf
from bandhpc.storage.files import check_writable
from bandhpc.storage.records import pack, unpack
from bandhpc.surmise.gpy import GPyProcesses
from bandhpc.surmise.options import Options
from bandhpc.surmise.recipe import Recipe
from bandhpc.surmise.shapes import as_x
from bandhpc.surmise.surrogate import Fitted, Surrogate
from bandhpc.surmise.table import Table

PICKLE = b"\x80"


@dataclass
class Archive:
    values: dict[str, Any] = field(default_factory=dict)
    arrays: netcdf.Arrays = field(default_factory=dict)

    @classmethod
    def read(cls, filename: PathLike, kind: str) -> Archive:
        if (path := Path(filename)).is_file():
            with path.open("rb") as file:
                if file.read(1) == PICKLE:
                    raise InputError(
                        f"{path} is a pickle, which bandhpc never opens. If you trust it, load it with surmise itself: "
                        "its emulator can be given to calibrator."
                    )
        values, groups = netcdf.read(path, f"surmise {kind}")
        return cls(values, groups["arrays"])

    def write(self, filename: PathLike, kind: str) -> None:
        check_writable(Path(filename))
        netcdf.write(Path(filename), f"surmise {kind}", self.values, {"arrays": netcdf.Group(self.arrays)})

    def put_x(self, name: str, x: Any) -> None:
        self.values[name] = None if x is None else as_x(x, None if np.ndim(x) > 1 else 1).tolist()
        self.values[f"{name} is flat"] = np.ndim(x) == 1

    def x(self, name: str) -> Any:
        rows = self.values[name] and as_x(self.values[name])
        return rows[:, 0] if self.values[f"{name} is flat"] else rows

    def put_recipe(self, name: str, recipe: Recipe) -> None:
        table = recipe.table
        self.values[name] = {
            "method": recipe.method,
            "options": asdict(recipe.options),
            "components": recipe.components,
        }
        self.put_x(f"{name} x", table.x)
        self.arrays |= {f"{name} theta": table.theta, f"{name} f": table.f}
        self.arrays |= {} if table.sd is None else {f"{name} sd": table.sd}

    def recipe(self, name: str) -> Recipe:
        stated, arrays = self.values[name], self.arrays
        table = Table(
            self.x(f"{name} x"), arrays[f"{name} theta"], arrays[f"{name} f"], arrays.get(f"{name} sd")
        )
        return Recipe(stated["method"], table, Options(**stated["options"]), stated["components"])

    def put_fit(self, surrogate: Surrogate | None) -> None:
        if not isinstance(surrogate, Fitted):
            raise InputError(
                "save_to: only an emulator that bandhpc has fitted can be saved, since a file holds no code. Save the "
                "arrays that you need."
            )
        self.put_recipe("fitted", surrogate.recipe)
        if isinstance(surrogate.predictor, Emulator):
            self._put("fit", surrogate.predictor.fit)
        else:
            self.arrays["GPy"] = surrogate.predictor.hyperparameters

    def fit(self) -> Fitted:
        recipe = self.recipe("fitted")
        if "fit" in self.values:
            return Fitted(recipe, Emulator.of(unpack(Fit, self.values["fit"], self.arrays["fit"])))
        with open_team(None) as team:
            return Fitted(recipe, GPyProcesses(recipe.runs()[0], team, self.arrays["GPy"]))

    def put_result(self, result: Result) -> None:
        self._put("result", replace(result, draws={}, predictions=None))
        self.values["parameters"] = result.parameters
        self.arrays["draws"] = np.array(list(result.draws.values()))
        if result.predictions:
            self._put("predictions", result.predictions)

    def result(self) -> Result:
        values, arrays = self.values, self.arrays
        result = unpack(Result, values["result"], arrays["result"])
        return replace(
            result,
            draws=dict(zip(values["parameters"], arrays["draws"], strict=True)),
            warnings=list(result.warnings),
            predictions=values.get("predictions")
            and unpack(Prediction, values["predictions"], arrays["predictions"]),
        )

    def _put(self, name: str, record: Any) -> None:
        self.values[name], self.arrays[name] = pack(record)
