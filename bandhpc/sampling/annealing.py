"""Particles cool from the prior to the posterior, and lay out a first ladder on their way.

No particle is resampled, so each mode keeps those that fell into it, and ladders start independently.
"""

import logging
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bandhpc.core.arrays import Floats, Integers
from bandhpc.parallel.progress import report
from bandhpc.parallel.team import Team
from bandhpc.sampling import ladder
from bandhpc.sampling.adaptation import (
    adapt_shapes,
    adapt_steps,
    with_leapfrogs,
    worth_of_draws,
)
from bandhpc.sampling.bundle import Bundle, bundles
from bandhpc.sampling.plan import Plan, Purpose
from bandhpc.sampling.replicas import Replicas
from bandhpc.sampling.settings import Settings
from bandhpc.sampling.target import Calls, Target

MOST_LEAPFROGS = 8
LEAST_WALKERS, MOST_WALKERS = 2, 8  # of a ladder
WALKERS_IN_ALL = 128

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Particles:
    """Positions (steps, ladders, each ladder's particles, d) over the last few steps, and ln L at them."""

    z: Floats
    log_likelihood: Floats
    calls: Calls


def anneal(
    target: Target, plan: Plan, team: Team, first: Settings, particles: Particles, max_calls: int
) -> tuple[Settings, Replicas, Calls]:
    settings, calls, worth = first, particles.calls, 0.0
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
        tiles, tallies = zip(*team.map(cool, bundles(target, plan, team)), strict=True)
        particles, tally = _joined(tiles), np.concatenate(tallies).sum(axis=0)
        calls += particles.calls
        worth, settings = float(worth_of_draws(tally)[0]), adapt_steps(settings, tally)
        settings = replace(
            settings, hamiltonian_share=first.hamiltonian_share
        )  # two steps are too few to judge it
        rungs.append(settings)
        snapshots.append((particles.z[-1], particles.log_likelihood[-1]))
        logger.info("%sAnnealing: beta = %.3g after %d calls", target.label, colder, calls.total)
        report(f"{target.label}Annealing", f"beta = {colder:.3g}")
    return with_leapfrogs(Settings.stacked(rungs)), _first_replicas(snapshots, target), calls


def _settings_at(
    beta: float, settings: Settings, particles: Particles, worth: float, target: Target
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
    start: Particles,
    rung: int,
    steps: int,
    tiles: range,
) -> tuple[Particles, Floats]:
    bundle = Bundle(target, plan, tiles, Purpose.ANNEAL, rung)
    mover, ladders, shape = bundle.mover(settings), bundle.ladders, (len(tiles), -1)
    z, log_likelihood = start.z[-1, ladders].copy(), start.log_likelihood[-1, ladders].copy()
    history = []
    for step in range(steps):
        team.safe_point()
        mover.step(z.reshape(*shape, target.dimension), log_likelihood.reshape(shape), step, bundle.rng)
        history.append((z.copy(), log_likelihood.copy()))
    z, log_likelihood = (np.array(each) for each in zip(*history[(steps - 1) // 2 :], strict=True))
    return Particles(z, log_likelihood, bundle.counted.calls), bundle.tallies(mover)


def _joined(parts: tuple[Particles, ...]) -> Particles:
    return Particles(
        np.concatenate([part.z for part in parts], axis=1),
        np.concatenate([part.log_likelihood for part in parts], axis=1),
        sum((part.calls for part in parts), Calls()),
    )


def _first_replicas(snapshots: list[tuple[Floats, Floats]], target: Target) -> Replicas:
    """Each ladder takes its own particles: one for each warm rung, and several for the cold one."""
    z, log_likelihood = (np.array(each) for each in zip(*snapshots, strict=True))
    rungs, ladders, particles = log_likelihood.shape
    # A wide plan has walkers enough, and gains more from shorter steps.
    walkers = min(max(rungs, 4), MOST_WALKERS, max(WALKERS_IN_ALL // ladders, LEAST_WALKERS))
    if target.force:  # an emulator spends its time in BLAS, which is at its best on batches of eight
        walkers += -(rungs - 1 + walkers) % 8
    rung = np.append(0, np.minimum(np.arange(rungs - 1 + walkers), rungs - 1))[:, None]
    particle = np.tile(np.arange(len(rung))[:, None] % particles, ladders)
    # The best particle stands for a narrow mode that few have found.
    best = log_likelihood[-1].argmax(axis=1)
    particle[-1] = np.where((particle[-walkers:] == best).any(axis=0), particle[-1], best)
    chosen = rung, np.arange(ladders), particle
    return Replicas(z[chosen], log_likelihood[chosen], np.zeros(particle.shape, dtype=bool))
