"""Cheap Python functions with no gradient and exact answers, beside other samplers. Run nothing else meanwhile.

python scripts/benchmarks/cheap.py [PROBLEM ...] [bandhpc] [PEER ...] [--seeds 4] [--cap 20] [--results FILE]

ESS is from the error of a run's means against the exact ones, pooled over seeds and parameters. A peer runs until it
counts an ESS of 2000, and if it is then wrong, to the cap. With --results, what was measured earlier counts too;
`--seeds 0` only reports.
"""

import argparse
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from peers import GRADIENT_FREE, Density
from trials import (
    OURS,
    PEER_ESS,
    Entry,
    Results,
    Trial,
    counted_ess,
    mean_of,
    our_trial,
    over_seeds,
    peer_trial,
)

import bandhpc as bh

sys.path.append(str(Path(__file__).parents[1] / "trust"))
from known import Known
from posteriors import POSTERIORS

PROBLEMS = ("ridge-2", "ridges-10", "ridge-30", "funnel-2", "funnel-10", "lattice", "modes-10", "modes-30")
# nautilus goes first, since it slows down with every library that is loaded.
USUAL = (OURS, "nautilus", "nautilus-plain", "emcee", "dynesty", "pocomc", "pocomc-plain")
# A mode's weight is the mean of its indicator, and is judged like the other means, in units of the sd.
MOST_BIAS, MOST_SD_BIAS, MOST_SHIFT_OF_A_RUN = 0.1, 0.15, 0.3


def trial_of(known: Known, sampler: str, seed: int, cap: float, ess: float) -> Trial | None:
    if sampler == OURS:
        sample = bh.sample  # imported before the clock starts
        found = our_trial(lambda: sample(known.log_likelihood, known.prior, seed=seed))
    else:
        density = Density(known.log_likelihood, bh.Prior(known.prior))
        found = peer_trial(GRADIENT_FREE[sampler], density, seed, ess, cap)
    if found is None:
        return None
    trial, stage = found
    return replace(
        trial, regions=[stage.weights @ each.holds(stage.theta) for each in known.regions.values()]
    )


def judged(entry: Entry) -> tuple[bool, float, str]:
    """Whether it is right, its effective samples a CPU second, and a line about it."""
    known, trials = POSTERIORS[entry.problem], entry.trials
    if not trials:
        return False, 0.0, f"no draws after {entry.cap:g} CPU s"
    weights = np.array([each.weight for each in known.regions.values()])
    shifts = np.array([(trial.means - known.mean) / known.sd for trial in trials])
    misweights = np.array([(trial.regions - weights) / np.sqrt(weights * (1 - weights)) for trial in trials])
    biases = [np.abs(each.mean(axis=0)).max(initial=0) for each in (shifts, misweights)]
    sd_bias, worst = (
        np.abs(mean_of(trials, "sds") / known.sd - 1).max(),
        np.abs(np.hstack([shifts, misweights])).max(),
    )
    right = max(biases) <= MOST_BIAS and sd_bias <= MOST_SD_BIAS and worst <= MOST_SHIFT_OF_A_RUN
    ess, seconds = 1 / (shifts**2).mean(), mean_of(trials, "seconds")
    done = sum(trial.converged is not False for trial in trials)
    line = (
        f"{'right' if right else 'WRONG'}, {ess / seconds:8.1f} a second: ESS {ess:.0f} ({counted_ess(trials):.0f} "
        f"counted) in {seconds:.2f} s; off by {biases[0]:.2f} sd in means, {biases[1]:.2f} in weights, "
        f"{sd_bias:.0%} in sds, {worst:.2f} in a run; {done} of {entry.seeds} "
        + ("converged" if entry.sampler == OURS else "had draws")
    )
    return right, ess / seconds, line


def measured(problem: str, sampler: str, seeds: int, cap: float) -> Entry:
    """Walkers that are stranded flatter a peer's count of its ESS, and may yet come home."""
    for ess in PEER_ESS, np.inf:
        trials = over_seeds(seeds, partial(trial_of, POSTERIORS[problem], sampler, cap=cap, ess=ess))
        entry = Entry(problem, sampler, cap, seeds, trials)
        if sampler == OURS or judged(entry)[0] or all(trial.ess < PEER_ESS for trial in trials):
            break
    return entry


def lead(entries: list[Entry]) -> str:
    verdicts = {entry.sampler: judged(entry) for entry in entries}
    if OURS not in verdicts:
        return "bandhpc has not been run"
    (right, rate, _), (ours,) = verdicts.pop(OURS), (entry for entry in entries if entry.sampler == OURS)
    rates = {name: theirs for name, (sound, theirs, _) in verdicts.items() if sound}
    parts = [f"bandhpc is {'right' if right else 'WRONG'}, at {rate:.0f} a CPU second"]
    best = max(rates, key=rates.get, default=None)
    parts.append(f"{rate / rates[best]:.2f}x {best}, the best that is right" if best else "no peer is right")
    if late := {entry.sampler: entry.cap for entry in entries if not entry.trials}:
        ratio = min(late.values()) / mean_of(ours.trials, "seconds")
        parts.append(f"over {ratio:.1f}x as soon as the first draws of {', '.join(late)}")
    return "; ".join(parts)


def show(entry: Entry) -> None:
    print(f"{entry.problem:10} {entry.sampler:15} {judged(entry)[2]}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", help=f"of {', '.join([*POSTERIORS, OURS, *GRADIENT_FREE])}")
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--cap", type=float, default=20, help="CPU seconds for a run of a peer")
    parser.add_argument("--results", type=Path)
    given = parser.parse_args()
    if unknown := set(given.names) - {*POSTERIORS, OURS, *GRADIENT_FREE}:
        parser.error(f"unknown names: {', '.join(unknown)}")
    problems, results = (
        [name for name in given.names if name in POSTERIORS] or PROBLEMS,
        Results(given.results),
    )
    for sampler in ([name for name in given.names if name not in POSTERIORS] or USUAL) if given.seeds else ():
        for problem in problems:
            results.add(entry := measured(problem, sampler, given.seeds, given.cap))
            show(entry)
    for problem in problems:
        for entry in () if given.seeds else results.of(problem):
            show(entry)
        print(f"{problem}: {lead(results.of(problem))}")


if __name__ == "__main__":
    main()
