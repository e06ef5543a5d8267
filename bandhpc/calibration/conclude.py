"""From the sampler's state to a result with its verdict."""

import platform
from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from importlib.metadata import version

import numpy as np

from bandhpc.calibration.predict import predict_at
from bandhpc.calibration.problem import Problem
from bandhpc.calibration.result import Result
from bandhpc.core.names import quoted
from bandhpc.core.version import __version__
from bandhpc.parallel.team import Team
from bandhpc.sampling.sampler import State
from bandhpc.sampling.trace import as_chains

STORED_PREDICTIONS = 400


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
    if finished and problem.posterior:
        predictions = predict_at(theta, problem.posterior, team, count=STORED_PREDICTIONS, seed=plan.seed)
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
        settings={**asdict(plan), **limits, "finished": finished},
        fingerprint=problem.fingerprint(),
        predictions=predictions,
        refinement=problem.refinement,
        versions=dict(_versions()),
    )


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "h5py", "h5netcdf", "mpi4py")}
    return {"bandhpc": __version__, "python": platform.python_version(), **libraries}
