"""How heavy the posterior's tails are, and whether the proposals cover them.

A far plateau can set a parameter's sd, and yet be so light that the cold walkers have not been there. It weighs more
on the warm rungs, whose draws are reweighted to beta = 1.
"""

from math import ceil

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.sampling.evidence import log_normalisations
from bandhpc.sampling.rounds import RoundRecord
from bandhpc.sampling.target import Target
from bandhpc.sampling.trace import Trace

WARM_RUNGS = 4  # hotter ones have next to no weight
TAIL = 0.01  # of the draws, on each side of a parameter
LEAST_REACH = 2.0  # in sds. Draws that end nearer than this have met an edge, and not a tail


def kurtosis(record: RoundRecord, betas: Floats, trace: Trace, target: Target) -> tuple[float, ...]:
    """Of each parameter. `betas` start at 0."""
    first = max(len(betas) - 1 - WARM_RUNGS, 1)
    z = record.visited[:, first:].reshape(-1, target.dimension)
    log_likelihood = record.at_visited[:, first:].ravel()
    slots = np.append(np.ones(len(betas) - 1 - first), trace.walkers)
    # The density of all these draws together, over the posterior's (Veach and Guibas 1995).
    logs = (betas[first:, None] - 1) * log_likelihood - log_normalisations(betas, trace)[first:, None]
    logs -= logs[-1, 0]
    weights = 1 / (slots @ np.exp(logs.clip(max=500)))
    used = weights > 1e-12 * weights.sum()
    weights, theta = weights[used] / weights[used].sum(), target.parameters(z[used])
    offsets = theta - weights @ theta
    squares = (offsets / (np.abs(offsets).max(axis=0) + 1e-300)) ** 2  # so that no fourth power overflows
    return tuple((weights @ squares**2 / ((weights @ squares) ** 2 + 1e-300)).tolist())


def tail_thinness(trace: Trace) -> tuple[float, ...]:
    """How far the log weights of each parameter's outermost draws exceed the usual, in nats or in twice their spread.

    Where they rise towards the end of the draws, it is the reference that has ended, and perhaps not the posterior.
    """
    weights = trace.walker_log_weights.ravel()
    z, count = trace.z.reshape(len(weights), -1).T, ceil(TAIL * len(weights))
    middle, spread = trace.usual_weight
    order = np.argpartition(z, [count, -count - 1], axis=1)
    ends = np.array([order[:, :count], order[:, -count:]])
    reach = np.abs(np.take_along_axis(z[None], ends, axis=2).mean(axis=2) - z.mean(axis=1))
    excess = np.where(reach > LEAST_REACH * z.std(axis=1), weights[ends].mean(axis=2) - middle, 0.0)
    return tuple((excess.max(axis=0) / max(2 * spread, 1.0)).tolist())
