"""From the sampler's state to a result with its verdict."""

import platform
from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from importlib.metadata import version

import numpy as np
from scipy.special import xlogy

from bandhpc.calibration.backdrop import Backdrop
from bandhpc.calibration.hierarchy import unreached_neck
from bandhpc.calibration.predict import matrix_bytes, predict_at
from bandhpc.calibration.prediction import Prediction
from bandhpc.calibration.problem import Problem
from bandhpc.calibration.result import Result
from bandhpc.core.arrays import Floats
from bandhpc.core.data import Data
from bandhpc.core.names import Names, quoted
from bandhpc.core.version import __version__
from bandhpc.models.evaluation import FAR_OUT
from bandhpc.models.gaps import hidden_fits
from bandhpc.models.posterior import Posterior
from bandhpc.models.truth import needs_matrices
from bandhpc.parallel.memory import bytes_a_rank
from bandhpc.parallel.team import Team
from bandhpc.sampling.relabelling import lopsided
from bandhpc.sampling.settings import Doubts
from bandhpc.sampling.state import State
from bandhpc.sampling.target import Calls
from bandhpc.sampling.trace import as_chains

STORED_PREDICTIONS = 400
LEAST_PREDICTIONS = 50
HOPELESS_PULLS = 2.5  # as a root mean square, which correlated errors may raise well above 1
NOTABLE_SHARE = 0.01  # of the draws
PREDICTION_WORK = 1e10  # draws times n^3


def spent(shortfalls: list[str], calls: int, limits: Mapping[str, int], *, finished: bool) -> list[str]:
    """These shortfalls, after the reason why the run did not mend them."""
    if not finished:
        return ["This run is unfinished. The same call or command resumes it.", *shortfalls]
    reason = f"Stopped after {calls} calls of the likelihood, for max_calls={limits['max_calls']}."
    return [reason, *shortfalls] if shortfalls else []


def conclude(
    problem: Problem,
    state: State,
    limits: Mapping[str, int],
    team: Team,
    faults: list[str],
    *,
    finished: bool,
    brief: bool = False,
) -> tuple[Result, list[str]]:
    """The result, and those of its warnings that more sampling would not mend. `brief` stores fewer predictions."""
    prior, plan, calls, posterior = problem.prior, state.plan, state.calls, problem.posterior
    log_likelihood = as_chains(state.trace.cold_log_likelihood, plan.chains)
    sampled = as_chains(state.trace.z, plan.chains).reshape(log_likelihood.size, len(prior))
    z = problem.scores(sampled)
    theta, normal_scores = prior.theta(z), prior.normal_scores(z)
    if prior.has_factor:
        log_likelihood = log_likelihood - prior.log_factor(z).reshape(log_likelihood.shape)

    flaws, warnings = _review(problem, z, theta, calls)
    flaws += _missing_orders(state, sampled, prior.names) + _unsearched(state.settings.doubts, prior.names)
    warnings += [] if faults else state.diagnostics.uncertain_sds(prior.names)

    predictions, possible = None, state.diagnostics.evidence.value != -np.inf
    hidden: list[str] = []
    if finished and posterior and possible and not problem.refinement:
        hidden = hidden_fits(posterior, theta)
    flaws += hidden
    if finished and posterior and possible and (count := _stored_predictions(posterior, team)):
        with posterior.on(team):
            count = LEAST_PREDICTIONS if brief else count
            predictions = predict_at(theta, posterior, team, count=count, seed=plan.seed)
        # Beside a hidden fit, the advice to add a discrepancy would mislead.
        if not (brief or hidden or posterior.model.likelihood):
            warnings += _misfit(predictions, posterior.data)
    columns = np.ascontiguousarray(theta.T).reshape(len(prior), *log_likelihood.shape)
    result = Result(
        name=problem.name,
        draws=dict(zip(prior.names, columns, strict=True)),
        log_likelihood=log_likelihood,
        converged=not faults and not flaws,
        warnings=faults + flaws + warnings,
        diagnostics=state.diagnostics,
        calls=calls.total,
        failed_calls=calls.failed,
        settings={**asdict(plan), **limits, "finished": finished} | _model_settings(posterior),
        fingerprint=problem.fingerprint | {"models": None},
        backdrop=Backdrop.of(problem, normal_scores, team if predictions and not brief else None, plan.seed),
        predictions=predictions,
        refinement=problem.refinement,
        information=dict(zip(prior.names, map(_information, normal_scores.T), strict=True)),
        normalisation_error=prior.normalisation_error,
        versions=dict(versions()),
    )
    return result, flaws


def _review(problem: Problem, z: Floats, theta: Floats, calls: Calls) -> tuple[list[str], list[str]]:
    """Why these draws cannot be trusted however well they have mixed, and lesser warnings."""
    flaws, warnings = problem.review(theta)
    flaws += unreached_neck(problem.prior, z)
    if beyond := problem.prior.out_of_reach(z):
        flaws.append(f"The data push {quoted(beyond)} further into the prior's tail than can be computed.")
    # Where no call may fail, these are covariances far out in the prior. They matter only to a posterior near there.
    if calls.failed and (
        problem.rejects_failures or (np.abs(z) > FAR_OUT - 1).mean(axis=0).max() > NOTABLE_SHARE
    ):
        warnings.append(
            f"{calls.failed} of {calls.total} calls of the model failed, and count as zero likelihood in the "
            "posterior and in ln Z."
        )
    return flaws, warnings


def _missing_orders(state: State, sampled: Floats, names: Names) -> list[str]:
    if not (swapped := lopsided(state.settings.peaks.symmetries, sampled, state.diagnostics.least_ess)):
        return []
    return [
        f"Components can trade places, but the draws of {quoted(names[each] for each in swapped)} have only some "
        "of their orders, so ln Z is too low. Put the components in order with a constraint."
    ]


def _unsearched(doubts: Doubts, names: Names) -> list[str]:
    flaws = []
    if doubts.cut:
        flaws.append(
            "max_calls cut the search for modes short, so some may be missing. Raise it, to start afresh."
        )
    if doubts.unresolved:
        flaws.append(
            f"The likelihood oscillates in {quoted(names[each] for each in doubts.unresolved)} faster than the search "
            "for modes can resolve. Narrow the prior, or split it into ranges and average those as models."
        )
    return flaws


def _model_settings(posterior: Posterior | None) -> dict[str, int | str]:
    settings: dict[str, int | str] = {"matrix_ranks": (posterior and posterior.matrix_ranks) or 1}
    if posterior and posterior.model.likelihood:
        settings["likelihood"] = str(posterior.model.likelihood)
    return settings


def _misfit(predicted: Prediction, data: Data) -> list[str]:
    """A posterior can be sampled perfectly, and be that of a model which the data rule out."""
    pulls = float(np.sqrt((((data.y - predicted.mean) / np.hypot(data.sd, predicted.sd)) ** 2).mean()))
    if pulls < HOPELESS_PULLS + 2 / np.sqrt(len(data)) or any(term.prior for term in data.terms):
        return []
    return [
        f"The model misses the data by {pulls:.3g} sd on average, so the parameters' errors are too small. Check the "
        "units, the errors and the priors, or give the model a discrepancy."
    ]


def _information(z: Floats) -> float:
    """The divergence of a marginal from its prior, in bits. It is the same in z, where that is a standard normal."""
    # From the gaps between order statistics, wide enough to span the repeats of a chain that stays put.
    ordered, width = np.sort(z), max(int(np.sqrt(len(z))), 1)
    edges = np.unique(ordered[np.linspace(0, len(z) - 1, max(len(z) // width, 2) + 1).astype(int)])
    if len(edges) < 2:
        return np.inf
    shares = np.histogram(z, edges)[0] / len(z)
    entropy = -xlogy(shares, shares / np.diff(edges)).sum()
    return max(float(((z**2).mean() / 2 + np.log(2 * np.pi) / 2 - entropy) / np.log(2)), 0.0)


def _stored_predictions(posterior: Posterior, team: Team) -> int:
    """Fewer where each takes a dense matrix of its own, and none where a rank has no room for those."""
    if not needs_matrices(posterior):
        return STORED_PREDICTIONS
    size = len(posterior.data)
    if matrix_bytes(posterior, size) > bytes_a_rank(team) or posterior.general.solver.distributed:
        return 0
    return int(np.clip(PREDICTION_WORK / size**3, LEAST_PREDICTIONS, STORED_PREDICTIONS))


@cache
def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "h5py", "h5netcdf", "mpi4py")}
    return {"bandhpc": __version__, "python": platform.python_version(), **libraries}
