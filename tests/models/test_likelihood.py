"""Every path to the likelihood against SciPy's dense formula."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import random_covariance, unit_prior, wave_runs, waves
from scipy import stats

import bandhpc as bh
from bandhpc.core.covariance import Dense, Diagonal
from bandhpc.models.emulated import EmulatedLikelihood
from bandhpc.solvers.projected import ProjectedSolver

PRIOR = unit_prior("a", "b")
POINTS = np.random.default_rng(1).uniform(size=(5, 2))


def dense_formula(y, means, covariances):
    return [
        stats.multivariate_normal(mean, cov).logpdf(y) for mean, cov in zip(means, covariances, strict=True)
    ]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 12), st.integers(1, 14), st.integers(0, 14), st.booleans(), st.integers(0, 2**32))
def test_projected_solver_in_any_shape_and_units(size, components, dropped, correlated, seed):
    rng = np.random.default_rng(seed)
    w = random_covariance(rng, size) if correlated else np.diag(rng.uniform(0.1, 2, size))
    basis, residual = rng.standard_normal((size, components)), rng.standard_normal((size, dropped))
    y, means = rng.standard_normal(size), rng.standard_normal((3, components))
    variances, units = rng.uniform(0, 2, (3, components)), 10.0 ** rng.uniform(-9, 9, size)
    totals = [w + residual @ residual.T + basis * v @ basis.T for v in variances]

    scaled = w * np.outer(units, units)
    constant = Dense(scaled) if correlated else Diagonal(np.diag(scaled))
    solver = ProjectedSolver(y * units, constant, basis * units[:, None], residual * units[:, None])
    found = solver.log_density(means, variances) + np.log(units).sum()
    assert found == pytest.approx(dense_formula(y, means @ basis.T, totals), abs=1e-8)


@pytest.mark.parametrize("size", [1, 7, 70])
@pytest.mark.parametrize("correlated", [False, True])
@pytest.mark.parametrize("own_error", [None, "sd", "cov"])
def test_function_with_any_structure(size, correlated, own_error):
    rng = np.random.default_rng(size)
    w = random_covariance(rng, size) if correlated else np.diag(rng.uniform(0.1, 2, size))
    shape = {None: 0 * w, "sd": np.eye(size), "cov": random_covariance(rng, size)}[own_error]

    def function(theta):
        errors = {None: {}, "sd": {"sd": theta[0]}, "cov": {"cov": theta[0] ** 2 * shape}}[own_error]
        return bh.Gaussian(waves(theta[None], size)[0], **errors)

    y = rng.standard_normal(size)
    found = bh.Posterior(bh.Model(function, PRIOR), bh.Data(y, cov=w)).log_likelihood(POINTS)
    totals = [w + point[0] ** 2 * shape for point in POINTS]
    assert found == pytest.approx(dense_formula(y, waves(POINTS, size), totals), abs=1e-8)


@pytest.fixture(scope="module")
def emulator():
    theta, outputs = wave_runs(25)
    outputs = outputs + 0.02 * np.random.default_rng(2).standard_normal(outputs.shape)
    return bh.emulate(
        bh.Runs(theta, outputs, parameters=["a", "b"], observables=list("stuvwxyz")), components=3
    )


def test_emulator_with_dense_errors_and_names_in_another_order(emulator):
    rows, rng = [6, 0, 3, 2, 7], np.random.default_rng(3)
    w, y = 1e-3 * random_covariance(rng, 5), waves(POINTS)[0, rows]
    data = bh.Data(y, cov=w, names=[emulator.observables[row] for row in rows])
    posterior = bh.Posterior(bh.Model(emulator, unit_prior("b", "a")), data)

    prediction = emulator.predict(POINTS)
    expected = dense_formula(y, prediction.mean[:, rows], w + prediction.cov[:, rows][:, :, rows])
    assert posterior.parameters == ("b", "a")
    assert posterior.log_likelihood(POINTS[:, ::-1]) == pytest.approx(expected, abs=1e-8)


def test_force_follows_the_gradient_of_the_likelihood(emulator):
    model = bh.Model(emulator, unit_prior("b", "a"))
    data = bh.Data(waves(np.array([[0.4, 0.6]]))[0], sd=0.2)
    likelihood = EmulatedLikelihood(model.prior, model.span(data), data)
    z = 0.5 * np.random.default_rng(4).standard_normal((40, 2))
    ahead, behind = (
        np.column_stack([likelihood(model.prior.theta(z + sign * 1e-5 * axis)) for axis in np.eye(2)])
        for sign in (1, -1)
    )
    exact = (ahead - behind) / 2e-5
    force = likelihood.force.gradient(likelihood.force.freeze(z)[None], z[None])[0]
    assert np.linalg.norm(force - exact) < 0.05 * np.linalg.norm(exact)


def test_log_prior_is_normalised_and_zero_outside():
    prior = {"a": stats.uniform(0, 5), "b": stats.norm(1, 2)}
    posterior = bh.Posterior(bh.Model(lambda theta: theta, prior), bh.Data([0, 0], sd=1))
    inside = -np.log(5) - np.log(2 * np.sqrt(2 * np.pi))
    assert posterior.log_prior([[1, 1], [6, 1]]).tolist() == pytest.approx([inside, -np.inf])


def test_covariance_that_cannot_be_factored_is_reported_with_theta():
    model = bh.Model(lambda theta: bh.Gaussian(theta, cov=[[1, 9 * theta[0]], [9 * theta[0], 1]]), PRIOR)
    with pytest.raises(bh.ModelError, match=r"a=0.5, b=0.25.*not positive definite"):
        bh.Posterior(model, bh.Data([0, 0], sd=1)).log_likelihood([[0.1, 0.1], [0.5, 0.25]])


def test_mismatched_names_and_sizes_are_refused(emulator):
    with pytest.raises(bh.InputError, match=r'"A": found in the prior.*Did you mean "a"'):
        bh.Model(emulator, unit_prior("A", "b"))
    with pytest.raises(bh.InputError, match='"q": found in the data'):
        bh.Posterior(bh.Model(emulator, PRIOR), bh.Data([1], sd=1, names=["q"]))
    with pytest.raises(bh.InputError, match="2 values, but there are 8"):
        bh.Posterior(bh.Model(emulator, PRIOR), bh.Data([1, 2], sd=1))
