"""The start of a run: particles cool from the prior to the posterior, and lay out a first ladder on their way.

No particle is resampled, so each mode keeps those that fell into it, and ladders start independently.
"""

import logging
from dataclasses import dataclass, replace
from functools import partial
from math import ceil

import numpy as np

from bandhpc.core.arrays import Floats, Integers
from bandhpc.core.errors import InputError
from bandhpc.parallel.team import Team
from bandhpc.sampling import ladder
from bandhpc.sampling.adaptation import (
    adapt_shapes,
    adapt_steps,
    first_settings,
    with_leapfrogs,
    worth_of_draws,
)
from bandhpc.sampling.moves import Mover
from bandhpc.sampling.plan import Plan, Purpose, stream
from bandhpc.sampling.replicas import Replicas
from bandhpc.sampling.settings import Settings
from bandhpc.sampling.target import Calls, CountedLikelihood, Target

MOST_PRIOR_BATCHES = 400
MOST_LEAPFROGS = 8

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Particles:
    """Positions (steps, ladders, each ladder's particles, d) over the last few steps, and ln L at them."""

    z: Floats
    log_likelihood: Floats
    calls: Calls


def anneal(target: Target, plan: Plan, team: Team, max_calls: int) -> tuple[Settings, Replicas, Calls]:
    particles = _draw_prior(target, plan, team)
    settings, calls, worth = first_settings(target), particles.calls, 0.0
    rungs: list[Settings] = []
    snapshots = []
    while settings.betas[0] < 1:
        beta = float(settings.betas[0])
        hurried = calls.total >= max_calls or len(rungs) + 2 >= ladder.MOST_RUNGS
        colder = (
            1.0 if hurried else ladder.next_beta(beta, particles.log_likelihood.ravel(), target.dimension)
        )
        settings = _settings_at(colder, settings, particles, worth, target)
        steps = 2 if target.force else int(np.clip(0.6 / max(worth, 1e-3), 3, 3 + target.dimension))
        cool = partial(_cool, target, plan, team, settings, particles, len(rungs), steps)
        tiles, tallies = zip(*team.map(cool, range(plan.tiles)), strict=True)
        particles, tally = _joined(tiles), np.sum(tallies, axis=0)
        calls += particles.calls
        worth, adapted = float(worth_of_draws(tally)[0]), adapt_steps(settings, tally)
        # Fresh draws would pull particles out of a narrow mode while it is still too hot to weigh much.
        settings = replace(
            adapted, fresh_shares=settings.fresh_shares, hamiltonian_share=settings.hamiltonian_share
        )
        rungs.append(adapted)
        snapshots.append((particles.z[-1], particles.log_likelihood[-1]))
        logger.info("Annealing: beta = %.3g after %d calls", colder, calls.total)
    return with_leapfrogs(Settings.stacked(rungs)), _first_replicas(snapshots), calls


def _draw_prior(target: Target, plan: Plan, team: Team) -> _Particles:
    """Prior draws where the likelihood is not zero."""
    wanted = max(128, 6 * target.dimension) * (1 if target.force else 2)
    shape = (plan.ladders, max(ceil(wanted / plan.ladders), 8))
    count = shape[0] * shape[1]

    def draw(batch: int, tile: int) -> _Particles:
        likelihood = CountedLikelihood(target)
        z = stream(plan.seed, Purpose.START, batch, tile).standard_normal(
            (1, count // plan.tiles, target.dimension)
        )
        return _Particles(z, likelihood(z), likelihood.calls)

    batches: list[_Particles] = []
    found = 0
    while found < count / 4 and len(batches) < MOST_PRIOR_BATCHES:
        batches.append(_joined(team.map(partial(draw, len(batches)), range(plan.tiles))))
        found += int(np.isfinite(batches[-1].log_likelihood).sum())
    drawn = _joined(batches)
    if not found:
        failed = f", where the model failed {drawn.calls.failed} times" if drawn.calls.failed else ""
        raise InputError(
            f"The likelihood is zero at all of {drawn.calls.total} draws from the prior{failed}. Check the "
            "model, or narrow the prior to where it is defined."
        )
    usable = np.flatnonzero(np.isfinite(drawn.log_likelihood))
    chosen = usable[np.arange(count) * len(usable) // count].reshape(shape)
    return _Particles(drawn.z[:, chosen], drawn.log_likelihood[:, chosen], drawn.calls)


def _settings_at(
    beta: float, settings: Settings, particles: _Particles, worth: float, target: Target
) -> Settings:
    """The moves for a colder rung, fitted to the particles as they would be weighted there."""
    log_likelihood = particles.log_likelihood.ravel()
    weights = np.exp((beta - settings.betas[0]) * (log_likelihood - log_likelihood.max()))
    # A floor keeps every particle's region in view, and the fit sound where a few would take all the weight.
    weights = weights / weights.mean() + 0.1
    steps = len(particles.z)
    effective = weights.sum() ** 2 / (weights**2).sum() * (1 + (steps - 1) * worth) / steps
    z = particles.z.reshape(-1, target.dimension)[_in_proportion(weights)]
    return with_leapfrogs(
        adapt_shapes(replace(settings, betas=np.array([beta])), target, z, effective), MOST_LEAPFROGS
    )


def _in_proportion(weights: Floats) -> Integers:
    bounds = weights.cumsum()
    marks: Floats = (np.arange(len(weights)) + 0.5) * bounds[-1] / len(weights)
    return np.searchsorted(bounds, marks)


def _cool(
    target: Target,
    plan: Plan,
    team: Team,
    settings: Settings,
    start: _Particles,
    rung: int,
    steps: int,
    tile: int,
) -> tuple[_Particles, Floats]:
    rng, likelihood = stream(plan.seed, Purpose.ANNEAL, rung, tile), CountedLikelihood(target)
    mover, ladders = Mover(settings, likelihood, target.force), plan.ladders_of(tile)
    z, log_likelihood = start.z[-1, ladders].copy(), start.log_likelihood[-1, ladders].copy()
    history = []
    for step in range(steps):
        team.safe_point()
        mover.step(z.reshape(1, -1, target.dimension), log_likelihood.reshape(1, -1), step, rng)
        history.append((z.copy(), log_likelihood.copy()))
    z, log_likelihood = (np.array(each) for each in zip(*history[(steps - 1) // 2 :], strict=True))
    return _Particles(z, log_likelihood, likelihood.calls), mover.tally


def _joined(parts: "tuple[_Particles, ...] | list[_Particles]") -> _Particles:
    return _Particles(
        np.concatenate([part.z for part in parts], axis=1),
        np.concatenate([part.log_likelihood for part in parts], axis=1),
        sum((part.calls for part in parts), Calls()),
    )


def _first_replicas(snapshots: list[tuple[Floats, Floats]]) -> Replicas:
    """Each ladder takes its own particles: one for each warm rung, and several for the cold one."""
    z, log_likelihood = (np.array(each) for each in zip(*snapshots, strict=True))
    rungs, ladders, particles = log_likelihood.shape
    walkers = min(max(rungs, 4), particles)
    rung = np.append(0, np.minimum(np.arange(rungs - 1 + walkers), rungs - 1))[:, None]
    particle = np.tile(np.arange(len(rung))[:, None] % particles, ladders)
    # The best particle stands for a narrow mode that few have found.
    best = log_likelihood[-1].argmax(axis=1)
    particle[-1] = np.where((particle[-walkers:] == best).any(axis=0), particle[-1], best)
    chosen = rung, np.arange(ladders), particle
    return Replicas(z[chosen], log_likelihood[chosen], np.zeros(particle.shape, dtype=bool))
