import numpy as np
import pytest
from scipy import stats

import bandhpc as bh
from bandhpc.calibration.usable_runs import failure_warnings

REGIONS = {
    "a slab": lambda t: t[:, 0] > 0.8,
    "a slanted corner": lambda t: t[:, 0] + t[:, 1] > 1.3,
    "a disc": lambda t: np.hypot(t[:, 0] - 0.4, t[:, 1] - 0.6) < 0.25,
    "two corners": lambda t: np.abs(t[:, 0] - t[:, 1]) > 0.55,
}


def runs_failing(theta, failed, **names):
    return bh.Runs(theta, np.where(failed, np.nan, theta[:, 0]), **names)


@pytest.mark.parametrize("size", [2, 17])
@pytest.mark.parametrize("region", REGIONS)
def test_the_classifier_finds_where_runs_fail(region, size):
    theta, unseen = np.random.default_rng(0).random((2, 500, size))
    units = 10.0 ** np.linspace(-6, 6, size)
    classifier = bh.classify_runs(runs_failing(theta * units, REGIONS[region](theta)))
    assert np.mean((classifier.predict_proba(unseen * units)[:, 0] > 0.5) == REGIONS[region](unseen)) > 0.95


def test_failures_that_fall_at_random_hardly_change_the_prior():
    rng, spreads = np.random.default_rng(0), []
    for theta in rng.random((10, 300, 8)):
        spreads.append(
            bh.classify_runs(runs_failing(theta, rng.random(300) < 0.2)).predict_proba(theta)[:, 1].std()
        )
    assert np.median(spreads) < 1e-9 and max(spreads) < 0.12


class Ramp:
    """A run is usable with a chance equal to its first parameter."""

    def fit(self, theta, usable):
        self.classes_ = np.array([True, False])

    def predict_proba(self, theta):
        return np.column_stack([theta[:, 0], 1 - theta[:, 0]])


def test_a_users_classifier_multiplies_the_prior_which_is_renormalised():
    theta = np.random.default_rng(0).random((10, 2))
    runs = runs_failing(theta, np.arange(10) < 3, parameters=["b", "a"])
    prior = bh.Prior(dict.fromkeys("ab", stats.uniform()), usable=bh.classify_runs(runs, classifier=Ramp()))
    result = bh.sample(lambda theta: 3 * np.log(theta[:, 1]), prior, seed=1)
    assert result.theta.mean(axis=0) == pytest.approx([1 / 2, 5 / 6], abs=0.03)
    assert result.draws["b"].mean() == pytest.approx(5 / 6, abs=0.018)
    assert result.log_evidence == pytest.approx(np.log(2 / 5), abs=4 * result.log_evidence_error)
    assert bh.design(prior, 2000).mean(axis=0) == pytest.approx([1 / 2, 2 / 3], abs=0.02)


def test_only_a_posterior_among_clustered_failures_is_warned_of():
    rng = np.random.default_rng(0)
    theta, near = rng.random((200, 3)), 0.02 * rng.standard_normal((100, 3))
    failed = theta[:, 0] > 0.7
    assert "where runs fail" in failure_warnings(theta[~failed], theta[failed], 0.85 + near)[0]
    assert not failure_warnings(theta[~failed], theta[failed], 0.4 + near)
    assert not failure_warnings(theta[60:], theta[:60], 0.85 + near)


def test_a_result_among_failures_warns_unless_its_prior_has_a_classifier():
    prior, data = dict.fromkeys("ab", stats.uniform()), bh.Data([0.85], sd=0.1)
    theta = bh.design(prior, 60)
    runs = runs_failing(theta, theta[:, 0] > 0.7)
    emulator = bh.emulate(runs, data=data)
    for own, warned in ((prior, True), (bh.Prior(prior, usable=bh.classify_runs(runs)), False)):
        result = bh.calibrate(bh.Model(emulator, own), data, seed=1, ess=200)
        assert any("where runs fail" in each for each in result.warnings) == warned
