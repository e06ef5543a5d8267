"""The tuned Gaussian-process code against the textbook formulas."""

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.spatial.distance import cdist

from bandhpc.emulation.bank import Bank, Conditioned
from bandhpc.emulation.process import Training, _bounded_step, _Evaluation, _Hyperprior, fit_hyperparameters
from bandhpc.emulation.slopes import Slopes

PRIOR = _Hyperprior.of(3)


def kernel(first, second, hyperparameters):
    *lengths, amplitude, _ = np.exp(hyperparameters)
    s = cdist(first * lengths, second * lengths)
    return amplitude * (1 + s + s**2 / 3) * np.exp(-s)


def covariance(training, hyperparameters):
    noise = np.exp(hyperparameters[-1]) + training.noise
    return kernel(training.points, training.points, hyperparameters) + np.diag(noise)


def log_posterior(hyperparameters, training):
    prior = stats.multivariate_normal(PRIOR.mean, np.linalg.inv(PRIOR.precision)).logpdf(hyperparameters)
    return prior + stats.multivariate_normal(cov=covariance(training, hyperparameters)).logpdf(
        training.values
    )


def random_case(runs):
    rng = np.random.default_rng(runs)
    points = rng.uniform(-0.5, 0.5, (runs, 3))
    values = np.sin(4 * points[:, 0]) + points[:, 1] + 0.1 * rng.standard_normal(runs)
    return Training(points, values, rng.uniform(0, 0.01, runs)), PRIOR.mean + rng.uniform(-1, 1, (2, 5))


@pytest.mark.parametrize("runs", [5, 64, 150])
def test_means_variances_and_gradients(runs):
    training, choices = random_case(runs)
    points = np.random.default_rng(0).uniform(-0.7, 0.7, (140, 3))
    bank = Bank(training.points, [Conditioned.on(training, each) for each in choices])
    means, variances = bank.predict(points)
    for column, each in enumerate(choices):
        across = kernel(points, training.points, each)
        weights = np.linalg.solve(covariance(training, each), across.T).T
        assert means[:, column] == pytest.approx(weights @ training.values, abs=1e-7)
        left = np.exp(each[-2:]).sum() - (weights * across).sum(axis=1)
        assert variances[:, column] == pytest.approx(left, abs=1e-7)

    steps = [
        (bank.predict(points + 1e-5 * axis)[0] - bank.predict(points - 1e-5 * axis)[0]) for axis in np.eye(3)
    ]
    cheap_means, gradients = (each[0] for each in Slopes(bank, double=True).at(points[None]))
    assert pytest.approx(means, abs=1e-9) == cheap_means
    assert pytest.approx(np.stack(steps, axis=-1) / 2e-5, abs=1e-5) == gradients
    mixed_means, mixed = (each[0] for each in Slopes(bank, np.array([False, True])).at(points[None]))
    assert pytest.approx(means[:, 1], abs=1e-9) == mixed_means[:, 1]
    assert pytest.approx(gradients, abs=0.01 * np.abs(gradients).max()) == mixed


def test_gradient_of_the_hyperparameters_posterior():
    training, (here, _) = random_case(40)
    expected = optimize.approx_fprime(here, log_posterior, 1e-6, training)
    assert _Evaluation(training, PRIOR, here).derivatives()[0] == pytest.approx(expected, abs=1e-3)


def test_fit_finds_the_mode_that_a_general_optimiser_finds():
    training, _ = random_case(60)
    best = -optimize.minimize(lambda each: -log_posterior(each, training), PRIOR.mean).fun
    assert log_posterior(fit_hyperparameters(training), training) > best - 0.5


@pytest.mark.parametrize("seed", range(20))
def test_bounded_step_climbs_within_its_bounds_and_is_newtons_where_they_allow(seed):
    rng = np.random.default_rng(seed)
    root, gradient, reach = rng.standard_normal((6, 6)), rng.standard_normal(6), rng.uniform(0.1, 2, 6)
    information = root @ root.T + 1e-3 * np.eye(6)
    newton = np.linalg.solve(information, gradient)
    step, shortened = _bounded_step(gradient, information, reach), newton / max(1, *np.abs(newton) / reach)
    gain, least = (each @ gradient - each @ information @ each / 2 for each in (step, shortened))
    assert (np.abs(step) <= reach + 1e-9).all()
    assert gain >= least - 1e-12
    assert _bounded_step(gradient, information, 1.01 * np.abs(newton)) == pytest.approx(newton)
