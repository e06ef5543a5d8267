"""ln Z by two routes that share no draws but the cold ones, so that each checks the other."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logsumexp

from bandhpc.core.arrays import Floats
from bandhpc.sampling.diagnostics import variance_of_mean
from bandhpc.sampling.trace import Trace


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float


UNKNOWN = Estimate(float("nan"), float("inf"))


def stepping_stones(betas: Floats, trace: Trace) -> Estimate:
    """The product of the ratios of neighbouring rungs' normalisations. `betas` start at 0.

    Each ratio is taken from both sides to a stone half way, where both have finite variance.
    """
    if not np.isfinite(trace.log_likelihood[:, 0]).any():
        return UNKNOWN
    log_ratios, influence = _stones(betas, trace)
    return _with_error(log_ratios.sum(), influence)


def log_normalisations(betas: Floats, trace: Trace) -> Floats:
    """Of each rung, by stepping stones."""
    return np.append(0.0, _stones(betas, trace)[0].cumsum())


def along_ladder(wanted: Floats, betas: Floats, trace: Trace, log_evidence: float) -> Floats:
    """Roughly, ln of the normalisation at each `wanted` beta. It ends at `log_evidence`, which is better known."""
    logs = log_normalisations(betas, trace)
    logs += (log_evidence - logs[-1]) * np.linspace(0, 1, len(logs))
    colder = np.searchsorted(betas, wanted)
    log_likelihood = trace.rung_log_likelihood.swapaxes(0, 1)[colder].reshape(len(wanted), -1)
    exponents = (wanted - betas[colder])[:, None] * log_likelihood.clip(min=-1e300)
    found: Floats = logs[colder] + logsumexp(exponents, axis=1) - np.log(exponents.shape[1])
    return found


def _stones(betas: Floats, trace: Trace) -> tuple[Floats, Floats]:
    """ln of each ratio, and their sum's influence function."""
    log_ratios, influence = np.zeros(len(betas) - 1), np.zeros(trace.log_likelihood.shape[::2])
    for rung, gap in enumerate(np.diff(betas)):
        hotter = trace.log_likelihood[:, rung : rung + 1]
        last = rung == len(betas) - 2
        colder = trace.cold_log_likelihood if last else trace.log_likelihood[:, rung + 1 : rung + 2]
        if not np.isfinite(hotter).any():
            continue
        for sign, log_likelihood in ((1, hotter), (-1, colder)):
            logs = sign * gap / 2 * log_likelihood
            terms = np.exp(logs - logs.max()).mean(axis=1)
            log_ratios[rung] += sign * (logs.max() + np.log(terms.mean()))
            influence += sign * terms / terms.mean()
    return log_ratios, influence


def bridge(trace: Trace) -> Estimate:
    """The optimal bridge (Meng and Wong 1996) between the posterior and its reference, which is normalised."""
    walkers, draws = trace.walker_log_weights, trace.draw_log_weights

    def sides(value: float) -> tuple[Floats, Floats]:
        return expit(draws - value).mean(axis=1), expit(value - walkers).mean(axis=1)

    def imbalance(value: float) -> float:
        forward, backward = sides(value)
        return float(forward.mean() - backward.mean())

    low, high = walkers.min() - 40, max(walkers.max(), draws.max()) + 40
    if not imbalance(low) > 0 > imbalance(high):  # no draw comes near the walkers
        return UNKNOWN
    value = brentq(imbalance, low, high, xtol=1e-6, disp=False)
    forward, backward = sides(value)
    # The error below is a linearisation, which needs more than a few draws in the overlap.
    if min(forward.mean() * draws.size, backward.mean() * walkers.size) < 10:
        return UNKNOWN
    return _with_error(value, forward / forward.mean() - backward / backward.mean())


def _with_error(value: float, influence: Floats) -> Estimate:
    """To first order the estimate moves as the mean of `influence` (scan, ladder), correlations and all."""
    # A short run hides part of its autocorrelation, which the spread of the independent ladders still shows.
    between = influence.mean(axis=0).var(ddof=1) / influence.shape[1]
    return Estimate(float(value), float(np.sqrt(max(variance_of_mean(influence.T), between))))
