"""A Matern discrepancy on a line, in linear time, against the dense formula."""

import numpy as np
import pytest
from problems import unit_prior, wave_runs
from scipy import stats

import bandhpc as bh

KERNELS = {
    "matern52": lambda r: (1 + np.sqrt(5) * r + 5 * r**2 / 3) * np.exp(-np.sqrt(5) * r),
    "matern32": lambda r: (1 + np.sqrt(3) * r) * np.exp(-np.sqrt(3) * r),
}
PLACES = {
    "grid": lambda rng: np.linspace(0, 1, 96),
    "unsorted": lambda rng: rng.uniform(size=(203, 1)),
    "repeated": lambda rng: rng.integers(5, size=65) / 4,
    "far clusters": lambda rng: 1e3 + rng.choice([0, 50], 130) + 1e-2 * rng.uniform(size=130),
}


def covariance(x, amplitude, length, kernel="matern52"):
    return amplitude**2 * KERNELS[kernel](np.abs(np.subtract.outer(x.ravel(), x.ravel())) / length)


def log_density(residuals, matrix):
    """By plain elimination, in extended precision where the machine has it."""
    matrix, residuals, total = matrix.astype(np.longdouble), residuals.astype(np.longdouble), 0.0
    while len(matrix):
        pivot, shares = matrix[0, 0], matrix[1:, 0] / matrix[0, 0]
        total -= (residuals[0] ** 2 / pivot + np.log(2 * np.pi * pivot)) / 2
        matrix, residuals = (
            matrix[1:, 1:] - np.outer(shares, matrix[0, 1:]),
            residuals[1:] - shares * residuals[0],
        )
    return float(total)


def level(size, **options):
    return bh.Model(lambda t: np.full(size, t[0]), unit_prior("a"), discrepancy=bh.GPDiscrepancy(**options))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("places", PLACES)
def test_likelihood_for_any_spacing_amplitude_and_length(kernel, places):
    rng = np.random.default_rng(0)
    x = PLACES[places](rng)
    sd = rng.uniform(0.05, 0.3, len(x))
    y = np.sin(3 * x.ravel()) + sd * rng.standard_normal(len(x))
    posterior = bh.Posterior(level(len(x), kernel=kernel), bh.Data(y, sd=sd, x=x))
    points = [(0.4, size, length) for size in (1e-6, 0.3, 100) for length in (1e-7, 1e-2, 0.3, 30, 1e7)]
    found = posterior.log_likelihood(points)
    for value, (mean, amplitude, length) in zip(found, points, strict=True):
        matrix = covariance(x.astype(np.longdouble), amplitude, length, kernel) + np.diag(sd**2)
        assert value == pytest.approx(log_density(y - mean, matrix), rel=1e-12 * max(amplitude**2, 1) / 0.05)
    assert posterior.general.solver.factorisations == 0
    assert posterior.target().dear is None
    assert np.array_equal(found, [posterior.log_likelihood(point)[0] for point in points])


def test_with_a_nugget_and_a_normalisation():
    x = np.random.default_rng(0).uniform(size=100)
    data = bh.Data(1 + x, sd=0.1, x=x, errors={"lumi": bh.Normalisation(0.2)})
    plain = bh.Posterior(bh.Model(lambda t: np.full(100, t[0]), unit_prior("a")), data).general
    posterior = bh.Posterior(level(100, nugget=0.05), data)
    point = np.array([[0.9]])
    errors = plain.covariance_at(point, bh.Gaussian(np.full((1, 100), 0.9)))[0].whole(100).matrix
    expected = log_density(data.y - 0.9, errors + 0.05**2 * np.eye(100) + covariance(x, 0.5, 0.2))
    assert posterior.log_likelihood([0.9, 0.5, 0.2]) == pytest.approx(expected, abs=1e-9)
    assert posterior.general.solver.factorisations == 0


@pytest.mark.parametrize(("noise", "factorisations"), [(0.0, 0), (0.01, 2)])
def test_with_an_emulator_unless_it_drops_many_components(noise, factorisations):
    theta, outputs = wave_runs(60, observables=80)
    outputs += noise * np.random.default_rng(0).standard_normal(outputs.shape)
    emulator, x = bh.emulate(bh.Runs(theta, outputs), components=2), np.linspace(0, 1, 80)
    model = bh.Model(emulator, unit_prior("a", "b"), discrepancy=bh.GPDiscrepancy())
    posterior = bh.Posterior(model, bh.Data(outputs[0] + x**3, sd=0.1, x=x))
    for point in ([0.3, 0.6, 0.5, 0.2], [0.7, 0.1, 0.2, 0.9]):
        found = emulator.predict([point[:2]])
        matrix = found.cov[0] + 0.01 * np.eye(80) + covariance(x, *point[2:])
        expected = log_density(posterior.data.y - found.mean[0], matrix)
        assert posterior.log_likelihood(point) == pytest.approx(expected, abs=1e-8)
    assert posterior.general.solver.factorisations == factorisations


def test_correlated_errors_take_the_dense_factor():
    x = np.linspace(0, 1, 70)
    errors = 0.01 * 0.5 ** np.abs(np.subtract.outer(np.arange(70), np.arange(70)))
    posterior = bh.Posterior(level(70), bh.Data(x, cov=errors, x=x))
    expected = log_density(x - 0.5, errors + covariance(x, 0.4, 0.3))
    assert posterior.log_likelihood([0.5, 0.4, 0.3]) == pytest.approx(expected, abs=1e-9)
    assert posterior.target().dear is not None


def test_matrix_that_is_singular_to_rounding_is_reported_with_its_point():
    x = np.linspace(0, 1, 70)
    posterior = bh.Posterior(level(70), bh.Data(x, sd=1e-3, x=x))
    with pytest.raises(bh.ModelError, match=r"length ?= ?777.*not positive definite"):
        posterior.log_likelihood([[0.5, 1, 1], [0.5, 1e6, 777], [0.5, 1, 2]])


def test_calibration_and_its_predictions_against_quadrature():
    rng = np.random.default_rng(0)
    x, new = rng.uniform(size=70), np.linspace(-0.2, 1.2, 30)
    data = bh.Data(np.sin(5 * x) + 0.1 * rng.standard_normal(70), sd=0.1, x=x)
    lengths = stats.lognorm(0.5, scale=0.4)
    simulator = bh.Simulator(lambda t, x: t + 0 * x, vectorized=True, takes_x=True)
    discrepancy = bh.GPDiscrepancy(amplitude=1, length=lengths)
    model = bh.Model(simulator, {"a": stats.norm()}, discrepancy=discrepancy)
    result = bh.calibrate(model, data, seed=1, ess=300)

    levels, means = [], []
    for length in lengths.ppf((np.arange(200) + 0.5) / 200):
        joint = 1 + covariance(np.append(x, new), 1, length)
        matrix = joint[:70, :70] + 0.01 * np.eye(70)
        levels.append(stats.multivariate_normal(cov=matrix).logpdf(data.y))
        means.append(joint[70:, :70] @ np.linalg.solve(matrix, data.y))
    weights = np.exp(levels)
    assert abs(result.log_evidence - np.log(weights.mean())) < 5 * result.log_evidence_error + 0.01
    found = bh.predict(result, model, data, x=new)
    assert (np.abs(found.mean - np.average(means, axis=0, weights=weights)) < 0.2 * found.sd).all()
