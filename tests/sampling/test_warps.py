"""Warps are found where draws are curved, funnel-shaped or heavy-tailed and nowhere else, and they can be undone."""

import numpy as np
import pytest
from scipy import stats

from bandhpc.sampling.squeezes import Squeezes
from bandhpc.sampling.warp_fit import fit_warp
from bandhpc.sampling.warps import Warps

DRAWS = 1000


def ridge(x):
    x[:, 3] = x[:, 1] ** 2 + 0.1 * x[:, 3]


def product(x):
    x[:, 0] = x[:, 2] * x[:, 4] + 0.1 * x[:, 0]


def chain(x):
    x[:, 1] = 0.5 * x[:, 0] ** 2 + 0.5 * x[:, 1]
    x[:, 2] = x[:, 1] ** 2 + 0.1 * x[:, 2]


def funnel(x):
    x[:, :-1] *= np.exp(x[:, -1:] / 2)


def tails(x):
    x[:, 2:] = np.sinh(1.5 * x[:, 2:])


def drawn(shape, seed):
    """Standard normals that are bent, in arbitrary units, and ln of the Jacobian of the way back."""
    rng = np.random.default_rng(seed)
    x, units = rng.standard_normal((DRAWS, 6)), np.exp(rng.normal(0, 3, 6))
    shape(x)
    return (x + rng.normal(0, 5, 6)) * units, -np.log(units).sum()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("shape", "squeeze"), [(ridge, 0.1), (product, 0.1), (chain, 0.05), (funnel, 1.0)])
def test_a_gaussian_under_the_fitted_warp_nearly_has_the_draws_entropy(shape, squeeze, seed):
    z, log_jacobian = drawn(shape, seed)
    entropy = 6 * stats.norm.entropy() + np.log(squeeze) - log_jacobian
    warp = fit_warp(z, DRAWS)
    w, logs = warp.forward(z[None])

    def gaussians(points):
        return 6 * stats.norm.entropy() + np.linalg.slogdet(np.cov(points.T))[1] / 2

    gap = gaussians(z) - entropy
    assert gap > 0.8
    assert gaussians(w[0]) - logs.mean() == pytest.approx(entropy, abs=0.2 * gap)


@pytest.mark.parametrize("shape", [ridge, product, chain, funnel, tails])
def test_a_warp_has_the_inverse_and_the_jacobian_that_it_claims(shape):
    z, _ = drawn(shape, 0)
    warps, sds = Warps.joined([Warps.none(1, 6), fit_warp(z, DRAWS)]), z.std(axis=0)
    points = z.mean(axis=0) + 2 * sds * np.random.default_rng(1).standard_normal((2, 20, 6))
    w, logs = warps.forward(points)
    np.testing.assert_allclose(w[0], points[0], rtol=1e-15)
    np.testing.assert_allclose(warps.back(w) / sds, points / sds, atol=1e-8)
    steps = [
        warps.forward(points + step)[0] - warps.forward(points - step)[0] for step in np.diag(1e-6 * sds)
    ]
    np.testing.assert_allclose(np.linalg.slogdet(np.stack(steps, axis=-1) / (2e-6 * sds))[1], logs, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_only_heavy_tails_are_squeezed_and_they_come_out_nearly_normal(seed):
    z, _ = drawn(tails, seed)
    squeezes = Squeezes.fitted(z, DRAWS)
    w = squeezes.forward(z[None])[0][0]
    np.testing.assert_allclose(w[:, :2], z[:, :2])
    assert stats.kurtosis(z[:, 2:]).min() > 5
    assert (np.abs(stats.kurtosis(w[:, 2:])) < stats.kurtosis(z[:, 2:]) / 5).all()


def two_widths(x):
    x *= np.where(np.arange(len(x)) % 3, 0.1, 1.0)[:, None]
    x[::3] += 30


def test_modes_of_unequal_width_are_not_warped():
    assert fit_warp(drawn(two_widths, 0)[0], DRAWS) is None


@pytest.mark.parametrize("shape", [funnel, ridge])
def test_only_a_narrowing_is_a_funnel(shape):
    z, _ = drawn(shape, 0)
    assert fit_warp(z, DRAWS).evens_a_funnel(z) == (shape is funnel)


@pytest.mark.parametrize("dimension", [2, 10, 40])
def test_correlated_gaussians_are_seldom_warped(dimension):
    rng = np.random.default_rng(dimension)
    samples = (
        rng.standard_normal((300, dimension)) @ rng.normal(size=(dimension, dimension)) for _ in range(10)
    )
    assert sum(fit_warp(z, len(z)) is not None for z in samples) <= 3


def test_a_funnel_s_slope_is_fitted_about_as_well_as_its_draws_allow():
    """The least variance for the slope of ln of a normal's sd is 1 / (2 n). A fit to logarithms has twice that."""
    errors = []
    for seed in range(150):
        z = np.random.default_rng(seed).standard_normal((DRAWS, 6))
        funnel(z)
        ends = np.zeros((2, 6))
        ends[:, -1] = [-1, 1]
        errors.append(np.diff(fit_warp(z, DRAWS).log_volumes(ends))[0] / 2 - 5 * 0.5)
    assert np.mean(np.square(errors)) < 1.4 * 5 / (2 * DRAWS)


@pytest.mark.parametrize("seed", range(3))
def test_a_ridge_is_widened_only_towards_its_ends(seed):
    z = np.random.default_rng(seed).standard_normal((DRAWS, 6))
    ridge(z)
    points = np.zeros((3, 6))
    points[:, 1] = [0, 1, 4]
    middle, near, far = fit_warp(z, DRAWS).log_volumes(points)
    assert near - middle < 0.05
    assert far - middle > 0.7
