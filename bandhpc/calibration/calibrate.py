"""`calibrate` and `sample`: posteriors of predictors and likelihoods that are cheap enough to call at every step."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import inf, isnan
from typing import Any, TypedDict, Unpack, overload

from bandhpc.calibration.average import Average
from bandhpc.calibration.checkpoints import open_run, stored_run
from bandhpc.calibration.jobs import OneModel, SeveralModels
from bandhpc.calibration.methods import ByMethod, refuse_beside_method
from bandhpc.calibration.options import Options
from bandhpc.calibration.problem import Problem
from bandhpc.calibration.result import Result
from bandhpc.calibration.resume import stored_matrix_ranks
from bandhpc.calibration.solve import solve
from bandhpc.core.arrays import Floats, as_floats, require
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError, RuledOutError
from bandhpc.core.names import as_names, positions, quoted
from bandhpc.core.paths import PathLike
from bandhpc.core.plugins import as_plugin
from bandhpc.core.prior import Prior, PriorLike, as_prior
from bandhpc.models.model import Model, distinct_models
from bandhpc.models.observer import require_same_observables
from bandhpc.models.posterior import Posterior
from bandhpc.parallel.launch import Communicator
from bandhpc.parallel.team import Team
from bandhpc.sampling.verdict import DEFAULT_ESS

MOST_MODELS = 1024

LogLikelihood = Callable[[Floats], Any]
Plugin = Callable[..., Any] | str
Moves = Sequence[Plugin] | Mapping[str, Sequence[Plugin]]


class _Shared(TypedDict, total=False):
    comm: Communicator | None
    seed: int | None
    ess: int
    output: PathLike | None
    chains: int | None
    max_calls: int | None
    tiles: int | None
    moves: Moves


class _Keywords(_Shared, total=False):
    matrix_ranks: int | None
    method: Plugin | None


@overload
def calibrate(model: Model, data: Data, **options: Unpack[_Keywords]) -> Result: ...
@overload
def calibrate(model: Sequence[Model], data: Data, **options: Unpack[_Keywords]) -> Average: ...
def calibrate(
    model: Model | Sequence[Model],
    data: Data,
    *,
    comm: Communicator | None = None,
    seed: int | None = None,
    ess: int = DEFAULT_ESS,
    output: PathLike | None = None,
    chains: int | None = None,
    max_calls: int | None = None,
    tiles: int | None = None,
    matrix_ranks: int | None = None,
    moves: Moves = (),
    method: Plugin | None = None,
) -> Result | Average:
    """Sample a model's posterior and estimate its evidence, or average a list of models. Collective over `comm`.

    It runs until every parameter has `ess` effective draws and the other checks pass, or until `max_calls`
    of the likelihood are spent. A run of the same problem in `output` is returned, resumed or extended.
    `tiles` is the number of units of parallel work; give it only to repeat a run from more than 8 ranks.
    `matrix_ranks` share each dense covariance; by default that follows from its size, the memory and the ranks.
    `moves` are added to the sampler's own, for all models or by their names. A `method` takes the sampler's place.
    """
    with open_run(comm, output) as (team, workspace):
        models = distinct_models(model) if isinstance(model, list | tuple) else None
        options = Options.checked(seed, ess, chains, max_calls, tiles, len(models or [model]))
        team.require_same({"the models": models and [each.name for each in models]})
        stored = stored_run(workspace, team)

        def posterior(one: Any) -> Posterior:
            shared = stored_matrix_ranks(stored, getattr(one, "name", ""), team.size)
            return Posterior(one, data, matrix_ranks=shared if matrix_ranks is None else matrix_ranks)

        if method is not None:
            given = {"moves": moves, "chains": chains, "max_calls": max_calls, "tiles": tiles}
            refuse_beside_method(given, several_models=bool(models))
        if models is None:
            (problem,) = _with_moves([Problem.of_posterior(posterior(model), team)], moves)
            job = OneModel if method is None else partial(ByMethod, as_plugin("method", method))
            return solve(job(problem, options.limits, team), options, team, workspace, stored)
        problems = _with_moves(_problems(models, posterior, team), moves)
        weights = [each.weight for each in models]
        return solve(SeveralModels(problems, weights, options.limits, team), options, team, workspace, stored)


def _problems(models: Sequence[Model], posterior: Callable[[Model], Posterior], team: Team) -> list[Problem]:
    _require_few(len(models))
    problems, possible = [], []
    for model in models:
        try:
            possible.append(posterior(model))
            _require_evidence(possible[-1].prior, model.label)
            problems.append(Problem.of_posterior(possible[-1], team))
        except RuledOutError as error:
            problems.append(Problem.ruled_out(model.name, f"Set aside: {error}"))
    if not possible:
        raise InputError(f"Every model has an evidence of zero. {problems[0].remark}")
    require_same_observables([each.model for each in possible], possible[0].data)
    return problems


def _require_evidence(prior: Prior, label: str) -> None:
    if isnan(prior.normalisation_error):
        raise InputError(
            f"{label}: an average needs its evidence, but its prior is not normalised. Normalise the density and say "
            "so, with Joint(..., normalised=True)."
        )


def _with_moves(problems: Sequence[Problem], moves: Moves) -> list[Problem]:
    names = [each.name for each in problems]
    by_name = moves if isinstance(moves, Mapping) else dict.fromkeys(names, moves)
    positions(list(by_name), names, wanted_by="moves", offered_by="the models")
    lists = (by_name.get(name, ()) for name in names)
    return [
        problem.with_moves(own if isinstance(own, list | tuple) else [own])
        for problem, own in zip(problems, lists, strict=True)
    ]


@overload
def sample(
    log_likelihood: LogLikelihood,
    prior: Prior | PriorLike,
    *,
    vectorized: bool = True,
    **options: Unpack[_Shared],
) -> Result: ...
@overload
def sample(
    log_likelihood: Mapping[str, LogLikelihood],
    prior: Mapping[str, Prior | PriorLike],
    *,
    vectorized: bool = True,
    weights: Mapping[str, float] | None = None,
    **options: Unpack[_Shared],
) -> Average: ...
def sample(
    log_likelihood: LogLikelihood | Mapping[str, LogLikelihood],
    prior: Prior | PriorLike,
    *,
    vectorized: bool = True,
    weights: Mapping[str, float] | None = None,
    comm: Communicator | None = None,
    seed: int | None = None,
    ess: int = DEFAULT_ESS,
    output: PathLike | None = None,
    chains: int | None = None,
    max_calls: int | None = None,
    tiles: int | None = None,
    moves: Moves = (),
) -> Result | Average:
    """`calibrate` for any likelihood: a function from (B, p) to (B,), which may return -inf.

    With `vectorized=False` it takes one theta (p,) and returns a number. To average several, give dictionaries
    by their names: of the functions, which must keep every constant, of the priors, and of any prior `weights`.
    """
    with open_run(comm, output) as (team, workspace):
        count = len(log_likelihood) if isinstance(log_likelihood, Mapping) else 1
        options = Options.checked(seed, ess, chains, max_calls, tiles, count)
        stored = stored_run(workspace, team)
        if isinstance(log_likelihood, Mapping):
            problems, shares = _named_functions(log_likelihood, prior, weights or {}, vectorized=vectorized)
            several = SeveralModels(_with_moves(problems, moves), shares, options.limits, team)
            return solve(several, options, team, workspace, stored)
        if weights is not None:
            raise InputError("weights: they are for a dictionary of several log likelihoods.")
        (problem,) = _with_moves(
            [Problem.of_function(log_likelihood, as_prior(prior), vectorized=vectorized)], moves
        )
        return solve(OneModel(problem, options.limits, team), options, team, workspace, stored)


def _named_functions(
    functions: Mapping[str, LogLikelihood], priors: Any, weights: Mapping[str, float], *, vectorized: bool
) -> tuple[list[Problem], list[float]]:
    names = as_names(functions, None, "log_likelihood")
    _require_few(len(names))
    if not isinstance(priors, Mapping) or set(priors) != set(names):
        raise InputError(f"prior: expected a dictionary with a prior for each of {quoted(names)}.")
    positions(list(weights), names, wanted_by="weights", offered_by="log_likelihood")
    shares = as_floats([weights.get(name, 1.0) for name in names], "weights")
    require((shares > 0) & (shares < inf), shares, "weights", "positive and finite", names)
    problems = [
        Problem.of_function(functions[name], as_prior(priors[name]), vectorized=vectorized, name=name)
        for name in names
    ]
    for each in problems:
        _require_evidence(each.prior, f'"{each.name}"')
    return problems, shares.tolist()


def _require_few(models: int) -> None:
    if not 0 < models <= MOST_MODELS:
        raise InputError(f"There are {models} models, but the limit is {MOST_MODELS}, and the least is 1.")
