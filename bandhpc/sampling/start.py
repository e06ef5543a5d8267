"""The start of a run: draws from the prior, a search for modes among them, and a first ladder."""

import logging
from dataclasses import replace
from math import ceil, prod

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.parallel.progress import report
from bandhpc.parallel.team import Team
from bandhpc.sampling.adaptation import first_settings
from bandhpc.sampling.annealing import Particles, anneal
from bandhpc.sampling.first_rungs import Rung, first_ladder
from bandhpc.sampling.laplace import fit_mode, gaussian_rungs
from bandhpc.sampling.peak_search import MOST_PEAKS, find_peaks, merged
from bandhpc.sampling.peaks import Peaks
from bandhpc.sampling.plan import Plan, Purpose, stream
from bandhpc.sampling.relabelling import Order, holding, symmetries
from bandhpc.sampling.state import Ladders
from bandhpc.sampling.target import Calls, CountedLikelihood, Target

MOST_PRIOR_DRAWS = 100_000
POINTS_FOR_SYMMETRY = 32  # since a constraint may break it at only some
MOST_SEARCHES, MOST_IDLE_SEARCHES = 6, 2

logger = logging.getLogger(__name__)


def begin(target: Target, plan: Plan, team: Team, max_calls: int) -> tuple[Ladders, bool]:
    """The first ladders, and whether they need no tuning."""
    likelihood = _SharedLikelihood(target, plan, team)
    shape = plan.ladders, _particles_a_ladder(target, plan)
    particles = prod(shape)
    draws = max(min(512 * _effort(target), max_calls // 8), particles)
    z, at_z = _draw_prior(likelihood, target, plan, (draws, target.dimension), particles // 4)
    best = np.argsort(-at_z)[:POINTS_FOR_SYMMETRY]
    orders = symmetries(likelihood, target.kinds, z[best], at_z[best])
    peaks, worth_covering = _search(likelihood, target, z, at_z, max_calls, even_one=bool(orders))
    peaks = _with_copies(likelihood, peaks, orders)
    peaks = _with_copies(likelihood, _search_again(likelihood, target, plan, peaks, draws, max_calls), orders)
    logger.info("The search for modes found %d in %d calls", len(peaks.z), likelihood.calls.total)

    settings, rng = first_settings(target), stream(plan.seed, Purpose.START, 1)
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


def _effort(target: Target) -> int:
    """An emulator is smooth on the scale of its design, so its modes have wide basins or lie among its runs."""
    return 1 if target.force else 2 if target.dimension == 1 or target.dear else 8


def _particles_a_ladder(target: Target, plan: Plan) -> int:
    in_all = max(128, 6 * target.dimension) * (1 if target.force or target.dear else 2)
    return max(ceil(in_all / plan.ladders), 4)


def _search(
    likelihood: _SharedLikelihood, target: Target, z: Floats, at_z: Floats, max_calls: int, *, even_one: bool
) -> tuple[Peaks, bool]:
    """The modes that climbs from these prior draws reach, and whether tempering alone might miss one.

    With `even_one`, a lone mode is climbed to its top too.
    """
    dimension, best_drawn = target.dimension, at_z.max()
    starts = min(32 * _effort(target), max_calls // (16 * (dimension + 7)) + 1)
    most_steps = 12 if target.force else 12 + 3 * dimension
    if target.landmarks is not None:
        z, at_z = np.vstack([z, target.landmarks]), np.append(at_z, likelihood(target.landmarks))
    # Even a lone peak may be missed, if it towers over every draw from the prior.
    least = 1 if even_one or at_z.max() > best_drawn + dimension else 2
    peaks = find_peaks(likelihood, z, at_z, starts=starts, most_steps=most_steps, least_peaks=least)
    return peaks, len(peaks.z) >= least


def _search_again(
    likelihood: _SharedLikelihood, target: Target, plan: Plan, peaks: Peaks, draws: int, max_calls: int
) -> Peaks:
    """Where several modes were found, others were likely missed. So it goes on until searches stop adding any."""
    idle = 0
    for search in range(MOST_SEARCHES - 1):
        affordable = likelihood.calls.total < max_calls // 4 and not (target.force or target.dear)
        if not (
            affordable and len(peaks.z) < MOST_PEAKS and idle < min(len(peaks.z) - 1, MOST_IDLE_SEARCHES)
        ):
            break
        z = stream(plan.seed, Purpose.START, 2, search).standard_normal((draws, target.dimension))
        at_z = likelihood(z)
        if (allowed := at_z > -np.inf).any():
            found, _ = _search(likelihood, target, z[allowed], at_z[allowed], max_calls, even_one=True)
            more = merged(likelihood, [peaks, found])
            peaks, idle = more, 0 if len(more.z) > len(peaks.z) else idle + 1
    return peaks


def _with_copies(likelihood: _SharedLikelihood, peaks: Peaks, orders: tuple[Order, ...]) -> Peaks:
    """And all that these relabellings make of them, as far as those hold at the peaks too."""
    count = 0
    while (orders := holding(likelihood, orders, peaks.z, peaks.log_likelihood)) and len(peaks.z) > count:
        count, peaks = len(peaks.z), merged(likelihood, [peaks, *map(peaks.relabelled, orders)])
    return replace(peaks, symmetries=orders)


class _SharedLikelihood:
    """ln L at points of any leading shape, which every rank has. Each computes its tiles' share."""

    def __init__(self, target: Target, plan: Plan, team: Team) -> None:
        self._target, self._tiles, self._team = target, plan.tiles, team
        self.calls = Calls()

    def __call__(self, z: Floats) -> Floats:
        points = z.reshape(-1, z.shape[-1])
        values, calls = zip(
            *self._team.map(
                self._evaluate, np.array_split(points, self._target.batches(len(points), self._tiles))
            ),
            strict=True,
        )
        self.calls = sum(calls, self.calls)
        report(f"{self._target.label}Searching for modes", f"{self.calls.total} calls")
        return np.concatenate(values).reshape(z.shape[:-1])

    def _evaluate(self, points: Floats) -> tuple[Floats, Calls]:
        likelihood = CountedLikelihood(self._target)
        return likelihood(points), likelihood.calls


def _draw_prior(
    likelihood: _SharedLikelihood, target: Target, plan: Plan, batch: tuple[int, int], least: int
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
