"""The Gaussian that fits a lone mode, where one does.

Annealing learns a posterior's shape from particles that lag behind it, and takes several rounds of tuning to
catch up. Where the posterior is nearly Gaussian, its curvature gives that shape for a few hundred calls.
"""

from collections.abc import Callable

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.sampling.peaks import Peaks
from bandhpc.sampling.target import log_prior

MOST_DIMENSIONS = 60  # a Hessian takes d^2 calls
MOST_STEPS = 8
STEP_FRACTIONS = np.array([0.0, 1.0, 0.5, 0.2, 0.05])
DIFFERENCE = 0.5  # in sds, so that it sees the mode's bulk and not its ripples
TRIAL_DRAWS = 128
LEAST_EFFICIENCY = 0.15  # of those draws, as an importance sample


def fit_mode(
    log_likelihood: Callable[[Floats], Floats], near: Peaks, rng: np.random.Generator
) -> Peaks | None:
    """By Newton's method from the one peak of `near`. None if draws from the fit do not bear it out."""

    def height(points: Floats) -> Floats:
        return log_likelihood(points) + log_prior(points)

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
    weights = np.exp(log_weights - max(log_weights.max(), heights.max() - 20))
    if not weights.mean() ** 2 > LEAST_EFFICIENCY * (weights**2).mean():
        return None
    return Peaks.at(z[None], heights.max(keepdims=True), (frame @ frame.T)[None])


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
