"""What an emulator of surmise's has become once it is fitted: one of bandhpc's predictors, and the x of its outputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.core.arrays import Floats, Integers, as_floats
from bandhpc.core.errors import InputError
from bandhpc.core.predictor import Predictor
from bandhpc.core.rows import ABSENT
from bandhpc.emulation.emulator import Emulator
from bandhpc.emulation.fit import emulate
from bandhpc.emulation.request import MOST_GROUPS
from bandhpc.parallel.launch import Communicator
from bandhpc.parallel.team import open_team
from bandhpc.simulation.regressors import adapted
from bandhpc.simulation.simulator import Simulator
from bandhpc.simulation.surmise_emulator import SurmiseEmulator, selected
from bandhpc.surmise.gpy import GPyProcesses
from bandhpc.surmise.recipe import Recipe
from bandhpc.surmise.shapes import as_x


class Fitted:
    def __init__(self, recipe: Recipe, predictor: Emulator | GPyProcesses) -> None:
        self.recipe, self.predictor, self.parameters = recipe, predictor, recipe.table.theta.shape[1]
        _, self._columns, notices = recipe.runs()
        self.warnings = [*notices, *predictor.warnings]

    @classmethod
    def of(cls, recipe: Recipe, comm: Communicator | None) -> Fitted:
        runs = recipe.runs()[0]
        if recipe.method in ("GPy", "GPpy"):
            with open_team(comm) as team:
                team.require_same({"runs": runs.fingerprint()})
                return cls(recipe, GPyProcesses(runs, team))
        size = runs.outputs.shape[1]
        groups = [f"output {column}" for column in range(size)] if recipe.method == "indGP" else None
        if groups and size > MOST_GROUPS:
            raise InputError(
                f'x has {size} rows, but the method "indGP" takes at most {MOST_GROUPS}. Use "PCGP".'
            )
        return cls(recipe, emulate(runs, components=recipe.components, groups=groups, comm=comm))

    def at(self, x: ArrayLike | None) -> tuple[Predictor, Integers]:
        """The predictor, and its column for each x. That is ABSENT for a row that was left out."""
        predictor, columns = self.predictor, self._columns[self.recipe.table.rows_at(x)]
        if isinstance(predictor, Emulator):
            return predictor, columns
        own = Simulator(lambda theta: selected(predictor.predict(theta), columns), vectorized=True)
        return own, np.where(columns == ABSENT, ABSENT, np.arange(len(columns)))


@dataclass(frozen=True)
class Passthrough:
    """The user's own function from x (n, d) and theta (s, p) to (n, s)."""

    function: Callable[[Any, Floats], ArrayLike]
    x: Any = None
    parameters = None

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(
                f"passthroughfunc: expected a function of x and theta, but found {self.function!r}."
            )

    def at(self, x: Any) -> tuple[Predictor, Integers]:
        """The function gets x as the user gave it."""
        own = self.x if x is None else x
        if own is None:
            raise InputError("x: expected the rows at which to call passthroughfunc, but found None.")
        own = np.array(own) if isinstance(own, list | tuple) else own

        def outputs(theta: Floats) -> Floats:
            found = as_floats(self.function(own.copy(), theta), "passthroughfunc")
            shape = (len(own), len(theta))
            if found.shape != shape and not (1 in shape and found.shape == (max(shape),)):
                raise InputError(
                    f"passthroughfunc: expected shape {shape}, a row for each x and a column for each theta, but found "
                    f"{found.shape}."
                )
            return found.reshape(shape).T

        return Simulator(outputs, vectorized=True), np.arange(len(own))


class Foreign:
    """An emulator that surmise itself has fitted."""

    def __init__(self, emulator: Any) -> None:
        if not isinstance(whole := adapted(emulator), SurmiseEmulator):
            raise InputError(
                f"emu: expected an emulator of bandhpc.surmise or of surmise, but found {emulator!r}."
            )
        self._emulator, self.parameters = emulator, whole.inputs

    def at(self, x: Any) -> tuple[Predictor, Integers]:
        if x is None:
            raise InputError("x: expected the rows at which to ask surmise's emulator, but found None.")
        rows = as_x(x)
        return SurmiseEmulator(self._emulator, rows), np.arange(len(rows))


Surrogate = Fitted | Passthrough | Foreign
