"""Effective samples a CPU second, and the time to ln Z, on three published calibrations. Run nothing else meanwhile.

python scripts/benchmarks/real.py [sims] [qhat] [fayans] [bandhpc] [PEER ...] [--seeds 4] [--cap 120]
    [--ess 1000 10000] [--results FILE] [--plot FILE.png]

Times include tuning, and leave out imports and the emulator's fit. With --results, what was measured earlier counts
too, so samplers can be run one at a time, bandhpc first; `--seeds 0` only reports.
"""

import argparse
from pathlib import Path

import numpy as np
from emulators_problems import FAYANS_WILD
from peers import GRADIENT_FREE, PTLMC, Density, Peer, nuts, ptlmc, surmise_emulator
from real_leads import Comparison
from real_plot import plot
from real_potential import potential_of
from real_problems import TABLES, Tables
from trials import OURS, PEER_ESS, Entry, Results, our_trial, over_seeds, peer_trial

import bandhpc as bh

NUTS_CHAINS = {"numpyro": 1, "numpyro-8": 8}
PEERS = (*GRADIENT_FREE, *NUTS_CHAINS, *PTLMC)
# nautilus goes first, since it slows down with every library that is loaded.
USUAL = (
    OURS,
    "nautilus",
    "nautilus-plain",
    "emcee",
    "dynesty",
    "surmise",
    "pocomc",
    "pocomc-plain",
    "numpyro",
)


def surmise(problem: str, tables: Tables, components: int, steps: int, name: str) -> Peer:
    """With as many components as ours. It takes only independent errors, so the outputs are whitened."""
    runs, whitening = tables.runs, np.linalg.inv(np.linalg.cholesky(tables.data.cov))
    outputs = np.nan_to_num(runs.outputs) @ whitening.T
    outputs[np.isnan(runs.outputs) @ (whitening.T != 0)] = np.nan
    wild, arguments = (FAYANS_WILD, {"epsilonImpute": 1.0}) if problem == "fayans" else ((), {})
    rows = ~np.isin(np.arange(len(runs)), wild)
    emulator = surmise_emulator(runs.theta[rows], outputs[rows], "PCGPwM", components, **arguments)
    return ptlmc(emulator, whitening @ tables.data.y, steps, name)


def measure(problem: str, samplers: list[str], given: argparse.Namespace, results: Results) -> None:
    tables, calibrate = TABLES[problem](), bh.calibrate  # imported before the clock starts
    model, data = tables.model(), tables.data

    def ours(ess: int) -> Entry:
        trials = over_seeds(
            given.seeds, lambda seed: our_trial(lambda: calibrate(model, data, seed=seed, ess=ess))[0]
        )
        return Entry(problem, f"{OURS} {ess}", np.inf, given.seeds, trials)

    def theirs(name: str) -> Entry:
        if name in PTLMC:
            peer = surmise(problem, tables, model.predictor.components, given.steps, name)
        elif name in NUTS_CHAINS:
            peer = nuts(potential_of(model, data), NUTS_CHAINS[name])
        else:
            peer = GRADIENT_FREE[name]
        density = Density.of(model, data)
        trials = over_seeds(
            given.seeds,
            lambda seed: (found := peer_trial(peer, density, seed, given.peer_ess, given.cap)) and found[0],
        )
        return Entry(problem, name, given.cap, given.seeds, trials)

    for name in samplers:
        for entry in map(ours, given.ess) if name == OURS else [theirs(name)]:
            results.add(entry)
            print(Comparison(results.of(problem)).describe(entry), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", help=f"of {', '.join([*TABLES, OURS, *PEERS])}")
    parser.add_argument("--seeds", type=int, default=4, help="with under 3, ESS is by a run's own count")
    parser.add_argument("--cap", type=float, default=120, help="CPU seconds for a run of a peer")
    parser.add_argument("--ess", type=int, nargs="+", default=[1000, 10_000], help="bandhpc's targets")
    parser.add_argument(
        "--peer-ess", type=float, default=PEER_ESS, help="at which a peer stops, by its own count"
    )
    parser.add_argument("--steps", type=int, default=400, help="that each of surmise's chains keeps")
    parser.add_argument("--results", type=Path)
    parser.add_argument("--plot", type=Path)
    given = parser.parse_args()
    if unknown := set(given.names) - {*TABLES, OURS, *PEERS}:
        parser.error(f"unknown names: {', '.join(unknown)}")
    problems = [name for name in given.names if name in TABLES] or list(TABLES)
    samplers = [name for name in given.names if name not in TABLES] or list(USUAL)
    results = Results(given.results)
    for problem in problems:
        if given.seeds:
            measure(problem, samplers, given, results)
        else:
            comparison = Comparison(results.of(problem))
            print(*map(comparison.describe, results.of(problem)), sep="\n")
    comparisons = {problem: Comparison(results.of(problem)) for problem in problems}
    for problem, comparison in comparisons.items():
        for line in comparison.least_leads():
            print(f"{problem}: {line}")
    if given.plot:
        plot(comparisons, given.plot)


if __name__ == "__main__":
    main()
