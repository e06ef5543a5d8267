"""Hard posteriors with exact answers, each on a run of seeds."""

from functools import cache

import numpy as np
import pytest
from known import box
from posteriors import POSTERIORS, far_modes
from scipy import stats

import bandhpc as bh
from bandhpc.sampling import sampler

QUICK = [
    "ridge-10",
    "funnel-5",
    "flat",
    "sliver",
    "cut-peak",
    "wide-prior",
    "prior-tail",
    "ridge-2",
    "funnel-2",
    "ring",
    "lattice",
]


def sample(known, **options):
    return bh.sample(known.log_likelihood, known.prior, **options)


def assert_right(result, known):
    assert result.converged, result.warnings
    assert abs(result.log_evidence - known.log_evidence) <= 4.5 * result.log_evidence_error + 1e-9
    standard = (result.theta - known.mean) / known.sd
    in_regions = [region.holds(result.theta) - region.weight for region in known.regions.values()]
    for excess in (*standard.T, standard[:, 0] ** 2 - 1, *in_regions):
        assert abs(excess.mean()) < 4.5 * excess.std() / np.sqrt(result.diagnostics.least_ess)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("dimension", "light_sd", "heavy_sd"), [(1, 0.02, 0.5), (2, 0.05, 0.5), (2, 0.5, 0.02), (5, 0.2, 0.6)]
)
def test_far_modes_of_unequal_width_get_their_weights(dimension, light_sd, heavy_sd, seed):
    known = far_modes(dimension, light_sd, heavy_sd)
    assert_right(sample(known, seed=seed), known)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", QUICK)
def test_exact_answers(name, seed):
    assert_right(sample(POSTERIORS[name], seed=seed), POSTERIORS[name])


@cache
def many_runs():
    return [sample(POSTERIORS["cut-peak"], seed=seed) for seed in range(60)]


@pytest.mark.parametrize("estimator", ["evidence", "stepping_stones"])
def test_intervals_on_the_evidence_cover_as_they_claim(estimator):
    estimates = [getattr(result.diagnostics, estimator) for result in many_runs()]
    pulls = np.array([(each.value - POSTERIORS["cut-peak"].log_evidence) / each.error for each in estimates])
    assert (np.abs(pulls) < 1.96).sum() >= stats.binom(60, 0.95).ppf(0.001)
    assert 0.7 < np.sqrt((pulls**2).mean()) < 1.35


def test_the_reported_ess_matches_the_spread_over_seeds():
    runs = many_runs()
    spread = np.var([result.theta.mean(axis=0) for result in runs], axis=0, ddof=1)
    claimed = np.mean([result.theta.var(axis=0) / result.diagnostics.bulk_ess for result in runs], axis=0)
    assert 0.6 < (spread / claimed).mean() < 1.5


def test_a_deep_funnel_cut_short_is_not_called_converged():
    result = sample(POSTERIORS["funnel-10"], seed=0, ess=50, max_calls=30_000)
    assert not result.converged
    assert result.calls <= 30_000


def test_a_long_run_is_thinned_to_its_cap_and_stays_right(monkeypatch):
    monkeypatch.setattr(sampler, "MOST_DRAWS", 1)
    ring = POSTERIORS["ring"]
    result = sample(ring, seed=0, ess=2000, chains=3)
    assert_right(result, ring)
    assert result.log_likelihood.shape[0] == 3
    assert result.log_likelihood.size <= 8 * 2000
    np.testing.assert_allclose(result.log_likelihood.ravel(), ring.log_likelihood(result.theta))


def test_a_likelihood_that_is_zero_everywhere_is_refused():
    with pytest.raises(bh.InputError, match="zero at all"):
        bh.sample(lambda x: np.full(len(x), -np.inf), box(2, 1), seed=0)
