"""surmise's `calibrator`."""

from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.calibration.calibrate import calibrate
from bandhpc.calibration.result import Result
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.names import quoted
from bandhpc.core.paths import PathLike
from bandhpc.models.model import Model
from bandhpc.models.posterior import Posterior
from bandhpc.parallel.launch import Communicator
from bandhpc.parallel.team import Team, open_team
from bandhpc.surmise.arguments import Args, as_args, one_of, report, switch, takes_none, unused
from bandhpc.surmise.calibrated import prediction, thetadist
from bandhpc.surmise.emulation import emulator
from bandhpc.surmise.files import Archive
from bandhpc.surmise.generator import generator
from bandhpc.surmise.problem import as_measurements, data_at, prior_of
from bandhpc.surmise.surrogate import Fitted, Foreign, Surrogate

__all__ = ["calibrator", "prediction", "thetadist"]

_WITH_CLASSIFIER = ("mlbayes", "mlbayeswoodbury")
METHODS = ("directbayes", "directbayeswoodbury", *_WITH_CLASSIFIER)
_OF_CALIBRATE = ("seed", "ess", "output", "chains", "max_calls", "tiles")
_OF_THE_FRONT = ("normalised", "allow_unconverged")
_SAVED = [key for key in (*_OF_CALIBRATE, *_OF_THE_FRONT) if key != "output"]
_CLASSIFIERS = ("clf", "clf_method")
_SELF_TUNING = ' Its sampler tunes itself, and runs until it has args["ess"] effective draws.'


class calibrator:
    """The posterior of theta, given values `y` (n,) at `x` (n, d) with variances (n,) or a covariance (n, n) `yvar`.

    `thetaprior` has `rnd(count)` and `lpdf(theta)`, or is one of bandhpc's priors. Fitting is collective over `comm`,
    and nothing else is. `result`, `model` and `data` are bandhpc's own.
    """

    def __init__(
        self,
        x: Any = None,
        y: ArrayLike | None = None,
        yvar: ArrayLike | None = None,
        thetaprior: Any = None,
        args: Args = None,
        emu: Any = None,
        method: str = "directbayes",
        *,
        comm: Communicator | None = None,
    ) -> None:
        with open_team(comm):  # so that a refusal on one rank is raised on all
            if isinstance(x, emulator) or y is None or yvar is None or thetaprior is None or emu is None:
                raise InputError(
                    "calibrator: expected emu=, x=, y=, yvar= and thetaprior=. Only x may be left out."
                )
            self._state(emu, x, y, yvar, thetaprior, one_of(method, METHODS, "method"), as_args(args), comm)
        self.fit()

    def _state(
        self,
        emu: Any,
        x: Any,
        y: Any,
        yvar: Any,
        thetaprior: Any,
        method: str,
        args: dict[str, Any],
        comm: Communicator | None,
    ) -> None:
        self.emu, self.x, self.method, self.args = emu, deepcopy(x), method, args
        self.y, self._yvar = as_measurements(y, yvar)
        self._thetaprior, self._comm = thetaprior, comm
        self._surrogate: Surrogate | None = None

    def __repr__(self) -> str:
        return self.result.summary()

    def __call__(self, x: Any = None) -> prediction:
        return self.predict(x)

    @property
    def result(self) -> Result:
        return self.theta.result

    @property
    def converged(self) -> bool:
        return self.result.converged

    @property
    def model(self) -> Model:
        return self.theta.densities().model

    @property
    def data(self) -> Data:
        return self.theta.densities().data

    @property
    def info(self) -> dict[str, Any]:
        """The entries that scripts read from surmise's."""
        stated = {
            "thetaprior": self._thetaprior,
            "x": self.x,
            "y": self.y,
            "yvar": self._yvar,
            "emu": self.emu,
        }
        return stated | {"thetarnd": self.theta.draws}

    def fit(self, args: Args = None) -> None:
        """Sample, with the emulator as it now is. `args` add to the calibrator's for this once."""
        given = self.args | as_args(args)
        notices = _idle_arguments(given, self.method)
        with open_team(self._comm) as team:
            allowed = switch(given.get("allow_unconverged", False), 'args["allow_unconverged"]')
            surrogate = _surrogate_of(self.emu)
            posterior, more = self._confront(surrogate, given, team)
            options = {key: given[key] for key in _OF_CALIBRATE if given.get(key) is not None}
            drawn = int(generator().integers(2**32))  # on every rank, which keeps their generators in step
            options.setdefault("seed", team.on_root(lambda: drawn))
        report(notices + more, given)
        result = calibrate(posterior.model, posterior.data, comm=self._comm, **options)
        self._surrogate, self.theta = surrogate, thetadist(result, posterior, allowed)
        self.warnings = notices + more + result.warnings
        # What a file keeps of these arguments.
        self._settings = {key: np.asarray(given[key]).item() for key in _SAVED if key in given}
        self._classified = _classifier(given, self.method) is not None
        known = surrogate.warnings if isinstance(surrogate, Fitted) else []
        if result.converged:
            report([each for each in result.warnings if each not in known], given)
        else:
            report([f"The calibration did NOT converge. {' '.join(result.warnings)}"])

    def predict(self, x: Any = None, args: Args = None) -> prediction:
        """At any x that the emulator predicts, and by default at those that were measured."""
        takes_none(args, "predict")
        if self._surrogate is None:
            raise InputError(
                "predict: a file holds no function, nor surmise's emulator. Give it to load_from, as emu=."
            )
        measured = x is None or np.array_equal(np.ravel(x), np.ravel(self.x))
        return prediction.of(
            self._surrogate,
            self.x if x is None else x,
            self.theta.draws,
            self.y if measured else None,
            self.result.seed,
        )

    def save_to(self, filename: PathLike) -> None:
        """The result, the data and a fitted emulator, but no prior, classifier or function. Call it on one rank."""
        archive = Archive(
            {"method": self.method, "warnings": self.warnings}, {"y": self.y, "yvar": self._yvar}
        )
        archive.values["args"], archive.values["classified"] = self._settings, self._classified
        archive.put_x("x", self.x)
        archive.put_result(self.result)
        if isinstance(self._surrogate, Fitted):
            archive.put_fit(self._surrogate)
        archive.write(filename, "calibrator")

    @classmethod
    def load_from(
        cls,
        filename: PathLike,
        *,
        thetaprior: Any = None,
        emu: Any = None,
        clf: Any = None,
        comm: Communicator | None = None,
    ) -> calibrator:
        """`theta.lpdf` and `fit` need `thetaprior` again, and any `clf`. Give `emu` unless bandhpc fitted it."""
        archive, loaded = Archive.read(filename, "calibrator"), cls.__new__(cls)
        values, arrays = archive.values, archive.arrays
        if thetaprior is not None and values["classified"] and clf is None:
            raise InputError(
                f"{filename}: this calibration had a classifier. Give it beside thetaprior, as clf=."
            )
        if "fitted" in values:
            if emu is not None:
                raise InputError(f"{filename} holds its own emulator, so it takes no emu.")
            emu = emulator.of(archive.fit(), comm, {})
        args = values["args"] | ({} if clf is None else {"clf": clf})
        loaded._state(
            emu, archive.x("x"), arrays["y"], arrays["yvar"], thetaprior, values["method"], args, comm
        )
        loaded._surrogate, posterior = None if emu is None else _surrogate_of(emu), None
        if loaded._surrogate and thetaprior is not None:
            with open_team(None) as team:
                posterior = loaded._confront(loaded._surrogate, args, team)[0]
        loaded.theta = thetadist(archive.result(), posterior, bool(args.get("allow_unconverged")))
        loaded.warnings = values["warnings"]
        loaded._settings = values["args"]
        loaded._classified = values["classified"]
        return loaded

    load_prediction = staticmethod(prediction.load_from)

    def _confront(
        self, surrogate: Surrogate, args: dict[str, Any], team: Team
    ) -> tuple[Posterior, list[str]]:
        predictor, columns = surrogate.at(self.x)
        data, notices = data_at(columns, self.y, self._yvar)
        classifier = _classifier(args, self.method)
        if self.method in _WITH_CLASSIFIER and classifier is None:
            notices.append(f'Without args["clf"], {self.method} is the same as directbayes.')
        normalised = switch(args["normalised"], 'args["normalised"]') if "normalised" in args else None
        prior = prior_of(self._thetaprior, team, normalised=normalised, classifier=classifier)
        return Posterior(Model(predictor, prior), data), notices


def _idle_arguments(args: dict[str, Any], method: str) -> list[str]:
    place = f"calibrator {method}"
    classifiers = {key: args[key] for key in _CLASSIFIERS if key in args}
    others = {key: value for key, value in args.items() if key not in classifiers}
    notices = unused(others, (*_OF_CALIBRATE, *_OF_THE_FRONT, *_CLASSIFIERS), place, _SELF_TUNING)
    if classifiers and method not in _WITH_CLASSIFIER:
        instead = method.replace("direct", "ml")
        notices.append(
            f'{place}: the classifier in {quoted(classifiers)} has no effect. To apply it, use method="{instead}".'
        )
    return notices


def _classifier(args: dict[str, Any], method: str) -> Any:
    """None unless one is given to a method that takes it."""
    given = [args[key] for key in _CLASSIFIERS if method in _WITH_CLASSIFIER and args.get(key) is not None]
    if len(given) > 1:
        raise InputError('args: "clf" and "clf_method" are two names of one thing. Give one.')
    return next(iter(given), None)


def _surrogate_of(emu: Any) -> Surrogate:
    return emu.surrogate if isinstance(emu, emulator) else Foreign(emu)
