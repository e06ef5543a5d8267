"""Posterior predictive checks: would the fitted model make data like those that were measured?"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import stats
from scipy.special import logsumexp, ndtri_exp

from bandhpc.calibration.predict import draws_for
from bandhpc.calibration.result import Result
from bandhpc.calibration.summaries import table_lines
from bandhpc.core.arrays import Floats, Integers, digest, whole_number
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.names import rows_by_group
from bandhpc.models.model import Model
from bandhpc.models.posterior import Posterior
from bandhpc.parallel.launch import Communicator
from bandhpc.parallel.team import open_team
from bandhpc.sampling.plan import Purpose, stream
from bandhpc.solvers.constant import ConstantSolver

WHOLE = "all"
LARGEST = 10_000  # correlated observables, whose covariance each rank builds whole


@dataclass(frozen=True)
class GroupTension:
    size: int
    chi_squared: float  # its mean over the posterior
    p_value: float  # the chance that replicated data fit worse than the measured ones
    sigmas: float  # that chance as a two-sided normal deviation


@dataclass(frozen=True)
class Tension:
    whole: GroupTension
    groups: dict[str, GroupTension]
    pulls: Floats  # (n,): each mean residual, in its total sds

    def summary(self) -> str:
        return "\n".join(table_lines(self.rows()))

    def rows(self) -> list[list[str]]:
        rows = [
            [name, str(each.size), f"{each.chi_squared:.1f}", f"{each.p_value:.2g}", f"{each.sigmas:.1f}"]
            for name, each in (*self.groups.items(), (WHOLE, self.whole))
        ]
        return [["group", "values", "chi-squared", "p", "sigmas"], *rows]


def tension(
    result: Result, model: Model, data: Data, *, draws: int = 200, comm: Communicator | None = None
) -> Tension:
    """The misfit of the data and of each of their `groups`, under W + V + Sigma(theta). Collective.

    The data are used twice, to fit and to check, so a p-value is rarely extreme unless something is wrong.
    """
    with open_team(comm) as team:
        if not isinstance(result, Result):
            raise InputError(
                f"tension: expected one model's result, such as result.models[name], but found {result!r}."
            )
        posterior = Posterior(model, data)
        if posterior.law:
            raise InputError("tension: only a Gaussian likelihood has a chi-squared.")
        if result.fingerprint["data"] != data.fingerprint():
            raise InputError(f'data: expected those that "{result.name}" was fitted to.')
        theta = stream(result.seed, Purpose.PREDICT).permutation(draws_for(result, posterior))
        theta = theta[: whole_number(draws, "draws", least=1)]
        team.require_same({"the draws": digest(theta)})

        groups = rows_by_group(data.groups or ())
        sets = [np.arange(len(data)), *groups.values()]
        with posterior.on(team):
            misfits = team.map(partial(_misfits, posterior, sets), theta[:, None], label="Checking")
        squares, pulls = map(np.array, zip(*misfits, strict=True))
        whole, *parts = (_tension(len(rows), own) for rows, own in zip(sets, squares.T, strict=True))
        return Tension(whole, dict(zip(groups, parts, strict=True)), pulls.mean(axis=0))


def _misfits(posterior: Posterior, sets: Sequence[Integers], point: Floats) -> tuple[Floats, Floats]:
    """At one point (1, p): the chi-squared of each set of rows, and every value's pull."""
    prediction, size = posterior.observer.predict(point[:, : len(posterior.model.prior)]), len(posterior.data)
    parts = posterior.general.covariance_at(point, prediction)[0]
    if size > LARGEST and (parts.blocks or parts.columns):
        raise InputError(f"tension takes up to {LARGEST} correlated values, but there are {size}.")
    whole, residuals = parts.whole(size), posterior.data.y - prediction.mean
    squares = [(ConstantSolver(whole.select(rows)).whiten(residuals[:, rows]) ** 2).sum() for rows in sets]
    return np.array(squares), residuals[0] / np.sqrt(whole.diagonal())


def _tension(size: int, squares: Floats) -> GroupTension:
    # Beyond the reach of a float, the leading term of the tail will do.
    logs = stats.chi2.logsf(squares, size)
    logs = np.where(np.isfinite(logs), logs, np.log(2) + stats.chi2.logpdf(squares, size))
    log_p = min(float(logsumexp(logs) - np.log(len(squares))), 0.0)
    return GroupTension(
        size, float(squares.mean()), float(np.exp(log_p)), float(abs(ndtri_exp(log_p - np.log(2))))
    )
