"""Spots a centred hierarchy that was given as a `Joint` prior, and whose spread the data allow to vanish.

Its members then close in on their centre along a curve in the fitted coordinates. No warp follows that all the way, and
nothing in the chains shows where they stopped.
"""

import numpy as np
from scipy.stats import median_abs_deviation

from bandhpc.core.arrays import Floats, evenly_spaced
from bandhpc.core.names import quoted
from bandhpc.core.prior import Prior

DEEPEST = 0.03  # of the draws, by the prior's density
LEAST_DEPTH = 6.0  # nats by which a Gaussian copula falls further short at those than elsewhere
MOST_DRAWS = 2**14


def unreached_neck(prior: Prior, z: Floats) -> list[str]:
    """The flaw, if the posterior's scores z (n, p) lead into such a neck."""
    if len(names := prior.names_in_joints) < 2 or DEEPEST * len(z) < 2:
        return []
    z = evenly_spaced(z, MOST_DRAWS)
    densities, over_fitted = prior.log_density(prior.theta(z)), prior.log_factor(z)
    deep = densities >= np.quantile(densities, 1 - DEEPEST)
    z = z[:, [prior.names.index(name) for name in names]]
    # Far out in a prior's tail the density is steep too, but its densest draws take no smaller a volume.
    whole, neck = (np.linalg.slogdet(np.cov(each.T))[1] / 2 for each in (z, z[deep]))
    depth = min(np.median(over_fitted[deep]) - np.median(over_fitted), whole - neck)
    # A funnel about a fixed point is sampled well. There the parameters, each by itself, narrow by all of that depth.
    narrowing = np.log(median_abs_deviation(z) + 1e-100) - np.log(median_abs_deviation(z[deep]) + 1e-100)
    if not depth > max(LEAST_DEPTH, narrowing.sum()):
        return []
    return [
        f"The prior of {quoted(names)} has a funnel whose narrow end the sampler does not reach, as a centred "
        "hierarchy has. Write each member as centre + spread * score, with a standard normal score."
    ]
