"""The start of a run: draws from the prior, a search for modes among them, and a first ladder."""

import logging
from dataclasses import replace
from math import ceil, prod

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.parallel.team import Team
from bandhpc.sampling.adaptation import first_settings
from bandhpc.sampling.annealing import Particles, anneal
from bandhpc.sampling.first_rungs import Rung, first_ladder
from bandhpc.sampling.laplace import fit_mode, gaussian_rungs
from bandhpc.sampling.plan import Plan, Purpose, stream
from bandhpc.sampling.search import Search
from bandhpc.sampling.shared_likelihood import SharedLikelihood
from bandhpc.sampling.state import Ladders
from bandhpc.sampling.target import Target

MOST_PRIOR_DRAWS = 100_000

logger = logging.getLogger(__name__)


def begin(target: Target, plan: Plan, team: Team, max_calls: int) -> tuple[Ladders, bool]:
    """The first ladders, and whether they need no tuning."""
    likelihood = SharedLikelihood(target, plan, team)
    shape = plan.ladders, _particles_a_ladder(target, plan)
    particles = prod(shape)
    search = Search(likelihood, target, plan, max_calls)
    z, at_z = _draw_prior(
        likelihood, target, plan, (max(search.draws, particles), target.dimension), particles // 4
    )
    peaks, worth_covering = search.from_draws(z, at_z)
    logger.info("The search for modes found %d in %d calls", len(peaks.z), likelihood.calls.total)

    settings, rng = replace(first_settings(target), doubts=search.doubts), stream(plan.seed, Purpose.START, 1)
    cold_end: list[Rung] = []
    tuned = False
    if len(peaks.z) == 1 and (fitted := fit_mode(likelihood, peaks, rng)):
        settings = replace(settings, peaks=fitted)
        cold_end, tuned = gaussian_rungs(likelihood, target, settings, shape, rng)
    elif worth_covering or len(peaks.z) > 1:
        settings = replace(settings, peaks=peaks)

    chosen = np.sort(np.arange(particles) % len(z)).reshape(1, *shape)
    hot = Particles(z[chosen], at_z[chosen], likelihood.calls)
    rungs, calls = anneal(target, plan, team, settings, hot, max_calls, cold_end)
    return Ladders(plan, *first_ladder(rungs, target), calls), tuned and rungs[-1] is cold_end[-1]


def _particles_a_ladder(target: Target, plan: Plan) -> int:
    in_all = max(128, 6 * target.dimension) * (1 if target.force or target.dear else 2)
    return max(ceil(in_all / plan.ladders), 4)


def _draw_prior(
    likelihood: SharedLikelihood, target: Target, plan: Plan, batch: tuple[int, int], least: int
) -> tuple[Floats, Floats]:
    """Prior draws where the likelihood is not zero, and its logarithm there."""
    rng = stream(plan.seed, Purpose.START)
    z, at_z = np.zeros((0, batch[1])), np.zeros(0)
    while len(z) < least and likelihood.calls.total < MOST_PRIOR_DRAWS:
        drawn = rng.standard_normal(batch)
        values = likelihood(drawn)
        z, at_z = np.concatenate([z, drawn[values > -np.inf]]), np.append(at_z, values[values > -np.inf])
    if not len(z):
        calls = likelihood.calls
        failed = (
            f", where the model failed {calls.failed} times. Last it {target.last_failure()}"
            if calls.failed
            else ""
        )
        raise InputError(
            f"The likelihood is zero at all of {calls.total} draws from the prior{failed}. Check the "
            "model, or narrow the prior to where it is defined."
        )
    return z, at_z
