"""The calibration problem: five parameters of the optical potential for n + 40Ca at 14 MeV.

The data are synthetic, made by this simulator at `TRUTH`. They are not measurements.

`TRUTH` and the fixed terms are close to the Koning-Delaroche global potential for this target and
energy, as evaluated by the jitr package (version 2.6), without its small imaginary spin-orbit term.
"""

import numpy as np
from scipy import stats

from bandhpc.core.arrays import Floats
from bandhpc.examples.scattering.optical import Collision, OpticalPotential, WoodsSaxon, scatter

MASS_NUMBER = 40
COLLISION = Collision(lab_energy=14.0, target_mass=39.96)

# In the order of theta. Each is uniform on [loc, loc + scale].
PRIOR = {
    "real_depth": stats.uniform(loc=40.0, scale=20.0),  # MeV
    "real_radius": stats.uniform(loc=1.05, scale=0.25),  # fm, to be multiplied by A^(1/3)
    "real_diffuseness": stats.uniform(loc=0.50, scale=0.35),  # fm
    "surface_depth": stats.uniform(loc=4.0, scale=8.0),  # MeV
    "surface_diffuseness": stats.uniform(loc=0.40, scale=0.35),  # fm
}
TRUTH: Floats = np.array([48.9, 1.185, 0.67, 7.7, 0.54])
ANGLES: Floats = np.linspace(15.0, 160.0, 30)  # degrees, in the centre of mass
NOISE_SD = 0.08  # of the log cross section, so about 8% of the cross section


def optical_potential(theta: Floats) -> OpticalPotential:
    """The potential at theta, shape (5,). Its two volume terms share a radius and a diffuseness."""
    if np.shape(theta) != (len(PRIOR),):
        raise ValueError(
            f"theta: expected shape ({len(PRIOR)},), for {', '.join(PRIOR)}, but found {np.shape(theta)}."
        )
    real_depth, real_radius, real_diffuseness, surface_depth, surface_diffuseness = theta
    size = MASS_NUMBER ** (1 / 3)
    return OpticalPotential(
        real_volume=WoodsSaxon(real_depth, real_radius * size, real_diffuseness),
        imaginary_volume=WoodsSaxon(1.2, real_radius * size, real_diffuseness),
        imaginary_surface=WoodsSaxon(surface_depth, 1.29 * size, surface_diffuseness),
        spin_orbit=WoodsSaxon(5.5, 1.00 * size, 0.59),
    )


def simulate(theta: Floats, x: Floats) -> Floats:
    """ln(differential elastic cross section / (mb/sr)), shape (n,), for one theta of shape (5,).

    x, shape (n,), holds centre-of-mass angles in degrees. The cross section spans orders of magnitude
    and its errors are relative, so the logarithm is both easier to emulate and closer to Gaussian.
    """
    return np.log(scatter(optical_potential(theta), COLLISION).differential_cross_section(x))


def synthetic_data(*, seed: int = 0) -> tuple[Floats, Floats]:
    """Synthetic (y, sd), each of shape (30,): `simulate(TRUTH, ANGLES)` plus independent Gaussian noise."""
    sd = np.full(len(ANGLES), NOISE_SD)
    return np.random.default_rng(seed).normal(simulate(TRUTH, ANGLES), sd), sd
