"""A function of the parameters, such as a viscosity over temperature, before and after the fit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.calibration.average import Average
from bandhpc.calibration.prediction import Prediction, averaged
from bandhpc.calibration.result import Derived, Result, derived_from
from bandhpc.core.arrays import Floats, as_floats, require
from bandhpc.core.conditions import users_answer
from bandhpc.core.errors import InputError
from bandhpc.core.formula import Formula
from bandhpc.core.names import permutation
from bandhpc.models.model import Model, distinct_models
from bandhpc.sampling.plan import Purpose, stream

PRIOR_DRAWS = 4096
MOST_POINTS = 500

Quantity = str | Callable[..., ArrayLike]


@dataclass(frozen=True)
class DerivedBand:
    name: str
    x_name: str
    x: Floats | None
    prior: Prediction  # each has a column for each x, or a single one
    posterior: Prediction


def derived_band(
    result: Result | Average,
    model: Model | Sequence[Model],
    quantity: Quantity | Mapping[str, Quantity],
    *,
    x: ArrayLike | None = None,
    name: str = "derived",
    x_name: str = "x",
) -> DerivedBand:
    """The distribution of a quantity at each x, under the prior and under the posterior.

    It is a formula in the model's parameters and `x_name`, or a function `f(parameters, x)` that gets each name's
    draws as (N, 1) and returns (N, len(x)). Without `x` it is called as `f(parameters)`. For an average give the
    list of models, and one quantity for all or a dictionary with one for each.
    """
    if not isinstance(result, Average if isinstance(model, Sequence) else Result):
        raise InputError(
            "derived_band takes one model with its result, or an average with its list of models."
        )
    models, grid = distinct_models(model if isinstance(model, Sequence) else [model]), _grid(x, x_name)
    functions = functions_of(models, quantity, grid, name, x_name)
    rng, weights = stream(result.seed, Purpose.BACKDROP), np.array([each.weight for each in models])
    counts = [ceil(PRIOR_DRAWS * each) for each in weights / weights.sum()]
    priors = [
        over_prior(each, functions[each.name], count, rng) for each, count in zip(models, counts, strict=True)
    ]
    posterior = (
        result.derived(functions) if isinstance(result, Average) else result.derived(*functions.values())
    )
    return DerivedBand(name, x_name, grid, averaged(priors, weights, PRIOR_DRAWS, rng), posterior)


def functions_of(
    models: Sequence[Model],
    quantity: Quantity | Mapping[str, Quantity],
    x: Floats | None,
    name: str,
    x_name: str,
) -> dict[str, Derived]:
    """For each model, from its draws to values (N, q)."""
    names = [each.name for each in models]
    stated = quantity if isinstance(quantity, Mapping) else dict.fromkeys(names, quantity)
    permutation(names, list(stated), wanted_by="the models", offered_by=f'"{name}"')
    return {
        each.name: _function(each, stated[each.name], x, f'"{name}" of {each.label}', x_name)
        for each in models
    }


def over_prior(model: Model, function: Derived, count: int, rng: np.random.Generator) -> Prediction:
    theta = model.prior.theta(model.prior.draw_scores(count, rng))
    draws = dict(zip(model.prior.names, theta.T, strict=True))
    return derived_from(draws, count, function, f"the derived quantity over the prior of {model.label}")


def _function(model: Model, quantity: Quantity, x: Floats | None, label: str, x_name: str) -> Derived:
    names, size = model.prior.names, 1 if x is None else len(x)
    grid = {} if x is None else {x_name: x}
    if isinstance(quantity, str) and x_name in grid and x_name in names:
        raise InputError(f'{label}: "{x_name}" names both its grid and a parameter. Rename the grid.')
    if not isinstance(quantity, str) and not callable(quantity):
        raise InputError(f"{label}: expected a formula or a function, but found {quantity!r}.")
    stated = Formula(quantity, (*names, *grid)) if isinstance(quantity, str) else quantity

    def call(columns: dict[str, Floats]) -> ArrayLike:
        if isinstance(stated, Formula):
            return np.asarray(stated(columns | grid))
        return stated(columns, *(each.copy() for each in grid.values()))

    def function(draws: dict[str, Floats]) -> Floats:
        columns = {name: draws[name][:, None] for name in names}
        count = max(map(len, draws.values()), default=1)
        values = as_floats(users_answer(call, columns, label), label)
        try:
            values = np.broadcast_to(values, (count, size))
        except ValueError:
            raise InputError(
                f"{label}: expected shape ({count}, {size}), a row a draw, but found {values.shape}."
            ) from None
        return values if draws else values[0]

    return function


def _grid(x: ArrayLike | None, name: str) -> Floats | None:
    if x is None:
        return None
    grid = as_floats(x, name)
    if grid.ndim != 1 or not 0 < len(grid) <= MOST_POINTS:
        raise InputError(f"{name}: expected from 1 to {MOST_POINTS} numbers, but found shape {grid.shape}.")
    require(np.isfinite(grid), grid, name, "finite")
    return grid
