"""`calibrate` and `sample`: posteriors of predictors and likelihoods that are cheap enough to call at every step."""

from collections.abc import Callable, Sequence
from typing import Any

from bandhpc.calibration.problem import Problem
from bandhpc.calibration.result import Result
from bandhpc.calibration.resume import stored_matrix_ranks
from bandhpc.calibration.solve import Options, solve
from bandhpc.core.arrays import Floats
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.prior import Prior, PriorLike, as_prior
from bandhpc.models.model import Model
from bandhpc.models.posterior import Posterior
from bandhpc.parallel.team import Communicator, open_team
from bandhpc.sampling.sampler import DEFAULT_ESS
from bandhpc.storage.files import PathLike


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
) -> Result:
    """Sample a model's posterior and estimate its evidence. Collective over `comm`.

    It runs until every parameter has `ess` effective draws and the other checks pass, or until `max_calls`
    of the likelihood are spent. A run of the same problem in `output` is returned, resumed or extended.
    `tiles` is the number of units of parallel work; give it only to repeat a run from more than 8 ranks.
    `matrix_ranks` share each dense covariance; by default that follows from its size, the memory and the ranks.
    """
    with open_team(comm) as team:
        if isinstance(model, Sequence) and not isinstance(model, str):
            if len(model) != 1:
                raise InputError(f"Expected one model, but found {len(model)}. Calibrate each by itself.")
            model = model[0]
        options = Options.checked(seed, ess, output, chains, max_calls, tiles, comm)
        if matrix_ranks is None:
            matrix_ranks = team.on_root(lambda: stored_matrix_ranks(options.output, team.size))
        posterior = Posterior(model, data, matrix_ranks=matrix_ranks)
        with posterior.on(team):
            return solve(Problem.of_posterior(posterior), options, team)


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
    with open_team(comm) as team:
        options = Options.checked(seed, ess, output, chains, max_calls, tiles, comm)
        return solve(
            Problem.of_function(log_likelihood, as_prior(prior), vectorized=vectorized), options, team
        )
