"""Fits the Hamiltonian move to a rung's draws: its force, its metric, and its steps and their number.

The steps are judged by trial trajectories that need no likelihood. The acceptance of real ones would mislead, since
no step is short enough to mend an error of the force.
"""

from dataclasses import replace
from itertools import islice

import numpy as np
from scipy.special import expit, ndtri

from bandhpc.core.arrays import Floats, evenly_spaced
from bandhpc.sampling.moves import leapfrog
from bandhpc.sampling.reference import References
from bandhpc.sampling.settings import Settings
from bandhpc.sampling.target import Force, log_prior

MOST_LEAPFROGS = 24
LEAPFROG_COST = 0.16  # of an exact likelihood; a count and not a clock, so that runs repeat
FEW_HAMILTONIAN, MANY_HAMILTONIAN = 0.25, 0.95  # of the scans
POINTS_TO_FREEZE = 8
POINTS_A_DIMENSION_FOR_METRIC = 12
TRIAL_TRAJECTORIES = 48
SHORT_ACCEPTANCE, LONG_ACCEPTANCE = 0.93, 0.9  # of trajectories: a step more costs a short one little
USUAL_ACCEPTANCE = 0.8
MOST_GROWTH = 2.0  # of the step, at one fit
CHECKED_STEPS = 6
GAUSS_NODES = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)
STRETCH = 1.4  # tails and curved ridges forget more slowly than a single trajectory shows


def fit_dynamics(row: Settings, force: Force, reference: References, z: Floats) -> Settings:
    """For one row of settings, whose draws z (n, d) the `reference` was fitted to."""
    if force.costly:  # a few of its trajectories take as long as all other moves
        row = replace(row, hamiltonian_share=min(row.hamiltonian_share, FEW_HAMILTONIAN))
    frozen = force.freeze(evenly_spaced(z, POINTS_TO_FREEZE))[None]
    z = evenly_spaced(z, 32 + POINTS_A_DIMENSION_FOR_METRIC * z.shape[1])
    offsets = z - reference.means[0, reference.locate(z[None])[1][0].argmax(axis=0)]
    gradients = row.betas[0] * force.gradient(frozen, z[None])[0] - z
    row = replace(row, frozen=frozen, metrics=_metric(reference.shape(), offsets, gradients)[None])
    z, offsets = (evenly_spaced(each, TRIAL_TRAJECTORIES) for each in (z, offsets))
    path, kinetic = _trial(row, force, z, (offsets**2).mean(axis=0))
    leapfrogs = STRETCH * (len(path) - 1)
    aim = float(np.interp(leapfrogs, [4, 12], [SHORT_ACCEPTANCE, LONG_ACCEPTANCE]))
    # Acceptance falls as 2 Phi(-c step^2).
    factor = np.sqrt(ndtri(aim / 2) / ndtri(np.clip(_acceptance(row, force, path, kinetic), 0.01, 0.99) / 2))
    steps = row.leapfrog_steps
    return replace(row, trajectories=leapfrogs * steps, leapfrog_steps=steps * min(factor, MOST_GROWTH))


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


def _trial(row: Settings, force: Force, z: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """Positions (steps + 1, n, d) and kinetic energies, up to the step that makes an effective draw cheapest."""
    momenta = np.random.default_rng(0).standard_normal(z.shape)[None]
    path, kinetic, costs = [z], [-log_prior(momenta[0])], []
    with np.errstate(all="ignore"):  # a trajectory may diverge
        for moved in islice(
            leapfrog(z[None], momenta, row.leapfrog_steps, row, force.gradient), MOST_LEAPFROGS
        ):
            path.append(moved[0])
            kinetic.append(-log_prior(momenta[0]))
            jumps = (moved[0] - z) ** 2 / (2 * variances + 1e-300)
            forgotten = np.where(jumps < 20, jumps, 0.0).mean(axis=0).clip(1e-6, 1.9)
            # A swing to the far side forgets the sign and keeps the distance, which the tails depend on.
            forgotten = USUAL_ACCEPTANCE * np.minimum(forgotten, forgotten * (2 - forgotten))
            # The slowest parameters decide when a run ends.
            costs.append((1 + LEAPFROG_COST * (len(path) - 1)) * np.linalg.norm(2 / forgotten - 1, 4))
            if costs[-1] > 1.15 * min(costs):
                break
    end = int(np.argmin(costs)) + 2
    return np.array(path[:end]), np.array(kinetic[:end])


def _acceptance(row: Settings, force: Force, path: Floats, kinetic: Floats) -> float:
    """What it would be if the force were exact: by the work that it does along the path, against the kinetic energy."""
    path, kinetic = path[: CHECKED_STEPS + 1], kinetic[: CHECKED_STEPS + 1]
    with np.errstate(all="ignore"):
        strides = np.diff(path, axis=0)
        nodes = (path[:-1, None] + GAUSS_NODES[:, None, None] * strides[:, None]).reshape(
            -1, 1, *path.shape[1:]
        )
        frozen = np.broadcast_to(row.frozen, (len(nodes), *row.frozen.shape))
        pulls = (row.betas[0] * force.gradient(frozen, nodes) - nodes).reshape(
            len(strides), -1, *path.shape[1:]
        )
        errors = (np.diff(kinetic, axis=0) - np.vecdot(pulls.mean(axis=1), strides)).cumsum(axis=0)
    # The mean of this is that of min(1, exp(-error)), with less noise.
    return float(2 * expit(-np.abs(np.nan_to_num(errors[len(errors) // 2 :], nan=np.inf))).mean())
