"""The fewest simulator calls with which nautilus and pocoMC reach a problem's posterior.

Both are turned down far below their defaults, and are stopped as soon as they happen to be accurate enough.
"""

from math import inf

import numpy as np
from refine_problems import MOST_SHIFT, Case

import bandhpc as bh
from bandhpc.core.arrays import Floats

LIVE_POINTS = (50, 100, 200, 400, 800)
PARTICLES = (64, 128, 256, 512)


def nautilus_calls(case: Case, seed: int) -> float:
    from nautilus import Sampler

    posterior, fewest = bh.Posterior(case.model, case.data), inf

    def from_cube(cube: Floats) -> Floats:
        return np.column_stack(
            [each.ppf(column) for each, column in zip(case.prior.values(), cube.T, strict=True)]
        )

    for live in LIVE_POINTS:
        size = len(case.prior)
        if live < 10 * size:
            continue
        sampler = Sampler(
            from_cube, posterior.log_likelihood, size, n_live=live, n_batch=20, vectorized=True, seed=seed
        )
        before = fewest
        for ess in 100 * 1.25 ** np.arange(16):
            sampler.run(n_eff=ess, n_like_max=fewest)
            if sampler.n_like >= fewest:
                break
            theta, log_weights, _ = sampler.posterior()
            if case.miss(theta, np.exp(log_weights)) <= MOST_SHIFT:
                fewest = sampler.n_like
                break
        if fewest == before < inf:
            break  # more live points only cost more
    return fewest


def pocomc_calls(case: Case, seed: int) -> float:
    import pocomc

    posterior, prior = bh.Posterior(case.model, case.data), pocomc.Prior(list(case.prior.values()))
    for particles in PARTICLES:
        sampler = pocomc.Sampler(
            prior,
            posterior.log_likelihood,
            vectorize=True,
            n_effective=2 * particles,
            n_active=particles,
            random_state=seed,
        )
        sampler.run(n_total=8 * particles, n_evidence=0, progress=False)
        theta, weights, *_ = sampler.posterior()
        if case.miss(theta, weights) <= MOST_SHIFT:
            return float(sampler.calls)
    return inf
