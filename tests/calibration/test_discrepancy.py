"""Calibrations and predictions with correlated errors and wrong models."""

import numpy as np
import pytest
from problems import Linear, assert_matches, unit_prior, wave_runs, waves
from scipy import stats

import bandhpc as bh

X = np.linspace(0, 1, 30)
LINE = bh.Simulator(lambda theta, x: theta * x, takes_x=True, vectorized=True)
CURVE = bh.Data(4 * X + X * np.sin(5 * X), sd=0.002, x=X)
SLOPE = {"slope": stats.uniform(0, 8)}


def gaussian_kernel(x, other, amplitude=0.5, length=0.3):
    return amplitude**2 * np.exp(-(np.subtract.outer(x, other) ** 2) / (2 * length**2))


def test_a_covariance_that_fails_only_far_out_in_the_prior_is_a_failed_call():
    def model(edge, slope=0.0):
        def function(theta):
            tie = 9.0 * (theta[0] > edge)
            return bh.Gaussian(np.full(2, slope * theta[0]), cov=[[1, tie], [tie, 1]])

        return bh.Model(function, {"a": stats.norm()})

    data = bh.Data([0, 0], sd=1)
    result = bh.calibrate(model(4.6), data, seed=1)
    assert result.failed_calls and not result.warnings
    assert_matches(result, np.zeros(1), np.eye(1), -np.log(4 * np.pi))
    pulled = bh.calibrate(model(4.6, slope=2.0), bh.Data([9, 9], sd=1), seed=1)
    assert "calls of the model failed" in pulled.warnings[0]
    with pytest.raises(bh.ModelError, match="not positive definite"):
        bh.calibrate(model(2.0), data, seed=1)


def test_orthogonal_discrepancy_finds_the_l2_value_where_the_plain_one_is_confounded():
    plain, orthogonal = (
        bh.calibrate(
            bh.Model(LINE, SLOPE, discrepancy=bh.GPDiscrepancy(orthogonal=flag)), CURVE, seed=1, ess=300
        )
        for flag in (False, True)
    )
    assert plain.converged
    assert orthogonal.converged
    assert orthogonal.draws["slope"].mean() == pytest.approx(3.565277, abs=0.001)
    assert orthogonal.draws["slope"].std() < 0.002
    assert plain.draws["slope"].std() > 0.5


def test_l2_calibration_recovers_both_known_values():
    assert bh.calibrate_l2(bh.Model(LINE, SLOPE), CURVE).theta["slope"] == pytest.approx(3.565277, abs=2e-4)

    def truth(x):
        return np.exp(x / 10) * np.sin(x)

    def wrong(theta, x):
        return truth(x) - np.sqrt(theta**2 - theta + 1) * (np.sin(theta * x) + np.cos(theta * x))

    x = np.linspace(0, 2 * np.pi, 50)
    model = bh.Model(bh.Simulator(wrong, takes_x=True), {"theta": stats.uniform(-2, 4)})
    assert bh.calibrate_l2(model, bh.Data(truth(x), sd=0.001, x=x)).theta["theta"] == pytest.approx(
        -0.178925, abs=1e-4
    )


@pytest.mark.parametrize(
    "discrepancy",
    [
        bh.GPDiscrepancy(amplitude=0.5, length=0.3, kernel="squared_exponential"),
        bh.Discrepancy(cov=lambda theta, x: gaussian_kernel(x, x)),
    ],
    ids=["process", "function"],
)
def test_predictions_equal_one_gaussian_process_of_model_and_discrepancy(discrepancy):
    x, new = X[::4], np.array([0.35, 1.2, 3.0])
    data, model = (
        bh.Data(np.sin(5 * x), sd=0.1, x=x),
        bh.Model(LINE, {"slope": stats.norm()}, discrepancy=discrepancy),
    )
    result = bh.calibrate(model, data, seed=1, ess=2000)
    assert_matches(result, *Linear(x[:, None], data.y, data.cov).exact(gaussian_kernel(x, x)))

    def kernel(first, second):
        return gaussian_kernel(first, second) + np.outer(first, second)

    for places, found in ((x, result.predictions), (new, bh.predict(result, model, data, x=new))):
        weights = np.linalg.solve(kernel(x, x) + data.cov, kernel(x, places)).T
        cov = kernel(places, places) - weights @ kernel(x, places)
        sd = np.sqrt(np.diag(cov))
        assert np.all(np.abs(found.mean - weights @ data.y) < 0.2 * sd)
        assert found.sd == pytest.approx(sd, rel=0.1)
        assert np.cov((found.draws / sd).T) == pytest.approx(cov / np.outer(sd, sd), abs=0.3)


def test_independent_discrepancy_shrinks_predictions_towards_the_data():
    """The first model of the tale of two: y = (1, 2, 3), W = V = I, f = theta."""
    model = bh.Model(lambda theta: 3 * [theta[0]], {"theta": stats.norm()}, discrepancy=bh.Discrepancy(sd=1))
    result = bh.calibrate(model, bh.Data([1, 2, 3], sd=1), seed=1)
    assert_matches(result, [6 / 5], np.array([[2 / 5]]), -5.954682)
    assert result.predictions.mean == pytest.approx([1.1, 1.6, 2.1], abs=0.07)
    assert result.predictions.sd == pytest.approx(np.sqrt(0.5 + 0.1), abs=0.03)


def test_prediction_at_a_measured_point_does_not_depend_on_the_others_asked_for():
    data = bh.Data([1, 3, 2], sd=0.1, x=[1, 2, 3])
    model = bh.Model(LINE, {"slope": stats.norm(1, 1e-9)}, discrepancy=bh.Discrepancy(sd=0.5))
    result = bh.calibrate(model, data, seed=1, ess=100)
    some = bh.predict(result, model, data, x=[3, 2, 2.5], draws=10)
    assert some.mean == pytest.approx([*result.predictions.mean[:0:-1], 2.5])
    assert some.sd == pytest.approx([*result.predictions.sd[:2], 0.5])


def test_sampled_scale_with_a_dear_covariance_equals_quadrature():
    """Large enough for the sampler to make cheap moves of theta between those of the scale."""
    x = np.linspace(0, 1, 200)
    shape = bh.Data(x, x=x, errors={"sys": bh.Correlated(0.1, length=0.05, power=1)}).cov
    y = np.random.default_rng(0).multivariate_normal(0.5 * x, 4 * shape)
    data = bh.Data(y, x=x, errors={"sys": bh.Correlated(0.1, length=0.05, power=1, scale=stats.lognorm(1))})
    model = bh.Model(LINE, {"slope": stats.norm()})
    result = bh.calibrate(model, data, seed=1, ess=500)

    slope, scale = (grid.ravel() for grid in np.meshgrid(np.linspace(-1, 2, 301), np.linspace(1, 3, 201)))
    (yy, xy), (_, xx) = np.array([y, x]) @ np.linalg.solve(shape, np.array([y, x]).T)
    logs = -(yy - 2 * slope * xy + slope**2 * xx) / (2 * scale**2) - 200 * np.log(scale)
    logs += (
        stats.norm.logpdf(slope)
        + stats.lognorm(1).logpdf(scale)
        - np.linalg.slogdet(2 * np.pi * shape)[1] / 2
    )
    weights = np.exp(logs - logs.max())
    moments = np.average([slope, scale], axis=1, weights=weights), np.cov([slope, scale], aweights=weights)
    assert result.parameters == ("slope", "sys.scale")
    assert_matches(result, *moments, logs.max() + np.log(weights.sum() * 1e-4))
    noisy = bh.predict(result, model, data, noise=True, draws=50)
    assert noisy.sd[0] == pytest.approx(0.1 * moments[0][1], rel=0.05)


def test_normalisation_does_not_pull_the_fit_low():
    y = np.random.default_rng(0).normal(10, 0.5, 150)
    model = bh.Model(
        bh.Simulator(lambda theta: np.tile(theta, 150), vectorized=True), {"level": stats.uniform(0, 20)}
    )
    right, biased = (
        bh.calibrate(model, bh.Data(y, sd=0.5, errors={"lumi": bh.Normalisation(0.03, of=of)}), seed=1).theta
        for of in (None, y)
    )
    assert (right.mean(), right.std()) == pytest.approx((y.mean(), 0.3), abs=0.06)
    assert biased.mean() < 9.2


def test_emulator_with_a_normalisation_equals_quadrature():
    data = bh.Data(waves(np.array([[0.4, 0.6]]))[0], sd=0.05, errors={"lumi": bh.Normalisation(0.2)})
    result = bh.calibrate(bh.Model(bh.emulate(bh.Runs(*wave_runs())), unit_prior("a", "b")), data, seed=1)
    grid = (np.indices((200, 200)).reshape(2, -1).T + 0.5) / 200
    direct = bh.Model(bh.Simulator(waves, vectorized=True), unit_prior("a", "b"))
    density = np.exp(bh.Posterior(direct, data).log_likelihood(grid))
    moments = np.average(grid, axis=0, weights=density), np.cov(grid.T, aweights=density, ddof=0)
    assert_matches(result, *moments, np.log(density.mean()), slack=0.02)


def test_changed_discrepancy_is_another_problem(tmp_path):
    bh.calibrate(
        bh.Model(LINE, SLOPE, discrepancy=bh.Discrepancy(sd=1)), CURVE, ess=100, output=tmp_path / "run.nc"
    )
    with pytest.raises(bh.InputError, match="changed: the discrepancy"):
        bh.calibrate(
            bh.Model(LINE, SLOPE, discrepancy=bh.Discrepancy(sd=2)), CURVE, output=tmp_path / "run.nc"
        )
