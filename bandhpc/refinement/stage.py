"""What the runs so far say about the posterior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.spatial import KDTree
from scipy.special import expit

from bandhpc.core.arrays import Booleans, Floats
from bandhpc.core.data import Data
from bandhpc.core.prior import Prior
from bandhpc.emulation.emulator import Emulator
from bandhpc.models.emulated import EmulatedLikelihood
from bandhpc.models.model import Model
from bandhpc.parallel.team import Team
from bandhpc.sampling.plan import Plan, Purpose, stream
from bandhpc.sampling.sampler import run_sampler
from bandhpc.simulation.runs import Runs

DRAWS = 1000
ROUGH_ESS = 200
CALLS_AN_ESS = 150
HOPEFUL_CAUTION = 0.5


@dataclass(frozen=True)
class Stage:
    """Its draws (DRAWS, p) are rough, in random order, and made on first use by all ranks together."""

    emulator: Emulator
    prior: Prior
    data: Data
    seed: int
    team: Team

    @cached_property
    def model(self) -> Model:
        return Model(self.emulator, self.prior)

    @cached_property
    def likelihood(self) -> EmulatedLikelihood:
        return EmulatedLikelihood(self.model, self.emulator, self.data)

    @cached_property
    def posterior(self) -> Floats:
        return self._draw(self.likelihood)

    @cached_property
    def plausible(self) -> Floats:
        """From wherever the data could yet be fitted. It becomes the posterior as the emulator becomes exact."""
        return self._draw(EmulatedLikelihood(self.model, self.emulator, self.data, caution=HOPEFUL_CAUTION))

    def posterior_draws(self, count: int) -> Floats:
        return (
            self.posterior[:count]
            if count <= DRAWS // 10
            else self._draw(self.likelihood, count, ess=2 * count)
        )

    def moved_since(self, earlier: "Stage") -> float:
        """The largest change of a parameter's mean or sd, in sds.

        Both posteriors are the same draws under two weights, so the draws' own noise cancels.
        """
        theta = np.vstack([self.posterior, earlier.posterior])
        log_ratios = self.likelihood(theta) - earlier.likelihood(theta)
        now, then = (_moments(theta, weights) for weights in _shares(log_ratios))
        return float((np.abs(now - then) / np.maximum(now[1], 1e-300)).max())

    def nearest_run_failed(self, theta: Floats, runs: Runs) -> Booleans:
        if not runs.failures:
            return np.zeros(len(theta), dtype=bool)
        box = self.emulator.fit.box
        return np.isin(KDTree(box.points(runs.theta)).query(box.points(theta))[1], list(runs.failures))

    def shares_among_failures(self, runs: Runs) -> tuple[float, float]:
        """The share of the posterior whose nearest run failed, and the share where the emulator is unsure besides."""
        near = self.nearest_run_failed(self.posterior, runs)
        variances = self.emulator.predict_scores(self.posterior)[1] * self.likelihood.precisions()
        unsure = variances.max(axis=1) > max(1.0, 4 * np.median(variances.max(axis=1)))
        return float(near.mean()), float((near & unsure).mean())

    def _draw(self, likelihood: EmulatedLikelihood, count: int = DRAWS, *, ess: int = ROUGH_ESS) -> Floats:
        target = likelihood.target()
        rng = stream(self.seed, Purpose.REFINE, len(self.emulator.fit.points))
        plan = Plan(int(rng.integers(2**32)), chains=4, tiles=2, ladders_per_tile=4)
        state = run_sampler(
            target, plan, self.team, ess=ess, max_calls=CALLS_AN_ESS * ess, keep=lambda _: None
        )
        z = state.trace.z.reshape(-1, len(self.prior))
        return self.prior.theta(z[np.resize(rng.permutation(len(z)), count)])


def _shares(log_ratios: Floats) -> tuple[Floats, Floats]:
    """For equally many draws from each of two densities with this ratio, the weights that make them draws of each."""
    offset = brentq(
        lambda each: expit(log_ratios - each).mean() - 0.5, log_ratios.min() - 1, log_ratios.max() + 1
    )
    return expit(log_ratios - offset), expit(offset - log_ratios)


def _moments(theta: Floats, weights: Floats) -> Floats:
    mean = np.average(theta, axis=0, weights=weights)
    return np.array([mean, np.sqrt(np.average((theta - mean) ** 2, axis=0, weights=weights))])
