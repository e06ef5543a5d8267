"""The diagnostics against ArviZ and closed forms, and the verdict on traces with known faults."""

from dataclasses import replace

import arviz
import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from bandhpc.parallel.team import open_team
from bandhpc.sampling import diagnostics
from bandhpc.sampling.evidence import UNKNOWN, Estimate
from bandhpc.sampling.trace import Trace
from bandhpc.sampling.verdict import Earlier, diagnose


def autoregressive(rng, correlation, shape):
    """Stationary, with unit variance, along the last axis."""
    noise = rng.normal(size=shape)
    noise[..., 1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1.0], [1.0, -correlation], noise)


@pytest.mark.parametrize("seed", range(8))
def test_r_hat_and_ess_agree_with_arviz(seed):
    rng = np.random.default_rng(seed)
    series = autoregressive(rng, rng.uniform(0, 0.9), (rng.integers(2, 7), rng.integers(1000, 3000)))
    series = np.exp(series).round(2)  # skewed, and with ties
    halves = diagnostics.split(series)
    scores = diagnostics.normal_scores(halves)
    assert diagnostics.r_hat(halves, scores) == pytest.approx(arviz.rhat(series), abs=1e-9)
    assert diagnostics.effective_size(scores) == pytest.approx(arviz.ess(series), rel=0.02)
    assert diagnostics.tail_size(halves) == pytest.approx(
        arviz.ess(series, method="tail", prob=(0.05, 0.95)), rel=0.02
    )


@pytest.mark.parametrize("correlation", [-0.3, 0.0, 0.8])
def test_ess_of_an_autoregressive_series(correlation):
    series = autoregressive(np.random.default_rng(0), correlation, (40, 4, 5000))
    exact = 20000 * (1 - correlation) / (1 + correlation)
    assert diagnostics.effective_size(series).mean() == pytest.approx(exact, rel=0.05)


def trace_of(z, seed=0):
    """Of the posterior N(0, 1) with a flat likelihood, whose reference is exact: ln Z = 0."""
    scans, walkers, ladders = z.shape
    weights = np.random.default_rng(seed).normal(0, 1e-3, (2, scans, walkers, ladders))
    return Trace(z[..., None], np.zeros((scans, walkers + 1, ladders)), *weights, scans, 1, round_trips=100)


def shortfalls(trace, ess=1000, before=UNKNOWN, summit=np.inf):
    with open_team(None) as team:
        return " ".join(
            diagnose(trace, np.array([0.0, 1.0]), 4, team, Earlier(before, summit)).shortfalls(ess, ["a"])
        )


@pytest.fixture
def z():
    return np.random.default_rng(0).normal(size=(100, 8, 16))


def test_independent_draws_pass(z):
    assert shortfalls(trace_of(z)) == ""


def test_a_heavy_tail_needs_more_draws_up_to_a_limit(z):
    with open_team(None) as team:
        found = diagnose(trace_of(z), np.array([0.0, 1.0]), 4, team, Earlier())  # with an ESS of about 12,000
    assert replace(found, kurtosis=(300.0,)).shortfalls(5000) == []
    far = replace(found, kurtosis=(2000.0,))
    assert far.shortfalls(5000, ["a"]) == [
        'A light, far tail sets the sd of "a", and leaves it uncertain by 20%. Quote quantiles.'
    ]
    assert far.shortfalls(2000) == []


def test_a_chain_that_never_moved_fails(z):
    z[:, :, :4] = 0.1
    assert 'R-hat of "a"' in shortfalls(trace_of(z))


def test_chains_that_all_stand_still_fail(z):
    assert 'R-hat of "a" is inf' in shortfalls(trace_of(0 * z))


def test_chains_that_disagree_fail(z):
    z[:, :, :4] += 0.6
    assert "The chains disagree" in shortfalls(trace_of(z))


def test_a_drift_that_all_walkers_share_fails(z):
    assert "drifting" in shortfalls(trace_of(z + np.linspace(0, 0.4, 100)[:, None, None]))


def test_many_walkers_that_hardly_move_fail():
    slow = autoregressive(np.random.default_rng(0), 0.97, (128, 16, 100)).T
    assert "forgotten their start" in shortfalls(trace_of(slow), ess=100)


def test_walkers_that_only_trade_states_count_once(z):
    shared = np.repeat(z[:, :1], 8, axis=1)
    assert "bulk ESS" in shortfalls(trace_of(shared), ess=2500)
    assert shortfalls(trace_of(z), ess=2500) == ""


def test_a_ladder_that_nothing_crosses_fails(z):
    assert "a mode may have been missed" in shortfalls(replace(trace_of(z), round_trips=0))


def test_evidences_that_disagree_fail(z):
    trace = trace_of(z)
    shifted = {name: getattr(trace, name) + 1 for name in ("walker_log_weights", "draw_log_weights")}
    assert "by stepping stones" in shortfalls(replace(trace, **shifted))


def test_an_evidence_that_the_last_tuning_moved_fails(z):
    assert "moved from -0.50 to" in shortfalls(trace_of(z), before=Estimate(-0.5, 0.1))
    assert shortfalls(trace_of(z), before=Estimate(-0.3, 0.1)) == ""


def test_draws_that_go_deeper_into_a_funnel_than_before_or_than_the_reference_fail(z):
    trace = trace_of(z)
    heights = np.random.default_rng(0).random(trace.log_likelihood.shape)
    trace = replace(trace, log_likelihood=heights)
    assert "funnel" in shortfalls(trace, summit=0.97)
    assert "funnel" not in shortfalls(trace, summit=0.998)
    thin = replace(trace, walker_log_weights=2.0 * (trace.cold_log_likelihood > 0.99))
    assert "funnel" in shortfalls(thin, summit=0.998)


def test_normal_scores_are_those_of_scipys_ranks():
    values = np.random.default_rng(0).integers(0, 30, (3, 40)).astype(float)
    expected = stats.norm.ppf((stats.rankdata(values) - 3 / 8) / (values.size + 1 / 4))
    np.testing.assert_allclose(diagnostics.normal_scores(values).ravel(), expected)
