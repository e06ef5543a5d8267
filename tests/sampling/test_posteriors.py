"""Hard posteriors with exact answers, each on a run of seeds."""

from functools import cache

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import bandhpc as bh
from bandhpc.sampling import sampler


def normal(x, mean, sd):
    return (-(((x - mean) / sd) ** 2) / 2 - np.log(sd * np.sqrt(2 * np.pi))).sum(axis=-1)


def box(dimension, edge):
    return {f"x{i}": stats.uniform(-edge, 2 * edge) for i in range(dimension)}


def assert_right(result, log_evidence, quantity, mean):
    assert result.converged, result.warnings
    assert abs(result.log_evidence - log_evidence) <= 4.5 * result.log_evidence_error + 1e-9
    values = quantity(result.theta)
    assert abs(values.mean() - mean) < 4.5 * values.std() / np.sqrt(result.diagnostics.least_ess)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("dimension", "light_sd", "heavy_sd"), [(1, 0.02, 0.5), (2, 0.05, 0.5), (2, 0.5, 0.02), (5, 0.2, 0.6)]
)
def test_far_modes_of_unequal_width_get_their_weights(dimension, light_sd, heavy_sd, seed):
    def log_likelihood(x):
        return np.logaddexp(np.log(0.3) + normal(x, -5, light_sd), np.log(0.7) + normal(x, 5, heavy_sd))

    result = bh.sample(log_likelihood, box(dimension, 10), seed=seed)
    assert_right(result, -dimension * np.log(20), lambda x: x[:, 0] < 0, 0.3)


# ln L, the prior, ln Z, a quantity and its mean
PROBLEMS = {
    "flat": (lambda x: np.zeros(len(x)), box(3, 1), 0.0, lambda x: x[:, 0] ** 2, 1 / 3),
    "zero on 99% of the prior": (
        lambda x: np.where(x[:, 0] > 0.98, 0.0, -np.inf),
        box(2, 1),
        np.log(0.01),
        lambda x: x[:, 0],
        0.99,
    ),
    "cut through its peak": (
        lambda x: np.where(x[:, 0] > 0, normal(x, 0, 0.1), -np.inf),
        box(3, 1),
        np.log(0.5 / 8),
        lambda x: x[:, 0],
        0.1 * np.sqrt(2 / np.pi),
    ),
    "prior 1e4 times too wide": (
        lambda x: normal(x, 0, 1),
        box(3, 1e4),
        -3 * np.log(2e4),
        lambda x: x[:, 0] ** 2,
        1,
    ),
    "twelve sd into the prior's tail": (
        lambda x: normal(x, 15, 0.5),
        {"a": stats.norm(), "b": stats.norm()},
        2 * stats.norm(0, np.sqrt(1.25)).logpdf(15),
        lambda x: x[:, 0],
        12,
    ),
    "banana": (
        lambda x: normal(x[:, :1], 0, 1) + normal(x[:, 1:], x[:, :1] ** 2, 0.2),
        {"a": stats.uniform(-10, 50), "b": stats.uniform(-10, 50)},
        -2 * np.log(50),
        lambda x: x[:, 1],
        1,
    ),
    "funnel": (
        lambda x: normal(x[:, :1], 0, 1.5) + normal(x[:, 1:], 0, np.exp(x[:, :1] / 2)),
        box(2, 60),
        -2 * np.log(120),
        lambda x: x[:, 0] ** 2,
        2.25,
    ),
    "ring": (
        lambda x: normal(np.hypot(*x.T)[:, None], 2, 0.05),
        box(2, 5),
        np.log(4 * np.pi / 100),
        lambda x: x[:, 0] > 1,
        1 / 3,
    ),
    "25 modes": (
        lambda x: logsumexp(normal(x[..., None, None], np.arange(-4, 5, 2)[:, None], 0.05), axis=-1).sum(
            axis=1
        ),
        box(2, 5),
        np.log(25 / 100),
        lambda x: x[:, 0] > 3,
        0.2,
    ),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", PROBLEMS)
def test_exact_answers(name, seed):
    log_likelihood, prior, *answers = PROBLEMS[name]
    assert_right(bh.sample(log_likelihood, prior, seed=seed), *answers)


@cache
def many_runs():
    log_likelihood, prior, *_ = PROBLEMS["cut through its peak"]
    return [bh.sample(log_likelihood, prior, seed=seed) for seed in range(60)]


@pytest.mark.parametrize("estimator", ["evidence", "stepping_stones"])
def test_intervals_on_the_evidence_cover_as_they_claim(estimator):
    estimates = [getattr(result.diagnostics, estimator) for result in many_runs()]
    pulls = np.array([(each.value - np.log(0.5 / 8)) / each.error for each in estimates])
    assert (np.abs(pulls) < 1.96).sum() >= stats.binom(60, 0.95).ppf(0.001)
    assert 0.7 < np.sqrt((pulls**2).mean()) < 1.35


def test_the_reported_ess_matches_the_spread_over_seeds():
    runs = many_runs()
    spread = np.var([result.theta.mean(axis=0) for result in runs], axis=0, ddof=1)
    claimed = np.mean([result.theta.var(axis=0) / result.diagnostics.bulk_ess for result in runs], axis=0)
    assert 0.6 < (spread / claimed).mean() < 1.5


def test_a_deep_funnel_cut_short_is_not_called_converged():
    def log_likelihood(x):
        return normal(x[:, :1], 0, 1.5) + normal(x[:, 1:], 0, np.exp(x[:, :1] / 2))

    result = bh.sample(log_likelihood, box(10, 60), seed=0, ess=50, max_calls=200_000)
    assert not result.converged
    assert result.calls <= 200_000


def test_a_long_run_is_thinned_to_its_cap_and_stays_right(monkeypatch):
    monkeypatch.setattr(sampler, "MOST_DRAWS", 1)
    log_likelihood, prior, *answers = PROBLEMS["ring"]
    result = bh.sample(log_likelihood, prior, seed=0, ess=2000, chains=3)
    assert_right(result, *answers)
    assert result.log_likelihood.shape[0] == 3
    assert result.log_likelihood.size <= 8 * 2000
    np.testing.assert_allclose(result.log_likelihood.ravel(), log_likelihood(result.theta))


def test_a_likelihood_that_is_zero_everywhere_is_refused():
    with pytest.raises(bh.InputError, match="zero at all"):
        bh.sample(lambda x: np.full(len(x), -np.inf), box(2, 1), seed=0)
