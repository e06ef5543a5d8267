"""What the verdict knows of the tails."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from posteriors import POSTERIORS
from scipy import stats

import bandhpc as bh
from bandhpc.sampling.tails import kurtosis, tail_thinness
from bandhpc.sampling.target import Target
from bandhpc.sampling.trace import Trace
from bandhpc.sampling.verdict import Earlier

LEDGE, DROP = 2.0, 6.0


@pytest.mark.parametrize("unit", [1e-120, 1.0, 1e120])
def test_warm_rungs_show_a_plateau_that_the_cold_walker_has_not_seen(unit):
    """ln L drops beyond a ledge, where the parameter is far larger. Every rung has exact draws."""
    rng, betas, beyond = np.random.default_rng(0), np.array([0.0, 0.1, 0.3, 1.0]), stats.norm.sf(LEDGE)
    chances = beyond * np.exp(-DROP * betas) / (beyond * np.exp(-DROP * betas) + 1 - beyond)
    far = rng.random((4000, 4, 16)) < chances[:, None]
    far[:, -1] = False
    z = stats.norm.isf(np.where(far, rng.uniform(0, beyond, far.shape), rng.uniform(beyond, 1, far.shape)))
    log_likelihood, none = -DROP * far, np.zeros((4000, 1, 16))
    trace = Trace(z[:, -1:, :, None], log_likelihood, none, none, 4000, 1, 0)
    target = Target(1, np.asarray, parameters=lambda points: unit * (points > LEDGE))
    visits = SimpleNamespace(visited=z[..., None], at_visited=log_likelihood)
    exact = stats.bernoulli(chances[-1]).stats("k") + 3
    assert kurtosis(visits, betas, trace, target) == pytest.approx([exact], rel=0.1)


def test_kurtosis_is_that_of_the_parameters_and_not_of_the_samplers_coordinates():
    prior = {"flat": stats.uniform(), "peaked": stats.laplace()}
    result = bh.sample(lambda theta: np.zeros(len(theta)), prior, seed=1, ess=20_000)
    assert result.diagnostics.kurtosis == pytest.approx([1.8, 6.0], rel=0.3)


@pytest.mark.parametrize(("edge", "thin"), [(np.inf, True), (1.0, False)])
def test_weights_that_rise_into_a_tail_are_noticed_and_those_at_an_edge_are_not(edge, thin):
    z = np.random.default_rng(0).standard_normal((50, 8, 16, 2))
    z[..., 1] = np.minimum(z[..., 1], edge)
    weights = 2.0 * (z[..., 1] >= np.quantile(z[..., 1], 0.98))
    first, second = tail_thinness(Trace(z, weights, weights, weights, 50, 1, 0))
    assert first < 0.8
    assert second == pytest.approx(2.0) if thin else second < 0.8


def test_a_non_centred_hierarchy_reaches_the_tail_of_its_spread():
    known = POSTERIORS["scores-10"]
    far = np.quantile(known.draws(np.random.default_rng(0), 100_000)[:, 0], 0.97)
    shares = [
        (bh.sample(known.log_likelihood, known.prior, seed=seed).theta[:, 0] > far).mean() for seed in (1, 2)
    ]
    assert np.mean(shares) == pytest.approx(0.03, abs=0.012)


@pytest.mark.parametrize(
    ("tunings", "ess", "needed"), [(0, 1000, 1000), (1, 1000, 2000), (4, 100, 800), (4, 9000, 9000)]
)
def test_each_tuning_for_a_thin_tail_doubles_the_ess_that_is_needed(tunings, ess, needed):
    found = bh.sample(lambda theta: np.zeros(len(theta)), {"x": stats.norm()}, seed=1).diagnostics
    found = replace(found, walkers=1, before_tuning=Earlier(tail_tunings=tunings))
    enough, short = (
        replace(found, bulk_ess=np.full(1, 1.0 * size), tail_ess=np.full(1, 1.0 * size))
        for size in (needed, needed - 1)
    )
    assert not enough.shortfalls(ess)
    assert short.shortfalls(ess)


def test_an_sd_that_an_unvisited_plateau_sets_is_named_as_uncertain():
    """The plateau holds a ten-thousandth of the posterior, and most of its variance."""

    def log_likelihood(theta):
        return np.logaddexp(stats.norm.logpdf(theta[:, 0], 0, 0.001), np.log(1e-4 / 2))

    result = bh.sample(log_likelihood, {"place": stats.uniform(-1, 2), "other": stats.norm()}, seed=1)
    assert result.converged
    (warning,) = result.warnings
    assert 'sets the sd of "place"' in warning
