import numpy as np
import pytest
from hypothesis import given, settings, strategies
from problems import assert_matches, random_covariance, tale, unit_prior, wave_runs, waves
from scipy import stats
from scipy.linalg import block_diag

import bandhpc as bh
from bandhpc.examples import two_expansions

BANDED = 0.5 ** np.abs(np.subtract.outer(np.arange(3), np.arange(3)))


def by_lagrange(joint, kept, size):
    """The gains A (K n, n) from the saddle-point system, with the entries that are not `kept` deleted."""
    points = np.tile(np.eye(size), (len(joint) // size, 1))[kept]
    system = np.block([[joint[np.ix_(kept, kept)], points], [points.T, np.zeros((size, size))]])
    gains = np.zeros((len(joint), size))
    gains[kept] = np.linalg.solve(system, np.eye(len(system))[:, -size:])[:-size]
    return gains


@pytest.mark.parametrize(
    ("options", "mean", "variance", "evidence"),
    [
        ({}, 27 / 29, 2 / 29, -4.905981),
        ({"v2": 3}, 33 / 38, 7 / 114, -5.076504),
        ({"first": BANDED}, 97 / 107, 7 / 107, -4.904756),
        ({"own_sd": 1}, 7 / 8, 1 / 8, -5.273757),
    ],
)
def test_tale_of_two_models(options, mean, variance, evidence):
    models, data = tale(**options)
    assert_matches(bh.calibrate(bh.mix(models), data, seed=0), [mean], [[variance]], evidence)
    theta = np.linspace(-2, 4, 601)
    densities = np.exp(bh.Posterior(bh.mix(models), data).log_likelihood(theta[:, None])) * stats.norm.pdf(
        theta
    )
    assert np.log(np.trapezoid(densities, theta)) == pytest.approx(evidence, abs=1e-6)


def test_two_expansions():
    model, data = two_expansions.mixture(), bh.Data([2.47], sd=0.01, x=[0.075])
    g = np.linspace(1e-6, 1, 100)[[20, 30, 50]]
    mixed = bh.predict(bh.calibrate(model, data), model, data, x=g, draws=10)
    assert mixed.mean == pytest.approx([2.197673, 1.906200, 1.905134], abs=2e-6)
    assert mixed.sd == pytest.approx([0.141570, 0.417398, 0.051517], abs=2e-6)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(strategies.integers(0, 2**32), strategies.integers(2, 4), strategies.sampled_from([1e-9, 1, 1e9]))
def test_correlated_zero_and_infinite_errors_in_any_units(seed, count, unit):
    rng, size = np.random.default_rng(seed), 4
    joint, kept = random_covariance(rng, count * size), np.ones(count * size, dtype=bool)
    joint[0], joint[:, 0] = 0, 0
    kept[rng.choice(np.arange(size, count * size), 2, replace=False)] = False
    slopes, own, y = rng.standard_normal((count, size)), rng.random((count, size)), rng.standard_normal(size)
    units = np.array([unit, 1, 1, 1 / unit])
    blocks = (
        np.where(np.diag(~kept), np.inf, joint).reshape(count, size, count, size)
        * units
        * units[:, None, None]
    )
    models = [
        bh.Model(
            lambda t, k=k: bh.Gaussian(t * slopes[k] * units, sd=own[k] * units),
            {"t": stats.norm()},
            name=str(k),
            discrepancy=bh.Discrepancy(cov=blocks[k, :, k]),
        )
        for k in range(count)
    ]
    cross = {(str(j), str(k)): blocks[j, :, k] for k in range(count) for j in range(k)}
    found = bh.Posterior(bh.mix(models, cross=cross), bh.Data(y * units, sd=units)).log_likelihood([0.7])
    gains = by_lagrange(joint, kept, size)
    cov = np.eye(size) + gains.T @ (joint + np.diag(own.ravel() ** 2)) @ gains
    assert found == pytest.approx(stats.multivariate_normal(0.7 * slopes.ravel() @ gains, cov).logpdf(y))


def test_a_correlation_between_models_is_that_matrix():
    models = [bh.Model([k, 1, 2], name=str(k), discrepancy=bh.Discrepancy(sd=k)) for k in (1, 2)]
    number, matrix = (
        bh.calibrate(bh.mix(models, cross={("1", "2"): cross}), bh.Data([1, 1, 1], sd=1))
        for cross in (0.25, 0.5 * np.eye(3))
    )
    assert number.log_evidence == pytest.approx(matrix.log_evidence)
    assert number.weights["1"].mean == pytest.approx((4 - 0.5) / (1 + 4 - 1))


def test_emulator_errors_pass_through_the_weights_and_are_reviewed():
    theta, outputs = wave_runs(15)
    emulator, data = bh.emulate(bh.Runs(theta, outputs)), bh.Data(outputs[0], sd=0.05)
    prior = {"a": stats.uniform(), "b": stats.uniform(1, 1)}
    emulated = bh.Model(emulator, prior, name="emulated", discrepancy=bh.Discrepancy(sd=0.1))
    table = bh.Model(outputs[1], name="table", discrepancy=bh.Discrepancy(sd=0.2))
    mixture, own = bh.mix([emulated, table]), emulator.predict([[0.3, 1.2]])
    expected = stats.multivariate_normal(
        0.8 * own.mean[0] + 0.2 * outputs[1], data.cov + 0.008 * np.eye(8) + 0.64 * own.cov[0]
    )
    assert bh.Posterior(mixture, data).log_likelihood([0.3, 1.2]) == pytest.approx(expected.logpdf(data.y))
    result = bh.calibrate(mixture, data, seed=0, ess=100)
    assert not result.converged
    assert any("emulated: " in each and "outside the design" in each for each in result.warnings)


@pytest.mark.parametrize("cov", [0.01 * np.eye(8), 0.01 * (np.eye(8) + 1)])
def test_emulators_keep_their_projection_and_their_force(cov):
    theta, outputs = wave_runs(30)
    first, second = (bh.emulate(bh.Runs(theta, each)) for each in (outputs, outputs**2))
    error, data = bh.Discrepancy(cov=cov), bh.Data(outputs[0], sd=0.05)
    models = [
        bh.Model(first, unit_prior("a", "b"), discrepancy=error),
        bh.Model(second, unit_prior("c", "a"), discrepancy=bh.Discrepancy(sd=np.linspace(0.1, 0.3, 8))),
        bh.Model(outputs[1], discrepancy=bh.Discrepancy(sd=0.3)),
    ]
    posterior, z = bh.Posterior(bh.mix(models), data), np.random.default_rng(0).uniform(-1, 1, (8, 3))
    points = posterior.prior.theta(z)
    assert posterior.log_likelihood(points) == pytest.approx(posterior.general(points))
    target = posterior.target()
    slopes = np.array(
        [target.log_likelihood(z + step) - target.log_likelihood(z - step) for step in 1e-4 * np.eye(3)]
    )
    force = target.force.gradient(target.force.freeze(z)[None], z[None])[0]
    assert np.abs(force - slopes.T / 2e-4).max() < 0.05 * np.abs(force).max()


def kernel(x, amplitude, nugget):
    distances = np.subtract.outer(x, x)
    return amplitude**2 * np.exp(-(distances**2) / 2) + nugget**2 * (distances == 0)


def process(name, slope, **given):
    discrepancy = bh.GPDiscrepancy(length=1.0, kernel="squared_exponential", **given)
    return bh.Model(
        bh.Simulator(lambda _, x: slope * x, takes_x=True), {}, name=name, discrepancy=discrepancy
    )


def test_predictions_with_correlated_errors_are_conditioned_on_the_data():
    x, new = np.array([0.0, 1.0, 2.5]), np.array([0.4, 1.0])
    data, every = bh.Data([0.3, 1.1, 3.0], sd=0.1, x=x), np.append(x, new)
    mixture = bh.mix([process("a", 1, amplitude=1.0, nugget=0.1), process("b", 2, amplitude=0.5, nugget=0.4)])

    def joint(places):
        return block_diag(kernel(places, 1.0, 0.1), kernel(places, 0.5, 0.4))

    fitted, wanted = (
        by_lagrange(joint(p), np.ones(2 * len(p), bool), len(p)).reshape(2, len(p), -1) for p in (x, new)
    )
    gains = np.vstack([block_diag(*pair) for pair in zip(fitted, wanted, strict=True)])
    mean, cov = np.append(every, 2 * every) @ gains, gains.T @ joint(every) @ gains
    pull = np.linalg.solve(cov[:3, :3] + data.cov, cov[:3, 3:]).T
    found = bh.predict(bh.calibrate(mixture, data), mixture, data, x=new, draws=5)
    assert found.mean == pytest.approx(mean[3:] + pull @ (data.y - mean[:3]))
    assert found.sd**2 == pytest.approx(np.diag(cov[3:, 3:] - pull @ cov[:3, 3:]))


def test_sampled_errors_set_the_weights():
    data = bh.Data([0.3, 1.1, 3.0], sd=0.1, x=[0.0, 1.0, 2.5])
    other = process("b", 2, amplitude=0.5, nugget=0.4)
    sampled = bh.Posterior(bh.mix([process("a", 1, nugget=0.1), other]), data)
    assert sampled.parameters == ("a.discrepancy.amplitude",)
    stated = [bh.mix([process("a", 1, amplitude=each, nugget=0.1), other]) for each in (0.2, 3.0)]
    expected = [bh.calibrate(each, data).log_evidence for each in stated]
    assert sampled.log_likelihood([[0.2], [3.0]]) == pytest.approx(expected)


def test_a_mixture_enters_an_average_or_another_mixture():
    models, data = tale(v2=3)
    result = bh.calibrate([models[0], bh.mix(models)], data, seed=0)
    odds = result.log_model_probabilities["mixture"] - result.log_model_probabilities["crude"]
    assert odds == pytest.approx(-5.076504 + 5.954682, abs=0.05)
    third = bh.Model([1, 1, 1], name="third", discrepancy=bh.Discrepancy(sd=2))
    flat, nested = (
        bh.Posterior(each, data).log_likelihood([0.5])
        for each in (bh.mix([*models, third]), bh.mix([bh.mix(models, name="inner"), third]))
    )
    assert flat == pytest.approx(nested)


def table(name, sd):
    return bh.Model([1, 2], name=name, discrepancy=None if sd is None else bh.Discrepancy(sd=sd))


def wavy(name, prior):
    return bh.Model(lambda t: waves(t[None], 2)[0], prior, name=name, discrepancy=bh.Discrepancy(sd=1))


@pytest.mark.parametrize(
    ("models", "options", "words"),
    [
        ([table("a", 1), table("b", None)], {}, '"b" states no error'),
        ([table("a", [1, np.inf]), table("b", np.inf)], {}, 'No model covers point 1 "high"'),
        ([table("a", [0, 1]), table("b", 0)], {}, '"a", "b" all have an error of 0 at point 0 "low"'),
        (
            [wavy("a", unit_prior("s", "t")), wavy("b", {"s": stats.uniform(), "t": stats.norm()})],
            {},
            '"t" has one prior in model "a" and another in model "b"',
        ),
        (
            [table("a", 1), bh.Model([1, 2, 3], name="b", discrepancy=bh.Discrepancy(sd=1))],
            {},
            '3 observables.*"b"',
        ),
        ([table("a", 1), table("b", 1)], {"cross": {("a", "b"): 1.0}}, "exactly known"),
        ([table("a", 1), table("b", 1)], {"cross": {("a", "b"): 3 * np.eye(2)}}, "not positive semidefinite"),
        ([table("a", 1), table("b", 1)], {"cross": {("a", "c"): 0.1}}, '"c": found in cross'),
    ],
)
def test_refusals(models, options, words):
    with pytest.raises(bh.InputError, match=words):
        bh.calibrate(bh.mix(models, **options), bh.Data([1, 2], sd=1, names=["low", "high"]))
