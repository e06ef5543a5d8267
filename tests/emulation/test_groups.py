"""Groups of observables with components of their own, and validation for each observable."""

import numpy as np
import pytest
from problems import unit_prior, wave_runs
from scipy import stats

import bandhpc as bh

PRIOR, NAMES = unit_prior("a", "b"), list("stuvwxyz")
THETA, OUTPUTS = wave_runs(50)
HALVES = ["low"] * 4 + ["high"] * 4


def with_shared_noise(count, seed):
    theta, outputs = wave_runs(count, seed=seed)
    return theta, outputs + 0.1 * np.random.default_rng(seed + 10).standard_normal((count, 1))


@pytest.fixture(scope="module")
def grouped():
    return bh.emulate(bh.Runs(*with_shared_noise(120, 0)), groups=list("aabbccdd"))


def test_a_group_is_predicted_as_by_an_emulator_of_its_own():
    new, _ = wave_runs(50, seed=1)
    data, alone = (bh.Data(np.zeros(size), sd=0.1) for size in (8, 4))
    both = bh.emulate(bh.Runs(THETA, OUTPUTS), data=data, groups=HALVES, components=2)
    assert both.components == 4
    for columns in (slice(4), slice(4, 8)):
        own = bh.emulate(bh.Runs(THETA, OUTPUTS[:, columns]), data=alone, components=2)
        assert both.predict(new).mean[:, columns] == pytest.approx(own.predict(new).mean, abs=1e-5)


def test_an_error_that_the_groups_share_is_not_averaged_away(grouped):
    new, truth = with_shared_noise(1000, 1)
    found = grouped.predict(new)
    claimed = found.cov.mean(axis=(1, 2))  # the variance of the mean over all observables
    assert 0.6 < np.mean((found.mean - truth).mean(axis=1) ** 2 / claimed) < 1.5


@pytest.mark.parametrize("scale", [None, stats.loguniform(0.5, 2)])
def test_likelihood_is_the_dense_formula(grouped, scale):
    data = bh.Data(OUTPUTS[0], errors={"stat": bh.Statistical(0.05, scale=scale)})
    posterior, found = bh.Posterior(bh.Model(grouped, PRIOR), data), grouped.predict(THETA[:4])
    points = THETA[:4] if scale is None else np.column_stack([THETA[:4], np.ones(4)])
    pairs = zip(found.mean, found.cov, strict=True)
    expected = [stats.multivariate_normal(mean, data.cov + cov).logpdf(data.y) for mean, cov in pairs]
    assert posterior.log_likelihood(points) == pytest.approx(expected, rel=1e-7)
    assert (posterior.likelihood is posterior.general) == (scale is not None)


def test_force_follows_the_gradient(grouped):
    posterior = bh.Posterior(bh.Model(grouped, PRIOR), bh.Data(OUTPUTS[0], sd=0.02))
    posterior.log_likelihood(THETA[0])
    target, z = posterior.target(), np.random.default_rng(0).uniform(-1, 1, (20, 2))
    steps = [target.log_likelihood(z + step) - target.log_likelihood(z - step) for step in 1e-5 * np.eye(2)]
    exact, force = np.transpose(steps) / 2e-5, target.force.gradient(target.force.freeze(z)[None], z[None])[0]
    assert np.linalg.norm(force - exact) < 0.05 * np.linalg.norm(exact)


@pytest.mark.parametrize("groups", [True, "the list", {"two": ["z", "y"], "one": "s*"}])
def test_groups_follow_names_and_the_rest_form_one_more(groups):
    data = bh.Data(np.zeros(3), sd=0.1, names=["z", "y", "s"], groups=["two", "two", "one"])
    groups = data.groups if groups == "the list" else groups
    emulator = bh.emulate(bh.Runs(THETA, OUTPUTS, observables=NAMES), data=data, groups=groups, components=1)
    members = [np.flatnonzero(column).tolist() for column in emulator.fit.basis.T]
    assert members == [[0], [1, 2, 3, 4, 5], [6, 7]]


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (True, "expected data with groups"),
        (HALVES[1:], "expected 8 entries"),
        ("low", "expected a list"),
        ({"one": ["s"], "two": "*"}, '"s" is in "one" and in "two"'),
        ({"one": ["q"]}, 'groups, "one": expected an observable, but found "q"'),
    ],
)
def test_refusals(groups, message):
    with pytest.raises(bh.InputError, match=message):
        bh.emulate(bh.Runs(THETA, OUTPUTS, observables=NAMES), groups=groups)


@pytest.mark.parametrize(("error", "named"), [(0.05, True), (5.0, False)])
def test_observable_that_cannot_be_emulated_is_named_unless_its_data_are_far_coarser(error, named):
    theta, outputs = wave_runs(80)
    outputs[:, 2], outputs[:, 7] = 0.2 * np.random.default_rng(1).standard_normal(80), 1.5
    data = bh.Data(outputs[0], sd=[0.05, 0.05, error, *[0.05] * 5])
    emulator = bh.emulate(bh.Runs(theta, outputs, observables=NAMES), data=data)
    found = emulator.validation
    assert found.passed
    assert found.explained_by_observable == pytest.approx([1, 1, 0, 1, 1, 1, 1, 1], abs=0.1)
    assert found.rmse[2] == pytest.approx(outputs[:, 2].std(), rel=0.15)
    assert found.coverage_by_observable[:7].mean() == pytest.approx(found.coverage)
    assert np.flatnonzero(found.failing).tolist() == [2] * named
    assert ('For "u" the emulator fails validation' in str(emulator.warnings)) == named


def test_closure_takes_the_options():
    runs, data = bh.Runs(THETA, np.exp(OUTPUTS)), bh.Data(np.ones(8), sd=0.1, groups=HALVES)
    found = bh.closure(runs, PRIOR, data, tests=2, ess=50, transform="log", groups=True)
    assert np.all(np.abs(found.means - found.truths) < 4 * found.sds)
    with pytest.raises(bh.InputError, match="must be positive"):
        bh.closure(bh.Runs(THETA, OUTPUTS), PRIOR, data, tests=2, transform="log")


def test_average_of_a_plain_and_a_transformed_grouped_emulator_of_one_simulator_is_even():
    runs, data = bh.Runs(THETA, np.exp(OUTPUTS)), bh.Data(np.exp(OUTPUTS[0]), sd=0.4)
    plain, other = (bh.emulate(runs, **options) for options in ({}, {"transform": "log", "groups": HALVES}))
    result = bh.calibrate([bh.Model(plain, PRIOR), bh.Model(other, PRIOR)], data, seed=1, ess=100)
    assert list(result.model_probabilities.values()) == pytest.approx([0.5, 0.5], abs=0.05)
