"""The simulator calls that each method needs for means within 0.1 sd and sds within 10%. Takes about two hours.

python scripts/benchmarks/refine.py [refine] [one-shot] [nautilus] [pocomc] [problem numbers, from 0]
"""

from collections.abc import Callable
from math import inf
from statistics import median

from choices import named
from refine_peers import nautilus_calls, pocomc_calls
from refine_problems import CASES, MOST_SHIFT, Case

import bandhpc as bh

SEEDS = {"pocomc": 1}  # it is slow; the others get 3
ESS = 4000  # so that Monte Carlo noise takes little of the tolerance
SIZES = [round(8 * 1.25**step) for step in range(21)]


def fewest(calls_with: Callable[[int], float], least: int) -> float:
    """With the smallest of a rising series of sizes that will do."""
    return next((calls for size in SIZES if size >= least and (calls := calls_with(size)) < inf), inf)


def refine_calls(case: Case, seed: int) -> float:
    """The run must also say that it has converged, so its check is counted."""

    def calls_with(budget: int) -> float:
        result = bh.refine(case.model.predictor, case.prior, case.data, budget=budget, seed=seed, ess=ESS)
        assert result.refinement
        accurate = case.miss(result.theta) <= MOST_SHIFT
        if result.converged and not accurate:
            print(
                f"  converged, yet off by {case.miss(result.theta):.2f}, with budget {budget} and seed {seed}"
            )
        return result.refinement.calls if result.converged and accurate else inf

    return fewest(calls_with, 7 * len(case.prior))


def one_shot_calls(case: Case, seed: int) -> float:
    def calls_with(size: int) -> float:
        emulator = bh.emulate(
            bh.simulate(case.model.predictor, bh.design(case.prior, size, seed=seed)), data=case.data
        )
        model = bh.Model(emulator, case.prior)
        if case.miss(bh.calibrate(model, case.data, seed=seed, max_calls=40_000).theta) > 3.5 * MOST_SHIFT:
            return inf  # too far off to be worth a long run
        return (
            size
            if case.miss(bh.calibrate(model, case.data, seed=seed, ess=ESS, max_calls=200_000).theta)
            <= MOST_SHIFT
            else inf
        )

    return fewest(calls_with, 7 * len(case.prior))


METHODS = {
    "refine": refine_calls,
    "one-shot": one_shot_calls,
    "nautilus": nautilus_calls,
    "pocomc": pocomc_calls,
}


def main() -> None:
    words = named(__doc__, [*METHODS, *map(str, range(len(CASES)))])
    methods = [name for name in METHODS if name in words] or list(METHODS)
    for case in [case for index, case in enumerate(CASES) if str(index) in words] or CASES:
        found = {}
        for name in methods:
            calls = [METHODS[name](case, seed) for seed in range(SEEDS.get(name, 3))]
            found[name] = median(calls)
            ratio = f", {found[name] / found['refine']:.1f}x refine's" if "refine" in found else ""
            print(f"{case.name}, {name}: {found[name]:.0f} calls, the median of {calls}{ratio}", flush=True)


if __name__ == "__main__":
    main()
