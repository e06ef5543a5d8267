"""Exact draws stay exact under every move, and stop being so when a fault is planted in it.

The likelihood has two modes in one coordinate and is Gaussian in the other. Every rung is drawn exactly, by
inverting its distribution functions on a fine grid.
"""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import cumulative_trapezoid

from bandhpc.sampling import cheap_moves, moves, rounds
from bandhpc.sampling.bundle import Bundle
from bandhpc.sampling.peaks import Peaks
from bandhpc.sampling.plan import Plan, Purpose
from bandhpc.sampling.reference import References
from bandhpc.sampling.replicas import Replicas
from bandhpc.sampling.schedule import Round
from bandhpc.sampling.settings import Settings
from bandhpc.sampling.squeezes import Squeezes
from bandhpc.sampling.target import Dear, Target
from bandhpc.sampling.warps import Warps

BETAS = np.array([0.1, 0.4, 1.0])
REPLICAS = 6000
LEVEL = 1e-5  # for a few dozen comparisons
GRID = np.linspace(-8, 8, 32001)
TERMS = (
    lambda x: np.logaddexp(-(((x + 1) / 0.3) ** 2) / 2, -(((x - 1) / 0.6) ** 2) / 2),
    lambda x: -(((x - 0.5) / 0.5) ** 2) / 2,
)
# The second coordinate is shifted by 0.3 z0^2 + 0.2, and its scale is exp(-0.4 z0). Then both are squeezed.
WARP = Warps(
    np.zeros((1, 2)),
    np.ones((1, 2)),
    np.array([[[0, 0, 2, 2], [2, 2, 2, 2], [0, 2, 2, 2]]]),
    np.array([[[0, 0.3, 0, 0], [0, 0.2, 0, 0], [0, 0, 0, -0.4]]]),
    np.array([1]),
    Squeezes(np.array([[[0.5, 0.0]]]), np.array([[[0.7, 0.3]]])),
)


def log_likelihood(z):
    return TERMS[0](z[..., 0]) + TERMS[1](z[..., 1])


class RoughForce:
    """Wrong on purpose, and not even a gradient."""

    costly = False

    def freeze(self, z):
        return np.zeros(0)

    def gradient(self, frozen, z):
        return -2 * z + 0.5 * np.sin(z[..., ::-1])


def distribution_function(beta, term):
    cumulative = cumulative_trapezoid(np.exp(beta * term(GRID) - GRID**2 / 2), GRID, initial=0)
    return cumulative / cumulative[-1]


def exact_draws(betas, rng):
    def column(beta, term):
        return np.interp(rng.random(REPLICAS), distribution_function(beta, term), GRID)

    return np.array([np.column_stack([column(beta, term) for term in TERMS]) for beta in betas])


def least_p_value(betas, z):
    return min(
        stats.kstest(np.interp(draws[:, axis], GRID, distribution_function(beta, term)), "uniform").pvalue
        for beta, draws in zip(betas, z, strict=True)
        for axis, term in enumerate(TERMS)
    )


def settings(**changes):
    """Deliberately ill-fitting: invariance must not depend on good tuning."""
    rows = np.ones(len(BETAS))
    factors = np.array([[[0.3, 0.1], [0.0, 0.8]], [[1.1, 0.0], [-0.4, 0.5]]])
    reference = References.unwarped(
        np.array([[0.7, 0.3]]), np.array([[[-0.8, 0.0], [0.5, 0.7]]]), factors[None]
    )
    matrices = np.tile(np.array([[0.7, 0.0], [0.3, 0.5]]), (len(BETAS), 1, 1))
    references = References.joined([reference, References.standard(2), replace(reference, warps=WARP)])
    made = Settings(
        betas=BETAS,
        references=references,
        frames=matrices,
        frozen=np.zeros((len(BETAS), 0)),
        metrics=matrices,
        trajectories=rows,
        leapfrog_steps=0.5 * rows,
        local_steps=0.6 * rows,
        fresh_shares=0.4 * rows,
        peaks=Peaks.none(2),
        leapfrogs=3,
        hamiltonian_share=0.5,
    )
    return replace(made, **changes)


def after_moves(changes, ahead):
    rng = np.random.default_rng(0)
    start = exact_draws(BETAS, rng)
    z, at_z = start.copy(), log_likelihood(start)
    force = RoughForce().gradient if changes["hamiltonian_share"] else None
    mover = moves.Mover(settings(**changes), log_likelihood, force)
    if ahead:
        mover.look_ahead(range(12), REPLICAS, rng)
    for scan in range(12):
        mover.step(z, at_z, scan, rng)
    assert (z != start).any(axis=-1).mean() > 0.8
    np.testing.assert_array_equal(at_z, log_likelihood(z))
    return least_p_value(BETAS, z)


def after_cheap_moves():
    rng = np.random.default_rng(0)
    start = exact_draws(BETAS, rng)
    z, at_z = start.copy(), log_likelihood(start)
    cheap_moves.CheapMover(settings(), Dear(np.array([False, True]), 5000, 8), log_likelihood).step(
        z, at_z, rng
    )
    assert np.array_equal(z[..., 1], start[..., 1])
    assert (z[..., 0] != start[..., 0]).mean() > 0.8
    np.testing.assert_array_equal(at_z, log_likelihood(z))
    return least_p_value(BETAS, z)


def test_cheap_moves_are_exact_and_spare_the_dear_coordinates():
    assert after_cheap_moves() > LEVEL


def test_cheap_moves_without_their_densities_are_caught(monkeypatch):
    monkeypatch.setattr(cheap_moves, "log_prior", lambda z: -(z**2).sum(axis=-1) / 2 * (z.shape[-1] == 2))
    assert after_cheap_moves() < LEVEL


def after_scans():
    betas = np.concatenate([[0.0], BETAS, [1.0, 1.0]])
    rng = np.random.default_rng(0)
    z = exact_draws(betas, rng)
    replicas = Replicas(z, log_likelihood(z), np.zeros(z.shape[:2], dtype=bool))
    bundle = Bundle(
        Target(2, log_likelihood, RoughForce()), Plan(0, 2, 4, REPLICAS // 4), range(4), Purpose.ROUND, 1
    )
    outcome = rounds.Scanner(bundle, settings(), replicas).run(Round(1, 0, 8, 0), 1, range(1), lambda: None)
    np.testing.assert_array_equal(replicas.log_likelihood, log_likelihood(replicas.z))
    return least_p_value(betas, outcome.replicas.z)


MOVES = {
    "hamiltonian": ("hamiltonian", {"hamiltonian_share": 1.0}),
    "local": ("mixture", {"hamiltonian_share": 0.0, "fresh_shares": np.zeros(3)}),
    "fresh": ("mixture", {"hamiltonian_share": 0.0, "fresh_shares": np.ones(3)}),
    "early": ("independent", {"hamiltonian_share": 0.0, "fresh_shares": np.ones(3)}),
}


@pytest.mark.parametrize("move", MOVES)
def test_a_move_keeps_each_rung(move):
    assert after_moves(MOVES[move][1], move == "early") > LEVEL


@pytest.mark.parametrize("move", MOVES)
def test_a_move_with_half_its_correction_does_not(move, monkeypatch):
    name, changes = MOVES[move]
    sound = getattr(moves, name)

    def faulty(*arguments):
        proposal = sound(*arguments)
        return replace(proposal, log_correction=proposal.log_correction / 2)

    monkeypatch.setattr(moves, name, faulty)
    assert after_moves(changes, move == "early") < LEVEL


@pytest.mark.parametrize("sound", [True, False])
def test_slides_keep_each_rung_only_with_the_warps_jacobian(sound, monkeypatch):
    slide = moves.slide

    def without_jacobian(*arguments):
        return replace(slide(*arguments), log_correction=0.0)

    monkeypatch.setattr(moves, "SLIDE_SHARE", 1.0)
    monkeypatch.setattr(moves, "slide", slide if sound else without_jacobian)
    assert (after_moves({"hamiltonian_share": 0.0}, ahead=False) > LEVEL) == sound


def test_whole_scans_keep_each_rung():
    assert after_scans() > LEVEL


def test_a_swap_that_copies_a_state_does_not(monkeypatch):
    sound = rounds.Scanner._swap

    def copying(tile, walker):
        arrays = tile._replicas.arrays()
        before = [array[1].copy() for array in arrays]
        trips = sound(tile, walker)
        worse = arrays[1][1] < before[1]
        for array, old in zip(arrays, before, strict=True):
            array[1][worse] = old[worse]
        return trips

    monkeypatch.setattr(rounds.Scanner, "_swap", copying)
    assert after_scans() < LEVEL


def test_a_jump_that_ignores_the_reference_does_not(monkeypatch):
    monkeypatch.setattr(rounds.Scanner, "_log_weights", lambda tile, z, at_z: at_z - (z**2).sum(axis=-1) / 2)
    assert after_scans() < LEVEL


def test_a_reference_has_the_density_of_a_mixture_of_scipys_t():
    references = settings().references
    z = np.random.default_rng(0).uniform(-6, 6, size=(3, 50, 2))
    densities, (first, second) = references.log_density(z), z[2].T
    densities[2] -= 0.4 * first
    z[2, :, 1] = (second - 0.3 * first**2 - 0.2) * np.exp(0.4 * first)
    scaled = (z[2] - [0.5, 0]) * [0.7, 0.3]
    near = (np.abs(scaled) < 27).all(axis=1)  # the squeeze is straight beyond
    densities[2] += np.log(np.hypot(1, scaled)).sum(axis=1)
    z[2] = np.arcsinh(scaled) / [0.7, 0.3]
    z, densities = z[:, near], densities[:, near]
    for row, found in enumerate(densities):
        parts = zip(references.weights[row], references.means[row], references.factors[row], strict=True)
        density = sum(
            w * stats.multivariate_t(m, f @ f.T, references.freedom).pdf(z[row]) for w, m, f in parts
        )
        np.testing.assert_allclose(found, np.log(density), atol=1e-10)
