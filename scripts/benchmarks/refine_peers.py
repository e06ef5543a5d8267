"""The fewest simulator calls with which nautilus and pocoMC reach a problem's posterior.

Both are turned down far below their defaults, and are stopped as soon as they happen to be accurate enough.
"""

from math import inf

import numpy as np
from peers import Density, nautilus_sampler, nautilus_stage, pocomc_sampler, pocomc_stage
from refine_problems import MOST_SHIFT, Case

LIVE_POINTS = (50, 100, 200, 400, 800)
PARTICLES = (64, 128, 256, 512)


def nautilus_calls(case: Case, seed: int) -> float:
    density, fewest = Density.of(case.model, case.data), inf
    for live in LIVE_POINTS:
        if live < 10 * len(case.prior):
            continue
        sampler = nautilus_sampler(density, seed, n_live=live, n_batch=20)
        before = fewest
        for ess in 100 * 1.25 ** np.arange(16):
            sampler.run(n_eff=ess, n_like_max=fewest)
            if sampler.n_like >= fewest:
                break
            found = nautilus_stage(density, sampler)
            if case.miss(found.theta, found.weights) <= MOST_SHIFT:
                fewest = sampler.n_like
                break
        if fewest == before < inf:
            break  # more live points only cost more
    return fewest


def pocomc_calls(case: Case, seed: int) -> float:
    density = Density.of(case.model, case.data)
    for particles in PARTICLES:
        sampler = pocomc_sampler(density, seed, n_effective=2 * particles, n_active=particles)
        sampler.run(n_total=8 * particles, n_evidence=0, progress=False)
        found = pocomc_stage(density, sampler)
        if case.miss(found.theta, found.weights) <= MOST_SHIFT:
            return float(sampler.calls)
    return inf
