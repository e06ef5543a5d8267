"""The suite's own answers: its moments, its draws, its likelihoods and its evidences must agree."""

import numpy as np
import pytest
from posteriors import POSTERIORS

COUNT = 50_000


def assert_zero_mean(values):
    assert np.all(np.abs(values.mean(axis=0)) <= 5 * values.std(axis=0) / np.sqrt(len(values)) + 1e-9)


def log_posterior(known, x):
    log_prior = sum(each.logpdf(column) for each, column in zip(known.prior.values(), x.T, strict=True))
    return log_prior + known.log_likelihood(x) - known.log_evidence


@pytest.mark.parametrize("name", POSTERIORS)
def test_draws_have_the_stated_moments_and_weights(name):
    known = POSTERIORS[name]
    x = known.draws(np.random.default_rng(0), COUNT)
    standard = (x - known.mean) / known.sd
    in_regions = [region.holds(x) - region.weight for region in known.regions.values()]
    assert_zero_mean(np.column_stack([standard, standard**2 - 1, *in_regions]))


@pytest.mark.parametrize("name", POSTERIORS)
def test_draws_follow_the_likelihood(name):
    """Detailed balance: from exact draws, Metropolis accepts as many steps uphill as downhill."""
    known, rng = POSTERIORS[name], np.random.default_rng(0)
    x = known.draws(rng, COUNT // 5)
    here = log_posterior(known, x)
    for size in (0.003, 0.03, 0.3):
        change = log_posterior(known, x + size * known.sd * rng.standard_normal(x.shape)) - here
        assert_zero_mean(np.sign(change) * np.exp(np.minimum(change, 0)))


@pytest.mark.parametrize("name", [name for name, known in POSTERIORS.items() if known.dimension == 2])
def test_the_evidence_normalises_the_posterior(name):
    known, rng = POSTERIORS[name], np.random.default_rng(0)
    low, high = known.mean - 2 * known.sd, known.mean + 2 * known.sd
    x = known.draws(rng, COUNT)
    masses = np.exp(log_posterior(known, rng.uniform(low, high, x.shape))) * np.prod(high - low)
    assert_zero_mean(masses - ((low < x) & (x < high)).all(axis=1))
