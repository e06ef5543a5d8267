import numpy as np
import pytest
from scipy import stats

import bandhpc as bh
from bandhpc.core.prior import Prior

FAMILIES = [
    stats.uniform(-3, 1e-9),
    stats.norm(1e9, 1e3),
    stats.beta(0.5, 0.5),
    stats.beta(2, 5),
    stats.gamma(0.3),
    stats.loguniform(1e-8, 1e4),
    stats.cauchy(),
    stats.lognorm(2.0),
    stats.truncnorm(1, 4),
    stats.triang(0.3),
]


@pytest.mark.parametrize("distribution", FAMILIES, ids=lambda each: each.dist.name)
def test_map_sends_a_standard_normal_to_the_prior(distribution):
    z = np.random.default_rng(0).uniform(-4, 4, (2000, 1))
    theta = Prior({"a": distribution}).theta(z)
    assert distribution.cdf(theta) == pytest.approx(stats.norm.cdf(z), abs=1e-6)


@pytest.mark.parametrize("distribution", FAMILIES[1:-1], ids=lambda each: each.dist.name)
def test_slope_is_the_ratio_of_the_densities(distribution):
    z = np.random.default_rng(0).uniform(-2.5, 2.5, (200, 1))
    theta, slope = Prior({"a": distribution}).theta_and_slope(z)
    assert slope == pytest.approx(stats.norm.pdf(z) / distribution.pdf(theta), rel=2e-3)


def test_a_force_follows_the_prior_beyond_its_table():
    z = np.repeat([[-50.0], [-12.3], [6.7], [20.0]], 2, axis=1).clip([-50, -37], None)
    theta, slope = Prior({"a": stats.norm(1, 2), "b": stats.lognorm(0.3)}).theta_and_slope(z)
    assert theta == pytest.approx(np.column_stack([1 + 2 * z[:, 0], np.exp(0.3 * z[:, 1])]), rel=1e-4)
    assert slope == pytest.approx(np.column_stack([np.full(4, 2), 0.3 * theta[:, 1]]), rel=0.01)


def test_far_tails_stay_finite_ordered_and_inside_the_bounds():
    z = np.repeat([[-30.0], [-9.0], [9.0], [12.0], [30.0]], 2, axis=1)
    theta = Prior({"a": stats.expon(), "b": stats.uniform()}).theta(z)
    assert theta[2:, 0] == pytest.approx(-stats.norm.logsf(z[2:, 0]))
    assert np.all((theta[:, 1] > 0) & (theta[:, 1] < 1))


def test_newer_scipy_distributions_are_the_same_prior():
    newer = Prior({"a": stats.Normal(mu=1.0, sigma=2.0), "b": stats.Uniform(a=1.0, b=3.0)})
    older = Prior({"a": stats.norm(1, 2), "b": stats.uniform(1, 2)})
    z = np.random.default_rng(0).standard_normal((50, 2))
    assert newer.theta(z) == pytest.approx(older.theta(z))
    assert newer.log_density(newer.theta(z)) == pytest.approx(older.log_density(older.theta(z)))


@pytest.mark.parametrize(
    "distribution",
    [(0, 1), stats.poisson(3), stats.uniform(1, 0), stats.norm([0, 1]), stats.norm(0, -1), stats.gamma],
)
def test_what_is_not_one_continuous_distribution_is_refused_by_name(distribution):
    with pytest.raises(bh.InputError, match='prior of "depth"'):
        Prior({"depth": distribution})
