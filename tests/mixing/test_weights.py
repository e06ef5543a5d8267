import numpy as np
import pytest
from problems import Linear, assert_matches, random_covariance, two_lines
from scipy import stats
from scipy.special import expit, ndtr

import bandhpc as bh

NORMALS = {"b0": stats.norm(), "b1": stats.norm()}
X = np.linspace(10, 30, 21)


def weights(family, points, count=2, x=X, new=None):
    """(B, K, n) at these values of the family's parameters, or at this many draws of them."""
    data = bh.Data(np.zeros(len(x)), sd=1, x=x)
    models = [bh.Model(np.full(len(x), k)) for k in range(count)]
    posterior = bh.Posterior(bh.mix(models, weights=family), data)
    if isinstance(points, int):
        points = posterior.prior.theta(
            np.random.default_rng(0).standard_normal((points, len(posterior.prior)))
        )
    return np.stack(list(posterior.model.weights_at(np.array(points, float), new).values()), axis=1)


def test_two_lines_by_densities(tmp_path):
    models, data = two_lines()
    mixture = bh.mix(models, weights=bh.Weights("probit", NORMALS), of="densities")
    result = bh.calibrate(mixture, data, seed=0, ess=4000, output=tmp_path / "mixed.nc")
    means, sds = np.array([[4.7427, 1.2273, 1.331, -0.5545], [0.4059, 0.3928, 0.703, 0.265]])
    assert result.converged
    assert abs(result.log_evidence + 10.0456) < 5 * result.log_evidence_error
    assert np.all(np.abs(result.theta.mean(axis=0) - means) < 5 * sds / np.sqrt(4000))
    assert result.theta.std(axis=0) == pytest.approx(sds, rel=0.06)
    assert np.array_equal(
        bh.load(tmp_path / "mixed.nc").weights["rising"].high, result.weights["rising"].high
    )

    x, (t1, t2, b0, b1) = np.array([0.5, 3.0, 12.0]), result.theta.T[:, :, None]
    first, lines = ndtr(b0 + b1 * x), np.array([0.5 * (x + t1) - 2, -0.5 * (x - t2) + 3.7])
    mean, square = ((first * each[0] + (1 - first) * each[1]).mean(axis=0) for each in (lines, lines**2))
    found, sd = bh.predict(result, mixture, data, x=x, draws=len(first)), np.sqrt(square + 0.09 - mean**2)
    assert np.allclose([found.mean, found.sd], [mean, sd], rtol=1e-3)
    assert found.draws.std(axis=0)[:2] == pytest.approx(sd[:2], rel=0.06)
    assert found.weights["rising"].low == pytest.approx(np.quantile(first, 0.025, axis=0))


def test_predict_refuses_another_mixture_or_other_data():
    models, data = two_lines()
    mixture = bh.mix(models, weights="logistic")
    result = bh.calibrate(mixture, data, seed=0, ess=1, max_calls=1)
    for other in (bh.mix(models[::-1], weights="logistic"), bh.mix(models, weights="probit")):
        with pytest.raises(bh.InputError, match="is not the table or mixture"):
            bh.predict(result, other, data)
    with pytest.raises(bh.InputError, match="was fitted to"):
        bh.predict(result, mixture, bh.Data([1, 2], sd=1, x=[3, 4]))


def test_densities_at_the_data_are_given_the_data():
    models = [bh.Model([k], name=str(k), discrepancy=bh.Discrepancy(sd=1)) for k in (0, 3)]
    mixture = bh.mix(models, weights=bh.Weights(lambda _, x: [0.3]), of="densities")
    found = bh.calibrate(mixture, bh.Data([1.0], sd=0.5)).predictions
    truth = np.linspace(-5, 8, 2001)
    posterior = (0.3 * stats.norm.pdf(truth) + 0.7 * stats.norm.pdf(truth, 3)) * stats.norm.pdf(1, truth, 0.5)
    mean, square = (np.average(truth**power, weights=posterior) for power in (1, 2))
    assert [*found.mean, *found.sd] == pytest.approx([mean, np.sqrt(square - mean**2)])


@pytest.mark.parametrize("size", [5, 80])
def test_means_carry_correlated_errors_through_the_weights(size):
    rng, x = np.random.default_rng(size), np.linspace(-2, 2, size)
    stated, own, measured = (random_covariance(rng, size) for _ in range(3))
    first = bh.Model(lambda t: t * x, {"t": stats.norm()}, name="a", discrepancy=bh.Discrepancy(cov=stated))
    second = bh.Model(lambda t: bh.Gaussian(t + x, cov=own), {"t": stats.norm()}, name="b")
    data = bh.Data(rng.standard_normal(size), cov=measured, x=x)
    posterior = bh.Posterior(bh.mix([first, second], weights=bh.Weights("logistic", NORMALS)), data)
    points = rng.standard_normal((3, 3))
    for (t, b0, b1), found in zip(points, posterior.log_likelihood(points), strict=True):
        w = expit(b0 + b1 * x)
        cov = measured + np.outer(w, w) * stated + np.outer(1 - w, 1 - w) * own
        assert found == pytest.approx(
            stats.multivariate_normal(w * t * x + (1 - w) * (t + x), cov).logpdf(data.y)
        )


def test_families_for_two_models():
    assert weights("step", [[0.05]])[0, 0] == pytest.approx(1.0 * (X < 20.5))
    assert weights("logistic", [[1, -2]])[0, 0] == pytest.approx(expit(1 - 2 * (X - 20) / 10))
    assert weights(bh.Weights("probit", NORMALS), [[3, -0.2]])[0, 1] == pytest.approx(1 - ndtr(3 - 0.2 * X))
    cosine = bh.Weights("cosine", {name: stats.uniform(1, 30) for name in "abc"})
    found = weights(cosine, [[18, 4, 8]], new=np.array([10, 14, 16, 18, 22, 26, 40.0]))[0, 0]
    assert found == pytest.approx([1, 1, (1 + 0.5**0.5) / 2, 0.5, (1 - 0.5**0.5) / 2, 0, 0])


def test_constant_weights_have_a_dirichlet_prior():
    found = weights(bh.Weights("constant", concentration=0.7), 4000, count=4)[..., 0]
    assert min(stats.kstest(each, stats.beta(0.7, 2.1).cdf).pvalue for each in found.T) > 1e-4


@pytest.mark.parametrize("family", ["linear", "spline", "gp"])
@pytest.mark.parametrize("x", [X, np.column_stack([X, np.cos(X)])])
def test_softmax_weights_favour_no_model(family, x):
    found = weights(family, 2000, count=3, x=x)
    assert found.sum(axis=1) == pytest.approx(1)
    assert np.abs(found.mean(axis=0) - 1 / 3).max() < 0.04
    assert np.ptp(found, axis=2).mean() > 0.3
    assert weights(family, 2000, count=3, x=x, new=x[3:5].copy()) == pytest.approx(found[..., 3:5])


def test_process_weights_have_their_covariance():
    found = np.log(weights(bh.Weights("gp", sd=0.5, length=0.2), 8000))
    expected = 2 * 0.5**2 * np.exp(-((np.subtract.outer(X, X) / 4) ** 2) / 2)
    assert np.abs(np.cov((found[:, 0] - found[:, 1]).T) - expected).max() < 0.04


def test_principal_components_are_a_linear_regression():
    rng, x = np.random.default_rng(0), np.arange(30.0)
    tables = 100 + rng.standard_normal((12, 2)) @ rng.standard_normal((2, 30)) + 1e-4 * rng.random((12, 30))
    models = [bh.Model(bh.Fixed(each[::-1], x=x[::-1])) for each in tables]
    data, mixture = (
        bh.Data(tables[:3, :25].mean(axis=0), sd=0.5, x=x[:25]),
        bh.mix(models, weights="components"),
    )
    result = bh.calibrate(mixture, data, seed=0)
    deviations = tables - tables.mean(axis=0)
    mean, cov, evidence = Linear(deviations[:, :25].T, data.y - tables.mean(axis=0)[:25], data.cov).exact()
    assert len(result.parameters) == 2
    assert abs(result.log_evidence - evidence) < 5 * result.log_evidence_error + 1e-3
    found, sd = (
        bh.predict(result, mixture, data, x=x[25:]),
        np.sqrt(np.diag(deviations.T @ cov @ deviations))[25:],
    )
    assert np.all(np.abs(found.mean - (tables.mean(axis=0) + mean @ deviations)[25:]) < 0.2 * sd)
    assert found.sd == pytest.approx(sd, rel=0.12)


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_users_weights(vectorized):
    family = bh.Weights(lambda b, x: b * np.ones(2), {"w": stats.norm(0.5, 0.04)}, vectorized=vectorized)
    mixture = bh.mix([bh.Model([10, 10]), bh.Model([0, 0])], weights=family)
    result = bh.calibrate(mixture, bh.Data([5.2, 5.6], sd=0.4, x=[0, 1]), seed=0)
    mean, cov, evidence = Linear(np.full((2, 1), 0.4), np.array([0.2, 0.6]), 0.16 * np.eye(2)).exact()
    assert_matches(result, 0.5 + 0.04 * mean, 0.04**2 * cov, evidence)


def test_densities_refuse_correlations_unless_asked_to_drop_them():
    models, data = two_lines()
    correlated = bh.Data(data.y, cov=0.045 * (np.eye(10) + 1), x=data.x)
    with pytest.raises(bh.InputError, match="the data are correlated"):
        bh.calibrate(bh.mix(models, weights="constant", of="densities"), correlated)
    mixture = bh.mix(models, weights="constant", of="densities", marginals=True)
    dropped, plain = (bh.Posterior(mixture, each).log_likelihood([4, 1, 0.3]) for each in (correlated, data))
    assert dropped == pytest.approx(plain)


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: "logistc", bh.InputError, 'Did you mean "logistic"'),
        (lambda: "step", bh.InputError, "for two models, but there are 3"),
        (lambda: bh.Weights("linear", knots=3), bh.InputError, 'takes "sd", but not knots'),
        (lambda: bh.Weights("components", components=2), bh.InputError, "differ in 1 ways"),
        (lambda: bh.Weights(lambda b, x: np.ones((3, 1))), bh.ModelError, "add up to 1"),
        (lambda: bh.Weights(lambda b, x: x), bh.InputError, "a row a model"),
    ],
)
def test_refusals(make, error, words):
    with pytest.raises(error, match=words):
        weights(make(), 1, count=3)
