"""Log and square-root outputs, against quadrature and the dense formula."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from problems import unit_prior, wave_runs, waves
from scipy import stats

import bandhpc as bh
from bandhpc.emulation.latent import Latent
from bandhpc.emulation.transforms import Transforms
from bandhpc.models.emulated import review

PRIOR, TRUE = unit_prior("a", "b"), np.array([[0.4, 0.6]])
THETA, LOGS = wave_runs(40)
NAMES = [f"v2[{each} {each + 5}]" for each in range(4)] + [f"dN{each}" for each in range(4)]


def noisy_emulator(size, noise, transform="log"):
    """Of `size` positive outputs with this relative noise, and the true ones at TRUE."""
    theta, logs = wave_runs(60, observables=size)
    outputs = np.exp(logs + noise * np.random.default_rng(0).standard_normal(logs.shape))
    return bh.emulate(bh.Runs(theta, outputs), transform=transform), np.exp(waves(TRUE, size)[0])


def dense_log_likelihood(emulator, data, theta):
    found = emulator.predict(theta)
    pairs = zip(found.mean, found.cov, strict=True)
    return np.array([stats.multivariate_normal(mean, data.cov + cov).logpdf(data.y) for mean, cov in pairs])


@pytest.fixture(scope="module")
def small():
    return noisy_emulator(8, 0.03, ["log"] * 4 + ["sqrt"] * 3 + ["none"])


@pytest.fixture(scope="module")
def large():
    return noisy_emulator(90, 0.03, ["log"] * 50 + ["sqrt"] * 30 + ["none"] * 10)


def test_moments_are_those_of_quadrature_for_every_pair_of_transforms():
    rng, kinds = np.random.default_rng(0), ("log", "sqrt", "none") * 2
    means, basis, dropped = rng.uniform(0.5, 2, (1, 6)), *np.hsplit(0.4 * rng.standard_normal((6, 3)), [2])
    sds, root = np.array([[0.7, 1.2]]), np.array([[1, 0], [0.6, 0.8]])
    latent = Latent(means, basis, sds, root, dropped, np.zeros(6), Transforms.named(kinds))
    nodes, weights = np.polynomial.hermite_e.hermegauss(24)
    weights = np.prod(list(product(weights / weights.sum(), repeat=3)), axis=1)
    z = means + np.array(list(product(nodes, repeat=3))) @ np.hstack([basis * sds @ root, dropped]).T
    y = np.where(np.array(kinds) == "log", np.exp(z), np.where(np.array(kinds) == "sqrt", z**2, z))
    found, expected = latent.gaussian(), np.cov(y.T, aweights=weights, bias=True)
    assert found.mean[0] == pytest.approx(weights @ y)
    assert found.cov[0] == pytest.approx(expected)
    assert found.sd[0] ** 2 == pytest.approx(np.diagonal(expected))
    assert found.select(np.array([4, 0])).cov[0] == pytest.approx(expected[np.ix_([4, 0], [4, 0])])

    many = replace(latent, means=means.repeat(40_000, 0), sds=sds.repeat(40_000, 0), loose=np.full(6, 0.05))
    draws, found = many.draw(rng), many.gaussian()
    assert (found.mean + draws)[:, [0, 1, 3, 4]].min() >= 0
    assert draws.std(axis=0) == pytest.approx(found.sd[0], rel=0.08)


@pytest.mark.parametrize(("kind", "back"), [("log", np.exp), ("sqrt", lambda z: (z + 1.2) ** 2)])
def test_transform_recovers_the_simple_function_behind_the_outputs(kind, back):
    new, truth = wave_runs(100, seed=1)
    emulator = bh.emulate(bh.Runs(THETA, back(LOGS)), transform=kind)
    assert emulator.components == 3
    assert emulator.predict(new).mean == pytest.approx(back(truth), rel=0.05)
    assert emulator.validation.rmse.max() < 0.05


@pytest.mark.parametrize("kind", ["log", "sqrt"])
def test_known_noise_is_carried_through_without_bias(kind):
    rng = np.random.default_rng(0)
    noisy = 2.0 * rng.gamma(25, 1 / 25, (200_000, 1))
    transforms = Transforms.named((kind,))
    z, variances = transforms.of_noisy(noisy, noisy**2 / 25)
    assert transforms.back(z.mean(axis=0)) == pytest.approx(2.0, rel=0.003)
    assert variances.mean() == pytest.approx(z.var(), rel=0.05)


def test_likelihood_is_the_dense_formula_for_few_data_or_correlated_ones(small, large):
    points = np.random.default_rng(0).uniform(size=(5, 2))
    for (emulator, y), correlation in ((small, 0.0), (large, 0.5)):
        data = bh.Data(y, cov=0.02**2 * np.outer(y, y) * (np.eye(len(y)) + correlation))
        found = bh.Posterior(bh.Model(emulator, PRIOR), data).log_likelihood(points)
        assert found == pytest.approx(dense_log_likelihood(emulator, data, points), rel=1e-9)


def test_shortcut_for_many_data_factors_nothing_and_is_near_the_dense_formula(large):
    emulator, y = large
    data, points = bh.Data(y, sd=0.02 * y), TRUE + 0.02 * np.random.default_rng(0).standard_normal((20, 2))
    posterior = bh.Posterior(bh.Model(emulator, PRIOR), data)
    expected = dense_log_likelihood(emulator, data, points)
    assert np.ptp(expected) > 5
    assert posterior.log_likelihood(points) == pytest.approx(expected, abs=0.03)
    assert posterior.general.solver.factorisations == 0
    assert "first order" not in str(review(posterior.observer, emulator, points))


def test_shortcut_that_is_too_coarse_is_reported():
    theta, logs = wave_runs(40, observables=90)
    shifts = 0.6 * np.random.default_rng(0).standard_normal((40, 1)) * np.linspace(-1, 1, 90)
    emulator, y = bh.emulate(bh.Runs(theta, np.exp(logs + shifts)), transform="log"), np.exp(logs[0])
    posterior = bh.Posterior(bh.Model(emulator, PRIOR), bh.Data(y, sd=0.01 * y))
    assert "first order" in str(review(posterior.observer, emulator, theta))


@pytest.mark.parametrize("which", ["small", "large"])
def test_calibration_has_a_force_and_agrees_with_quadrature(which, request):
    emulator, y = request.getfixturevalue(which)
    data, model = bh.Data(y, sd=0.2 * y), bh.Model(emulator, PRIOR)
    posterior, grid = bh.Posterior(model, data), np.array(list(product(np.arange(0.5, 50) / 50, repeat=2)))
    weights = np.exp(posterior.log_likelihood(grid))
    assert posterior.target().force
    result = bh.calibrate(model, data, seed=1, ess=400)
    assert result.log_evidence == pytest.approx(np.log(weights.mean()), abs=4 * result.log_evidence_error)
    assert np.all(
        np.abs(result.theta.mean(axis=0) - weights @ grid / weights.sum()) < 0.2 * result.theta.std(0)
    )
    assert bh.predict(result, model, data).mean == pytest.approx(y, rel=0.1)


def test_mixing_takes_the_matched_moments(small):
    emulator, y = small
    data, own = bh.Data(y, sd=0.1), emulator.predict(TRUE)
    emulated = bh.Model(emulator, PRIOR, name="emulated", discrepancy=bh.Discrepancy(sd=0.1))
    mixture = bh.mix([emulated, bh.Model(y + 0.1, name="table", discrepancy=bh.Discrepancy(sd=0.2))])
    expected = stats.multivariate_normal(
        0.8 * own.mean[0] + 0.2 * (y + 0.1), data.cov + 0.008 * np.eye(8) + 0.64 * own.cov[0]
    )
    posterior = bh.Posterior(mixture, data)
    assert posterior.log_likelihood(TRUE) == pytest.approx(expected.logpdf(y))
    assert posterior.target().force


def test_negative_measurements_and_points_far_outside_the_design_give_finite_likelihoods():
    data = bh.Data(np.linspace(-1, 3, 8), sd=1.0)
    emulator = bh.emulate(bh.Runs(THETA, np.exp(6 * LOGS)), data=data, transform="log")
    posterior = bh.Posterior(bh.Model(emulator, dict.fromkeys("ab", stats.norm(0, 100))), data)
    assert np.isfinite(posterior.log_likelihood([[0.5, 0.5], [0.1, 3.0], [300.0, -300.0]])).all()


def test_observables_are_picked_by_name_pattern_or_group_and_later_keys_win():
    runs = bh.Runs(THETA, np.exp(LOGS), observables=NAMES)
    data = bh.Data(np.ones(3), sd=0.1, names=["dN3", "dN0", "v2[1 6]"], groups=["late", "early", "late"])
    transform = {"v2[*": "sqrt", "v2[0 5]": "none", "late": "LOG"}
    emulator = bh.emulate(runs, data=data, transform=transform, components=1)
    assert emulator.fit.transforms == ("none", "log", "sqrt", "sqrt", "none", "none", "none", "log")


@pytest.mark.parametrize(
    ("value", "transform", "message"),
    [
        (0.0, "log", r'"dN1" is 0 in run 7 \(counting from 0\), but .* must be positive'),
        (-1.0, "sqrt", '"dN1" is -1 in run 7 .* must be zero or more'),
        (1.0, "ln", "transform is 'ln', but it must be one of"),
        (1.0, ["log"], "expected 8 entries"),
        (1.0, {"dn1": "log"}, 'found "dn1". Did you mean "dN1"'),
        (1.0, 3, "expected a list"),
    ],
)
def test_refusals(value, transform, message):
    outputs = np.exp(LOGS)
    outputs[2], outputs[7, 5] = np.nan, value
    with pytest.raises(bh.InputError, match=message):
        bh.emulate(bh.Runs(THETA, outputs, observables=NAMES), transform=transform)
