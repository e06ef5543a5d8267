"""Binding energies from the AME2020 atomic masses, and the liquid-drop formula for them.

The masses are those of Wang, Huang, Kondev, Audi and Naimi, Chinese Physics C 45 (2021) 030003, as the
periodictable package carries them. Estimates, which the evaluation marks with "#", are left out.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

import bandhpc as bh
from bandhpc.core.arrays import Booleans, Floats

MEV_PER_DALTON = 931.49410242
LEAST_NUCLEONS = 8  # of each kind: lighter nuclei are no drops

# In MeV. Wide normals about the values that textbooks quote.
PRIOR = {
    "volume": stats.norm(15.5, 1.0),
    "surface": stats.norm(17.0, 3.0),
    "coulomb": stats.norm(0.7, 0.1),
    "asymmetry": stats.norm(23.0, 3.0),
    "pairing": stats.norm(12.0, 5.0),
}
# The shell corrections that the formula lacks are of a few MeV, and change over several nucleons.
DISCREPANCY = bh.GPDiscrepancy(
    amplitude=stats.lognorm(1.0, scale=3.0),
    length=stats.lognorm(1.0, scale=8.0),
    nugget=stats.lognorm(1.0, scale=0.3),
)


@dataclass(frozen=True)
class Nuclei:
    x: Floats  # (n, 2): protons and neutrons
    binding: Floats  # MeV
    sd: Floats

    @classmethod
    def measured(cls, *, even_even: bool = True) -> Nuclei:
        from periodictable import H, constants, mass, util

        rows = []
        for line in mass.isotope_mass.splitlines():
            nuclide, value, *_ = line.split(",")
            protons, _, nucleons = nuclide.split("-")
            if "#" not in value:
                rows.append((int(protons), int(nucleons) - int(protons), *util.parse_uncertainty(value)))
        x, (masses, sd) = np.array(rows)[:, :2], np.array(rows)[:, 2:].T
        # Hydrogen atoms and not protons, so that the electrons' masses cancel.
        binding = x @ [H[1].mass, constants.neutron_mass] - masses
        wanted = (x >= LEAST_NUCLEONS).all(axis=1) & ((x % 2 == 0).all(axis=1) | (not even_even))
        return cls(x, MEV_PER_DALTON * binding, MEV_PER_DALTON * sd).where(wanted)

    def where(self, chosen: Booleans) -> Nuclei:
        return Nuclei(self.x[chosen], self.binding[chosen], self.sd[chosen])

    def split(self) -> tuple[Nuclei, Nuclei]:
        """Four fifths to fit, and a fifth drawn at random to hold out."""
        held = np.random.default_rng(0).permutation(len(self.x)) % 5 == 0
        return self.where(~held), self.where(held)

    def data(self) -> bh.Data:
        return bh.Data(self.binding, sd=self.sd, x=self.x)


def terms(x: Floats) -> Floats:
    """What each coefficient multiplies, (5, n)."""
    protons, neutrons = x.T
    nucleons = protons + neutrons
    paired = 1 - protons % 2 - neutrons % 2
    repulsion = protons * (protons - 1) / np.cbrt(nucleons)
    return np.array(
        [
            nucleons,
            -(np.cbrt(nucleons) ** 2),
            -repulsion,
            -((neutrons - protons) ** 2) / nucleons,
            paired / np.sqrt(nucleons),
        ]
    )


def liquid_drop(theta: Floats, x: Floats) -> Floats:
    """Binding energies (B, n) in MeV, for coefficients (B, 5)."""
    energies: Floats = theta @ terms(x)
    return energies


def model(discrepancy: bh.Discrepancy | None) -> bh.Model:
    simulator = bh.Simulator(liquid_drop, vectorized=True, takes_x=True)
    return bh.Model(simulator, PRIOR, name="liquid drop", discrepancy=discrepancy)
