"""The runs that would most lower an emulator's variance."""

import numpy as np

from bandhpc.core.arrays import Floats, Integers
from bandhpc.core.errors import InputError
from bandhpc.emulation.emulator import Emulator
from bandhpc.emulation.sketch import MOST_RUNS_UNSKETCHED

MOST_TARGETS = 300
MOST_BYTES = 1_000_000_000  # of the covariances between all points


def next_runs(
    emulator: Emulator, targets: Floats, candidates: Floats, costs: Floats, count: int
) -> tuple[Integers, Floats]:
    """Which `candidates` (C, p) most lower the variance at `targets` (T, p) for their `costs` (C,), and by how much."""
    fit, targets = emulator.fit, targets[:: (len(targets) - 1) // MOST_TARGETS + 1]
    if len(fit.points) > MOST_RUNS_UNSKETCHED:
        raise InputError(
            f"The emulator has {len(fit.points)} runs, but can choose more only up to {MOST_RUNS_UNSKETCHED}."
        )
    most = int(np.sqrt(MOST_BYTES / 8 / emulator.components)) - MOST_TARGETS
    if len(candidates) > most:
        raise InputError(f"There are {len(candidates)} points to choose from, but the limit is {most}.")
    # Every output counts alike, in units of its spread over the design.
    squares = fit.basis**2
    precisions = (squares / (squares.sum(axis=1, keepdims=True) + 1e-300)).mean(axis=0)
    return choose_greedily(
        *covariances_and_noise(emulator, np.vstack([candidates, targets]), precisions),
        count,
        weights=np.append(np.zeros(len(candidates)), np.full(len(targets), 1 / len(targets))),
        costs=costs,
    )


def covariances_and_noise(emulator: Emulator, theta: Floats, precisions: Floats) -> tuple[Floats, Floats]:
    """The processes' covariances (k, B, B) at theta (B, p) and a new run's noise (k, 1), times `precisions` (k,)."""
    fit = emulator.fit
    covariances, nuggets = emulator.bank.covariances(fit.box.points(theta))
    units = (precisions * fit.inflation)[:, None]
    return covariances * units[:, :, None], (nuggets + np.median(fit.noise, axis=0)[:, None]) * units + 1e-300


def variances_of(covariances: Floats) -> Floats:
    """(k, B), of covariances (k, B, B) whose diagonals rounding may have left negative."""
    return np.maximum(np.diagonal(covariances, axis1=1, axis2=2), 0.0)


def choose_greedily(
    covariances: Floats, noise: Floats, count: int, *, weights: Floats | float, costs: Floats
) -> tuple[Integers, Floats]:
    """One at a time, each as though those before it had returned their predictions, and each one's gain for its cost.

    `covariances` (k, B, B) are used up. The first C points are the candidates, with `costs` (C,), and the variance
    at every point counts by its weight.
    """
    chosen, gained = np.zeros(count, dtype=np.int64), np.zeros(count)
    for turn in range(count):
        variances = variances_of(covariances)
        totals = variances + noise
        # Each point's gain counts relative to its own doubt, or the vaguest would decide everything.
        relative = weights / (variances.sum(axis=0) + 1)
        gains = (relative @ covariances**2 / totals).sum(axis=0)[: len(costs)] / costs
        gains[chosen[:turn]] = -1.0
        chosen[turn] = best = int(gains.argmax())
        gained[turn] = gains[best]
        column = covariances[:, best] / np.sqrt(totals[:, best, None])
        covariances -= column[:, :, None] * column[:, None]
    return chosen, gained
