"""A centred hierarchy in a `Joint` prior is told from a funnel with a fixed centre, and from a curved ridge."""

import numpy as np
import pytest
from scipy import stats

import bandhpc as bh
from bandhpc.calibration.hierarchy import unreached_neck

MEMBERS, SPREAD = 4, stats.halfnorm()
NAMES = ("spread", "centre", *(f"member{each}" for each in range(MEMBERS)))


def hierarchy(tie):
    """The members scatter about `tie` times the centre."""

    def log_density(theta):
        spread, centre = theta[:, :1], theta[:, 1:2]
        members = stats.norm.logpdf(theta[:, 2:], tie * centre, np.abs(spread) + 1e-100).sum(axis=1)
        return SPREAD.logpdf(spread[:, 0]) + stats.norm.logpdf(centre[:, 0]) + members

    def draw(count, rng):
        spread, centre = np.abs(rng.normal(size=(count, 1))), rng.normal(size=(count, 1))
        return np.hstack([spread, centre, rng.normal(tie * centre, spread, (count, MEMBERS))])

    return bh.Prior({NAMES: bh.Joint(log_density, draw, normalised=True)})


def flaws(prior, seed, kept=lambda theta: slice(None)):
    z = prior.draw_scores(4000, np.random.default_rng(seed))
    return unreached_neck(prior, z[kept(prior.theta(z))])


@pytest.mark.parametrize("seed", range(2))
def test_only_a_funnel_about_a_moving_centre_is_a_flaw(seed):
    centred = hierarchy(1.0)
    assert '"centre"' in flaws(centred, seed)[0]
    assert not flaws(centred, seed, lambda theta: theta[:, 0] > 0.7)
    assert not flaws(hierarchy(0.0), seed)


def test_a_curved_ridge_is_no_flaw():
    def draw(count, rng):
        along = rng.normal(size=count)
        return np.column_stack([along, rng.normal(along**2, 0.1)])

    def log_density(theta):
        return stats.norm.logpdf(theta[:, 0]) + stats.norm.logpdf(theta[:, 1], theta[:, 0] ** 2, 0.1)

    prior = bh.Prior({("along", "across"): bh.Joint(log_density, draw, normalised=True)})
    assert not flaws(prior, 0) and not flaws(prior, 0, lambda theta: theta[:, 0] > 0.5)


@pytest.mark.full
def test_the_verdict_names_the_funnel():
    model = bh.Model(bh.Simulator(lambda theta: theta[:, 2:], vectorized=True), hierarchy(1.0))
    result = bh.calibrate(model, bh.Data(np.zeros(MEMBERS), sd=1), seed=1, max_calls=200_000)
    assert not result.converged and any("centre + spread * score" in each for each in result.warnings)
