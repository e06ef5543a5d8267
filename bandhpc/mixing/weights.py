"""Weights over x that are sampled with the models' parameters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bandhpc.core.arrays import Floats, as_floats, positive_number, whole_number
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.names import quoted, suggestion
from bandhpc.core.predictor import FailedCallError
from bandhpc.core.prior import Prior, PriorLike, as_prior
from bandhpc.core.signatures import parameters_of
from bandhpc.mixing.families import FAMILIES, Family, Scene
from bandhpc.mixing.member import Gains, Member, Values
from bandhpc.models.model import naming_failures

SUM_TOLERANCE = 1e-6


class Weights:
    """A family by name, or a function f(parameters, x) -> (K, n) with a `prior` of its own.

    For two models: "step", "logistic", "probit" and "cosine", which take a `prior`. For any number: "constant",
    "linear", "spline", "gp" and "components". The manual's page on mixing has their formulas and options.
    """

    def __init__(
        self, family: str | Callable[..., Any], prior: Prior | PriorLike | None = None, **options: Any
    ) -> None:
        if not callable(family) and family not in FAMILIES:
            known_families, hint = quoted(FAMILIES, len(FAMILIES)), suggestion(str(family), FAMILIES)
            raise InputError(
                f"Weights: expected a function or one of {known_families}, but found {family!r}.{hint}"
            )
        self._make = partial(_users, family) if callable(family) else FAMILIES[family]
        self._label = "a function" if callable(family) else f'"{family}"'
        self._options = {name: _checked(name, value) for name, value in options.items()}
        if prior is not None or callable(family):
            self._options["prior"] = as_prior({} if prior is None else prior)
        known = list(parameters_of(self._make))[1:]
        for name in self._options:
            if name not in known:
                raise InputError(f"Weights: {self._label} takes {quoted(known)}, but not {name}.")

    def description(self) -> str:
        options = sorted((name, value) for name, value in self._options.items() if name != "prior")
        return f"{self._label} {options} {'prior' in self._options}"

    def among(self, members: Sequence[Member], data: Data) -> Learnt:
        try:
            return Learnt(self._make(Scene(members, data.x), **self._options), data)
        except InputError as error:
            raise InputError(f"weights of {self._label}: {error}") from None


@dataclass(frozen=True)
class Learnt:
    family: Family
    data: Data
    correlated = False

    @property
    def prior(self) -> Prior:
        return self.family.prior

    @property
    def constant(self) -> bool:
        return not len(self.prior)

    @property
    def positive(self) -> bool:
        return self.family.positive

    def gains(self, values: Values, batch: int, x: Floats | None) -> Gains:
        points = (
            np.array([values[name] for name in self.prior.names]).reshape(-1, 1 if self.constant else batch).T
        )
        return Gains(self.family.shares(points, self.data.x if x is None else x))

    def across(self, sd: Floats, x: Floats | None) -> dict[tuple[int, int], Floats]:
        return {}


def _checked(name: str, value: Any) -> Any:
    if name in ("knots", "components"):
        return whole_number(value, name, least=2 if name == "knots" else 1)
    return positive_number(value, name) if name in ("sd", "length", "concentration") else value


def _users(function: Callable[..., Any], scene: Scene, prior: Prior, vectorized: bool = False) -> Family:
    models, known = len(scene.members), len(scene.members[0].observer.data)

    def call(points: Floats, x: Floats | None) -> Floats:
        try:
            returned = function(points.copy(), None if x is None else x.copy())
        except Exception as error:
            raise FailedCallError(np.atleast_2d(points)[0], f"raised {error!r}") from error
        found, size = as_floats(returned, "its value"), known if x is None else len(x)
        if models == 2 and found.shape == (*points.shape[:-1], size):
            found = np.stack([found, 1 - found], axis=-2)
        if found.shape not in ((*points.shape[:-1], models, size), (*points.shape[:-1], models, 1)):
            raise InputError(
                f"expected a row a model, {(*points.shape[:-1], models, size)}, but found {found.shape}."
            )
        return found

    def shares(points: Floats, x: Floats | None) -> Floats:
        with naming_failures("the function for the weights", prior.names):
            found = call(points, x) if vectorized else np.array([call(point, x) for point in points])
            sound = (np.abs(found.sum(axis=1) - 1) < SUM_TOLERANCE) & (found >= 0).all(axis=1)
            for row, point in np.argwhere(~sound)[:1]:
                hint = " Weights must not be negative, and must add up to 1."
                raise FailedCallError(
                    points[row], f"gave {found[row, :, point].tolist()} for point {point}", hint=hint
                )
        return found

    return Family(prior, shares)
