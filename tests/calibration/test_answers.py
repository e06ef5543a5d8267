"""Posteriors, evidences and predictions against closed forms."""

import numpy as np
import pytest
from problems import Linear, assert_matches, unit_prior, wave_runs, waves
from scipy import stats

import bandhpc as bh


@pytest.mark.parametrize(("parameters", "observables"), [(1, 1), (2, 6), (8, 20)])
def test_linear_gaussian(parameters, observables):
    line = Linear.random(0, parameters, observables)
    assert_matches(bh.calibrate(line.model(), line.data, seed=1), *line.exact())


def test_plain_function_with_an_error_of_its_own():
    line = Linear.random(1)
    model = bh.Model(lambda theta: bh.Gaussian(line(theta), sd=0.7), line.prior)
    assert_matches(bh.calibrate(model, line.data, seed=1, ess=400), *line.exact(0.49 * np.eye(6)))


def test_emulated_linear_gaussian():
    line = Linear.random(2, 3, 10)
    theta = np.random.default_rng(0).uniform(-5, 5, (80, 3))
    model = bh.Model(bh.emulate(bh.Runs(theta, line(theta)), data=line.data), line.prior)
    assert_matches(bh.calibrate(model, line.data, seed=1), *line.exact(), slack=0.03)


def test_emulated_posterior_equals_quadrature_where_sigma_matters():
    emulator = bh.emulate(bh.Runs(*wave_runs(12)))
    model, data = bh.Model(emulator, unit_prior("a", "b")), bh.Data(waves(np.array([[0.4, 0.6]]))[0], sd=0.02)
    grid = (np.indices((400, 400)).reshape(2, -1).T + 0.5) / 400
    density = np.exp(bh.Posterior(model, data).log_likelihood(grid))
    mean, cov = np.average(grid, axis=0, weights=density), np.cov(grid.T, aweights=density, ddof=0)
    assert_matches(bh.calibrate(model, data, seed=1, ess=4000), mean, cov, np.log(density.mean()))


def test_narrow_peak_among_crowded_runs_is_found():
    """Away from the crowd the emulator is vague, and has a broad mode of its own, many nats further down."""
    rng = np.random.default_rng(0)
    mixing, truth = rng.standard_normal((8, 24)), rng.uniform(0.2, 0.8, 8)
    theta = np.vstack([rng.uniform(size=(30, 8)), rng.normal(truth, 0.01, (40, 8))])
    data = bh.Data(np.sin(truth @ mixing), sd=0.005)
    emulator = bh.emulate(bh.Runs(theta, np.sin(theta @ mixing)), data=data, components=16)
    result = bh.calibrate(bh.Model(emulator, unit_prior(*"abcdefgh")), data, seed=1, max_calls=50_000)
    assert result.theta.mean(axis=0) == pytest.approx(truth, abs=0.01)


def test_units_change_nothing_but_units():
    line, across, along = Linear.random(3), np.array([1e-9, 1e9]), 10.0 ** np.linspace(-9, 6, 6)
    prior = {"small": stats.norm(0, across[0]), "large": stats.norm(0, across[1])}
    model = bh.Model(bh.Simulator(lambda theta: line(theta / across) * along, vectorized=True), prior)
    result = bh.calibrate(model, bh.Data(line.y * along, cov=line.cov * np.outer(along, along)), seed=1)
    mean, cov, evidence = line.exact()
    assert_matches(result, mean * across, cov * np.outer(across, across), evidence - np.log(along).sum())


@pytest.mark.parametrize("vectorized", [True, False])
def test_sample_takes_any_likelihood(vectorized):
    """Seven counts of a Poisson rate with a Gamma(2) prior: the posterior is Gamma(9, 1/2)."""
    result = bh.sample(
        lambda rate: 7 * np.log(rate[..., 0]) - rate[..., 0] - np.log(5040),
        {"rate": stats.gamma(2)},
        vectorized=vectorized,
        seed=1,
    )
    assert_matches(result, [4.5], np.array([[2.25]]), np.log(8 / 2**9))


def test_predictions_at_the_data_and_at_new_x():
    x, new_x = np.arange(5.0), np.array([-3.0, 10.0])
    basis, new_basis = np.vander(x, 2), np.vander(new_x, 2)
    line = Linear(basis, np.array([0.1, 0.7, 0.9, 1.8, 2.0]), 0.04 * np.eye(5))
    model = bh.Model(bh.Simulator(lambda theta, x: np.polyval(theta, x), takes_x=True), line.prior)
    data = bh.Data(line.y, sd=0.2, x=x)
    result = bh.calibrate(model, data, seed=1)
    mean, cov, _ = line.exact()
    for prediction, rows, noise in (
        (result.predictions, basis, 0.0),
        (bh.predict(result, model, data, noise=True), basis, 0.2),
        (bh.predict(result, model, data, x=new_x), new_basis, 0.0),
        (bh.predict(result, model, data, x=new_x, noise=0.5), new_basis, 0.5),
    ):
        sd = np.sqrt(np.diag(rows @ cov @ rows.T) + noise**2)
        assert np.all(np.abs(prediction.mean - rows @ mean) < 0.25 * sd)
        assert prediction.sd == pytest.approx(sd, rel=0.15)
        assert prediction.draws.std(axis=0) == pytest.approx(sd, rel=0.15)
    with pytest.raises(bh.InputError, match="not known at new x"):
        bh.predict(result, model, data, x=new_x, noise=True)
    with pytest.raises(bh.InputError, match="takes_x"):
        bh.predict(result, line.model(), data, x=new_x)
