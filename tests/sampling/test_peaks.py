"""The search must weigh the modes that it finds rightly, and the proposals must then cover them."""

import numpy as np
import pytest
from posteriors import POSTERIORS

import bandhpc as bh
from bandhpc.parallel.team import open_team
from bandhpc.sampling.adaptation import adapt_shapes, first_settings
from bandhpc.sampling.peak_search import find_peaks, most_isolated
from bandhpc.sampling.peaks import LEAST_SHARE, MOST_SHARE, Peaks
from bandhpc.sampling.plan import Plan
from bandhpc.sampling.reference import References
from bandhpc.sampling.start import begin
from bandhpc.sampling.target import Target


def gaussian(centre, sd):
    return References.unwarped(np.ones((1, 1)), np.array([[centre]]), sd * np.eye(len(centre))[None, None])


def climbed(log_likelihood, z, starts, steps):
    z = z[most_isolated(z, log_likelihood(z), starts)]
    return find_peaks(log_likelihood, z, log_likelihood(z), most_steps=steps, halving=True)


@pytest.mark.parametrize("stiffness", [1e2, 1e4, 1e7])
def test_one_stiff_parameter_does_not_stall_a_climb(stiffness):
    def log_likelihood(z):
        return (
            -(stiffness * (z[..., 0] - 1e-3 * z[..., 1]) ** 2 + 100 * ((z[..., 1:] - 1) ** 2).sum(axis=-1))
            / 2
        )

    start = np.array([[1 / np.sqrt(stiffness), 0.0, 0.0]])
    peaks = find_peaks(log_likelihood, start, log_likelihood(start), most_steps=20)
    assert peaks.z[0, 1:] == pytest.approx(100 / 101, abs=0.05)


@pytest.mark.parametrize(
    ("place", "lag", "rivalled"), [(2.0, 1.0, True), (0.5, 1.0, False), (2.0, 6.0, False)]
)
def test_a_rival_is_both_far_and_heavy(place, lag, rivalled):
    peaks = Peaks.at(
        np.array([[0.0, 0], [place, 0]]), np.array([0, -lag]), np.tile(0.01 * np.eye(2), (2, 1, 1))
    )
    assert peaks.rivalled == rivalled


def test_both_of_two_far_modes_are_kept_with_their_true_volumes():
    known = POSTERIORS["modes-10"]
    prior, rng = bh.Prior(known.prior), np.random.default_rng(0)
    exact = prior.scores_and_log_slopes(known.draws(rng, 4000))[0]
    volumes = [np.log(exact[side].std(axis=0)).sum() for side in (exact[:, 0] < 0, exact[:, 0] > 0)]

    def log_likelihood(z):
        return known.log_likelihood(prior.theta(z.reshape(-1, 10))).reshape(z.shape[:-1])

    for z in rng.standard_normal((15, 4096, 10)):
        peaks = climbed(log_likelihood, z, 256, 42)
        found = -np.log1p(peaks.curvatures[np.argsort(peaks.z[:, 0])]).sum(axis=1) / 2
        assert found == pytest.approx(volumes, abs=1.5)


def test_a_mode_at_a_cliff_is_measured_from_its_other_side():
    def log_likelihood(z):
        squares = (np.abs(z[..., 0]) - 1) ** 2 + z[..., 1] ** 2
        return np.where(z[..., 0] < 1, -squares / (2 * 0.05**2), -np.inf)

    z = np.random.default_rng(0).standard_normal((2000, 2))
    z = z[z[:, 0] < 1]
    peaks = climbed(log_likelihood, z, 64, 18)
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
