"""Whether a trace can be trusted, and if not, why."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from scipy.special import stdtrit

from bandhpc.core.arrays import Floats
from bandhpc.parallel.team import Team
from bandhpc.sampling import diagnostics
from bandhpc.sampling.evidence import UNKNOWN, Estimate, bridge, stepping_stones
from bandhpc.sampling.ladder import rejection_rates
from bandhpc.sampling.trace import Trace, as_chains
from bandhpc.sampling.warps import Warps

DEFAULT_ESS = 1000
MOST_R_HAT = 1.01
MOST_EVIDENCE_ERROR = 0.1
LEAST_ROUND_TRIPS = 8
MOST_DISAGREEMENT = 4.0  # between the two estimates of ln Z, in their joint errors
LEAST_SHIFT = 0.02  # of ln Z, to count at all
DEEPEST, MOST_DEEPER = 0.002, 0.008  # shares of the draws in a funnel, before and after a tuning
MOST_THINNESS = 0.4
THIN_TAIL = 0.8  # nats that call for another tuning
MOST_TAIL_TUNINGS = 4  # more would only wait for a round that happens to miss the tail
MOST_ESS_FOR_TAIL = 8  # times `ess`, or times the default if that is less
LEAST_ESS_A_WALKER = 10
MOST_SD_ERROR = 0.1  # as a share of the sd
MOST_ESS_FOR_SD = 4  # times `ess`. A limit is needed, since a posterior need not have an sd
DRIFT_LEVEL = 0.002  # the chance of a false alarm, over all quantities
DRAWS_A_TASK = 2**14  # of all its quantities


@dataclass(frozen=True)
class Earlier:
    """What the run that the settings were learnt from had found."""

    evidence: Estimate = UNKNOWN
    summit: float = np.inf  # in a funnel: the ln L that its deepest draws reached
    tail_tunings: int = 0  # so far, that were called for by a thin tail

    @classmethod
    def of(cls, trace: Trace, found: Diagnostics, warps: Warps | None) -> Earlier:
        earlier = cls(found.evidence, tail_tunings=found.before_tuning.tail_tunings + found.spreading)
        if warps is None or not warps.evens_a_funnel(trace.z.reshape(-1, trace.z.shape[-1])):
            return earlier
        return replace(earlier, summit=float(np.quantile(trace.cold_log_likelihood, 1 - DEEPEST)))

    @property
    def in_funnel(self) -> bool:
        return bool(np.isfinite(self.summit))


@dataclass(frozen=True)
class Diagnostics:
    """Each array has an entry a parameter."""

    r_hat: Floats
    bulk_ess: Floats
    tail_ess: Floats
    likelihood_r_hat: float
    drifting: bool  # between the first and the second half of the scans
    walkers: int  # cold ones, in all ladders
    round_trips: int
    stepping_stones: Estimate
    bridge: Estimate
    betas: Floats
    rejection_rates: Floats
    before_tuning: Earlier = Earlier()
    deeper: float = 0.0  # the share of the draws that lie above that summit
    thinness: float = 0.0  # of the reference at a funnel's deepest draws
    kurtosis: tuple[float, ...] = ()  # of each parameter in its own units
    tail_thinness: tuple[float, ...] = ()  # of the reference, in the worse tail of each parameter
    new_mode: bool = False  # that the reference does not cover

    @property
    def evidence(self) -> Estimate:
        return min(self.stepping_stones, self.bridge, key=lambda estimate: estimate.error)

    @property
    def descending(self) -> bool:
        """Whether the chains may have more of a funnel before them."""
        unsettled = self.shifted or self.deeper > MOST_DEEPER or self.thinness > MOST_THINNESS
        return self.before_tuning.in_funnel and unsettled

    @property
    def spreading(self) -> bool:
        """Whether the chains may have more of a tail before them."""
        thin = max(self.tail_thinness, default=0.0) > THIN_TAIL
        return thin and self.before_tuning.tail_tunings < MOST_TAIL_TUNINGS

    @property
    def shifted(self) -> bool:
        """Whether the last tuning let the chains reach more of the posterior. If so, the next may as well."""
        now, before = self.evidence, self.before_tuning.evidence
        allowed = MOST_DISAGREEMENT * np.hypot(now.error, before.error)
        return bool(abs(now.value - before.value) > max(allowed, LEAST_SHIFT))

    @property
    def sizes(self) -> Floats:
        """Each parameter's lesser ESS."""
        return np.minimum(self.bulk_ess, self.tail_ess)

    @property
    def least_ess(self) -> float:
        return float(self.sizes.min(initial=np.inf))

    def headline(self) -> str:
        return (
            f"ESS {self.least_ess:.0f}, R-hat {self.r_hat.max():.3f}, {self.round_trips} round trips, "
            f"ln Z = {self.evidence.value:.2f} +- {self.evidence.error:.2f}"
        )

    def shortfalls(self, ess: int, names: Sequence[str] | None = None) -> list[str]:
        """A sentence for each target that is not met."""
        if not len(self.r_hat):
            return []
        return self.mixing_shortfalls(ess, names) + self.evidence_shortfalls(
            MOST_EVIDENCE_ERROR, round_trips=True
        )

    def mixing_shortfalls(self, ess: int, names: Sequence[str] | None = None) -> list[str]:
        names = names or list(map(str, range(len(self.r_hat))))
        quoted = [f'"{name}"' for name in names]
        found = []
        r_hats = np.append(self.r_hat, self.likelihood_r_hat)
        if not r_hats.max() < MOST_R_HAT:
            name = [*quoted, "the likelihood"][r_hats.argmax()]
            found.append(
                f"The chains disagree: R-hat of {name} is {r_hats.max():.3f}, not under {MOST_R_HAT}."
            )
        for kind, sizes in (("bulk", self.bulk_ess), ("tail", self.tail_ess)):
            if sizes.min() < ess:
                found.append(
                    f"The {kind} ESS of {quoted[sizes.argmin()]} is {sizes.min():.0f}, short of {ess}."
                )
        # Many walkers that hardly move have a fair ESS and R-hat, and all the bias of their start.
        if not found and self.bulk_ess.min() < LEAST_ESS_A_WALKER * self.walkers:
            found.append(
                f"The {self.walkers} walkers have fewer than {LEAST_ESS_A_WALKER} effective draws each of "
                f"{quoted[self.bulk_ess.argmin()]}, too few to have forgotten their start."
            )
        if self.spreading:
            found.append(
                f"The proposals cover a tail of {quoted[np.argmax(self.tail_thinness)]} too thinly, so the chains may "
                "not have reached its end."
            )
        return found or self._rare_tail(ess) or self.uncertain_sds(names, MOST_ESS_FOR_SD * ess)

    def _rare_tail(self, ess: int) -> list[str]:
        """A tail that tuning fails to cover fills through the ladder alone. A short run that misses it looks sound."""
        needed = min(ess, DEFAULT_ESS) * min(2**self.before_tuning.tail_tunings, MOST_ESS_FOR_TAIL)
        if self.least_ess >= needed:
            return []
        return [
            f"The posterior has a tail that the chains seldom enter, which takes an ESS of {needed}. The least is "
            f"{self.least_ess:.0f}."
        ]

    def uncertain_sds(self, names: Sequence[str], ess_under: float = np.inf) -> list[str]:
        """R-hat and the ESS go by ranks, which do not see how far out a tail lies."""
        return [
            f'A light, far tail sets the sd of "{name}", and leaves it uncertain by {error:.0%}. Quote quantiles.'
            for name, kurtosis, size in zip(names, self.kurtosis, self.sizes, strict=False)
            if size < ess_under
            and (error := np.sqrt(max(kurtosis - 1, 0) / max(size, 1)) / 2) > MOST_SD_ERROR
        ]

    def evidence_shortfalls(self, most_error: float, *, round_trips: bool) -> list[str]:
        found = []
        if self.drifting:
            found.append("The chains are still drifting: their first and second halves differ.")
        if self.new_mode:
            found.append(
                "The chains have just met a mode that the proposals do not cover, so its weight is unsure."
            )
        if self.shifted:
            found.append(
                f"ln Z moved from {self.before_tuning.evidence.value:.2f} to {self.evidence.value:.2f} with the "
                "last tuning, so the chains may not have reached all of the posterior."
            )
        if self.descending:
            found.append(
                "The posterior has a funnel, and the chains may not have reached its narrow end. If it is a "
                "hierarchy, write it in non-centred form."
            )
        if round_trips and self.round_trips < LEAST_ROUND_TRIPS:
            found.append(
                f"Only {self.round_trips} replicas came from the prior to the posterior, short of "
                f"{LEAST_ROUND_TRIPS}, so a mode may have been missed."
            )
        if not self.evidence.error <= most_error:
            found.append(f"The error of ln Z is {self.evidence.error:.2f}, above {most_error:.2g}.")
        stones, bridged = self.stepping_stones, self.bridge
        if abs(stones.value - bridged.value) > MOST_DISAGREEMENT * np.hypot(stones.error, bridged.error):
            found.append(
                f"ln Z is {stones.value:.2f} +- {stones.error:.2f} by stepping stones, but {bridged.value:.2f} "
                f"+- {bridged.error:.2f} by bridge sampling."
            )
        return found


def diagnose(trace: Trace, betas: Floats, chains: int, team: Team, before_tuning: Earlier) -> Diagnostics:
    """`betas` start at 0."""
    return replace(
        diagnose_mixing(trace, chains, team),
        stepping_stones=stepping_stones(betas, trace),
        bridge=bridge(trace),
        betas=betas,
        rejection_rates=rejection_rates(betas, trace.rung_log_likelihood),
        before_tuning=before_tuning,
        deeper=float(np.mean(trace.cold_log_likelihood > before_tuning.summit)),
        thinness=_thinness(trace) if before_tuning.in_funnel else 0.0,
    )


def _thinness(trace: Trace) -> float:
    """How far the deepest draws' log weights exceed the usual, in nats or in their spread if that is more."""
    heights, weights = trace.cold_log_likelihood, trace.walker_log_weights
    middle, spread = trace.usual_weight
    excess = np.median(weights[heights >= np.quantile(heights, 1 - MOST_DEEPER)]) - middle
    return float(excess / max(spread, 1.0))


def diagnose_mixing(trace: Trace, chains: int, team: Team) -> Diagnostics:
    """What the cold draws tell by themselves."""
    log_likelihood, ladders = trace.cold_log_likelihood, trace.z.shape[2]
    series = np.concatenate([trace.z, log_likelihood[..., None]], axis=-1)
    width = ceil(DRAWS_A_TASK / log_likelihood.size)
    groups = [series[..., start : start + width] for start in range(0, series.shape[-1], width)]
    r_hat, bulk, tail, drift = np.hstack(team.map(lambda group: _mixing(group, chains), groups))
    # A likelihood with a few plateaus, or just one, has no ranks to compare.
    stepped = len(np.unique(log_likelihood[-1])) < log_likelihood[-1].size / 8
    return Diagnostics(
        r_hat=r_hat[:-1],
        bulk_ess=bulk[:-1],
        tail_ess=tail[:-1],
        likelihood_r_hat=1.0 if stepped else float(r_hat[-1]),
        drifting=bool(drift.max() > -stdtrit(ladders - 1, DRIFT_LEVEL / (2 * len(drift)))),
        walkers=trace.walkers * ladders,
        round_trips=trace.round_trips,
        stepping_stones=UNKNOWN,
        bridge=UNKNOWN,
        betas=np.ones(1),
        rejection_rates=np.zeros(0),
    )


def _mixing(series: Floats, chains: int) -> Floats:
    """R-hat, bulk ESS, tail ESS and Student's t for a drift, (4, q), of series (scan, walker, ladder, q)."""
    scans, walkers, ladders, count = series.shape
    whole = np.ascontiguousarray(np.moveaxis(as_chains(series, chains), -1, 0))
    scores = diagnostics.normal_scores(whole)
    halves, score_halves = diagnostics.split(whole), diagnostics.split(scores)
    # The walkers of a ladder trade states, which chains laid end to end hide and their mean does not.
    by_ladder = scores.reshape(count, ladders, walkers, scans).mean(axis=2)
    ladder_size = 1 / np.maximum(diagnostics.variance_of_mean(by_ladder), 1e-300)
    bulk = np.minimum(diagnostics.effective_size(score_halves), ladder_size)
    changes = by_ladder[..., -(scans // 2) :].mean(axis=-1) - by_ladder[..., : scans // 2].mean(axis=-1)
    drift = np.abs(changes.mean(axis=-1)) * np.sqrt(ladders) / (changes.std(axis=-1, ddof=1) + 1e-9)
    return np.array([diagnostics.r_hat(halves, score_halves), bulk, diagnostics.tail_size(halves), drift])
