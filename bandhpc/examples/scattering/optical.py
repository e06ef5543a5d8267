"""Elastic scattering of a neutron from a spinless nucleus, by partial waves.

Each wave, of orbital angular momentum l and total angular momentum j = l +- 1/2, obeys

    u''(r) = [l (l + 1) / r^2 + (2 mu / hbar^2) U_lj(r) - k^2] u(r),    u(0) = 0.

Lengths are in fm, energies in MeV, cross sections in mb and angles in degrees in the centre of mass.
The kinematics are non-relativistic, and there is no compound-elastic contribution.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import constants, special

from bandhpc.core.arrays import Floats

Complexes = NDArray[np.complex128]

HBAR_C = constants.value("reduced Planck constant times c in MeV fm")
NEUTRON_MASS = constants.value("neutron mass energy equivalent in MeV")
ATOMIC_MASS_UNIT = constants.value("atomic mass constant energy equivalent in MeV")
PION_WAVELENGTH_SQUARED = 2.0  # (hbar / m_pi c)^2 in fm^2, rounded as is conventional
MB_PER_FM2 = 10.0


@dataclass(frozen=True, kw_only=True)
class Collision:
    """A neutron of kinetic energy `lab_energy` (MeV) on a target of mass `target_mass` (u) at rest."""

    lab_energy: float
    target_mass: float

    def __post_init__(self) -> None:
        _require_positive(lab_energy=self.lab_energy, target_mass=self.target_mass)

    @property
    def reduced_mass(self) -> float:
        """mu c^2 in MeV."""
        return 1 / (1 / NEUTRON_MASS + 1 / (self.target_mass * ATOMIC_MASS_UNIT))

    @property
    def wavenumber(self) -> float:
        """k = mu v / hbar in 1/fm, where v is the speed of the beam."""
        return self.reduced_mass * math.sqrt(2 * self.lab_energy / NEUTRON_MASS) / HBAR_C


@dataclass(frozen=True)
class WoodsSaxon:
    """One term of a potential: a depth (MeV) and the shape f(r) = 1 / (1 + exp((r - R) / a)).

    `radius` is R itself in fm, not the reduced radius R / A^(1/3). `diffuseness` is a, in fm.
    """

    depth: float
    radius: float
    diffuseness: float

    def __post_init__(self) -> None:
        if not math.isfinite(self.depth):
            raise ValueError(f"depth is {self.depth:g}, but it must be finite.")
        _require_positive(radius=self.radius, diffuseness=self.diffuseness)

    def shape(self, r: Floats) -> Floats:
        """f(r), which falls from 1 inside the nucleus to 0 outside."""
        return special.expit((self.radius - r) / self.diffuseness)

    def slope(self, r: Floats) -> Floats:
        """df/dr in 1/fm, which is negative and peaks at the surface."""
        shape = self.shape(r)
        return shape * (shape - 1) / self.diffuseness


@dataclass(frozen=True, kw_only=True)
class OpticalPotential:
    """U(r) = -V f_V - i W f_W + 4 i a_D W_D f_D' + (hbar / m_pi c)^2 V_so (f_so' / r) l.sigma.

    Positive depths attract (V), absorb (W, W_D) and favour j = l + 1/2 (V_so).
    """

    real_volume: WoodsSaxon
    imaginary_volume: WoodsSaxon
    imaginary_surface: WoodsSaxon
    spin_orbit: WoodsSaxon

    @property
    def reach(self) -> float:
        """The radius in fm beyond which every shape is below exp(-16), about 1e-7."""
        terms = (self.real_volume, self.imaginary_volume, self.imaginary_surface, self.spin_orbit)
        return max(term.radius + 16 * term.diffuseness for term in terms)

    def central_part(self, r: Floats) -> Complexes:
        """The terms that do not depend on spin, in MeV, at radii r."""
        real, volume, surface = self.real_volume, self.imaginary_volume, self.imaginary_surface
        attraction = real.depth * real.shape(r)
        absorption = volume.depth * volume.shape(r)
        absorption -= 4 * surface.diffuseness * surface.depth * surface.slope(r)
        return np.asarray(-attraction - 1j * absorption, dtype=np.complex128)

    def spin_orbit_part(self, r: Floats) -> Floats:
        """The coefficient of l.sigma, in MeV, at radii r > 0."""
        return PION_WAVELENGTH_SQUARED * self.spin_orbit.depth * self.spin_orbit.slope(r) / r


@dataclass(frozen=True)
class PartialWaves:
    """The S-matrix at one wavenumber (1/fm), and the cross sections that follow from it.

    `s_matrix` has shape (2, max_l + 1): row 0 is S+, for j = l + 1/2, and row 1 is S-, for j = l - 1/2.
    There is no j = -1/2 wave, so entry [1, 0] repeats entry [0, 0] and has no weight in any cross section.
    """

    wavenumber: float
    s_matrix: Complexes

    def differential_cross_section(self, angles: Floats) -> Floats:
        """|A|^2 + |B|^2 in mb/sr for an unpolarised beam, shape (n,), at angles (n,) in degrees.

        A = sum_l [(l + 1) (S+ - 1) + l (S- - 1)] P_l(cos angle) / 2ik keeps the spin, and
        B = sum_l (S+ - S-) P_l^1(cos angle) / 2ik flips it.
        """
        plus, minus = self.s_matrix
        radians = np.radians(angles)
        legendre, derivative = special.legendre_p_all(len(plus) - 1, np.cos(radians), diff_n=1)
        non_flip = (self._weights * (self.s_matrix - 1)).sum(axis=0) @ legendre
        flip = (plus - minus) @ derivative * np.sin(radians)
        intensity: Floats = np.abs(non_flip) ** 2 + np.abs(flip) ** 2
        return MB_PER_FM2 * intensity / (2 * self.wavenumber) ** 2

    @property
    def elastic_cross_section(self) -> float:
        """(pi / k^2) sum_lj (j + 1/2) |1 - S|^2, in mb."""
        return self._sum_over_waves(np.abs(1 - self.s_matrix) ** 2)

    @property
    def reaction_cross_section(self) -> float:
        """(pi / k^2) sum_lj (j + 1/2) (1 - |S|^2), in mb."""
        return self._sum_over_waves(1 - np.abs(self.s_matrix) ** 2)

    @property
    def total_cross_section(self) -> float:
        """(2 pi / k^2) sum_lj (j + 1/2) (1 - Re S), in mb."""
        return self._sum_over_waves(2 * (1 - self.s_matrix.real))

    @property
    def _weights(self) -> Floats:
        """j + 1/2 for each entry of the S-matrix."""
        ell = np.arange(self.s_matrix.shape[1], dtype=np.float64)
        return np.stack([ell + 1, ell])

    def _sum_over_waves(self, terms: Floats) -> float:
        return MB_PER_FM2 * math.pi / self.wavenumber**2 * float(np.sum(self._weights * terms))


def scatter(
    potential: OpticalPotential,
    collision: Collision,
    *,
    step: float = 0.05,
    matching_radius: float | None = None,
    max_l: int | None = None,
) -> PartialWaves:
    """Solve the radial equation for every (l, j) up to `max_l`, on a grid of spacing `step` (fm).

    The potential is taken to vanish beyond `matching_radius` (fm), by default its reach. The default
    `max_l` is a little above k times that radius: higher waves pass the nucleus by. `step` must be well
    below both the smallest diffuseness and the wavelength inside the nucleus.
    """
    if matching_radius is None:
        matching_radius = potential.reach
    _require_positive(step=step, matching_radius=matching_radius)
    k = collision.wavenumber
    if max_l is None:
        max_l = math.ceil(k * matching_radius) + 3
    if max_l < 0:
        raise ValueError(f"max_l is {max_l}, but it must be at least 0.")

    r = step * np.arange(1, math.ceil(matching_radius / step) + 2, dtype=np.float64)
    ell = np.arange(max_l + 1)
    ratio = _integrate_outwards(step**2 * _curvature(potential, collision, r, ell))
    return PartialWaves(k, _match_to_free_waves(ratio, k * r[-2:], ell))


def _curvature(
    potential: OpticalPotential, collision: Collision, r: Floats, ell: NDArray[np.int_]
) -> Complexes:
    """u'' / u in 1/fm^2, shape (radii, 2, waves)."""
    r = r[:, np.newaxis, np.newaxis]
    l_dot_sigma = np.stack([ell, np.where(ell > 0, -(ell + 1), 0)])
    strength = 2 * collision.reduced_mass / HBAR_C**2
    central = strength * potential.central_part(r) - collision.wavenumber**2
    spin_orbit = strength * potential.spin_orbit_part(r) * l_dot_sigma
    return np.asarray(central + (spin_orbit + ell * (ell + 1) / r**2), dtype=np.complex128)


def _integrate_outwards(q: Complexes) -> Complexes:
    """u at the last radius over u at the one before, shape (2, waves), given q = step^2 u'' / u.

    Numerov's method: w = (1 - q / 12) u obeys w[n + 1] = (12 / (1 - q[n] / 12) - 10) w[n] - w[n - 1].
    Only w[n - 1] / w[n] is carried, since w itself grows as r^(l + 1) and could overflow.
    """
    w_over_u = 1 - q / 12
    inward_ratio = np.zeros(q.shape[1:], dtype=np.complex128)
    # In p waves u goes as r^2, so u'' and hence w = u - step^2 u'' / 12 do not vanish at the origin.
    inward_ratio[:, 1:2] = -1 / (6 * w_over_u[0, :, 1:2])
    for factor in 12 / w_over_u[:-1] - 10:
        inward_ratio = 1 / (factor - inward_ratio)
    ratio: Complexes = w_over_u[-2] / (w_over_u[-1] * inward_ratio)
    return ratio


def _match_to_free_waves(ratio: Complexes, kr: Floats, ell: NDArray[np.int_]) -> Complexes:
    """The S, shape (2, waves), for which u = H- + S H+ grows by `ratio` between the two points `kr`.

    H+- = kr (j_l +- i y_l) are the outgoing and incoming free waves.
    """
    kr = kr[:, np.newaxis]
    outgoing = kr * (special.spherical_jn(ell, kr) + 1j * special.spherical_yn(ell, kr))
    incoming = outgoing.conj()
    s_matrix: Complexes = (ratio * incoming[0] - incoming[1]) / (outgoing[1] - ratio * outgoing[0])
    return s_matrix


def _require_positive(**values: float) -> None:
    for name, value in values.items():
        if not 0 < value < math.inf:
            raise ValueError(f"{name} is {value:g}, but it must be positive and finite.")
