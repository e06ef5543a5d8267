"""surmise's `emulator`."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from bandhpc.core.arrays import Floats, whole_number
from bandhpc.core.errors import InputError
from bandhpc.core.paths import PathLike
from bandhpc.core.rows import ABSENT, first_matches
from bandhpc.emulation.emulator import Emulator
from bandhpc.parallel.launch import Communicator
from bandhpc.parallel.team import open_team
from bandhpc.surmise.arguments import Args, as_args, one_of, report, unused
from bandhpc.surmise.emulated import prediction
from bandhpc.surmise.files import Archive
from bandhpc.surmise.gpy import GPyProcesses
from bandhpc.surmise.options import Options
from bandhpc.surmise.recipe import METHODS, Recipe
from bandhpc.surmise.revisions import WHEN_PREDICTING, grown, pruned, revised
from bandhpc.surmise.supplement import supplementary_runs
from bandhpc.surmise.surrogate import Fitted, Passthrough, Surrogate
from bandhpc.surmise.table import Table

if TYPE_CHECKING:
    from bandhpc.surmise.calibration import calibrator

__all__ = ["emulator", "prediction"]


class emulator:
    """Fitted to outputs `f` (n, m) at `x` (n, d) and `theta` (m, p), or the function `passthroughfunc(x, theta)`.

    Whatever fits is collective over `comm`. Predicting and saving are not.
    """

    _surrogate: Surrogate | None

    def __init__(
        self,
        x: ArrayLike | None = None,
        theta: ArrayLike | None = None,
        f: ArrayLike | None = None,
        method: str = "PCGP",
        passthroughfunc: Callable[[Any, Floats], ArrayLike] | None = None,
        args: Args = None,
        options: Args = None,
        *,
        comm: Communicator | None = None,
    ) -> None:
        self._start(comm, as_args(args))
        if passthroughfunc is not None:
            self._surrogate = Passthrough(passthroughfunc, x)
            stated = {"theta": theta, "f": f, "method": None if method == "PCGP" else method}
            idle = {key: value for key, value in stated.items() if value is not None}
            self._report(unused(idle | as_args(args) | as_args(options), (), "emulator with passthroughfunc"))
            return
        with open_team(comm):  # so that a refusal on one rank is raised on all
            method = one_of(method, METHODS, "method")
            if theta is None or f is None:
                raise InputError("emulator: expected theta and f, or passthroughfunc.")
            recipe, notices = revised(Recipe(method, Table.of(x, theta, f), Options()), args, options)
        self._adopt(recipe, notices)

    def _start(self, comm: Communicator | None, args: dict[str, Any]) -> None:
        self._comm = comm
        self._args = _lasting(args)
        self._recipe: Recipe | None = None
        self._surrogate = None
        self._pending: Floats | None = None  # what `supplement` chose
        self.warnings: list[str] = []

    def __repr__(self) -> str:
        if self._recipe is None:
            return "<emulator that calls a function>"
        (size, runs), fitted = self._recipe.table.f.shape, self._surrogate
        state = fitted.predictor if isinstance(fitted, Fitted) else "not fitted"
        return f"<emulator {self._recipe.method} of {size} outputs and {runs} runs: {state}>"

    def __call__(
        self, x: ArrayLike | None = None, theta: ArrayLike | None = None, args: Args = None
    ) -> prediction:
        return self.predict(x, theta, args)

    @property
    def surrogate(self) -> Surrogate:
        if self._surrogate is None:
            raise InputError(
                'The emulator is not fitted, since options["autofit"] is False. Call its fit first.'
            )
        return self._surrogate

    @property
    def predictor(self) -> Emulator | GPyProcesses:
        """bandhpc's own, with a column for each row of x that was fitted."""
        if not isinstance(self.surrogate, Fitted):
            raise InputError("An emulator with passthroughfunc has no fitted predictor.")
        return self.surrogate.predictor

    def fit(self, args: Args = None) -> None:
        """To the table as it stands."""
        self._args |= _lasting(args)
        self._adopt(*revised(self._stated("fit"), args, None), fit=True)

    def predict(
        self, x: ArrayLike | None = None, theta: ArrayLike | None = None, args: Args = None
    ) -> prediction:
        """At any of the table's rows of x and any points theta (s, p). Either defaults to the table's."""
        given = self._args | as_args(args)
        report(unused(given, WHEN_PREDICTING, "predict"), given)
        return prediction(self.surrogate, x, theta, return_grad=bool(given.get("return_grad")))

    def supplement(
        self,
        size: int,
        x: ArrayLike | None = None,
        xchoices: ArrayLike | None = None,
        theta: ArrayLike | None = None,
        thetachoices: ArrayLike | None = None,
        choicescost: ArrayLike | None = None,
        cal: calibrator | None = None,
        args: Args = None,
        overwrite: bool = False,
        removereps: bool | None = None,
    ) -> Any:
        """The `size` of `thetachoices` whose runs would most lower the variance at `theta`, or in `cal`'s posterior.

        Returns them and {"crit": their gains}; `update(f=)` then adds their outputs. `size=0` returns them again.
        """
        recipe = self._stated("supplement")
        if not whole_number(size, "size", least=0):
            if self._pending is None:
                raise InputError("size is 0, which returns the last supplement, but there is none.")
            return self._pending.copy()
        if x is not None or xchoices is not None or (theta is None and cal is None):
            raise InputError("supplement: expected theta or cal. It chooses new runs, and cannot choose x.")
        if self._pending is not None and not overwrite:
            raise InputError(
                "supplement: the last one has no outputs yet. Call update(f=), or give overwrite=True."
            )
        if as_args(args).get("includepending"):
            raise InputError(
                'supplement: "includepending" is not supported. bandhpc does not cancel pending runs.'
            )
        idle = as_args(args) | ({"cal": cal} if theta is not None and cal is not None else {})
        report(unused(idle, ["includepending"], "supplement"), self._args | as_args(args))
        targets = cal.info["thetarnd"] if theta is None and cal else theta
        repeats = recipe.options.thetareps if removereps is None else not removereps
        self._pending, gains = supplementary_runs(
            self.predictor, recipe.table, int(size), targets, thetachoices, choicescost, repeats=repeats
        )
        return self._pending.copy(), {"crit": gains}

    def update(
        self,
        x: ArrayLike | None = None,
        theta: ArrayLike | None = None,
        f: ArrayLike | None = None,
        args: Args = None,
        options: Args = None,
    ) -> None:
        """Add runs (`theta` and `f`), outputs (`x` and `f`), or the supplement's runs (`f`), and fit again.

        Otherwise any one of the three replaces the table's. With `f`, args["simsd"] gives its errors.
        """
        with open_team(self._comm):
            given, recipe = as_args(args), self._stated("update")
            self._args |= _lasting(given)
            if x is not None and theta is not None:
                raise InputError(
                    "update: expected new x or new theta, but found both. Add one, and then the other."
                )
            sd = given.pop("simsd", None) if f is not None and "simsd" in METHODS[recipe.method] else None
            recipe, notices = revised(recipe, given, options)
            supplied = self._pending is not None and x is None and theta is None and f is not None
            table = grown(recipe, x, self._pending if supplied else theta, f, sd)
        self._adopt(replace(recipe, table=table), notices)
        if self._pending is not None and (first_matches(self._pending, table.theta) != ABSENT).all():
            self._pending = None

    def remove(
        self,
        x: ArrayLike | None = None,
        theta: ArrayLike | None = None,
        cal: calibrator | None = None,
        options: Args = None,
    ) -> None:
        """Drop these rows of x, the runs at these theta, and those that `cal` rules out by far, and fit again."""
        with open_team(self._comm):
            recipe, notices = revised(self._stated("remove"), None, options)
            table, absent = pruned(recipe.table, x, theta, None if cal is None else cal.theta)
        self._adopt(replace(recipe, table=table), notices + absent)

    def save_to(self, filename: PathLike) -> None:
        """Under MPI, call this on one rank."""
        archive = Archive({"args": self._args})
        archive.put_fit(self.surrogate)
        archive.put_recipe("stated", self._stated("save_to"))
        archive.arrays |= {} if self._pending is None else {"pending": self._pending}
        archive.write(filename, "emulator")

    @classmethod
    def load_from(cls, filename: PathLike, *, comm: Communicator | None = None) -> emulator:
        """`comm` is for later fits."""
        archive = Archive.read(filename, "emulator")
        loaded = cls.of(archive.fit(), comm, archive.values["args"])
        loaded._recipe, loaded._pending = archive.recipe("stated"), archive.arrays.get("pending")
        return loaded

    @classmethod
    def of(cls, fitted: Fitted, comm: Communicator | None, args: dict[str, Any]) -> emulator:
        made = cls.__new__(cls)
        made._start(comm, args)
        made._recipe, made._surrogate, made.warnings = fitted.recipe, fitted, list(fitted.warnings)
        return made

    load_prediction = staticmethod(prediction.load_from)

    def _stated(self, action: str) -> Recipe:
        if self._recipe is None:
            raise InputError(f"{action}: an emulator with passthroughfunc has no table.")
        return self._recipe

    def _adopt(self, recipe: Recipe, notices: list[str], *, fit: bool = False) -> None:
        """A refusal leaves the emulator as it was."""
        if fit or recipe.options.autofit:
            self._surrogate = fitted = Fitted.of(recipe, self._comm)
            self.warnings, notices = [], notices + fitted.warnings
        self._recipe = recipe
        self._report(notices)

    def _report(self, notices: list[str]) -> None:
        self.warnings += notices
        report(notices, self._args)


def _lasting(args: Args) -> dict[str, Any]:
    """Those that hold for later calls too."""
    return {key: bool(value) for key, value in as_args(args).items() if key in ("warnings", "return_grad")}
