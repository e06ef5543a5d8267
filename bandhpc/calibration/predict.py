"""Posterior predictions."""

from math import ceil

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.calibration.result import Prediction, Result
from bandhpc.core.arrays import Floats, as_floats, digest, require, whole_number
from bandhpc.core.covariance import Dense, Diagonal
from bandhpc.core.data import Data, as_locations
from bandhpc.core.errors import InputError, ModelError
from bandhpc.core.names import positions
from bandhpc.models.model import Model
from bandhpc.models.posterior import Posterior
from bandhpc.parallel.team import Communicator, Team, open_team
from bandhpc.sampling.plan import Purpose, stream
from bandhpc.simulation.simulator import Simulator

POINTS_A_TASK = 25


def predict(
    result: Result,
    model: Model,
    data: Data,
    *,
    x: ArrayLike | None = None,
    noise: bool | ArrayLike = False,
    draws: int = 1000,
    comm: Communicator | None = None,
) -> Prediction:
    """What the model predicts over the posterior, its own error Sigma(theta) included.

    That is at the data's points, or at new `x` for a simulator that takes x. `noise=True` adds the data's
    errors, and so predicts a repeated measurement; at new x, give `noise` as the sd of one.
    """
    with open_team(comm) as team:
        if not isinstance(result, Result):
            raise InputError(
                f"result: expected what calibrate or load returns, but found {type(result).__name__}."
            )
        posterior = Posterior(model, data)
        sides = {"wanted_by": model.label, "offered_by": "the result"}
        theta = result.theta[:, positions(posterior.parameters, result.parameters, **sides)]
        locations = None if x is None else as_locations(x)
        if locations is not None and data.x is not None and np.array_equal(locations, data.x):
            locations = None
        if locations is not None and not (isinstance(model.predictor, Simulator) and model.predictor.takes_x):
            raise InputError(
                f"x: {model.label} predicts only at the data's points. To predict elsewhere, give it a "
                "Simulator(f, takes_x=True)."
            )
        draws = whole_number(draws, "draws", least=2)
        errors = _measurement_errors(noise, data, locations)
        team.require_same({"the result": digest(theta), "x": digest(locations), "draws": draws})
        return predict_at(theta, posterior, team, count=draws, seed=result.seed, x=locations, errors=errors)


def predict_at(
    theta: Floats,
    posterior: Posterior,
    team: Team,
    *,
    count: int,
    seed: int,
    x: Floats | None = None,
    errors: Diagonal | Dense | None = None,
) -> Prediction:
    """From `count` of the draws theta (n, p), at the data's points unless `x` is given."""
    model, data, rng = posterior.model, posterior.data, stream(seed, Purpose.PREDICT)
    chosen = np.resize(rng.permutation(len(theta)), count)
    tasks = np.array_split(theta[chosen], ceil(count / POINTS_A_TASK))

    def predict_task(index: int) -> tuple[Floats, Floats, Floats]:
        gaussian = model.predict(tasks[index], x=data.x if x is None else x)
        if np.isnan(gaussian.mean).any():
            raise ModelError(
                f"Some predictions of {model.label} failed, so the rest would be a biased sample."
            )
        if x is None:
            size = gaussian.mean.shape[1]
            gaussian = gaussian.select(data.columns_in(model.predictor.observables, size, model.label))
        scatter = gaussian.covariance.draw(gaussian.mean.shape, stream(seed, Purpose.PREDICT, index))
        return gaussian.mean, gaussian.covariance.diagonal().sum(axis=0, keepdims=True), scatter

    with team.in_groups(model.ranks):
        parts = team.map(predict_task, range(len(tasks)), label="Predicting")
    means, variances, scatter = (np.concatenate(each) for each in zip(*parts, strict=True))
    variance = means.var(axis=0, ddof=1) + variances.sum(axis=0) / count
    if errors is not None:
        if errors.diagonal().size not in (1, len(variance)):
            raise InputError(
                f"noise: expected 1 or {len(variance)} values, but found {errors.diagonal().size}."
            )
        variance, scatter = variance + errors.diagonal(), scatter + errors.draw(means.shape, rng)
    where, names = (data.x, data.names) if x is None else (x, None)
    return Prediction(means.mean(axis=0), np.sqrt(variance), means + scatter, where, names)


def _measurement_errors(noise: bool | ArrayLike, data: Data, x: Floats | None) -> Diagonal | Dense | None:
    if not isinstance(noise, bool | np.bool_):
        sd = as_floats(noise, "noise").reshape(-1)
        require(np.isfinite(sd) & (sd >= 0), sd, "noise", "finite and not negative")
        return Diagonal(sd**2)
    if noise and x is not None:
        raise InputError("noise: the data's errors are not known at new x. Give their sd, as in noise=0.1.")
    return data.covariance if noise else None
