"""The Gaussian that fits a lone mode, where one does, and the rungs that follow from it.

Annealing learns a posterior's shape from particles that lag behind it, and takes several rounds of tuning to
catch up. Where the posterior is nearly Gaussian, its curvature gives that shape for a few hundred calls.
"""

from collections.abc import Callable
from dataclasses import replace
from math import prod

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.sampling.adaptation import for_close_fit
from bandhpc.sampling.first_rungs import Rung, in_proportion
from bandhpc.sampling.ladder import betas_for_gaussian
from bandhpc.sampling.peaks import Peaks
from bandhpc.sampling.reference import References
from bandhpc.sampling.settings import Settings
from bandhpc.sampling.target import Target, height_under, log_prior

MOST_DIMENSIONS = 60  # a Hessian takes d^2 calls
MOST_STEPS = 8
STEP_FRACTIONS = np.array([0.0, 1.0, 0.5, 0.2, 0.05])
DIFFERENCE = 0.5  # in sds, so that it sees the mode's bulk and not its ripples
TRIAL_DRAWS = 128
LEAST_EFFICIENCY = 0.15  # of those draws, as an importance sample
RUNG_EFFICIENCY = 0.3  # for the Gaussian to take the place of annealing
TUNED_EFFICIENCY = 0.6  # and of tuning


def fit_mode(
    log_likelihood: Callable[[Floats], Floats], near: Peaks, rng: np.random.Generator
) -> Peaks | None:
    """By Newton's method from the one peak of `near`. None if draws from the fit do not bear it out."""
    height = height_under(log_likelihood)
    z, frame = near.z[0], near.axes[0] / np.sqrt(1 + near.curvatures[0])
    if len(z) > MOST_DIMENSIONS:
        return None
    for _ in range(MOST_STEPS):
        slopes, curvature = _differences(height, z, frame)
        if not np.isfinite(curvature).all():
            return None
        stiffness, axes = np.linalg.eigh(curvature)
        stiffness = np.maximum(np.abs(stiffness), 1e-2)
        frame = frame @ (axes / np.sqrt(stiffness))
        steps = STEP_FRACTIONS[:, None] * (frame @ (slopes @ axes / np.sqrt(stiffness)))
        heights = height(z + steps)
        z = z + steps[heights.argmax()]
        if heights.max() - heights[0] < 0.5 and np.abs(np.log(stiffness)).max() < 2:
            break
    else:
        return None

    white = rng.standard_normal((TRIAL_DRAWS, len(z)))
    log_weights = height(z + white @ frame.T) - log_prior(white)
    if log_weights.max() < heights.max() - 20 or not _efficiency(log_weights) > LEAST_EFFICIENCY:
        return None
    return Peaks.at(z[None], heights.max(keepdims=True), (frame @ frame.T)[None])


def gaussian_rungs(
    log_likelihood: Callable[[Floats], Floats],
    target: Target,
    first: Settings,
    shape: tuple[int, int],
    rng: np.random.Generator,
) -> tuple[list[Rung], bool]:
    """The cold end of a ladder, as far up as draws bear out the lone peak of `first`, and whether it needs no tuning.

    Each rung has particles of this `shape`, (ladder, particle).
    """
    peak, rungs, efficiencies = first.peaks, [], []
    for beta in betas_for_gaussian(peak.curvatures[0], peak.slopes[0])[::-1]:
        centres, _, sds = peak.tempered(beta)
        reference = References.unwarped(np.ones((1, 1)), centres[None], (peak.axes * sds[:, None])[None])
        draws = reference.draw(prod(shape), rng)
        values = log_likelihood(draws)
        log_weights = (beta * values + reference.log_prior_over(draws)).reshape(shape)
        efficiencies.append(_efficiency(log_weights))
        highest = log_weights.max(axis=1, keepdims=True)
        if not (efficiencies[-1] > RUNG_EFFICIENCY and np.isfinite(highest).all()):
            break
        # Each ladder resamples its own draws, and so starts independently.
        chosen = (
            np.arange(shape[0])[:, None],
            np.apply_along_axis(in_proportion, 1, np.exp(log_weights - highest)),
        )
        z = draws.reshape(*shape, -1)[chosen]
        row = for_close_fit(replace(first, betas=np.array([beta])), target, reference, np.concatenate(z))
        rungs.append(Rung(row, z, values.reshape(shape)[chosen]))
    return rungs[::-1], bool(rungs) and efficiencies[0] > TUNED_EFFICIENCY


def _efficiency(log_weights: Floats) -> float:
    """The share of an importance sample that is effective."""
    weights = np.exp(log_weights - max(log_weights.max(), -1e300))
    return float(weights.mean() ** 2 / max((weights**2).mean(), 1e-300))


def _differences(height: Callable[[Floats], Floats], z: Floats, frame: Floats) -> tuple[Floats, Floats]:
    """The gradient and the negative Hessian, along the columns of `frame`."""
    size = len(z)
    first, second = np.triu_indices(size, 1)
    steps = DIFFERENCE * np.vstack([frame.T, frame.T[first] + frame.T[second]])
    values = height(np.vstack([z, z + steps, z - steps]))
    ahead, behind = values[1:].reshape(2, -1)
    with np.errstate(invalid="ignore"):  # the likelihood may be zero at a step
        bends = (2 * values[0] - ahead - behind) / DIFFERENCE**2
        curvature = np.diag(bends[:size])
        curvature[first, second] = curvature[second, first] = (
            bends[size:] - bends[first] - bends[second]
        ) / 2
        return (ahead - behind)[:size] / (2 * DIFFERENCE), curvature
