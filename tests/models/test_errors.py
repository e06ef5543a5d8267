"""Sources of error and discrepancies, against covariances written out entry by entry."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import random_covariance, unit_prior, wave_runs, waves
from scipy import stats

import bandhpc as bh

PRIOR = unit_prior("a", "b")
SCALE = stats.lognorm(0.5)


def matern(x, other, lengths):
    r = np.sqrt(5 * (((x[:, None] - other) / lengths) ** 2).sum(axis=-1))
    return (1 + r + r**2 / 3) * np.exp(-r)


def dense_formula(y, mean, cov):
    return stats.multivariate_normal(mean, cov).logpdf(y)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.sampled_from([6, 70]),
    st.sets(st.sampled_from(["scale", "norm", "shift", "decay", "gp", "sd", "cov"])),
    st.booleans(),
)
def test_any_combination_equals_the_dense_formula(size, chosen, across):
    rng = np.random.default_rng(size)
    x, y, group = rng.uniform(size=(size, 2)) * [1, 1e3], rng.standard_normal(size), np.arange(size) % 3
    stat, sys, own = rng.uniform(0.5, 1, size), rng.uniform(-1, 1, size), random_covariance(rng, size)
    sources = {
        "norm": bh.Normalisation(0.2, across=across, scale=SCALE),
        "shift": bh.Correlated(sys, groups=["0", "2"], across=across),
        "decay": bh.Correlated(sys, length=0.3, across=across, scale=SCALE),
    }
    errors = {name: source for name, source in sources.items() if name in chosen}
    errors["stat"] = bh.Statistical(stat, scale=SCALE if "scale" in chosen else None)

    def function(theta):
        error = {"cov": lambda i, j: theta[1] * own[np.ix_(i, j)]} if "cov" in chosen else {}
        return bh.Gaussian(
            waves(theta[None], size)[0], **({"sd": theta[0]} if "sd" in chosen and not error else error)
        )

    model = bh.Model(function, PRIOR, discrepancy=bh.GPDiscrepancy(nugget=0.1) if "gp" in chosen else None)
    posterior = bh.Posterior(model, bh.Data(y, errors=errors, x=x, groups=map(str, group)))
    points = posterior.prior.theta(rng.standard_normal((4, len(posterior.parameters))))
    points[1, 2:] = points[0, 2:]

    together = across | (group[:, None] == group)
    ranges = np.array([np.ptp(x[together[row]], axis=0) for row in range(size)])
    decay = np.exp(-(np.linalg.norm((x[:, None] - x) / ranges / 0.3, axis=-1) ** 1.9))
    expected = []
    for point in points:
        at, mean = dict(zip(posterior.parameters, point, strict=True)), waves(point[None, :2], size)[0]
        cov = np.diag(stat**2) * at.get("stat.scale", 1) ** 2
        cov += together * np.outer(mean, mean) * (0.2 * at.get("norm.scale", 0)) ** 2
        cov += together * np.outer(sys * (group != 1), sys * (group != 1)) * ("shift" in chosen)
        cov += together * np.outer(sys, sys) * decay * at.get("decay.scale", 0) ** 2
        cov += at["b"] * own if "cov" in chosen else at["a"] ** 2 * np.eye(size) * ("sd" in chosen)
        if "gp" in chosen:
            lengths = [at["discrepancy.length[0]"], at["discrepancy.length[1]"]]
            cov += at["discrepancy.amplitude"] ** 2 * matern(x, x, lengths) + 0.01 * np.eye(size)
        expected.append(dense_formula(y, mean, cov))
    assert posterior.log_likelihood(points) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("size", [8, 70])
@pytest.mark.parametrize("scale", [None, SCALE])
def test_emulator_with_sources_and_a_discrepancy(size, scale):
    rng, (theta, outputs) = np.random.default_rng(0), wave_runs(20, observables=size)
    emulator = bh.emulate(bh.Runs(theta, outputs + 0.02 * rng.standard_normal(outputs.shape)), components=2)
    data = bh.Data(outputs[0], sd=0.1, errors={"lumi": bh.Normalisation(0.05, of=outputs[1], scale=scale)})
    posterior = bh.Posterior(bh.Model(emulator, PRIOR, discrepancy=bh.Discrepancy(sd=0.2)), data)
    prediction, factor = emulator.predict([0.3, 0.8]), 1.0 if scale is None else 1.7
    cov = 0.05 * np.eye(size) + (0.05 * factor) ** 2 * np.outer(outputs[1], outputs[1]) + prediction.cov[0]
    found = posterior.log_likelihood([0.3, 0.8, factor][: len(posterior.parameters)])
    assert found == pytest.approx(dense_formula(data.y, prediction.mean[0], cov), abs=1e-8)


@pytest.mark.parametrize(
    ("discrepancy", "expected"),
    [
        (bh.Discrepancy(sd=[0, 1, 2]), np.diag([0, 1, 4])),
        (bh.Discrepancy(cov=np.ones((3, 3))), np.ones((3, 3))),
        (bh.Discrepancy(sd=lambda theta, x: theta[0] * x), np.diag([0, 0.25, 1])),
        (
            bh.Discrepancy(cov=lambda theta, x: theta[0] * np.minimum.outer(x, x)),
            [[0, 0, 0], [0, 0.5, 0.5], [0, 0.5, 1]],
        ),
        (
            bh.GPDiscrepancy(amplitude=2, length=1, kernel="squared_exponential"),
            4 * np.exp(-np.array([[0, 1, 4], [1, 0, 1], [4, 1, 0]]) / 2),
        ),
        (
            bh.GPDiscrepancy(amplitude=1, length=np.sqrt(3), kernel="matern32"),
            (1 + (r := np.array([[0, 1, 2], [1, 0, 1], [2, 1, 0]]))) * np.exp(-r),
        ),
    ],
)
def test_forms_of_discrepancy(discrepancy, expected):
    model = bh.Model(lambda theta: 3 * [theta[0]], unit_prior("a"), discrepancy=discrepancy)
    found = bh.Posterior(model, bh.Data([1, 2, 3], sd=1, x=[0, 1, 2])).log_likelihood([0.5])
    assert found == pytest.approx(dense_formula([1, 2, 3], [0.5] * 3, np.eye(3) + expected), abs=1e-10)


def test_discrepancy_function_whose_negative_direction_w_would_hide_is_refused():
    discrepancy = bh.Discrepancy(cov=lambda theta, x: [[0.001, 0.005], [0.005, 0.001]])
    with pytest.raises(bh.ModelError, match="not positive semidefinite"):
        bh.Posterior(
            bh.Model(lambda theta: theta, PRIOR, discrepancy=discrepancy), bh.Data([1, 2], sd=1)
        ).log_likelihood([0, 0])


def test_only_a_change_of_the_covariance_costs_a_factorisation():
    x = np.linspace(0, 1, 100)
    data = bh.Data(x, sd=0.1, x=x, errors={"lumi": bh.Normalisation(0.1, scale=SCALE)})
    for amplitude, expected in ((1.0, 1), (SCALE, 3)):
        model = bh.Model(
            lambda theta: theta[0] * x,
            unit_prior("a"),
            discrepancy=bh.GPDiscrepancy(amplitude=amplitude, length=0.3, kernel="squared_exponential"),
        )
        posterior = bh.Posterior(model, data)
        for step in range(1, 13):
            posterior.log_likelihood([step / 20, step / 10, 1 + step % 3][: len(posterior.parameters)])
        assert posterior.general.solver.factorisations == expected


@pytest.mark.parametrize("size", [5, 100])
@pytest.mark.parametrize(("entry", "words"), [(9.0, "not positive definite"), (np.nan, "NaN or inf")])
def test_bad_covariance_is_reported_with_its_theta(size, entry, words):
    def function(theta):
        matrix = np.eye(size)
        matrix[1, 3] = matrix[3, 1] = entry if theta[0] == 0.75 else 0.0
        return bh.Gaussian(np.zeros(size), cov=lambda rows, columns: matrix[np.ix_(rows, columns)])

    posterior = bh.Posterior(bh.Model(function, unit_prior("a")), bh.Data(np.zeros(size), sd=1))
    with pytest.raises(bh.ModelError, match=r"a=0.75") as caught:
        posterior.log_likelihood([[0.5], [0.75]])
    assert words in str(caught.value) or "must be finite" in str(caught.value)
    assert np.isfinite(posterior.log_likelihood([0.5]))


@pytest.mark.parametrize(
    ("errors", "discrepancy", "message"),
    [
        ({"lumi": bh.Normalisation(3)}, None, "0.03 for 3%"),
        ({"stat": bh.Statistical([1, -1, 1])}, None, r'errors\["stat"\].sd\[1\] is -1'),
        ({"sys": bh.Correlated(1, length=0.2)}, None, "the data need x"),
        ({"sys": bh.Correlated(1, groups=["pion"])}, None, 'Did you mean "pions"'),
        ({"stat": bh.Statistical(1, scale=stats.norm(1, 1))}, None, "only positive values"),
        ({"stat": 0.1}, None, "expected a dictionary such as"),
        ({}, bh.Discrepancy(sd=[1, np.inf, 1]), "evidence of this model is zero"),
        ({}, bh.Discrepancy(sd=[1, 1]), "there are 3 data"),
        ({}, bh.Discrepancy(cov=0.1 * (np.eye(3) - 0.9 * (1 - np.eye(3)))), "not positive semidefinite"),
        ({}, bh.GPDiscrepancy(), "the data need x"),
    ],
)
def test_refusals(errors, discrepancy, message):
    with pytest.raises(bh.InputError, match=message):
        data = bh.Data([1, 2, 3], sd=1, errors=errors, groups=["pions", "pions", "kaons"])
        bh.Posterior(bh.Model(lambda theta: theta, PRIOR, discrepancy=discrepancy), data)
