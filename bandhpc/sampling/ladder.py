"""Where the rungs stand, from beta = 0 (the prior) to beta = 1 (the posterior)."""

from math import ceil

import numpy as np
from scipy.optimize import brentq
from scipy.special import erfinv

from bandhpc.core.arrays import Floats, Integers

# The distance of two rungs is their gap in beta times the sd of ln L. At 1.1, 56% of swaps are refused, which
# is near the most round trips for the work.
RUNG_DISTANCE = 1.1
MOST_RUNGS = 400


def next_beta(beta: float, log_likelihood: Floats, dimension: int) -> float:
    """The next rung for a population at `beta`: where reweighting keeps the share that one distance should."""
    below_best = log_likelihood - log_likelihood.max()

    def surplus(log_gap: float) -> float:
        weights = np.exp(np.exp(log_gap) * below_best)
        return float(weights.mean() ** 2 / (weights**2).mean() - np.exp(-(RUNG_DISTANCE**2)))

    # Particles that are trapped far down must not stall the descent.
    least, most = np.log([max(0.4 * beta / np.sqrt(dimension), 1e-305), 1 - beta])
    if least >= most or surplus(most - 0.2) >= 0:
        return 1.0
    return min(
        beta + float(np.exp(least if surplus(least) <= 0 else brentq(surplus, least, most, xtol=1e-2))), 1.0
    )


def betas_for_gaussian(curvatures: Floats, slopes: Floats) -> Floats:
    """The rungs above 0 for a quadratic ln L, from its curvatures and slopes at the posterior's mode."""
    least = 1e-3 / (1 + np.linalg.norm(curvatures) + np.linalg.norm(slopes * (1 + curvatures)))
    grid = np.geomspace(least, 1.0, 200)
    variances = 1 / (1 + grid[:, None] * curvatures)
    spreads = (curvatures * variances) ** 2 / 2 + (slopes * (1 + curvatures) * variances) ** 2 * variances
    positions = np.cumsum(grid * np.sqrt(spreads.sum(axis=1))) * np.log(grid[1] / grid[0])
    betas: Floats = np.exp(np.interp(_evenly_to(positions[-1])[1:], positions, np.log(grid)))
    betas[-1] = 1.0
    return betas


def rejection_rates(betas: Floats, log_likelihood: Floats) -> Floats:
    """Of swaps between neighbours, from each rung's ln L (scans, rungs, ladders).

    Prior draws of zero likelihood are left out: no ladder would make their swaps pass.
    """
    hotter, colder = log_likelihood[:, :-1], log_likelihood[:, 1:]
    chances = np.exp(np.minimum(np.diff(betas)[:, None] * (hotter - colder), 0.0))
    pairs = np.isfinite(hotter).sum(axis=(0, 2))
    rates: Floats = 1 - (chances.sum(axis=(0, 2)) + 0.5) / (pairs + 1)
    return rates


def respaced(betas: Floats, rates: Floats) -> Floats:
    """A ladder of equal distances, with as many rungs as the measured barrier needs."""
    # For a Gaussian ln L, a distance x is refused at the rate erf(x / 2).
    positions = np.append(0.0, np.cumsum(2 * erfinv(rates.clip(0.01, 0.98))))
    # Distance grows with beta near the prior, and with ln beta beyond the first rung.
    shift = betas[1] / 2
    new: Floats = np.exp(np.interp(_evenly_to(positions[-1]), positions, np.log(betas + shift))) - shift
    new[0], new[-1] = 0.0, 1.0
    return new


def _evenly_to(barrier: float) -> Floats:
    gaps = min(ceil(barrier / RUNG_DISTANCE - 0.25), MOST_RUNGS - 1)
    return np.linspace(0, barrier, max(gaps, 1) + 1)


def nearest_rungs(wanted: Floats, betas: Floats) -> Integers:
    """For each of `wanted`, the nearest of `betas` in ln beta. All are above 0."""
    nearest: Integers = np.abs(np.log(wanted)[:, None] - np.log(betas)).argmin(axis=1)
    return nearest
