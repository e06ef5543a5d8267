"""Scaled outputs with their gaps filled, and their principal components."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bandhpc.core.arrays import Booleans, Floats, Integers
from bandhpc.emulation.process import Training

IMPUTATION_RANK = 40
IMPUTATION_SWEEPS = 12
LEAST_COMPONENT = 1e-9  # sd, relative to the first: below it lies rounding


@dataclass(frozen=True)
class Outputs:
    values: Floats  # (m, n), complete
    observed: Booleans
    noise: Floats  # (m, n), independent variances
    doubts: dict[int, Floats]  # for a run with gaps, a factor of the covariance of its imputed values

    @classmethod
    def completed(cls, values: Floats, noise: Floats) -> Outputs:
        """Each gap gets its conditional mean under the leading components' covariance."""
        observed = ~np.isnan(values)
        centre, spread = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
        standard = np.where(observed, values - centre, 0.0) / np.where(spread > 0, spread, 1.0)
        doubts, rest = ({}, 0.0) if observed.all() else _impute(standard, observed)
        return cls(
            np.where(observed, values, centre + standard * spread),
            observed,
            np.where(observed, noise, rest * spread**2),
            {run: spread[~observed[run], None] * factor for run, factor in doubts.items()},
        )

    def noise_along(self, axes: Floats) -> Floats:
        """Each run's known variance along each of the axes (n, k): (m, k)."""
        noise: Floats = self.noise @ axes**2
        for run, factor in self.doubts.items():
            noise[run] += ((factor.T @ axes[~self.observed[run]]) ** 2).sum(axis=0)
        return noise


@dataclass(frozen=True)
class Components:
    """The principal axes of some runs, and the scores of all runs along them, in units of their spread."""

    centre: Floats  # (n,)
    axes: Floats  # (n, k)
    spreads: Floats  # (k,)
    scores: Floats  # (m, k)
    noise: Floats  # (m, k)

    @classmethod
    def of(cls, outputs: Outputs, runs: Integers, columns: Integers, most: int) -> Components:
        """Those of one group of outputs. The axes are zero at all others."""
        centre = outputs.values[runs].mean(axis=0)
        own = (outputs.values[runs] - centre)[:, columns]
        _, singular, directions = np.linalg.svd(own, full_matrices=False)
        count = min(most, max(1, int((singular > LEAST_COMPONENT * singular[0]).sum())))
        axes = np.zeros((len(centre), count))
        axes[columns] = directions[:count].T
        # Zero only where these runs happen to be all alike.
        spreads = np.where(singular[0] > 0, singular[:count] / np.sqrt(len(runs)), 1.0)
        scores = (outputs.values - centre) @ axes / spreads
        return cls(centre, axes, spreads, scores, outputs.noise_along(axes) / spreads**2)

    @classmethod
    def joined(cls, groups: Sequence[Components], counts: Sequence[int]) -> Components:
        """The first few of each group, in turn."""
        parts = (
            [getattr(group, name)[..., :count] for group, count in zip(groups, counts, strict=True)]
            for name in ("axes", "spreads", "scores", "noise")
        )
        return cls(groups[0].centre, *(np.concatenate(each, axis=-1) for each in parts))

    def training(self, component: int, points: Floats, runs: Integers) -> Training:
        return Training(points[runs], self.scores[runs, component], self.noise[runs, component])


def _impute(standard: Floats, observed: Booleans) -> tuple[dict[int, Floats], float]:
    """Fill the gaps in place. Returns the factors of their covariances, and the variance beyond those."""
    runs, size = standard.shape
    gappy, rank = np.flatnonzero(~observed.all(axis=1)), min(IMPUTATION_RANK, runs // 3, size)
    seen = observed[gappy]
    for _ in range(IMPUTATION_SWEEPS):
        centre = standard.mean(axis=0)
        _, singular, directions = np.linalg.svd(standard - centre, full_matrices=False)
        loadings = directions[:rank].T * singular[:rank] / np.sqrt(runs)
        rest = max(float((singular[rank:] ** 2).sum()) / runs / max(size - rank, 1), 1e-8)
        products = (loadings[:, :, None] * loadings[:, None]).reshape(size, -1) / rest
        precisions = (seen @ products).reshape(-1, rank, rank) + np.eye(rank)
        pulls = seen * (standard[gappy] - centre) @ loadings / rest
        filled = centre + np.linalg.solve(precisions, pulls[..., None])[..., 0] @ loadings.T
        standard[gappy] = np.where(seen, standard[gappy], filled)
    roots = np.linalg.inv(np.linalg.cholesky(precisions))
    return {int(run): loadings[~observed[run]] @ root.T for run, root in zip(gappy, roots, strict=True)}, rest
