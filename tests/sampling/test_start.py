"""What the start of a run makes of a Gaussian mode, of a spike, and of particles that are trapped."""

import numpy as np
import pytest
from posteriors import POSTERIORS

import bandhpc as bh
from bandhpc.parallel.team import open_team
from bandhpc.sampling import ladder
from bandhpc.sampling.evidence import UNKNOWN, bridge
from bandhpc.sampling.plan import Plan
from bandhpc.sampling.start import begin
from bandhpc.sampling.target import Target
from bandhpc.sampling.trace import Trace


def started(dimension, log_likelihood):
    with open_team(None) as team:
        return begin(Target(dimension, log_likelihood), Plan(0, 4, 8, 2), team, 10**6)


def test_a_gaussian_mode_gives_a_ladder_in_equilibrium_with_equal_distances():
    curvatures, centre = np.array([1e4, 30.0, 1e6]), np.array([1.0, -2.0, 0.5])

    def log_likelihood(z):
        return -((z - centre) ** 2) @ curvatures / 2

    ladders, tuned = started(3, log_likelihood)
    assert tuned
    betas, rng = ladders.settings.betas, np.random.default_rng(0)
    variances = 1 / (1 + betas[:, None, None] * curvatures)
    means = (1 - variances) * centre
    white = (ladders.replicas.z[1 : len(betas) + 1] - means) / np.sqrt(variances)
    assert white.std() == pytest.approx(1, abs=0.15)
    sds = log_likelihood(means + np.sqrt(variances) * rng.standard_normal((len(betas), 4000, 3))).std(axis=1)
    distances = np.diff(np.log(betas)) * np.convolve(betas * sds, [0.5, 0.5], "valid")
    assert distances == pytest.approx(ladder.RUNG_DISTANCE, rel=0.2)


def test_a_spike_that_fits_a_gaussian_does_not_hide_its_base():
    known = POSTERIORS["spike-10"]
    prior = bh.Prior(known.prior)
    ladders, tuned = started(10, lambda z: known.log_likelihood(prior.theta(z)))
    assert not tuned
    radii = np.linalg.norm(prior.theta(np.concatenate(ladders.replicas.z[-4:])), axis=1)
    assert (radii > 0.1).mean() > 0.3  # the base holds most of the mass


def test_no_walker_starts_in_a_trap_that_can_hold_no_mass():
    def log_likelihood(z):
        good = -((np.abs(z[:, 0]) - 0.2) ** 2 + z[:, 1] ** 2) * 200
        return np.where(np.abs(z).max(axis=1) < 1.2, good, -3000 - z[:, 0] ** 2)

    ladders, _ = started(2, log_likelihood)
    assert ladders.replicas.log_likelihood[-4:].min() > -50


def test_a_bridge_to_draws_that_come_nowhere_near_is_unknown():
    walkers = np.random.default_rng(0).normal(size=(12, 4, 8))
    assert bridge(Trace(walkers[..., None], walkers, walkers, walkers - 9000, 12, 1, 0)) is UNKNOWN
