"""A prediction that is linear in the components of one emulator or several."""

from dataclasses import dataclass

import numpy as np

from bandhpc.core.arrays import Floats, Integers
from bandhpc.core.prior import Prior
from bandhpc.emulation.emulator import Emulator

Source = tuple[Emulator, Integers]  # and where its parameters stand in the prior


@dataclass(frozen=True)
class Span:
    """N(offset + basis mu, basis diag(v) basis' + dropped dropped') at the data's points."""

    offset: Floats  # (n,)
    basis: Floats  # (n, k), the sources' components in turn
    dropped: Floats  # (n, r)
    sources: tuple[Source, ...]
    exact: bool = True  # or else only typical of a mixture whose weights vary

    def scores(self, theta: Floats) -> tuple[Floats, Floats]:
        """mu and v, each (B, k)."""
        means, variances = zip(
            *(each.predict_scores(theta[:, columns]) for each, columns in self.sources), strict=True
        )
        return np.hstack(means), np.hstack(variances)

    def runs_in_z(self, prior: Prior) -> Floats:
        """Where runs crowd together an emulator is sharp, and its likelihood can tower over that all around."""
        grid, found = np.linspace(-4, 4, 801), []
        for emulator, columns in self.sources:
            fit, z = emulator.fit, np.zeros((len(emulator.fit.points), len(prior)))
            places = fit.box.points(prior.theta(np.tile(grid[:, None], len(prior)))[:, columns])
            for column, runs, axis, scale in zip(columns, fit.points.T, places.T, fit.box.scale, strict=True):
                z[:, column] = np.interp(runs, axis, grid) if scale else 0.0
            found.append(z)
        return np.vstack(found)
