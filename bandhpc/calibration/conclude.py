"""From the sampler's state to a result with its verdict."""

import platform
from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from importlib.metadata import version

import numpy as np

from bandhpc.calibration.predict import matrix_bytes, needs_matrices, predict_at
from bandhpc.calibration.problem import Problem
from bandhpc.calibration.result import Result
from bandhpc.core.names import quoted
from bandhpc.core.version import __version__
from bandhpc.models.posterior import Posterior
from bandhpc.parallel.memory import bytes_a_rank
from bandhpc.parallel.team import Team
from bandhpc.sampling.sampler import State
from bandhpc.sampling.trace import as_chains

STORED_PREDICTIONS = 400
LEAST_PREDICTIONS = 50
PREDICTION_WORK = 1e10  # draws times n^3


def conclude(
    problem: Problem, state: State, limits: Mapping[str, int], team: Team, *, finished: bool
) -> Result:
    prior, plan, calls = problem.prior, state.plan, state.calls
    z = as_chains(state.trace.z, plan.chains).reshape(-1, len(prior))
    theta = prior.theta(z)

    faults = state.diagnostics.shortfalls(limits["ess"], prior.names)
    if not finished:
        faults.insert(0, "This run is unfinished. The same call or command resumes it.")
    elif faults:
        faults.insert(
            0, f"Stopped after {calls.total} calls of the likelihood, for max_calls={limits['max_calls']}."
        )
    if beyond := prior.out_of_reach(z):
        faults.append(f"The data push {quoted(beyond)} further into the prior's tail than can be computed.")
    warnings, bearable = problem.review(theta)
    if calls.failed:
        warnings.append(
            f"{calls.failed} of {calls.total} calls of the model failed, and count as zero likelihood in the "
            "posterior and in ln Z."
        )

    predictions = None
    if finished and problem.posterior and (count := _stored_predictions(problem.posterior, team)):
        predictions = predict_at(theta, problem.posterior, team, count=count, seed=plan.seed)
    shared = (problem.posterior and problem.posterior.matrix_ranks) or 1
    return Result(
        name=problem.name,
        draws=dict(
            zip(prior.names, np.ascontiguousarray(theta.T).reshape(len(prior), plan.chains, -1), strict=True)
        ),
        log_likelihood=as_chains(state.trace.cold_log_likelihood, plan.chains),
        converged=bearable and not faults,
        warnings=faults + warnings,
        diagnostics=state.diagnostics,
        calls=calls.total,
        failed_calls=calls.failed,
        settings={**asdict(plan), **limits, "matrix_ranks": shared, "finished": finished},
        fingerprint=problem.fingerprint(),
        predictions=predictions,
        refinement=problem.refinement,
        versions=dict(_versions()),
    )


def _stored_predictions(posterior: Posterior, team: Team) -> int:
    """Fewer where each takes a dense matrix of its own, and none where a rank has no room for those."""
    if not needs_matrices(posterior):
        return STORED_PREDICTIONS
    size = len(posterior.data)
    if matrix_bytes(posterior, size) > bytes_a_rank(team) or posterior.general.solver.distributed:
        return 0
    return int(np.clip(PREDICTION_WORK / size**3, LEAST_PREDICTIONS, STORED_PREDICTIONS))


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "h5py", "h5netcdf", "mpi4py")}
    return {"bandhpc": __version__, "python": platform.python_version(), **libraries}
