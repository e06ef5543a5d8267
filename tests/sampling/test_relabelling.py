"""Components that can trade places: every order is found, or else the verdict says that some are missing."""

from math import factorial

import numpy as np
import pytest
from posteriors import labels
from scipy import stats

import bandhpc as bh
from bandhpc.sampling.relabelling import lopsided, symmetries

X = np.linspace(0, 10, 50)
ROLES = {"height": stats.lognorm(1), "place": stats.uniform(0, 10), "width": stats.lognorm(0.7, scale=0.5)}


def peaks(theta):
    heights, places, widths = theta.reshape(len(theta), -1, 3).T[..., None]
    return (heights * np.exp(-(((X - places) / widths) ** 2) / 2)).sum(axis=0)


def group(orders, size):
    found = {tuple(range(size))}
    while (more := {tuple(np.take(each, order)) for each in found for order in orders}) - found:
        found |= more
    return found


@pytest.mark.parametrize("count", [2, 3, 4])
@pytest.mark.parametrize("by_role", [False, True])
@pytest.mark.parametrize("kinds", [(0, 1), (0, 0)])
@pytest.mark.parametrize("background_first", [False, True])
def test_every_order_is_found_however_the_parameters_are_listed(count, by_role, kinds, background_first):
    columns = np.arange(2 * count) + background_first
    table = columns.reshape(2, count) if by_role else columns.reshape(count, 2).T
    own, background = np.zeros(2 * count + 1, dtype=int), 0 if background_first else -1
    own[table[1]] = kinds[1]  # the background shares the prior of the first role

    def log_likelihood(z):
        return (np.exp(z[..., table[0]]) * np.sin(z[..., table[1]])).sum(axis=-1) + z[..., background] ** 3

    z = np.random.default_rng(count).standard_normal((2, len(own)))
    orders = symmetries(log_likelihood, own, z, log_likelihood(z))
    assert len(group(orders, len(own))) == factorial(count)
    assert not symmetries(
        lambda z: z @ np.sqrt(1 + np.arange(len(own))), own, z, z @ np.sqrt(1 + np.arange(len(own)))
    )


def test_three_peaks_have_the_evidence_of_one_order():
    """A constraint is renormalised, so ordering the components must leave ln Z as it is."""
    y = peaks(np.array([[1, 2, 0.3, 2, 5, 0.6, 0.7, 8, 0.4]]))[0]
    prior = {f"{role}{index}": each for index in range(3) for role, each in ROLES.items()}

    def log_likelihood(theta):
        return -(((peaks(theta) - y) / 0.08) ** 2).sum(axis=1) / 2

    free = bh.sample(log_likelihood, prior, seed=1)
    ordered = bh.sample(log_likelihood, bh.Prior(prior, constraints="place0 < place1 < place2"), seed=1)
    assert free.converged
    assert len(np.unique(np.argsort(free.theta[:, 1::3]), axis=0)) == 6
    assert free.log_evidence == pytest.approx(ordered.log_evidence, abs=0.15)


def test_more_orders_than_can_be_held_are_never_passed_over_in_silence():
    known = labels(5)
    result = bh.sample(known.log_likelihood, known.prior, seed=1, max_calls=60_000)
    assert not result.converged
    assert any("trade places" in each for each in result.warnings)


def test_draws_are_lopsided_only_beyond_their_own_noise():
    z = np.random.default_rng(0).standard_normal((2000, 3)) + np.array([0.0, 0.6, 5.0])
    assert lopsided([(1, 0, 2)], z, 2000) == [0, 1]
    assert lopsided([(1, 0, 2)], z, 50) == []


def test_a_copy_that_a_small_hole_in_the_likelihood_removes_is_not_demanded():
    known = labels(2)
    gone = known.draws(np.random.default_rng(0), 1)[0]

    def log_likelihood(theta):
        return np.where(np.abs(theta - gone).max(axis=1) < 0.6, -np.inf, known.log_likelihood(theta))

    result = bh.sample(log_likelihood, known.prior, seed=1)
    assert not any("trade places" in each for each in result.warnings)
    assert result.log_evidence == pytest.approx(known.log_evidence - np.log(2), abs=0.15)


def test_an_emulator_that_is_only_nearly_symmetric_has_all_its_orders():
    def simulator(places):
        return np.exp(-(((X[:, None] - places) / 1.5) ** 2) / 2).sum(axis=1)

    prior = dict.fromkeys(["first", "second", "third"], stats.uniform(1, 8))
    data = bh.Data(simulator(np.array([2, 5, 8])), sd=0.02)
    model = bh.Model(bh.emulate(bh.simulate(simulator, bh.design(prior, 150, seed=1)), data=data), prior)
    for seed in range(3):
        result = bh.calibrate(model, data, seed=seed, ess=200)
        assert np.unique(np.argsort(result.theta), axis=0, return_counts=True)[1] / len(
            result.theta
        ) == pytest.approx(np.full(6, 1 / 6), abs=0.12)


def test_copies_are_found_where_the_priors_differ_a_little():
    known = labels(4)
    prior = {
        name: stats.uniform(0, (1 + index / 100) * each.support()[1])
        for index, (name, each) in enumerate(known.prior.items())
    }
    result = bh.sample(known.log_likelihood, prior, seed=1, ess=200)
    widening = np.log1p(np.arange(12) / 100).sum()
    assert result.log_evidence == pytest.approx(known.log_evidence - widening, abs=0.15)
    assert len(np.unique(np.argsort(result.theta[:, ::3]), axis=0)) == 24
