"""Fits the Hamiltonian move to a rung's draws: its force, its metric and the length of its trajectories."""

from dataclasses import replace
from itertools import islice

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.sampling.moves import leapfrog
from bandhpc.sampling.reference import References
from bandhpc.sampling.reference_fit import evenly_spaced
from bandhpc.sampling.settings import Settings
from bandhpc.sampling.target import Force

MOST_LEAPFROGS = 24
LEAPFROG_COST = 0.16  # of an exact likelihood; a count and not a clock, so that runs repeat
POINTS_TO_FREEZE = 8
POINTS_A_DIMENSION_FOR_METRIC = 12
TRIAL_TRAJECTORIES = 48
USUAL_ACCEPTANCE = 0.8
STRETCH = 1.4  # tails and curved ridges forget more slowly than a single trajectory shows


def fit_dynamics(row: Settings, force: Force, reference: References, z: Floats) -> Settings:
    """For one row of settings, whose draws z (n, d) the `reference` was fitted to."""
    frozen = force.freeze(evenly_spaced(z, POINTS_TO_FREEZE))[None]
    z = evenly_spaced(z, 32 + POINTS_A_DIMENSION_FOR_METRIC * z.shape[1])
    offsets = z - reference.means[0, reference.locate(z[None])[1][0].argmax(axis=0)]
    gradients = row.betas[0] * force.gradient(frozen, z[None])[0] - z
    row = replace(row, frozen=frozen, metrics=_metric(reference.shape(), offsets, gradients)[None])
    best = _best_leapfrogs(row, force, *(evenly_spaced(each, TRIAL_TRAJECTORIES) for each in (z, offsets)))
    return replace(row, trajectories=STRETCH * best * row.leapfrog_steps)


def _metric(frame: Floats, offsets: Floats, gradients: Floats) -> Floats:
    """A factor of the inverse mass.

    It is the geometric mean of the draws' covariance and the inverse of the gradients'. That is exact for a
    Gaussian from few draws, and sees the thin directions of a curved ridge, which the covariance alone does not.
    """
    in_frame = offsets @ np.linalg.inv(frame).T, np.nan_to_num(gradients) @ frame
    spread, stiffness = (
        np.atleast_2d(np.cov(_reined_in(each).T)) + np.eye(len(frame)) / len(each) for each in in_frame
    )
    root = np.linalg.cholesky(stiffness)
    products, axes = np.linalg.eigh(root.T @ spread @ root)
    # These are the fourth powers of the frequencies. At a mean of 1, a step that suited the last metric suits this.
    metric = frame @ np.linalg.solve(root.T, axes * (products / products.mean()) ** 0.25)
    return np.asarray(metric, dtype=float)


def _reined_in(vectors: Floats) -> Floats:
    """A straggler's would swamp the rest."""
    norms = np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-100
    reined: Floats = vectors * np.minimum(1.0, 3 * np.median(norms) / norms)
    return reined


def _best_leapfrogs(row: Settings, force: Force, z: Floats, offsets: Floats) -> int:
    """The number of steps that makes an effective draw cheapest, by trial trajectories that need no likelihood."""
    momenta = np.random.default_rng(0).standard_normal(z.shape)[None]
    path = leapfrog(z[None], momenta, row.leapfrog_steps, row, force.gradient)
    variances, costs = (offsets**2).mean(axis=0) + 1e-300, []
    with np.errstate(all="ignore"):  # a trajectory may diverge
        for count, moved in enumerate(islice(path, MOST_LEAPFROGS), start=1):
            jumps = (moved[0] - z) ** 2 / (2 * variances)
            forgotten = np.where(jumps < 20, jumps, 0.0).mean(axis=0).clip(1e-6, 1.9)
            # A swing to the far side forgets the sign and keeps the distance, which the tails depend on.
            forgotten = USUAL_ACCEPTANCE * np.minimum(forgotten, forgotten * (2 - forgotten))
            # The slowest parameters decide when a run ends.
            costs.append((1 + LEAPFROG_COST * count) * np.linalg.norm(2 / forgotten - 1, 4))
            if costs[-1] > 1.15 * min(costs):
                break
    return int(np.argmin(costs)) + 1
