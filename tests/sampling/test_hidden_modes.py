"""Modes that climbs from the prior do not find: those of a period, and those that only a replica meets."""

import numpy as np
import pytest
from posteriors import POSTERIORS
from scipy import stats
from scipy.special import ndtr

import bandhpc as bh
from bandhpc.sampling.search import Search
from bandhpc.sampling.sweeps import FIRST_POINTS, crests


def counting(function):
    def counted(z):
        counted.calls += len(z)
        return function(z)

    counted.calls = 0
    return counted


@pytest.mark.parametrize("fringes", [30, 300, 3000])
def test_a_sweep_finds_the_highest_of_many_fringes(fringes):
    def log_likelihood(z):
        offsets = ndtr(z[:, 1]) - 0.8
        return 20 * np.cos(2 * np.pi * fringes * offsets) + 50 / (1 + (fringes * offsets) ** 2) - z[:, 0] ** 2

    z, at_z = crests(log_likelihood, np.array([0.3, 0.0]), 5, 10**6)
    assert ndtr(z[0, 1]) == pytest.approx(0.8, abs=0.2 / fringes)
    assert z[:, 0] == pytest.approx(0.3)
    assert at_z == pytest.approx(log_likelihood(z))


@pytest.mark.parametrize("noise", [0.0, 0.1])
def test_a_smooth_likelihood_is_swept_only_once(noise):
    rng = np.random.default_rng(0)
    log_likelihood = counting(lambda z: rng.normal(-(z**2).sum(axis=1), noise))
    assert not len(crests(log_likelihood, np.zeros(3), 5, 10**6)[0])
    assert log_likelihood.calls == 3 * (FIRST_POINTS + 1)


def test_a_solvers_noise_on_a_far_plateau_is_no_oscillation():
    rng = np.random.default_rng(0)
    log_likelihood = counting(lambda z: -1e5 * np.tanh(20 * z[:, 0]) ** 2 * rng.normal(1, 2e-4, len(z)))
    assert not len(crests(log_likelihood, np.zeros(1), 5, 10**6)[0])


def test_a_sweep_of_pure_noise_keeps_to_its_calls():
    rng = np.random.default_rng(0)
    log_likelihood = counting(lambda z: rng.normal(0, 10, len(z)))
    crests(log_likelihood, np.zeros(3), 5, 2000)
    assert 1000 < log_likelihood.calls <= 2000


@pytest.mark.parametrize("seed", [1, 2])
def test_the_aliases_of_a_period_have_their_weights(seed):
    known = POSTERIORS["aliases-4"]
    result = bh.sample(known.log_likelihood, known.prior, seed=seed)
    assert result.converged
    for region in known.regions.values():
        assert region.holds(result.theta).mean() == pytest.approx(region.weight, abs=0.05)


def test_a_mode_that_the_search_has_lost_is_covered_once_a_replica_meets_it(monkeypatch):
    centres, sds, weights = np.array([[-0.5] * 3, [0.6] * 3]), np.array([0.03, 0.02]), np.array([0.97, 0.03])

    def log_likelihood(theta):
        terms = stats.norm.logpdf(theta[:, None], centres, sds[:, None]).sum(axis=2)
        return np.logaddexp.reduce(terms + np.log(weights), axis=1)

    def only_the_first(search, *draws):
        peaks, _ = whole(search, *draws)
        return peaks.take(peaks.z[:, 0] < 0), True

    whole = Search.from_draws
    monkeypatch.setattr(Search, "from_draws", only_the_first)
    for seed in range(3):
        result = bh.sample(log_likelihood, dict.fromkeys("abc", stats.uniform(-1, 2)), seed=seed)
        assert result.converged
        assert (result.theta[:, 0] > 0).mean() == pytest.approx(0.03, abs=0.015)
