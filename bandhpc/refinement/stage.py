"""What the runs so far say about the posterior."""

from collections.abc import Callable
from dataclasses import astuple, dataclass, field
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
from bandhpc.sampling.target import Target
from bandhpc.simulation.runs import Runs
from bandhpc.storage.memo import remembered_fit

DRAWS = 1000
ROUGH_ESS = 200
ROUGH_CALLS = 30_000
CALLS_AN_ESS = 30
THOROUGH_ESS = 2000
MOST_STRAY_EFFECT = 0.08
HOPEFUL_CAUTION = 0.5

UnderPrior = Callable[[Target, Prior], Target]  # adds what a prior has beyond independent parameters


@dataclass(frozen=True)
class Sample:
    """Which draws to make."""

    caution: float = 1.0
    count: int = DRAWS
    ess: int = ROUGH_ESS


POSTERIOR = Sample()
# From wherever the data could yet be fitted. It becomes the posterior as the emulator becomes exact.
PLAUSIBLE = Sample(caution=HOPEFUL_CAUTION)
THOROUGH = Sample(count=4 * THOROUGH_ESS, ess=THOROUGH_ESS)


@dataclass(frozen=True)
class Stage:
    """Its draws (count, p) are rough, in random order, and made on first use. That is collective."""

    emulator: Emulator
    prior: Prior
    data: Data
    seed: int
    team: Team
    under_prior: UnderPrior
    _drawn: dict[Sample, Floats] = field(default_factory=dict)

    @cached_property
    def model(self) -> Model:
        return Model(self.emulator, self.prior)

    def _likelihood(self, caution: float) -> EmulatedLikelihood:
        span = self.model.span(self.data)
        assert span is not None
        return EmulatedLikelihood(self.prior, span, self.data, caution=caution)

    @cached_property
    def likelihood(self) -> EmulatedLikelihood:
        return self._likelihood(1.0)

    @property
    def posterior(self) -> Floats:
        return self.draws(POSTERIOR)

    def draws(self, sample: Sample) -> Floats:
        if sample not in self._drawn:
            self._drawn[sample] = self._remembered(sample, self.team)
        return self._drawn[sample]

    def draw_side_by_side(self, *samples: Sample) -> None:
        """A sample is too little work to split well. So where there are ranks to spare, each makes one ahead."""
        if self.team.size >= len(samples):
            made = self.team.map(lambda sample: self._remembered(sample, self.team.alone()), samples)
            self._drawn.update(zip(samples, made, strict=True))

    def strays(self, theta: Floats, runs: Runs, least_effect: float) -> Floats:
        """Those draws where the emulator is unsure and a run could help, if they matter.

        A far thousandth can double an sd.
        """
        matter = effect_of_strays(self.likelihood, theta) > least_effect
        unsure = np.unique(theta[self.likelihood.unsure(theta) & matter], axis=0)
        return unsure[~self.nearest_run_failed(unsure, runs)]

    def posterior_draws(self, count: int) -> Floats:
        return self.draws(POSTERIOR if count <= DRAWS // 10 else Sample(count=count, ess=2 * count))[:count]

    def moved_since(self, earlier: Stage) -> float:
        """The largest change of a parameter's mean or sd, in sds.

        Both posteriors are the same draws under two weights, so the draws' own noise cancels. Strays are
        left out, since they come and go by chance.
        """
        theta = np.vstack(
            [
                np.resize(each.posterior[~each.likelihood.unsure(each.posterior)], each.posterior.shape)
                for each in (self, earlier)
            ]
        )
        log_ratios = self.likelihood(theta) - earlier.likelihood(theta)
        now, then = (_moments(theta, weights) for weights in _shares(log_ratios))
        return _largest_change(now, then)

    def nearest_run_failed(self, theta: Floats, runs: Runs) -> Booleans:
        if not runs.failures:
            return np.zeros(len(theta), dtype=bool)
        box = self.emulator.fit.box
        return np.isin(KDTree(box.points(runs.theta)).query(box.points(theta))[1], list(runs.failures))

    def shares_among_failures(self, runs: Runs) -> tuple[float, float]:
        """The share of the posterior whose nearest run failed, and the share where the emulator is unsure besides."""
        near = self.nearest_run_failed(self.posterior, runs)
        return float(near.mean()), float((near & self.likelihood.unsure(self.posterior)).mean())

    def _remembered(self, sample: Sample, team: Team) -> Floats:
        fit, problem = self.emulator.fit, (self.prior.fingerprint(), self.data.fingerprint(), self.seed)
        inputs = (fit.fingerprint, fit.hyperparameters, *problem, *astuple(sample))
        return remembered_fit(inputs, lambda: self._draw(sample, team).ravel()).reshape(sample.count, -1)

    def _draw(self, sample: Sample, team: Team) -> Floats:
        likelihood = self.likelihood if sample.caution == 1 else self._likelihood(sample.caution)
        target = self.under_prior(likelihood.target(), self.prior)
        rng = stream(self.seed, Purpose.REFINE, len(self.emulator.fit.points))
        plan = Plan(int(rng.integers(2**32)), chains=4, tiles=2, ladders_per_tile=4)
        max_calls = max(ROUGH_CALLS, CALLS_AN_ESS * sample.ess)
        state = run_sampler(target, plan, team, ess=sample.ess, max_calls=max_calls, keep=lambda _: None)
        z = state.trace.z.reshape(-1, len(self.prior))
        return target.parameters(z[np.resize(rng.permutation(len(z)), sample.count)])


def effect_of_strays(likelihood: EmulatedLikelihood, theta: Floats) -> float:
    """By how many sds a mean or an sd of these draws rests on those where the emulator is unsure."""
    every, sure = _moments(theta, None), _moments(theta[~likelihood.unsure(theta)], None)
    return _largest_change(sure, every)


def _shares(log_ratios: Floats) -> tuple[Floats, Floats]:
    """For equally many draws from each of two densities with this ratio, the weights that make them draws of each."""
    offset = brentq(
        lambda each: expit(log_ratios - each).mean() - 0.5, log_ratios.min() - 1, log_ratios.max() + 1
    )
    return expit(log_ratios - offset), expit(offset - log_ratios)


def _moments(theta: Floats, weights: Floats | None) -> Floats:
    mean = np.average(theta, axis=0, weights=weights)
    return np.array([mean, np.sqrt(np.average((theta - mean) ** 2, axis=0, weights=weights))])


def _largest_change(moments: Floats, others: Floats) -> float:
    """Of a mean or an sd, in the sds of the first."""
    return float((np.abs(moments - others) / np.maximum(moments[1], 1e-300)).max())
