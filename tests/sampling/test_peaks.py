"""The search must weigh the modes that it finds rightly, and the proposals must then cover them."""

import numpy as np
import pytest
from posteriors import POSTERIORS

import bandhpc as bh
from bandhpc.parallel.team import open_team
from bandhpc.sampling.adaptation import adapt_shapes, first_settings
from bandhpc.sampling.peak_search import find_peaks
from bandhpc.sampling.peaks import LEAST_SHARE, MOST_SHARE, Peaks
from bandhpc.sampling.plan import Plan
from bandhpc.sampling.reference import References
from bandhpc.sampling.start import begin
from bandhpc.sampling.target import Target


def gaussian(centre, sd):
    return References.unwarped(np.ones((1, 1)), np.array([[centre]]), sd * np.eye(len(centre))[None, None])


def test_both_of_two_far_modes_are_kept_with_their_true_volumes():
    known = POSTERIORS["modes-10"]
    prior, rng = bh.Prior(known.prior), np.random.default_rng(0)
    exact = prior.scores_and_log_slopes(known.draws(rng, 4000))[0]
    volumes = [np.log(exact[side].std(axis=0)).sum() for side in (exact[:, 0] < 0, exact[:, 0] > 0)]

    def log_likelihood(z):
        return known.log_likelihood(prior.theta(z.reshape(-1, 10))).reshape(z.shape[:-1])

    for z in rng.standard_normal((15, 4096, 10)):
        peaks = find_peaks(log_likelihood, z, log_likelihood(z), starts=256, most_steps=42)
        found = -np.log1p(peaks.curvatures[np.argsort(peaks.z[:, 0])]).sum(axis=1) / 2
        assert found == pytest.approx(volumes, abs=1.5)


def test_a_mode_at_a_cliff_is_measured_from_its_other_side():
    def log_likelihood(z):
        squares = (np.abs(z[..., 0]) - 1) ** 2 + z[..., 1] ** 2
        return np.where(z[..., 0] < 1, -squares / (2 * 0.05**2), -np.inf)

    z = np.random.default_rng(0).standard_normal((2000, 2))
    z = z[z[:, 0] < 1]
    peaks = find_peaks(log_likelihood, z, log_likelihood(z), starts=64, most_steps=18)
    assert np.sort(peaks.z[:, 0]) == pytest.approx([-1, 1], abs=0.05)
    assert 1 / np.sqrt(1 + peaks.curvatures) == pytest.approx(0.05, rel=0.6)


@pytest.mark.parametrize(("share", "expected"), [(0.0, LEAST_SHARE), (0.45, 0.45), (1.0, MOST_SHARE)])
def test_a_peak_takes_the_share_that_the_draws_give_it(share, expected):
    rng, centre = np.random.default_rng(0), np.array([2.0, 0.0, 0.0])
    z = np.where(np.linspace(0, 1, 2000)[:, None] < share, centre, -centre) + rng.normal(0, 0.1, (2000, 3))
    peaks = Peaks.at(centre[None], np.zeros(1), 0.01 * np.eye(3)[None])
    assert peaks.added_to(gaussian(-centre, 0.1), 1.0, z).weights[0, 1] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("sd", "components"), [(0.1, 1), (0.03, 2)])
def test_a_lone_peak_is_added_where_the_fit_covers_only_its_top(sd, components):
    peaks, z = Peaks.at(np.zeros((1, 10)), np.zeros(1), 0.01 * np.eye(10)[None]), np.zeros((5, 10))
    assert peaks.added_to(gaussian(np.zeros(10), sd), 1.0, z).weights.size == components


def test_a_spike_on_a_base_is_not_taken_for_a_funnel():
    known = POSTERIORS["spike-10"]
    prior, target = bh.Prior(known.prior), Target(10, None)
    for seed in range(8):
        z = prior.scores_and_log_slopes(known.draws(np.random.default_rng(seed), 2000))[0]
        assert not adapt_shapes(first_settings(target), target, z, 1000).references.warps


def test_the_search_is_repeated_until_it_stops_finding_modes():
    """Most of these modes have basins that a single search of 4096 draws often misses."""
    rng = np.random.default_rng(0)
    centres, widths = rng.uniform(-1, 1, (5, 8)), np.array([0.1, 0.1, 0.055, 0.055, 0.055])

    def log_likelihood(z):
        squares = ((z[:, None] - centres) ** 2).sum(axis=2)
        return np.logaddexp.reduce(-squares / (2 * widths**2) - 8 * np.log(widths), axis=1)

    with open_team(None) as team:
        starts = [begin(Target(8, log_likelihood), Plan(seed, 4, 8, 2), team, 10**7) for seed in range(4)]
    assert [len(ladders.settings.peaks.z) for ladders, _ in starts] == [5] * 4
