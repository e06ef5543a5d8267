"""A calibration by someone else's method. Its draws are judged, stored and shown as the sampler's are."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.calibration.conclude import conclude
from bandhpc.calibration.jobs import OneModel
from bandhpc.calibration.problem import Problem
from bandhpc.calibration.result import Result
from bandhpc.core.arrays import Floats, as_floats, digest, require
from bandhpc.core.errors import InputError
from bandhpc.core.plugins import name_of
from bandhpc.core.predictor import describe_point
from bandhpc.parallel.team import Team
from bandhpc.sampling.evidence import Estimate
from bandhpc.sampling.plan import Plan
from bandhpc.sampling.state import State, state_of_draws
from bandhpc.sampling.target import CountedLikelihood
from bandhpc.simulation.fingerprint import function_fingerprint

LEAST_DRAWS = 8  # of a chain
POINTS_A_TASK = 256


@dataclass(frozen=True)
class Draws:
    """What a calibration method returns: theta (chain, draw, p), in the order of the posterior's `parameters`."""

    theta: ArrayLike
    log_evidence: float = np.nan
    log_evidence_error: float = np.nan


def refuse_beside_method(options: Mapping[str, object], *, several_models: bool) -> None:
    """`options` are those of `calibrate`, of which some are for the sampler alone."""
    if several_models or any(map(options.get, ("moves", "chains", "max_calls", "tiles"))):
        raise InputError("method: it takes one model, and none of moves, chains, max_calls and tiles.")


class ByMethod(OneModel):
    """`method(posterior, *, comm, seed, ess)` is called on every rank, and the first one's draws count."""

    def __init__(
        self, method: Callable[..., Any], problem: Problem, limits: Mapping[str, int], team: Team
    ) -> None:
        super().__init__(problem, limits, team)
        self._method, self._label, self._called = method, f'the method "{name_of(method)}"', False
        if problem.target.ranks or not len(problem.prior):
            raise InputError(f"method: {self._label} needs a model with parameters, that one rank evaluates.")

    def fingerprint(self) -> dict[str, Any]:
        options = sorted(self._method.keywords.items()) if isinstance(self._method, partial) else []
        code = function_fingerprint(self._method, values=False)["code"]
        return super().fingerprint() | {"method": digest(code, repr(options))}

    def start(self, plan: Plan) -> State:
        team = self._team
        self._called = True
        with team.in_groups(team.size):
            options = {
                "comm": team.group.comm if team.size > 1 else None,
                "seed": plan.seed,
                "ess": self._limits["ess"],
            }
            returned = self._method(self._problem.posterior, **options)
        draws = team.on_root(lambda: self._checked(returned))
        z, log_likelihood = self._evaluated(np.asarray(draws.theta))
        return state_of_draws(
            plan, z, log_likelihood, Estimate(draws.log_evidence, draws.log_evidence_error), team
        )

    def run(self, progress: State, keep: Callable[[State], None]) -> State:
        """A method cannot be continued, so a stored run that falls short is made again."""
        return progress if self._called else self.start(progress.plan)

    def satisfied(self, progress: State) -> bool:
        return not progress.diagnostics.mixing_shortfalls(self._limits["ess"])

    def conclude(self, progress: State, *, finished: bool) -> Result:
        faults = progress.diagnostics.mixing_shortfalls(self._limits["ess"], self._problem.prior.names)
        result = conclude(self._problem, progress, self._limits, self._team, faults, finished=finished)[0]
        note = f"The draws are from {self._label}. R-hat and ESS cannot show that it is exact, or has found every mode."
        return replace(
            result,
            warnings=[*result.warnings, note],
            fingerprint=self.fingerprint(),
            settings=result.settings | {"drawn_by": name_of(self._method)},
        )

    def _checked(self, returned: object) -> Draws:
        what, size = f"the draws of {self._label}", len(self._problem.prior)
        if not isinstance(returned, Draws):
            raise InputError(f"{what}: expected Draws(theta), but found {type(returned).__name__}.")
        theta = as_floats(returned.theta, what)
        if theta.ndim != 3 or theta.shape[0] < 2 or theta.shape[1] < LEAST_DRAWS or theta.shape[2] != size:
            raise InputError(
                f"{what}: expected shape (chain, draw, {size}), with 2 or more chains of {LEAST_DRAWS} or more draws, "
                f"but found {theta.shape}."
            )
        require(np.isfinite(theta), theta, what, "finite")
        return Draws(theta, float(returned.log_evidence), float(returned.log_evidence_error))

    def _evaluated(self, theta: Floats) -> tuple[Floats, Floats]:
        """The draws in the sampler's coordinates, and ln L. A chain that stays put is evaluated once."""
        prior = self._problem.prior
        points, where = np.unique(theta.reshape(-1, len(prior)), axis=0, return_inverse=True)
        with np.errstate(all="ignore"):
            scores, log_slopes = prior.scores_and_log_slopes(points)
        self._require_possible(points, np.isfinite(log_slopes).all(axis=1), "prior")
        z = prior.copula.independent(scores)
        tasks = np.split(z, range(POINTS_A_TASK, len(z), POINTS_A_TASK))
        values = np.concatenate(self._team.map(CountedLikelihood(self.targets[0]), tasks))
        self._require_possible(points, values > -np.inf, "posterior")
        return z[where].reshape(theta.shape), values[where].reshape(theta.shape[:2])

    def _require_possible(self, points: Floats, possible: Any, density: str) -> None:
        for point in points[~possible][:1]:
            place = describe_point(point, self._problem.prior.names)
            raise InputError(f"The {density} is zero at {place}, which {self._label} has drawn.")
