"""Other packages' fitted models as predictors."""

import numpy as np
import pytest
from scipy import stats

import bandhpc as bh

pytest.importorskip("sklearn")
from sklearn.compose import TransformedTargetRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import BayesianRidge, LinearRegression, LogisticRegression
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

PRIOR = {"offset": stats.norm(), "slope": stats.norm()}
POINTS = np.array([[0.2, 1.0], [0.5, 0.7], [3.5, -3.2]])


@pytest.fixture
def outputs(line):
    return np.random.default_rng(0).normal(line.f(line.x, line.theta).T, 0.2)


def require_likelihood(fitted, line, means, covs, rows=slice(None), x=None):
    data = bh.Data(line.y[rows], sd=0.3, x=x)
    laws = map(stats.multivariate_normal, means, np.add(covs, data.cov), strict=True)
    found = bh.Posterior(bh.Model(fitted, PRIOR), data).log_likelihood(POINTS)
    np.testing.assert_allclose(found, [law.logpdf(data.y) for law in laws], rtol=1e-9)


def diagonals(variances):
    return np.broadcast_to(variances, (3, 6))[:, :, None] * np.eye(6)


def test_one_regressor_in_a_pipeline(line, outputs):
    fitted = make_pipeline(StandardScaler(), GaussianProcessRegressor(alpha=0.04, optimizer=None))
    mean, sd = fitted.fit(line.theta, outputs).predict(POINTS, return_std=True)
    require_likelihood(fitted, line, mean, diagonals(sd**2))


def test_a_regressor_for_each_output(line, outputs):
    wrapped = MultiOutputRegressor(BayesianRidge()).fit(line.theta, outputs)
    mean, sd = np.transpose(
        [each.predict(POINTS, return_std=True) for each in wrapped.estimators_], (1, 2, 0)
    )
    require_likelihood(wrapped, line, mean, diagonals(sd**2))
    plain = LinearRegression().fit(line.theta, outputs[:, 4:])
    mean[:, 4:], sd[:, 4:] = plain.predict(POINTS), 0
    require_likelihood([*wrapped.estimators_[:4], plain], line, mean, diagonals(sd**2))


@pytest.mark.filterwarnings("error")
def test_features_are_matched_by_name(line, outputs):
    frame = pytest.importorskip("pandas").DataFrame(line.theta[:, ::-1], columns=["slope", "offset"])
    expected = LinearRegression().fit(line.theta, outputs).predict(POINTS)
    require_likelihood(LinearRegression().fit(frame, outputs), line, expected, diagonals(0))


def test_gpy(line, outputs):
    gpy = pytest.importorskip("GPy")
    whole = gpy.models.GPRegression(line.theta, outputs, noise_var=0.04)
    mean, variance = whole.predict(POINTS)
    require_likelihood(whole, line, mean, diagonals(variance))
    each = [gpy.models.GPRegression(line.theta, column[:, None], noise_var=0.04) for column in outputs.T]
    require_likelihood(each, line, mean, diagonals(variance))


@pytest.mark.parametrize("method", ["PCGP", "indGP"])
def test_surmises_emulator_at_the_datas_x(surmise, line, outputs, method):
    fitted = surmise.emulator(line.x, line.theta, outputs.T, method, args={"epsilon": 5})
    found, rows = fitted.predict(line.x, POINTS), [4, 1, 4]
    covs = found.covx() * (1 - np.eye(6)) * (method != "indGP") + diagonals(found.var().T)
    require_likelihood(fitted, line, found.mean().T, covs)
    require_likelihood(
        fitted, line, found.mean().T[:, rows], covs[:, rows][:, :, rows], rows, line.x[rows, 0]
    )
    with pytest.raises(bh.InputError, match=r"not fitted at x = \[7.0\]"):
        require_likelihood(fitted, line, [], np.eye(2), [0, 1], [0.0, 7.0])


def test_the_fronts_emulator_at_the_datas_x(line, emu):
    found, rows = emu.predict(line.x[[4, 1]], POINTS), [4, 1]
    require_likelihood(emu, line, found.mean().T, found.covx(), rows, line.x[rows])


def test_the_posterior_and_a_resume_with_another_regressor(line, tmp_path):
    def run(shift):
        fitted = LinearRegression().fit(line.theta, line.f(line.x, line.theta).T + shift)
        return bh.calibrate(
            bh.Model(fitted, PRIOR), bh.Data(line.y, sd=0.3), seed=1, output=tmp_path / "run.nc"
        )

    line.require(run(0).theta, *line.exact()[:2])
    assert run(0).converged
    with pytest.raises(bh.InputError, match="another problem"):
        run(1e-3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda theta, y: GaussianProcessRegressor(), "not fitted"),
        (lambda theta, y: LogisticRegression().fit(theta, y > 0), "is a classifier"),
        (lambda theta, y: TransformedTargetRegressor(BayesianRidge()).fit(theta, y), "hides the variances"),
        (lambda theta, y: [LinearRegression().fit(theta, y), 3.0], "regressor 1: expected a fitted"),
        (lambda theta, y: [LinearRegression().fit(each, y) for each in (theta, theta[:, :1])], "same inputs"),
        (lambda theta, y: LinearRegression().fit(theta[:, :1], y), "2 parameters, but .* fitted to 1"),
    ],
)
def test_refusals(line, outputs, make, message):
    with pytest.raises(bh.InputError, match=message):
        bh.Model(make(line.theta, outputs[:, 0]), PRIOR).predict(POINTS)
