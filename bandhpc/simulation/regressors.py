"""Fitted models of other packages as predictors. Each is known by its methods, and none is imported."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.names import Names, as_names
from bandhpc.core.predictor import Predictor
from bandhpc.core.signatures import parameters_of
from bandhpc.simulation.fitted import FittedPredictor, not_negative
from bandhpc.simulation.surmise_emulator import SurmiseEmulator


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


class Regressors(FittedPredictor):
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
        return Gaussian(mean, sd=None if exact else np.sqrt(not_negative(np.hstack(variances), mean)))


def _common[Value](stated: Sequence[Value | None]) -> Value | None:
    """What the regressors say of their inputs, if any does."""
    found = list(dict.fromkeys(filter(None, stated)))
    if len(found) > 1:
        raise InputError(f"The regressors must have the same inputs, but found {found[0]} and {found[1]}.")
    return found[0] if found else None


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
    if not has_variances and (hidden := list(filter(_has_variances, last.get_params().values()))):
        raise InputError(
            f"{place}: this {kind} hides the variances of its {type(hidden[0]).__name__}. Give the regressor itself, "
            "or Simulator(regressor.predict, vectorized=True) to do without them."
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
    return hasattr(regressor, "predict") and "return_std" in parameters_of(regressor.predict)


def _feature_names(fitted: Any, place: str) -> Names | None:
    names = getattr(fitted, "feature_names_in_", None)
    return None if names is None else as_names(list(names), None, f"the features of {place}")
