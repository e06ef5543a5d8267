"""Modes that the search missed and a replica has met.

The proposals do not cover such a mode, so the chains enter it seldom and its weight stays wrong for very long.
"""

from math import ceil

import numpy as np

from bandhpc.core.arrays import Booleans, Floats
from bandhpc.sampling.peak_search import find_peaks, merged, most_isolated
from bandhpc.sampling.peaks import Peaks
from bandhpc.sampling.rounds import RoundRecord
from bandhpc.sampling.settings import Settings
from bandhpc.sampling.shared_likelihood import SharedLikelihood
from bandhpc.sampling.target import Target, height_under, log_prior
from bandhpc.sampling.trace import Trace

UNCOVERED = 3.0  # nats by which the posterior exceeds its reference, or spreads of that if they are more
LEAST_SHARE = 3e-4  # of the posterior
MOST_POINTS, MOST_STARTS = 1000, 16
CALLS_A_STEP_CLIMBED = 60  # of the round, for each call of the climbs' first step
WALKERS_TRIED, PATH_FRACTIONS = 4, np.array([0.1, 0.3, 0.5, 0.7, 0.9])
LOWEST_SHARE = 0.05  # of the walkers' heights, which a path must stay above


def discover(
    likelihood: SharedLikelihood,
    target: Target,
    settings: Settings,
    record: RoundRecord,
    log_evidence: float,
    spare_calls: int,
) -> Peaks | None:
    """The known modes with any new ones that matter, by climbs from where any rung shows the reference to be thin."""
    reference, known = settings.references.take(np.array([-1])), settings.peaks
    least = UNCOVERED * max(record.trace.usual_weight[1], 1.0)

    def uncovered(z: Floats, at_z: Floats) -> Booleans:
        return reference.thinness(z, at_z, log_evidence) > least

    z, at_z = record.visited.reshape(-1, target.dimension), record.at_visited.ravel()
    thin = np.flatnonzero(uncovered(z, at_z))
    step = target.dimension + 7  # calls
    # Beside its steps, a climb takes a few times that to be measured and merged.
    affordable = (spare_calls - 3 * len(known.z)) // (step * (target.climbing_steps + 9))
    starts = min(ceil(record.calls.total / (CALLS_A_STEP_CLIMBED * step)), MOST_STARTS, affordable)
    if not len(thin) or starts < 1:
        return None
    thin = thin[np.unique(at_z[thin], return_index=True)[1][-MOST_POINTS:]]
    rows = thin[most_isolated(z[thin], at_z[thin], starts)]
    found = find_peaks(likelihood, z[rows], at_z[rows], most_steps=target.climbing_steps, wanted=uncovered)
    weighty = found.z[found.log_masses > log_evidence + np.log(LEAST_SHARE)]
    if not len(weighty) or (target.force and _within_reach(likelihood, weighty, record.trace)):
        return None
    both = merged(likelihood, [known, found])
    return both if _share(both, log_evidence) - _share(known, log_evidence) > LEAST_SHARE else None


def _within_reach(likelihood: SharedLikelihood, peaks: Floats, trace: Trace) -> bool:
    """Whether a trajectory can take a walker to each of these points (n, d), whatever the reference is."""
    z, weights = trace.z[-1].reshape(-1, peaks.shape[1]), trace.walker_log_weights[-1].ravel()
    lowest = np.quantile(trace.cold_log_likelihood + log_prior(trace.z), LOWEST_SHARE)
    walkers = z[np.argsort(weights, kind="stable")[:WALKERS_TRIED]]  # the best covered, and so in no new mode
    paths = peaks[:, None, None] + PATH_FRACTIONS[:, None] * (walkers - peaks[:, None])[:, :, None]
    return bool((height_under(likelihood)(paths) > lowest).all(axis=2).any(axis=1).all())


def _share(peaks: Peaks, log_evidence: float) -> float:
    return float(np.exp(np.minimum(peaks.log_masses - log_evidence, 100.0)).sum())
