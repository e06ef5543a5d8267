"""Simulation-based calibration: are ranks uniform, and do the errors of ln Z and of probabilities cover?

python scripts/trust/calibration.py [direct] [emulator] [discrepancy] [average] [mixture] [--replications 500]
"""

import argparse
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from kinds import KINDS, Kind
from known import Floats
from scipy import stats
from scipy.special import logsumexp, ndtri

import bandhpc as bh

THINNED = 199  # draws, far fewer than the default ESS
FALSE_ALARM = 0.001  # of the test of a kind's ranks, and likewise of that of its intervals
LEAST_CONVERGED = 0.9
LEVELS = (0.68, 0.95)


@dataclass(frozen=True)
class Replication:
    converged: bool
    ranks: dict[str, float]  # of the truth among the draws, each uniform on (0, 1) if all is well
    pulls: dict[str, float]  # (estimate - exact) / error


def replicate(kind: Kind, seed: int) -> Replication:
    rng, names = np.random.default_rng(seed), list(kind.laws)
    weights = np.array([model.weight for model in kind.models], dtype=float)
    weights /= weights.sum()
    true = rng.choice(len(names), p=weights)
    law = kind.laws[names[true]]
    theta, y = law.draw(rng)
    log_terms = np.log(weights) + [each.log_evidence(y) for each in kind.laws.values()]
    log_evidence = logsumexp(log_terms)

    result = kind.calibrate(y, seed=seed)
    own = result.models[names[true]] if isinstance(result, bh.Average) else result
    # Given the true model, its parameters are a draw from its own posterior.
    ranks = {name: _rank(value, own.draws[name], rng) for name, value in zip(law.prior, theta, strict=True)}
    if len(theta):
        ranks["ln L"] = _rank(law.log_likelihood(y, theta), own.log_likelihood, rng)
    pulls = {"ln Z": (result.log_evidence - log_evidence) / result.log_evidence_error}
    if isinstance(result, bh.Average):
        chances, errors = result.model_probabilities, result.model_probability_errors
        ranks["model"] = _rank(true, rng.choice(len(names), THINNED, p=[chances[n] for n in names]), rng)
        for name, exact in zip(names, np.exp(log_terms - log_evidence), strict=True):
            pulls[f"P({name})"] = (chances[name] - exact) / errors[name]
    return Replication(result.converged, ranks, pulls)


def _rank(truth: float, draws: Floats, rng: np.random.Generator) -> float:
    """Ties are broken at random, and the rank is spread over its bin."""
    thinned = draws.ravel()[np.arange(THINNED) * draws.size // THINNED]
    return float(((thinned < truth).sum() + rng.uniform(0, (thinned == truth).sum() + 1)) / (THINNED + 1))


def uniformity(ranks: Floats) -> float:
    """A p-value. Kolmogorov's test sees a bias best, and the spread of the normal scores a wrong width."""
    narrow = stats.chi2.sf((ndtri(ranks) ** 2).sum(), len(ranks))
    return float(min(2 * min(stats.kstest(ranks, "uniform").pvalue, 2 * narrow, 2 * (1 - narrow)), 1))


@dataclass(frozen=True)
class Coverage:
    """Of central intervals, as shares of the replications."""

    level: float
    found: float
    least: float  # that chance allows
    most: float

    @classmethod
    def of(cls, pulls: Floats, level: float, false_alarm: float) -> Coverage:
        least, most = np.divide(stats.binom.interval(1 - false_alarm, len(pulls), level), len(pulls))
        return cls(level, np.mean(np.abs(pulls) <= ndtri((1 + level) / 2)), least, most)

    def __str__(self) -> str:
        return f"{self.level:.0%} covers {self.found:.1%} (chance allows {self.least:.1%} to {self.most:.1%})"


class Outcome:
    """Of the replications that converged. Choosing by the data or by the verdict keeps right ranks uniform."""

    def __init__(self, replications: Sequence[Replication]) -> None:
        kept = [each for each in replications if each.converged]
        self.converged = len(kept) / len(replications)
        self.ranks, self.pulls = _by_name(each.ranks for each in kept), _by_name(each.pulls for each in kept)
        self.p_values = {name: uniformity(ranks) for name, ranks in self.ranks.items()}
        self.p_value = min(
            [1.0, *(len(self.p_values) * each for each in self.p_values.values())]
        )  # Bonferroni
        self.coverages = {
            name: [Coverage.of(pulls, level, FALSE_ALARM / len(self.pulls) / len(LEVELS)) for level in LEVELS]
            for name, pulls in self.pulls.items()
        }

    @property
    def failures(self) -> list[str]:
        held = {"convergence": self.converged >= LEAST_CONVERGED, "ranks": self.p_value >= FALSE_ALARM}
        for name, coverages in self.coverages.items():
            held[name] = all(each.least <= each.found <= each.most for each in coverages)
        return [name for name, holds in held.items() if not holds]

    def __str__(self) -> str:
        each_rank = ", ".join(f"{name} {value:.2g}" for name, value in self.p_values.items())
        lines = [f"converged: {self.converged:.1%}", f"ranks: p = {self.p_value:.2g}, from {each_rank}"]
        for name, pulls in self.pulls.items():
            spread = (
                f"mean {pulls.mean():.2f}, rms {np.sqrt(np.mean(pulls**2)):.2f}, worst {abs(pulls).max():.1f}"
            )
            lines.append(f"{name}: {', '.join(map(str, self.coverages[name]))}; pulls' {spread}")
        lines.append(f"FAIL: {', '.join(self.failures)}" if self.failures else "pass")
        return "\n".join(f"  {line}" for line in lines)


def _by_name(records: Iterable[Mapping[str, float]]) -> dict[str, Floats]:
    found: dict[str, list[float]] = {}
    for record in records:
        for name, value in record.items():
            found.setdefault(name, []).append(value)
    return {name: np.array(values) for name, values in found.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", help=f"any of {', '.join(KINDS)}; by default all")
    parser.add_argument("--replications", type=int, default=500)
    arguments, failed = parser.parse_args(), False
    if not set(arguments.kinds) <= set(KINDS) or arguments.replications < 1:
        parser.error(f"expected at least one replication, and kinds among {', '.join(KINDS)}")
    for name in arguments.kinds or KINDS:
        kind, start = KINDS[name](), time.process_time()
        outcome = Outcome([replicate(kind, seed) for seed in range(arguments.replications)])
        seconds = (time.process_time() - start) / arguments.replications
        print(f"{name}: {arguments.replications} replications of {seconds:.2f} CPU s\n{outcome}", flush=True)
        failed |= bool(outcome.failures)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
