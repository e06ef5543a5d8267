"""The optical-model solver against closed forms and an independent integrator."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

from bandhpc.examples.scattering import problem
from bandhpc.examples.scattering.optical import Collision, OpticalPotential, PartialWaves, WoodsSaxon, scatter

COLLISION = Collision(lab_energy=14.0, target_mass=40.0)
# Worked out apart from the solver: 2 mu / hbar^2 in 1/(MeV fm^2), and k from the centre-of-mass energy.
MASS_FRACTION = 40.0 / (40.0 + 1.00866492)
STRENGTH = 2 * 939.56542 * MASS_FRACTION / 197.32698**2
K = np.sqrt(STRENGTH * 14.0 * MASS_FRACTION)

# Every term has its own geometry, so that mixing two of them up shows.
POTENTIAL = OpticalPotential(
    real_volume=WoodsSaxon(48.0, 4.1, 0.67),
    imaginary_volume=WoodsSaxon(2.0, 4.3, 0.62),
    imaginary_surface=WoodsSaxon(7.0, 4.5, 0.54),
    spin_orbit=WoodsSaxon(6.0, 3.5, 0.59),
)


def only(**terms):
    absent = WoodsSaxon(0.0, 1.0, 0.1)
    return OpticalPotential(**(dict.fromkeys(vars(POTENTIAL), absent) | terms))


def riccati(bessel, ell, k, r):
    """r z_l(kr) for a spherical Bessel function z, and its derivative in r."""
    return r * bessel(ell, k * r), bessel(ell, k * r) + k * r * bessel(ell, k * r, derivative=True)


def s_from_boundary(ell, r, u, du):
    """S = exp(2 i delta), from the value and slope of the wave at a radius outside the potential."""
    j, dj = riccati(special.spherical_jn, ell, K, r)
    y, dy = riccati(special.spherical_yn, ell, K, r)
    tan_delta = (u * dj - du * j) / (u * dy - du * y)
    return (1 + 1j * tan_delta) / (1 - 1j * tan_delta)


@pytest.mark.parametrize("absorption", [0.0, 8.0])
def test_square_well_matches_its_closed_form(absorption):
    depth, radius, ell = 45.0, 4.0, np.arange(9)
    well = only(
        real_volume=WoodsSaxon(depth, radius, 1e-6), imaginary_volume=WoodsSaxon(absorption, radius, 1e-6)
    )
    inner_k = np.sqrt(K**2 + STRENGTH * (depth + 1j * absorption))
    exact = s_from_boundary(ell, radius, *riccati(special.spherical_jn, ell, inner_k, radius))

    # A sharp edge makes the method second order, hence the fine step.
    waves = scatter(well, COLLISION, step=0.002, matching_radius=5.0, max_l=8)

    assert_allclose(waves.s_matrix, [exact, exact], rtol=0, atol=2e-5)


def test_s_matrix_matches_an_adaptive_integrator():
    ell = np.concatenate([np.arange(11), np.arange(1, 11)])
    j = np.concatenate([np.arange(11) + 0.5, np.arange(1, 11) - 0.5])
    l_dot_sigma = j * (j + 1) - ell * (ell + 1) - 0.75

    def radial_equation(r, state):
        u, du = state.reshape(2, -1)
        potential = (
            -48.0 / (1 + np.exp((r - 4.1) / 0.67))
            - 2.0j / (1 + np.exp((r - 4.3) / 0.62))
            - 7.0j / np.cosh((r - 4.5) / (2 * 0.54)) ** 2
            - 2 * 6.0 * l_dot_sigma / (4 * 0.59 * r * np.cosh((r - 3.5) / (2 * 0.59)) ** 2)
        )
        return np.concatenate([du, (ell * (ell + 1) / r**2 + STRENGTH * potential - K**2) * u])

    start, end = 1e-3, 20.0
    regular = np.concatenate([np.full(len(ell), start), ell + 1]).astype(complex)
    solution = integrate.solve_ivp(radial_equation, (start, end), regular, "DOP853", rtol=1e-9, atol=1e-12)
    expected = s_from_boundary(ell, end, *solution.y[:, -1].reshape(2, -1))

    plus, minus = scatter(POTENTIAL, COLLISION).s_matrix

    assert_allclose(np.concatenate([plus[:11], minus[1:11]]), expected, rtol=0, atol=1e-5)


def test_real_potential_scatters_but_absorbs_nothing():
    waves = scatter(only(real_volume=POTENTIAL.real_volume, spin_orbit=POTENTIAL.spin_orbit), COLLISION)

    assert_allclose(np.abs(waves.s_matrix), 1.0, rtol=1e-10)
    assert abs(waves.reaction_cross_section) < 1e-7
    assert waves.elastic_cross_section > 1000


def test_differential_cross_section_integrates_to_the_partial_wave_sums():
    waves = scatter(POTENTIAL, COLLISION)
    cosines, weights = special.roots_legendre(40)

    elastic = 2 * np.pi * weights @ waves.differential_cross_section(np.degrees(np.arccos(cosines)))

    assert elastic == pytest.approx(waves.elastic_cross_section, rel=1e-10)
    assert elastic + waves.reaction_cross_section == pytest.approx(waves.total_cross_section, rel=1e-10)


def test_black_disc_obeys_the_optical_theorem():
    waves = PartialWaves(K, np.zeros((2, 6), dtype=complex))
    area = 10 * np.pi * (6 / K) ** 2
    # The forward amplitude is purely imaginary here, so the cross section at 0 degrees gives Im f(0).
    forward_amplitude = np.sqrt(waves.differential_cross_section(np.zeros(1))[0] / 10)

    assert waves.total_cross_section == pytest.approx(10 * 4 * np.pi / K * forward_amplitude)
    assert waves.total_cross_section == pytest.approx(2 * area)
    assert waves.reaction_cross_section == pytest.approx(area)


@pytest.mark.parametrize("term", ["real_volume", "spin_orbit"])
def test_weak_potential_reaches_the_born_limit(term):
    depth, radius, diffuseness = 1e-3, 4.0, 0.65
    angles = np.array([10.0, 25.0, 45.0, 60.0, 110.0])
    transfer = 2 * K * np.sin(np.radians(angles) / 2)
    r = np.linspace(0.0, 25.0, 2001)[:, np.newaxis]
    integrand = r * np.sin(transfer * r) / transfer / (1 + np.exp((r - radius) / diffuseness))
    amplitude = STRENGTH * depth * integrate.simpson(integrand, x=r[:, 0], axis=0)
    if term == "spin_orbit":
        # By parts, (f' / r) l.sigma has the transform of f times |k x k'|.
        amplitude *= 2.0 * K**2 * np.sin(np.radians(angles))

    waves = scatter(only(**{term: WoodsSaxon(depth, radius, diffuseness)}), COLLISION, step=0.02)

    assert_allclose(waves.differential_cross_section(angles), 10 * amplitude**2, rtol=2e-3)


def test_error_falls_as_the_fourth_power_of_the_step():
    coarse, medium, fine = (scatter(POTENTIAL, COLLISION, step=step).s_matrix for step in (0.1, 0.05, 0.025))

    order = np.log2(np.abs(coarse - medium).max(axis=0) / np.abs(medium - fine).max(axis=0))

    assert_allclose(order[:5], 4.0, atol=0.3)


@pytest.mark.parametrize("lab_energy", [0.1, 14.0, 50.0])
def test_default_grid_and_number_of_waves_are_converged(lab_energy):
    collision = replace(COLLISION, lab_energy=lab_energy)
    reference = scatter(POTENTIAL, collision, step=0.0125, matching_radius=22.0, max_l=45)

    assert_allclose(
        scatter(POTENTIAL, collision).differential_cross_section(problem.ANGLES),
        reference.differential_cross_section(problem.ANGLES),
        rtol=1e-3,
    )


def test_simulator_is_converged_at_every_corner_of_the_prior():
    for corner in itertools.product(*(prior.support() for prior in problem.PRIOR.values())):
        theta = np.array(corner)
        potential = problem.optical_potential(theta)
        reference = scatter(potential, problem.COLLISION, step=0.02, matching_radius=20.0, max_l=24)

        assert_allclose(
            np.exp(problem.simulate(theta, problem.ANGLES)),
            reference.differential_cross_section(problem.ANGLES),
            rtol=1e-4,
        )


def test_theta_is_in_the_order_of_the_prior():
    potential = problem.optical_potential(problem.TRUTH)
    real, surface = potential.real_volume, potential.imaginary_surface
    values = {
        "real_depth": real.depth,
        "real_radius": real.radius / 40 ** (1 / 3),
        "real_diffuseness": real.diffuseness,
        "surface_depth": surface.depth,
        "surface_diffuseness": surface.diffuseness,
    }

    assert_allclose([values[name] for name in problem.PRIOR], problem.TRUTH)
    assert all(0.1 < prior.cdf(values[name]) < 0.9 for name, prior in problem.PRIOR.items())


def test_synthetic_data_are_reproducible_and_have_the_stated_errors():
    truth = problem.simulate(problem.TRUTH, problem.ANGLES)
    datasets = [problem.synthetic_data(seed=seed) for seed in range(100)]
    residuals = np.concatenate([(y - truth) / sd for y, sd in datasets])

    assert stats.kstest(residuals, "norm").pvalue > 1e-4
    assert_array_equal(problem.synthetic_data(), problem.synthetic_data())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: WoodsSaxon(np.nan, 4.0, 0.6), "depth is nan"),
        (lambda: WoodsSaxon(50.0, 4.0, -0.6), "diffuseness is -0.6"),
        (lambda: Collision(lab_energy=0.0, target_mass=40.0), "lab_energy is 0"),
        (lambda: scatter(POTENTIAL, COLLISION, step=0.0), "step is 0"),
        (lambda: scatter(POTENTIAL, COLLISION, max_l=-1), "max_l is -1"),
        (lambda: problem.simulate(np.ones((5, 5)), problem.ANGLES), r"expected shape \(5,\)"),
    ],
)
def test_unphysical_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
