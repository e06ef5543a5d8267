"""Posterior predictions."""

from collections.abc import Sequence
from functools import partial
from math import ceil

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.calibration.average import Average
from bandhpc.calibration.prediction import Band, Prediction
from bandhpc.calibration.result import Result
from bandhpc.core.arrays import Floats, as_floats, digest, require, whole_number
from bandhpc.core.covariance import Diagonal
from bandhpc.core.data import Data, as_locations
from bandhpc.core.errors import InputError
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.names import positions
from bandhpc.core.terms import total
from bandhpc.models.model import Model, distinct_models
from bandhpc.models.own_likelihood import OwnLaw
from bandhpc.models.posterior import Posterior
from bandhpc.models.truth import Truth, needs_matrices
from bandhpc.parallel.launch import Communicator
from bandhpc.parallel.memory import bytes_a_rank
from bandhpc.parallel.team import Team, open_team
from bandhpc.sampling.plan import Purpose, stream

POINTS_A_TASK = 25


def predict(
    result: Result | Average,
    model: Model | Sequence[Model],
    data: Data,
    *,
    x: ArrayLike | None = None,
    noise: bool | ArrayLike = False,
    draws: int = 1000,
    comm: Communicator | None = None,
) -> Prediction:
    """What the model predicts over the posterior, with Sigma(theta), and its discrepancy given the data.

    That is at the data's points, or at new `x` for a simulator that takes x. `noise=True` adds the data's
    errors, and so predicts a repeated measurement; at new x, give `noise` as the sd of one. For an average,
    give the list of models.
    """
    with open_team(comm) as team:
        one = partial(
            _predict_one, data=data, x=x, noise=noise, draws=whole_number(draws, "draws", least=2), team=team
        )
        if isinstance(result, Result) and isinstance(model, Model):
            return one(result, model)
        if not isinstance(result, Result | Average):
            raise InputError(
                f"result: expected what calibrate or load returns, but found {type(result).__name__}."
            )
        if isinstance(result, Result) or isinstance(model, Model):
            raise InputError(
                "predict takes one model with its result, or an average with its list of models. One model's "
                "part of an average is result.models[name]."
            )
        models = {each.name: each for each in distinct_models(model)}
        positions(result.contributing(), list(models), wanted_by="the result", offered_by="the models")
        return result.combined(
            {name: one(result.models[name], models[name]) for name in result.contributing()}, draws
        )


def _predict_one(
    result: Result,
    model: Model,
    *,
    data: Data,
    x: ArrayLike | None,
    noise: bool | ArrayLike,
    draws: int,
    team: Team,
) -> Prediction:
    posterior = Posterior(model, data)
    theta = draws_for(result, posterior)
    same = x is None or (data.x is not None and np.array_equal(as_locations(x), data.x))
    locations = None if x is None or same else posterior.observer.new_locations(x, "x")
    errors = _measurement_errors(noise, posterior, locations)
    team.require_same({"the result": digest(theta), "x": digest(locations), "draws": draws})
    with posterior.on(team):
        needed = matrix_bytes(posterior, len(data if locations is None else locations))
        if needs_matrices(posterior) and needed > (memory := bytes_a_rank(team)):
            raise InputError(
                f"These predictions take {needed / 1e9:.3g} GB, but a rank has {memory / 1e9:.3g} GB. Predict at "
                "fewer x at a time."
            )
        return predict_at(theta, posterior, team, count=draws, seed=result.seed, x=locations, errors=errors)


def draws_for(result: Result, posterior: Posterior) -> Floats:
    """In the order of its parameters."""
    sides = {"wanted_by": posterior.model.label, "offered_by": "the result"}
    theta = result.theta[:, positions(posterior.parameters, result.parameters, **sides)]
    _require_its_problem(result, posterior)
    return theta


def _require_its_problem(result: Result, posterior: Posterior) -> None:
    """Draws may be pushed through another simulator. But weights and a discrepancy belong to their fit."""
    then, model = result.fingerprint, posterior.model
    if then["data"] is None:  # it came from `sample`
        return
    if (posterior.discrepancy or model.description()) and then["data"] != posterior.data.fingerprint():
        raise InputError(
            f'data: expected those that "{result.name}" was fitted to. For other points, give x=.'
        )
    if model.description() and then["table or mixture"] != model.description():
        raise InputError(f'{model.label} is not the table or mixture that the result "{result.name}" is of.')


def matrix_bytes(posterior: Posterior, points: int) -> int:
    """Of the work space for predicting at this many points, where that `needs_matrices`."""
    return 8 * 5 * points * (points + len(posterior.data))


def predict_at(
    theta: Floats,
    posterior: Posterior,
    team: Team,
    *,
    count: int,
    seed: int,
    x: Floats | None = None,
    errors: Floats | bool = False,
) -> Prediction:
    """From `count` of the draws theta (n, p), at the data's points unless `x` is given, within `posterior.on(team)`."""
    truth, data, rng = Truth(posterior, x), posterior.data, stream(seed, Purpose.PREDICT)
    chosen = np.resize(rng.permutation(len(theta)), count)
    tasks = np.array_split(theta[chosen], ceil(count / (1 if needs_matrices(posterior) else POINTS_A_TASK)))

    def predict_task(index: int) -> tuple[Floats, Floats, Floats, dict[str, Floats]]:
        means, variances, drawn = truth.at(tasks[index], stream(seed, Purpose.PREDICT, index))
        weights = model.weights_at(tasks[index][:, : len(model.prior)], x)
        by_draw = {name: np.broadcast_to(each, (len(means), each.shape[1])) for name, each in weights.items()}
        return means, variances.sum(axis=0, keepdims=True), drawn, by_draw

    model = posterior.model
    *parts, weights = zip(*team.map(predict_task, range(len(tasks)), label="Predicting"), strict=True)
    means, variances, drawn = map(np.concatenate, parts)
    variance = means.var(axis=0, ddof=1) + variances.sum(axis=0) / count
    if errors is not False:
        extra, noise = _noise(errors, posterior, theta[chosen], means, rng)
        variance, drawn = variance + extra, drawn + noise
    bands = {
        name: Band.of(np.concatenate([each[name] for each in weights]), len(variance)) for name in weights[0]
    }
    where, names = (data.x, data.names) if x is None else (x, None)
    return Prediction(means.mean(axis=0), np.sqrt(variance), drawn, where, names, bands or None)


def _measurement_errors(noise: bool | ArrayLike, posterior: Posterior, x: Floats | None) -> Floats | bool:
    if not isinstance(noise, bool | np.bool_):
        sd, size = as_floats(noise, "noise").reshape(-1), len(posterior.data if x is None else x)
        require(np.isfinite(sd) & (sd >= 0), sd, "noise", "finite and not negative")
        if sd.size not in (1, size):
            raise InputError(f"noise: expected a number or shape ({size},), but found {sd.size}.")
        return sd
    if noise and isinstance(posterior.law, OwnLaw):
        raise InputError("noise: this likelihood's errors are not Gaussian. Add them to the draws yourself.")
    if noise and x is not None:
        raise InputError("noise: the data's errors are not known at new x. Give their sd, as in noise=0.1.")
    return bool(noise)


def _noise(
    errors: Floats | bool, posterior: Posterior, points: Floats, means: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The mean variance (n,) of a measurement's errors over these points, and a draw (B, n) of them."""
    if isinstance(errors, np.ndarray) or not posterior.data.varies:
        fixed = Diagonal(errors**2) if isinstance(errors, np.ndarray) else posterior.data.covariance
        return fixed.diagonal(), fixed.draw(means.shape, rng)
    variance, draws, size = np.zeros(means.shape[1]), [], means.shape[1]
    for point, mean in zip(points[:, None], means[:, None], strict=True):
        own = total(posterior.data.terms, posterior.general.points(point, Gaussian(mean))).whole(size)
        variance += own.diagonal() / len(points)
        draws.append(own.draw(mean.shape, rng))
    return variance, np.concatenate(draws)
