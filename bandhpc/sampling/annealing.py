"""Particles cool from the prior to the posterior, and lay out a first ladder on their way.

Particles are not resampled, so each mode keeps those that fell into it, and ladders start independently. Only
those that are trapped where there can be no mass are replaced.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import logsumexp

from bandhpc.core.arrays import Booleans, Floats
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
from bandhpc.sampling.first_rungs import Rung, in_proportion
from bandhpc.sampling.plan import Plan, Purpose
from bandhpc.sampling.settings import Settings
from bandhpc.sampling.target import Calls, Target

COOLING_LEAPFROGS = 8  # at most
HOPELESS, UNCOVERED = 12.0, 3.0  # nats
NEAR_ENOUGH = 0.8  # of a known rung's beta

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Particles:
    """Positions (steps, ladders, each ladder's particles, d) over the last few steps, and ln L at them."""

    z: Floats
    log_likelihood: Floats
    calls: Calls


def anneal(
    target: Target,
    plan: Plan,
    team: Team,
    first: Settings,
    particles: Particles,
    max_calls: int,
    known: Sequence[Rung],
) -> tuple[list[Rung], Calls]:
    """The whole ladder. It ends with the `known` rungs, if those fit on to the rest."""
    settings, calls, worth, log_normalisation = first, particles.calls, 0.0, 0.0
    rungs: list[Rung] = []
    while settings.betas[0] < 1:
        beta = float(settings.betas[0])
        hurried = calls.total >= max_calls or len(rungs) + len(known) + 2 >= ladder.MOST_RUNGS
        colder = (
            1.0 if hurried else ladder.next_beta(beta, particles.log_likelihood.ravel(), target.dimension)
        )
        if known and colder > NEAR_ENOUGH * known[0].settings.betas[0]:
            if _covers(known[0], particles):
                break
            known = []
        values = particles.log_likelihood
        log_normalisation += logsumexp((colder - beta) * values) - np.log(values.size)
        # The prior's mass is 1, so all that lies this far down holds at most exp(-HOPELESS) of the rung's.
        particles = _replaced(particles, colder * values[-1] < log_normalisation - HOPELESS)
        settings = _settings_at(colder, settings, particles, worth, target)
        steps = 2 if target.force else int(np.clip(0.6 / max(worth, 1e-3), 3, 3 + target.dimension))
        cool = partial(_cool, target, plan, team, settings, particles, len(rungs), steps)
        tiles, tallies = zip(*team.map(cool, bundles(target, plan, team)), strict=True)
        particles, tally = _joined(tiles), np.concatenate(tallies).sum(axis=0)
        calls += particles.calls
        worth, settings = float(worth_of_draws(tally)[0]), adapt_steps(settings, tally)
        # Two steps are too few to judge the share.
        settings = replace(settings, hamiltonian_share=first.hamiltonian_share)
        rungs.append(Rung(settings, particles.z[-1], particles.log_likelihood[-1]))
        logger.info("%sAnnealing: beta = %.3g after %d calls", target.label, colder, calls.total)
        report(f"{target.label}Annealing", f"beta = {colder:.3g}")
    return [*rungs, *known], calls


def _covers(rung: Rung, particles: Particles) -> bool:
    """Whether its reference reaches the particles. That of a spike does not, though it fits wherever it draws."""
    theirs, own = (
        rung.settings.betas[0] * values.ravel()
        + rung.settings.references.log_prior_over(np.concatenate(z)[None])[0]
        for z, values in ((particles.z[-1], particles.log_likelihood[-1]), (rung.z, rung.log_likelihood))
    )
    return bool(np.quantile(theirs, 0.75) < own.max() + UNCOVERED)


def _replaced(particles: Particles, lost: Booleans) -> Particles:
    """Copies stand for the `lost` ones (ladder, particle), from the same ladder if it has any others."""
    if lost.all():
        return particles
    places = np.arange(lost.size).reshape(lost.shape)
    everywhere = places[~lost]
    for ladder_, (own, gone) in enumerate(zip(places, lost, strict=True)):
        donors = np.roll(everywhere, -ladder_ * len(own)) if gone.all() else own[~gone]
        own[gone] = np.resize(donors, gone.sum())
    ladders, members = np.unravel_index(places, lost.shape)
    return replace(
        particles,
        z=particles.z[:, ladders, members],
        log_likelihood=particles.log_likelihood[:, ladders, members],
    )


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
    z = particles.z.reshape(-1, target.dimension)[in_proportion(weights)]
    return with_leapfrogs(
        adapt_shapes(replace(settings, betas=np.array([beta])), target, z, effective), COOLING_LEAPFROGS
    )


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
