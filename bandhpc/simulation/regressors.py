"""Fitted models of scikit-learn, GPy and surmise as predictors. Each is known by its methods, and none is imported.

Like any cheap predictor, they are told from others by their likelihoods at a stored run's points.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeVar

import numpy as np

from bandhpc.core.arrays import Floats, Integers
from bandhpc.core.covariance import Dense, Diagonal
from bandhpc.core.errors import InputError
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.names import Names, as_names
from bandhpc.core.predictor import Predictor
from bandhpc.core.rows import ABSENT, Rows, first_matches
from bandhpc.simulation.simulator import Simulator

ROUNDING = 1e-6  # of a variance, relative to the outputs' square: a GP's may fall that far below zero

Value = TypeVar("Value")


def adapted(given: Any) -> Any:
    """A predictor for a fitted regressor, a list of them or an emulator of surmise. Anything else as it is."""
    if isinstance(given, Predictor):
        return given
    if _is_surmise(given):
        return SurmiseEmulator(given)
    listed = given if isinstance(given, list | tuple) else [given]
    return (
        Regressors(listed)
        if any(_is_gpy(each) or _is_sklearn(each) or _is_surmise(each) for each in listed)
        else given
    )


@dataclass(frozen=True)
class _Part:
    """`moments` maps (B, p) to means, and to variances that broadcast to them or None."""

    moments: Callable[[Floats], tuple[Any, Any]]
    inputs: int | None
    names: Names | None = None


class _Fitted(Simulator):
    inputs: int | None = None

    def predict(self, theta: Floats, *, x: Floats | None = None, size: int | None = None) -> Gaussian:
        if self.inputs not in (None, theta.shape[1]):
            raise InputError(
                f"the prior has {theta.shape[1]} parameters, but the predictor was fitted to {self.inputs}."
            )
        return super().predict(theta, x=x, size=size)


class Regressors(_Fitted):
    """Their outputs side by side, with independent errors from those that have predictive variances."""

    def __init__(self, fitted: Sequence[Any]) -> None:
        super().__init__(self._evaluate, vectorized=True)
        self._parts = [
            part for index, each in enumerate(fitted) for part in _parts(each, f"regressor {index}")
        ]
        self.inputs = _common([part.inputs for part in self._parts])
        self.parameters = _common([part.names for part in self._parts])

    def _evaluate(self, theta: Floats) -> Gaussian:
        means, variances, exact = [], [], True
        for part in self._parts:
            mean, variance = part.moments(theta)
            means.append(np.reshape(mean, (len(theta), -1)))
            own = 0.0 if variance is None else np.reshape(variance, (len(theta), -1))
            variances.append(np.broadcast_to(own, means[-1].shape))
            exact &= variance is None
        mean = np.hstack(means)
        return Gaussian(mean, sd=None if exact else np.sqrt(_not_negative(np.hstack(variances), mean)))


class SurmiseEmulator(_Fitted):
    """It predicts at the data's x, and if they have none at `x`, which defaults to all of its own."""

    def __init__(self, emulator: Any, x: Rows | None = None) -> None:
        super().__init__(self._evaluate, vectorized=True, takes_x=True)
        self._emulator, self._x = emulator, x
        # surmise has no public record of its table. It would transpose a batch with the wrong number of columns,
        # and some of its methods fail on a part of their x, or take no notice of x at all.
        design = getattr(emulator, "_emulator__theta", None)
        self.inputs = None if design is None else design.shape[1]
        self._known: Rows | None = getattr(emulator, "_info", {}).get("x")
        # Its factor for this method would make the outputs' errors fully correlated.
        self._independent = getattr(emulator, "_info", {}).get("method") == "indGP"
        self._stated: Rows | None = getattr(emulator, "_emulator__x", None)

    def require_ready(self, x: Floats | None) -> None:
        self._rows_at(x)

    def _wanted(self, x: Floats | None) -> Rows | None:
        return next(
            (each.reshape(len(each), -1) for each in (x, self._x, self._stated) if each is not None), None
        )

    def _rows_at(self, x: Floats | None) -> Integers | None:
        """Among those that it was fitted to, or None if it can be asked for just what is wanted."""
        wanted, known = self._wanted(x), self._known
        if wanted is None or known is None or np.array_equal(wanted, known):
            return None
        if wanted.shape[1] != known.shape[1]:
            raise InputError(f"x has {wanted.shape[1]} columns, but the emulator's has {known.shape[1]}.")
        rows = first_matches(wanted, known)
        for row in wanted[rows == ABSENT][:1]:
            raise InputError(
                f"the emulator was not fitted at x = {row.tolist()}, so it cannot predict there."
            )
        return rows

    def _evaluate(self, theta: Floats, x: Floats | None = None) -> Gaussian:
        if (rows := self._rows_at(x)) is None:
            return self._ask(theta, self._wanted(x))
        return selected(self._ask(theta, self._known), rows)

    def _ask(self, theta: Floats, x: Rows | None) -> Gaussian:
        found = self._emulator.predict(x=x, theta=theta, args={"return_covx": not self._independent})
        mean = np.array(found.mean(), dtype=float).T
        variances = _not_negative(np.array(found.var(), dtype=float).T, mean)
        try:
            halves = np.array(found.covxhalf(), dtype=float).transpose(1, 0, 2)
        except ValueError:  # surmise's word for a prediction that has only variances
            return Gaussian.structured(mean, Diagonal(variances))
        if (np.count_nonzero(halves, axis=1) <= 1).all():
            return Gaussian.structured(mean, Diagonal(variances) if variances.any() else None)
        # The variances also hold what the dropped components leave, which the factor lacks.
        matrices, every = halves @ halves.mT, np.arange(mean.shape[1])
        matrices[:, every, every] = np.maximum(matrices[:, every, every], variances)
        return Gaussian.structured(mean, Dense(matrices))


def selected(prediction: Gaussian, columns: Integers) -> Gaussian:
    """A column that is taken twice has one error, even where the errors of different ones are independent."""
    if isinstance(prediction.structure, Diagonal) and len(np.unique(columns)) < len(columns):
        prediction = Gaussian.structured(prediction.mean, Dense(prediction.cov))
    return prediction.select(columns)


def _common(stated: Sequence[Value | None]) -> Value | None:
    """What the regressors say of their inputs, if any does."""
    found = list(dict.fromkeys(filter(None, stated)))
    if len(found) > 1:
        raise InputError(f"The regressors must have the same inputs, but found {found[0]} and {found[1]}.")
    return found[0] if found else None


def _not_negative(variances: Floats, mean: Floats) -> Floats:
    for point, column in np.argwhere(~(variances >= -ROUNDING * mean**2) & np.isfinite(mean))[:1]:
        raise InputError(
            f"The variance of output {column} is {variances[point, column]:g}, but it must not be negative."
        )
    return np.fmax(variances, 0.0)


def _is_surmise(given: Any) -> bool:
    return hasattr(given, "supplement") and hasattr(given, "predict")


def _is_gpy(given: Any) -> bool:
    return hasattr(given, "predict_noiseless")


def _is_sklearn(given: Any) -> bool:
    return hasattr(given, "get_params") and hasattr(given, "fit")


def _parts(fitted: Any, place: str) -> list[_Part]:
    if _is_gpy(fitted):
        return [_Part(fitted.predict, fitted.input_dim)]
    kind = type(fitted).__name__
    if isinstance(fitted, type) or not _is_sklearn(fitted) or not hasattr(fitted, "predict"):
        raise InputError(f"{place}: expected a fitted regressor of scikit-learn or GPy, but found {kind}.")
    if hasattr(fitted, "best_estimator_"):
        return _parts(fitted.best_estimator_, place)
    # Its own predict hides the variances.
    if kind == "MultiOutputRegressor" and hasattr(fitted, "estimators_"):
        names = _feature_names(fitted, place)
        return [_sklearn_part(each, place, names) for each in fitted.estimators_]
    return [_sklearn_part(fitted, place, _feature_names(fitted, place))]


def _sklearn_part(fitted: Any, place: str, names: Names | None) -> _Part:
    last, kind = fitted, type(fitted).__name__
    while hasattr(last, "steps"):
        last = last.steps[-1][1]
    # An unfitted Gaussian process would answer with its prior.
    if not any(name.endswith("_") and not name.startswith("_") for name in vars(last)):
        raise InputError(f"{place}: this {kind} is not fitted. Call its fit first.")
    if hasattr(last, "classes_"):
        raise InputError(f"{place}: expected a regressor, but this {kind} is a classifier.")
    has_variances = _has_variances(last)
    for inner in filter(_has_variances, () if has_variances else last.get_params().values()):
        raise InputError(
            f"{place}: this {kind} hides the variances of its {type(inner).__name__}. Give the regressor itself, or "
            "Simulator(regressor.predict, vectorized=True) to do without them."
        )
    # Fitted to a frame, it may pick its columns by name, and warns of an array.
    pandas = import_module("pandas") if hasattr(fitted, "feature_names_in_") and find_spec("pandas") else None

    def moments(theta: Floats) -> tuple[Any, Any]:
        table = pandas.DataFrame(theta, columns=names) if pandas else theta
        if not has_variances:
            return fitted.predict(table), None
        mean, sd = fitted.predict(table, return_std=True)
        return mean, sd**2

    return _Part(moments, getattr(fitted, "n_features_in_", None), names)


def _has_variances(regressor: Any) -> bool:
    return hasattr(regressor, "predict") and "return_std" in inspect.signature(regressor.predict).parameters


def _feature_names(fitted: Any, place: str) -> Names | None:
    names = getattr(fitted, "feature_names_in_", None)
    return None if names is None else as_names(list(names), None, f"the features of {place}")
