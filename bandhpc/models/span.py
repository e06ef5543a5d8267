"""A prediction that is linear in the components of one emulator or several."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from bandhpc.core.arrays import Floats, Integers
from bandhpc.core.prior import Prior
from bandhpc.emulation.emulator import Emulator

Source = tuple[Emulator, Integers]  # and where its parameters stand in the prior


@dataclass(frozen=True)
class Span:
    """N(offset + basis mu, basis diag(v) basis' + dropped dropped' + diag(loose)) at the data's points."""

    offset: Floats  # (n,)
    basis: Floats  # (n, k), the sources' components in turn
    dropped: Floats  # (n, r)
    loose: Floats  # (n,), zero where it is exact
    sources: tuple[Source, ...]
    exact: bool = True  # or else only typical of a mixture whose weights vary, or true near the data

    @classmethod
    def of_table(cls, values: Floats) -> Span:
        return cls(values, np.zeros((len(values), 0)), np.zeros((len(values), 0)), np.zeros(len(values)), ())

    @classmethod
    def of_emulator(cls, source: Source, rows: Integers, y: Floats) -> Span:
        """For its outputs `rows`, which are measured as y. Transforms are taken as straight lines there."""
        fit, transforms = source[0].fit, source[0].transforms.select(rows)
        offset, basis, dropped, loose = fit.offset[rows], fit.basis[rows], fit.dropped[rows], fit.loose[rows]
        if source[0].transforms.linear:
            return cls(offset, basis, dropped, loose, (source,))
        anchor = transforms.nearest(y, offset + fit.scores @ basis.T)
        slopes = transforms.slopes(anchor)
        offset = transforms.back(anchor) + slopes * (offset - anchor)
        return cls(
            offset, slopes[:, None] * basis, slopes[:, None] * dropped, slopes**2 * loose, (source,), False
        )

    @property
    def root(self) -> Floats | None:
        """A factor of the correlations of the components' errors, if they have any."""
        if all(each.root is None for each, _ in self.sources):
            return None
        roots = (np.eye(each.components) if each.root is None else each.root for each, _ in self.sources)
        return np.asarray(block_diag(*roots), dtype=float)

    def scores(self, theta: Floats) -> tuple[Floats, Floats]:
        """mu and v, each (..., B, k)."""
        means, variances = zip(
            *(each.predict_scores(theta.take(columns, axis=-1)) for each, columns in self.sources),
            strict=True,
        )
        return np.concatenate(means, axis=-1), np.concatenate(variances, axis=-1)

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
