"""What a result is shown against: its priors, its data and its emulator's errors."""

from dataclasses import dataclass

import numpy as np

from bandhpc.calibration.problem import Problem
from bandhpc.core.arrays import Floats
from bandhpc.emulation.emulator import Emulator
from bandhpc.models.posterior import Posterior
from bandhpc.parallel.team import Team
from bandhpc.sampling.plan import Purpose, stream

PRIOR_TASKS, PRIOR_DRAWS_A_TASK = 8, 16
BAND = (0.05, 0.95)


def drawn_at(z: Floats) -> Floats:
    """Points (Q, p) in z along which each prior is tabulated: over its bulk, and finely over these draws."""
    low, high = z.min(axis=0), z.max(axis=0)
    bulk = np.linspace(-4, 4, 81)[:, None] + 0 * low
    return np.sort(
        np.vstack([bulk, np.linspace(low - (high - low) / 4, high + (high - low) / 4, 60)]), axis=0
    )


@dataclass(frozen=True)
class Backdrop:
    """An array that does not apply has no entries."""

    prior_points: Floats  # (Q, p)
    prior_densities: Floats  # (Q, p)
    y: Floats
    sd: Floats
    groups: tuple[str, ...]
    prior_band: Floats  # (2, n): the central 90% of the predictions over the prior
    emulator_errors: Floats  # (n,): root mean squares in cross-validation
    validation: str
    emulator_coverage: Floats | None = None  # (n,): of its 95% intervals there

    @classmethod
    def of(cls, problem: Problem, normal_scores: Floats, team: Team | None, seed: int) -> Backdrop:
        """With a `team` it is collective, and calls the model for the band."""
        points, densities = problem.prior.marginal_curves(drawn_at(normal_scores))
        none, posterior = np.zeros(0), problem.posterior
        if posterior is None:
            return cls(points, densities, none, none, (), none, none, "")
        data, predictor, errors, validation = posterior.data, posterior.model.predictor, none, ""
        coverage = None
        if isinstance(predictor, Emulator):
            rmse, validation = predictor.validation.rmse, str(predictor.validation)
            measured = data.columns_in(predictor.observables, len(rmse), "the emulator")
            errors, coverage = rmse[measured], predictor.validation.coverage_by_observable[measured]
        band = _prior_band(posterior, team, seed) if team and len(posterior.model.prior) else none
        return cls(points, densities, data.y, data.sd, data.groups or (), band, errors, validation, coverage)


def _prior_band(posterior: Posterior, team: Team, seed: int) -> Floats:
    prior = posterior.model.prior
    z = np.split(
        prior.draw_scores(PRIOR_TASKS * PRIOR_DRAWS_A_TASK, stream(seed, Purpose.BACKDROP)), PRIOR_TASKS
    )
    with posterior.on(team):
        found = np.concatenate(team.map(lambda own: posterior.observer.predict(prior.theta(own)).mean, z))
    found = found[np.isfinite(found).all(axis=1)]
    return np.quantile(found, BAND, axis=0) if len(found) > PRIOR_DRAWS_A_TASK else np.zeros(0)
