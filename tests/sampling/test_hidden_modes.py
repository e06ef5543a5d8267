"""Modes that climbs from the prior do not find: those of a period, and those that only a replica meets."""

from functools import partial

import numpy as np
import pytest
from posteriors import POSTERIORS
from scipy import stats
from scipy.special import ndtr

import bandhpc as bh
from bandhpc.sampling.discovery import _within_reach
from bandhpc.sampling.search import Search
from bandhpc.sampling.sweeps import FIRST_POINTS, sweep
from bandhpc.sampling.trace import Trace


def counting(function):
    def counted(z):
        counted.calls += len(z)
        return function(z)

    counted.calls = 0
    return counted


@pytest.mark.parametrize("fringes", [30, 300, 3000])
@pytest.mark.parametrize("crowding", [1, 100])
def test_a_sweep_finds_the_highest_of_many_fringes(fringes, crowding):
    """With crowding they lie as they do under a uniform prior on a period, and the highest is among the densest."""

    def place(z):
        return ndtr(z) if crowding == 1 else 1 / (1 + crowding * ndtr(z))

    def log_likelihood(z):
        offsets = fringes * (place(z[:, 1]) - 0.8)
        return 20 * np.cos(2 * np.pi * offsets) + 50 / (1 + offsets**2) - z[:, 0] ** 2

    line = sweep(log_likelihood, np.array([0.3, 0.0]), 1, 10**6)
    assert place(line.crests[line.at_crests.argmax()]) == pytest.approx(0.8, abs=0.2 / fringes)
    assert not line.cut
    assert not line.unresolved


def ripples(z):
    """Noise that is the same at each call, as a solver's is."""
    return np.sin(1e6 * z[:, 0])


@pytest.mark.parametrize(
    "function",
    [
        lambda z: -(z[:, 0] ** 2),
        lambda z: 0.1 * ripples(z) - z[:, 0] ** 2,
        lambda z: -1e5 * np.tanh(20 * z[:, 0]) ** 2 * (1 + 3e-4 * ripples(z)),
        lambda z: np.array([np.random.default_rng(list(each.tobytes())).normal(0, 3) for each in z]),
        lambda z: np.where(ripples(z) > 0.5, -np.inf, -100 * z[:, 0] ** 2),
    ],
    ids=["smooth", "noisy", "noisy plateau", "random", "failing now and then"],
)
def test_a_line_that_does_not_oscillate_is_not_refined(function):
    log_likelihood = counting(function)
    assert not len(sweep(log_likelihood, np.zeros(1), 0, 10**6).crests)
    assert log_likelihood.calls <= FIRST_POINTS + 3


def test_a_likelihood_that_cannot_be_resolved_is_not_converged():
    prior = {"fast": stats.uniform(), "slow": stats.norm()}
    result = bh.sample(lambda theta: 2 * ripples(theta), prior, seed=1, ess=100)
    assert not result.converged
    assert any('oscillates in "fast" faster' in each for each in result.warnings)


def test_a_search_that_max_calls_cut_short_is_not_converged_and_is_made_again(tmp_path):
    known = POSTERIORS["aliases-4"]
    sample = partial(bh.sample, known.log_likelihood, known.prior, seed=2, ess=100)
    for _ in range(2):
        cut = sample(max_calls=30_000, output=tmp_path / "run.nc")
        assert not cut.converged
        assert any("cut the search for modes short" in each for each in cut.warnings)
    again = sample(output=tmp_path / "run.nc")
    assert again.converged
    assert np.array_equal(again.theta, sample().theta)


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


@pytest.mark.parametrize(("place", "reached"), [(0.1, True), (2.0, False)])
def test_a_bump_is_within_a_trajectorys_reach_and_a_far_mode_is_not(place, reached):
    def log_likelihood(z):
        return np.logaddexp(*(-((z - centre) ** 2).sum(axis=-1) / (2 * 0.1**2) for centre in (0, place)))

    z = np.random.default_rng(0).normal(0, 0.1, (20, 4, 8, 3))
    trace = Trace(z, log_likelihood(z), np.vecdot(z, z), np.zeros(z.shape[:3]), 20, 1, 0)
    assert _within_reach(log_likelihood, np.full((1, 3), place), trace) == reached
