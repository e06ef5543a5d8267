"""The rungs of a run's first ladder, and how they become its settings and replicas."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bandhpc.core.arrays import Floats, Integers
from bandhpc.sampling.adaptation import with_leapfrogs
from bandhpc.sampling.replicas import Replicas
from bandhpc.sampling.settings import Settings
from bandhpc.sampling.target import Target

LEAST_WALKERS, MOST_WALKERS = 2, 8  # of a ladder
WALKERS_IN_ALL = 128
LEAST_SLOTS = 16


@dataclass(frozen=True)
class Rung:
    settings: Settings  # one row
    z: Floats  # (ladder, particle, d)
    log_likelihood: Floats


def in_proportion(weights: Floats) -> Integers:
    """As many indices as there are weights, each as often as its weight asks."""
    bounds = weights.cumsum()
    marks: Floats = (np.arange(len(weights)) + 0.5) * bounds[-1] / len(weights)
    return np.searchsorted(bounds, marks)


def first_ladder(rungs: Sequence[Rung], target: Target) -> tuple[Settings, Replicas]:
    settings = with_leapfrogs(Settings.stacked([rung.settings for rung in rungs]))
    z, log_likelihood = (
        np.array([rung.z for rung in rungs]),
        np.array([rung.log_likelihood for rung in rungs]),
    )
    return settings, _first_replicas(z, log_likelihood, target)


def _first_replicas(z: Floats, log_likelihood: Floats, target: Target) -> Replicas:
    """Each ladder takes its own particles: one for each warm rung, and several for the cold one."""
    rungs, ladders, particles = log_likelihood.shape
    # A wide plan has walkers enough, and gains more from shorter steps.
    walkers = min(max(rungs, 4), MOST_WALKERS, max(WALKERS_IN_ALL // ladders, LEAST_WALKERS))
    if target.force:  # an emulator spends its time in BLAS, which is at its best on batches of 16, 24, ...
        walkers = max(walkers + -(rungs - 1 + walkers) % 8, LEAST_SLOTS * (ladders <= 8) - (rungs - 1))
    rung = np.append(0, np.minimum(np.arange(rungs - 1 + walkers), rungs - 1))[:, None]
    particle = np.tile(np.arange(len(rung))[:, None] % particles, ladders)
    # The best particle stands for a narrow mode that few have found.
    best = log_likelihood[-1].argmax(axis=1)
    particle[-1] = np.where((particle[-walkers:] == best).any(axis=0), particle[-1], best)
    chosen = rung, np.arange(ladders), particle
    return Replicas(z[chosen], log_likelihood[chosen], np.zeros(particle.shape, dtype=bool))
