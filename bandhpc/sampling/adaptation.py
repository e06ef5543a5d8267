"""Sets the moves for the next round from what they did in the last, and from where the replicas went."""

from dataclasses import replace
from math import ceil

import numpy as np
from scipy.special import ndtri

from bandhpc.core.arrays import Floats
from bandhpc.sampling.dynamics import (
    FEW_HAMILTONIAN,
    LEAPFROG_COST,
    MANY_HAMILTONIAN,
    MOST_LEAPFROGS,
    fit_dynamics,
)
from bandhpc.sampling.moves import Kind
from bandhpc.sampling.peaks import Peaks
from bandhpc.sampling.reference import References
from bandhpc.sampling.reference_fit import better, fit_reference, fit_warped
from bandhpc.sampling.settings import Settings
from bandhpc.sampling.target import Target

LOCAL_ACCEPTANCE = 0.33
FRESH_PER_ACCEPTED = 1.8  # a fresh draw that is accepted does the work of many local steps
MOST_FRESH = 0.8
QUARTER_OSCILLATION = 1.6
CANOPY_WEIGHT = 0.15


def first_settings(target: Target) -> Settings:
    """One row of settings that suits the prior."""
    one = np.ones(1)
    return Settings(
        betas=0 * one,
        references=References.standard(target.dimension),
        frames=np.eye(target.dimension)[None],
        frozen=np.zeros((1, 0)),
        metrics=np.zeros((1, 0, 0)),
        trajectories=QUARTER_OSCILLATION * one,
        leapfrog_steps=max(target.dimension, 1) ** -0.25 * one,
        local_steps=0.7 * one,
        fresh_shares=0.3 * one,
        peaks=Peaks.none(target.dimension),
        leapfrogs=6,
        hamiltonian_share=MANY_HAMILTONIAN if target.force else 0.0,
    )


def adapt_steps(settings: Settings, tally: Floats) -> Settings:
    """New step sizes and shares. The last row is the coldest, which decides what all rows have in common."""
    tries, chances, gains = tally
    # Two imaginary tries at the target leave a move that was not tried as it was.
    acceptances = (chances + 2 * LOCAL_ACCEPTANCE) / (tries + 2)
    # That of a random walk falls as 2 Phi(-c step).
    factors = np.clip(ndtri(LOCAL_ACCEPTANCE / 2) / ndtri(acceptances[:, Kind.LOCAL] / 2), 0.1, 2.5)

    gain, share = gains[-1] / np.maximum(tries[-1], 1), settings.hamiltonian_share
    if tries[-1, Kind.HAMILTONIAN] and tries[-1, Kind.LOCAL :].any():
        per_cost = gain[Kind.HAMILTONIAN] / (1 + LEAPFROG_COST * settings.leapfrogs)
        share = MANY_HAMILTONIAN if per_cost > gain[Kind.LOCAL :].max() / 2 else FEW_HAMILTONIAN
    return replace(
        settings,
        local_steps=np.minimum(settings.local_steps * factors, 1.5),
        fresh_shares=(FRESH_PER_ACCEPTED * acceptances[:, Kind.FRESH]).clip(0.1, MOST_FRESH),
        hamiltonian_share=share,
    )


def with_leapfrogs(settings: Settings, most: int = MOST_LEAPFROGS) -> Settings:
    """As many leapfrog steps as the coldest row's trajectory needs."""
    leapfrogs = int(np.clip(ceil(settings.trajectories[-1] / settings.leapfrog_steps[-1] - 0.25), 2, most))
    steps = np.minimum(settings.leapfrog_steps, 1.2 * settings.trajectories / leapfrogs)
    return replace(settings, leapfrogs=leapfrogs, leapfrog_steps=steps)


def worth_of_draws(tally: Floats) -> Floats:
    """For each row, the independent draws that one step gives, judged by the length of its jumps."""
    tries, _, gains = tally.sum(axis=2)
    forgotten = np.minimum(gains / np.maximum(tries, 1), 1.0)
    worth: Floats = forgotten / (2 - forgotten)
    return worth


def adapt_shapes(row: Settings, target: Target, z: Floats, effective: float) -> Settings:
    """One row of settings, fitted to its draws z (n, d), which are worth `effective` independent ones."""
    # Cheap moves condition a component on the dear coordinates, which it must have as they are.
    warped = None if target.dear and target.dear.cheap_moves else fit_warped(z, effective, row.references)
    if warped and warped.weights.size == 1 and not target.force:  # no mixture could do better
        fitted, best = fit_reference(z, row.frames[0], effective, most=1), warped
    else:
        fitted = fit_reference(z, row.frames[0], effective)
        best = better(fitted, warped, z, effective) if warped else fitted
    references = row.peaks.added_to(_with_canopy(best), float(row.betas[0]), z)
    row = replace(row, references=references, frames=fitted.shape()[None])
    return fit_dynamics(row, target.force, fitted, z) if target.force else row


def for_close_fit(row: Settings, target: Target, reference: References, z: Floats) -> Settings:
    """One row of settings, where fresh draws from this reference can do most of the work."""
    row = replace(
        row,
        references=reference,
        frames=reference.shape()[None],
        fresh_shares=np.array([MOST_FRESH]),
        hamiltonian_share=min(row.hamiltonian_share, FEW_HAMILTONIAN),
    )
    return fit_dynamics(row, target.force, reference, z) if target.force else row


def _with_canopy(fitted: References) -> References:
    """Narrow components leave tails that replicas seldom enter and then hardly leave. A wide one covers them."""
    weights, means, factors = fitted.weights[0], fitted.means[0], fitted.factors[0]
    parents = fitted.warps.parents()[0]
    if len(weights) == 1 and not parents.any():
        return fitted
    centre = weights @ means
    spread = np.concatenate([factors, (means - centre)[:, :, None]], axis=2) * np.sqrt(weights)[:, None, None]
    factor = np.asarray(np.linalg.qr(np.hstack(list(spread)).T, mode="r")).T
    # A warp holds good along its ridge beyond the draws, so the canopy reaches far along it.
    wider = (
        1 + (len(weights) > 1) / np.sqrt(fitted.dimension) + 1.5 * parents / np.sqrt(max(parents.sum(), 1))
    )
    return fitted.extended(np.array([CANOPY_WEIGHT]), centre[None], (wider[:, None] * factor)[None])
