"""`calibrate` and `sample`: posteriors of predictors and likelihoods that are cheap enough to call at every step."""

from collections.abc import Callable, Sequence
from math import isnan
from typing import Any, TypedDict, Unpack, overload

from bandhpc.calibration.average import Average
from bandhpc.calibration.checkpoints import stored_run
from bandhpc.calibration.jobs import OneModel, SeveralModels
from bandhpc.calibration.options import Options
from bandhpc.calibration.problem import Problem
from bandhpc.calibration.result import Result
from bandhpc.calibration.resume import stored_matrix_ranks
from bandhpc.calibration.solve import solve
from bandhpc.core.arrays import Floats
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError, RuledOutError
from bandhpc.core.prior import Prior, PriorLike, as_prior
from bandhpc.models.model import Model, distinct_models
from bandhpc.models.observer import require_same_observables
from bandhpc.models.posterior import Posterior
from bandhpc.parallel.team import Communicator, Team
from bandhpc.sampling.sampler import DEFAULT_ESS
from bandhpc.storage.files import PathLike, as_output
from bandhpc.storage.workspace import resumable

MOST_MODELS = 1024


class _Keywords(TypedDict, total=False):
    comm: Communicator | None
    seed: int | None
    ess: int
    output: PathLike | None
    chains: int | None
    max_calls: int | None
    tiles: int | None
    matrix_ranks: int | None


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
) -> Result | Average:
    """Sample a model's posterior and estimate its evidence, or average a list of models. Collective over `comm`.

    It runs until every parameter has `ess` effective draws and the other checks pass, or until `max_calls`
    of the likelihood are spent. A run of the same problem in `output` is returned, resumed or extended.
    `tiles` is the number of units of parallel work; give it only to repeat a run from more than 8 ranks.
    `matrix_ranks` share each dense covariance; by default that follows from its size, the memory and the ranks.
    """
    with resumable(comm, lambda: as_output(output)) as (team, workspace):
        models = distinct_models(model) if isinstance(model, list | tuple) else None
        options = Options.checked(seed, ess, output, chains, max_calls, tiles, comm, len(models or [model]))
        team.require_same({"the models": models and [each.name for each in models]})
        stored = stored_run(workspace, team)

        def posterior(one: Any) -> Posterior:
            shared = stored_matrix_ranks(stored, getattr(one, "name", ""), team.size)
            return Posterior(one, data, matrix_ranks=shared if matrix_ranks is None else matrix_ranks)

        if models is None:
            one = OneModel(Problem.of_posterior(posterior(model), team), options.limits, team)
            return solve(one, options, team, workspace, stored)
        problems, weights = _problems(models, posterior, team), [each.weight for each in models]
        return solve(SeveralModels(problems, weights, options.limits, team), options, team, workspace, stored)


def _problems(models: Sequence[Model], posterior: Callable[[Model], Posterior], team: Team) -> list[Problem]:
    if len(models) > MOST_MODELS:
        raise InputError(f"There are {len(models)} models, but the limit is {MOST_MODELS}.")
    problems, possible = [], []
    for model in models:
        try:
            possible.append(posterior(model))
            if isnan(possible[-1].prior.normalisation_error):
                raise InputError(
                    f"{model.label}: an average needs its evidence, but its prior is not normalised. Normalise the "
                    "density and say so, with Joint(..., normalised=True)."
                )
            problems.append(Problem.of_posterior(possible[-1], team))
        except RuledOutError as error:
            problems.append(Problem.ruled_out(model.name, f"Set aside: {error}"))
    if not possible:
        raise InputError(f"Every model has an evidence of zero. {problems[0].remark}")
    require_same_observables([each.model for each in possible], possible[0].data)
    return problems


def sample(
    log_likelihood: Callable[[Floats], Any],
    prior: Prior | PriorLike,
    *,
    vectorized: bool = True,
    comm: Communicator | None = None,
    seed: int | None = None,
    ess: int = DEFAULT_ESS,
    output: PathLike | None = None,
    chains: int | None = None,
    max_calls: int | None = None,
    tiles: int | None = None,
) -> Result:
    """`calibrate` for any likelihood: a function from (B, p) to (B,), which may return -inf.

    With `vectorized=False` it takes one theta (p,) and returns a number.
    """
    with resumable(comm, lambda: as_output(output)) as (team, workspace):
        options = Options.checked(seed, ess, output, chains, max_calls, tiles, comm)
        problem = Problem.of_function(log_likelihood, as_prior(prior), vectorized=vectorized)
        return solve(
            OneModel(problem, options.limits, team), options, team, workspace, stored_run(workspace, team)
        )
