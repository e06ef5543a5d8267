"""Model probabilities from the models' evidences, and Bayes factors from the jumps between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from bandhpc.core.arrays import Floats, Integers
from bandhpc.sampling.evidence import Estimate
from bandhpc.sampling.joint import Visits

EVEN_SHARE = 0.2  # of the visits, which is spread evenly
LEAST_DEPARTURES = 48  # from a model, for an estimate
BLOCKS = 4  # of scans in each ladder, for the jackknife


@dataclass(frozen=True)
class Probabilities:
    """Everything is kept as a logarithm, so that the least probability has as many digits as the greatest."""

    logs: Floats
    log_errors: Floats
    evidence: Estimate  # of the average

    @classmethod
    def of(cls, evidences: Sequence[Estimate], weights: Floats) -> Probabilities:
        """The evidences are independent. One that is unknown counts as 0, and has an infinite error."""
        values, errors = np.array([(each.value, each.error) for each in evidences]).T
        terms = np.fmax(values, -np.inf) + np.log(weights / weights.sum())
        total = float(logsumexp(terms))
        logs = terms - max(total, -1e300)
        shares, variances = np.exp(logs), np.where(np.isfinite(values), errors, 0.0) ** 2
        slopes = np.eye(len(logs)) - shares
        log_errors = np.where(np.isfinite(values), np.sqrt(slopes**2 @ variances), errors)
        return cls(logs, log_errors, Estimate(total, float(np.sqrt(shares**2 @ variances))))

    def at_most(self) -> Floats:
        """What each might be, three errors up."""
        bounds: Floats = np.exp(np.minimum(np.fmax(self.logs, -1e300) + 3 * self.log_errors, 0.0))
        return bounds


def shares_of_visits(log_probabilities: Floats) -> Floats:
    """In proportion to the root of the probability, with a floor."""
    roots = np.exp((log_probabilities - log_probabilities.max()) / 2)
    shares: Floats = (1 - EVEN_SHARE) * roots / roots.sum() + EVEN_SHARE / len(roots)
    return shares


def log_bayes_factors(visits: Visits, offsets: Floats, best: int) -> tuple[Floats, Floats]:
    """Each model's against `best`, and its error: NaN and inf for one that was hardly visited.

    The chances of the jumps give the rates between models, with less noise than a count of the accepted ones. At
    those rates the visits settle to shares of Z exp(offset).
    """
    values, errors = np.full(len(offsets), np.nan), np.full(len(offsets), np.inf)
    seen = np.flatnonzero(np.bincount(visits.models.ravel(), minlength=len(offsets)) >= LEAST_DEPARTURES)
    if best not in seen:
        return values, errors
    scans, _, ladders = visits.models.shape
    batch = (np.arange(scans) * BLOCKS // scans)[:, None, None] * ladders + np.arange(ladders)
    place = np.full(len(offsets), len(seen))  # the others share one last place, which is left out
    place[seen] = np.arange(len(seen))
    batches, size = BLOCKS * ladders, len(seen) + 1
    flows, departures = np.zeros((batches, size, size)), np.zeros((batches, size))
    np.add.at(flows, (batch, place[visits.models], place[visits.offered]), visits.chances)
    np.add.at(departures, (batch, place[visits.models]), 1.0)

    def with_each_left_out(counts: Floats) -> Floats:
        return np.concatenate([counts.sum(axis=0, keepdims=True), counts.sum(axis=0) - counts])

    rates = with_each_left_out(flows) / np.maximum(with_each_left_out(departures), 1.0)[..., None]
    logs = _log_stationary(rates[:, :-1, :-1].clip(min=1e-100)) - offsets[seen]
    logs -= logs[:, place[best], None]
    values[seen], errors[seen] = logs[0], np.sqrt(batches - 1) * logs[1:].std(axis=0)
    return values, errors


def _log_stationary(rates: Floats) -> Floats:
    """For rates (B, K, K), up to a constant. The elimination of Grassmann, Taksar and Heyman never subtracts."""
    size = rates.shape[-1]
    for last in range(size - 1, 0, -1):
        rates[:, :last, last] /= rates[:, last, :last].sum(axis=1, keepdims=True)
        rates[:, :last, :last] += rates[:, :last, last, None] * rates[:, last, None, :last]
    logs = np.zeros(rates.shape[:2])
    for model in range(1, size):
        logs[:, model] = logsumexp(logs[:, :model] + np.log(rates[:, :model, model]), axis=1)
    return logs


@dataclass(frozen=True)
class Jumps:
    """What the ladders over (model index, theta) found. Arrays have an entry a model."""

    log_bayes_factors: Floats  # against the model `best`
    errors: Floats
    best: int
    raw_index: Integers  # (chain, draw). It follows `shares`, and so is no sample of the posterior
    shares: Floats  # of the visits, as planned
    acceptance: float
    scans: int
