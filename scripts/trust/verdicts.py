"""Does a run that says `converged` have every mean, sd, mode's weight and ln Z within 4 of its own errors?

python scripts/trust/verdicts.py [names] [--seeds 20] [--max-calls N]
"""

import argparse
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import arviz
import numpy as np
from kinds import EMULATED, emulated_posterior, emulator
from known import Floats, Known
from posteriors import POSTERIORS
from scipy import stats

import bandhpc as bh

MOST_ERRORS = 4
BEYOND_CHANCE = 10  # errors; one such run fails
FALSE_ALARM = 0.001  # for each problem, and for all together
EXACT_SAMPLES = 500
ROUNDING = 1e-9  # an exact ln Z has an error of 0
NAMES = [*POSTERIORS, *EMULATED]
ROW = "{:16}{:>10}{:>8}{:>10}{:>7}{:>9}{:>8}{:>9}  {}"


def z_scores(known: Known, theta: Floats, effective_size: Callable[[Floats, str], float]) -> dict[str, float]:
    """Of every mean, sd and weight. `effective_size` takes a series, and the parameter that it is made from."""
    found = {}

    def pull(excess: float, series: Floats, parameter: str) -> float:
        with np.errstate(divide="ignore"):  # a mode that is missed has no spread, and is off without bound
            return float(excess / series.std() * np.sqrt(effective_size(series, parameter)))

    for name, x, mean, sd in zip(known.prior, theta.T, known.mean, known.sd, strict=True):
        found[f"mean of {name}"] = pull(x.mean() - mean, x, name)
        found[f"sd of {name}"] = pull(x.std() - sd, (x - x.mean()) ** 2 / (2 * x.std()), name)
    for name, region in known.regions.items():
        inside = region.holds(theta).astype(float)
        found[f"weight of {name}"] = pull(inside.mean() - region.weight, inside, next(iter(known.prior)))
    return found


def judge(known: Known, result: bh.Result) -> dict[str, float]:
    """The z-scores of a result, by ArviZ's Monte Carlo errors and by its own error of ln Z.

    Where the result claims a lower ESS for a parameter than ArviZ finds, the errors are widened to match.
    """
    shares = {name: min(ess / arviz.ess(result.draws[name]), 1) for name, ess in result.ess.items()}

    def effective_size(series: Floats, parameter: str) -> float:
        return shares[parameter] * arviz.ess(series.reshape(result.log_likelihood.shape), method="mean")

    evidence = (result.log_evidence - known.log_evidence) / (result.log_evidence_error + ROUNDING)
    return z_scores(known, result.theta, effective_size) | {"ln Z": evidence}


def chance_of_excess(known: Known, size: int) -> float:
    """That a faultless run of this ESS has a z-score over the limit.

    It is that of normal z-scores, unless exact draws show more, as they do for the sds of heavy tails.
    """
    rng = np.random.default_rng(0)
    samples = [z_scores(known, known.draws(rng, size), lambda *_: size) for _ in range(EXACT_SAMPLES)]
    normal = (len(samples[0]) + 1) * 2 * stats.norm.sf(MOST_ERRORS)
    return float(max(normal, np.mean([max(map(abs, each.values())) > MOST_ERRORS for each in samples])))


@dataclass(frozen=True)
class Run:
    seconds: float
    calls: int
    ess: float
    scores: dict[str, float]  # none unless it converged

    @property
    def excesses(self) -> dict[str, float]:
        return {name: z for name, z in self.scores.items() if not abs(z) <= MOST_ERRORS}


def run(known: Known, sample: Callable[[], bh.Result]) -> Run:
    start = time.process_time()
    result = sample()
    seconds = time.process_time() - start
    scores = judge(known, result) if result.converged else {}
    return Run(seconds, result.calls, min(result.ess.values()), scores)


@dataclass(frozen=True)
class Tally:
    runs: Sequence[Run]
    raised: int
    expected: float  # runs with a z-score over the limit, by chance

    @classmethod
    def of(cls, known: Known, runs: Sequence[Run], raised: int = 0) -> Tally:
        sizes = [each.ess for each in runs if each.scores]
        return cls(
            runs, raised, len(sizes) * chance_of_excess(known, int(np.median(sizes))) if sizes else 0.0
        )

    @property
    def over(self) -> int:
        return sum(bool(each.excesses) for each in self.runs)

    @property
    def allowed(self) -> int:
        return int(stats.poisson.isf(FALSE_ALARM, self.expected))

    @property
    def passed(self) -> bool:
        gross = any(not abs(z) < BEYOND_CHANCE for each in self.runs for z in each.excesses.values())
        return self.over <= self.allowed and not gross and not self.raised

    def row(self, name: str) -> str:
        cost, spread = ["-", "-"], ["-", "-"]
        if self.runs:
            seconds, calls = np.mean([(each.seconds, each.calls) for each in self.runs], axis=0)
            cost = [f"{seconds:.1f}", f"{calls:.0f}"]
        if len(z := np.abs([z for each in self.runs for z in each.scores.values()])):
            spread = [f"{np.sqrt(np.mean(z**2)):.2f}", f"{z.max():.1f}"]
        converged = f"{sum(bool(each.scores) for each in self.runs)}/{len(self.runs) + self.raised}"
        verdict = "pass" if self.passed else "FAIL"
        return ROW.format(name, converged, *cost, *spread, self.over, self.allowed, verdict)


def problem(name: str, max_calls: int | None = None) -> tuple[Known, Callable[..., bh.Result]]:
    """Its answers, and its run as a function of `seed`. By default a run gives up after about 20 CPU s."""
    if name in EMULATED:
        calibrate = partial(emulator().calibrate, EMULATED[name], max_calls=max_calls or 500_000)
        return emulated_posterior(name), calibrate
    known = POSTERIORS[name]
    max_calls = max_calls or 30_000_000 // (5 + known.dimension)
    return known, partial(bh.sample, known.log_likelihood, known.prior, max_calls=max_calls)


def examine(name: str, seeds: int, max_calls: int | None = None) -> Tally:
    """Prints each run that raises, or has a z-score over the limit."""
    (known, sample), runs = problem(name, max_calls), []
    for seed in range(seeds):
        try:
            runs.append(run(known, partial(sample, seed=seed)))
        except Exception:  # it fails the problem, but the other runs are still wanted
            print(f"  {name}, seed {seed}: {traceback.format_exc(limit=-2)}", end="")
            continue
        if excesses := runs[-1].excesses:
            worst = max(excesses, key=lambda quantity: abs(excesses[quantity]))
            print(f"  {name}, seed {seed}: {len(excesses)} over, and z = {excesses[worst]:.1f} for {worst}")
    return Tally.of(known, runs, seeds - len(runs))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(NAMES)}; by default all")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--max-calls", type=int, help="by default those of about 20 CPU s")
    arguments, tallies = parser.parse_args(), []
    if not set(arguments.names) <= set(NAMES) or arguments.seeds < 1:
        parser.error(f"expected at least one seed, and names among {', '.join(NAMES)}")
    print(ROW.format("", "converged", "CPU s", "calls", "rms z", "worst z", "over 4", "allowed", ""))
    for name in arguments.names or NAMES:
        tallies.append(examine(name, arguments.seeds, arguments.max_calls))
        print(tallies[-1].row(name), flush=True)
    runs = [each for tally in tallies for each in tally.runs]
    whole = Tally(runs, sum(each.raised for each in tallies), sum(each.expected for each in tallies))
    print(whole.row("all"))
    return int(not all(each.passed for each in (*tallies, whole)))


if __name__ == "__main__":
    sys.exit(main())
