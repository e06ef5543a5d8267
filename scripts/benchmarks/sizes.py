"""CPU seconds of each feature through each interface, at a usual size and at ten times that in one factor at a time.

python scripts/benchmarks/sizes.py [FEATURE ...] [python] [study] [surmise] [FACTOR ...] [--cap 30]

The factor `usual` alone leaves out the larger sizes. "emulated" includes the fit. Calls from C are in callback.py.
"""

import argparse
import logging
import tempfile
from dataclasses import asdict, replace
from importlib import import_module
from pathlib import Path

import numpy as np
from sizes_features import FACTORS, INTERFACES, Entry
from sizes_problem import Problem
from timing import OutOfTime, capped, timed

import bandhpc as bh

USUAL = Problem()
SIZES = asdict(USUAL)
LATE_IMPORTS = ("bandhpc.analysis.report", "bandhpc.cli.commands.run", "matplotlib.figure", "mpi4py.MPI")


def cell(entry: Entry, problem: Problem, cap: float, usual: float | None) -> tuple[str, float | None]:
    """Its text, and its time if it finished."""
    with tempfile.TemporaryDirectory() as folder:
        unfinished = "inputs over cap"
        try:
            with capped(cap):
                work = entry(problem, Path(folder))
            unfinished = f"over {cap:g}"
            with capped(cap):
                value, seconds = timed(work)
        except OutOfTime:
            return unfinished, None
    growth = f" ({seconds / usual:.1f}x)" if usual else ""
    return f"{seconds:.2f}{growth}{'' if np.all(getattr(value, 'converged', True)) else ' *'}", seconds


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    known = [*FACTORS, *INTERFACES, "usual", *SIZES]
    parser.add_argument("names", nargs="*", help=f"of {', '.join(known)}")
    parser.add_argument("--cap", type=float, default=30, help="CPU seconds for a cell")
    given = parser.parse_args()
    if unknown := set(given.names) - set(known):
        parser.error(f"unknown names: {', '.join(unknown)}")
    features, interfaces, factors = (
        [name for name in names if name in given.names] or names
        for names in (FACTORS, INTERFACES, ["usual", *SIZES])
    )
    factors = [name for name in factors if name in SIZES]
    logging.disable()  # a study would log its progress
    for name in bh.__all__:  # so that no cell pays for an import
        getattr(bh, name)
    for name in LATE_IMPORTS:
        import_module(name)

    print(f"Usual: {', '.join(f'{size} {name}' for name, size in SIZES.items())}. * did not converge.\n")
    print(f"| {'':22} |", *(f"{name:16} |" for name in ["usual", *(f"10x {name}" for name in factors)]))
    print("|---" * (len(factors) + 2) + "|")
    for feature in features:
        for interface in interfaces:
            if entry := INTERFACES[interface].get(feature):
                text, usual = cell(entry, USUAL, given.cap, None)
                print(f"| {f'{feature}, {interface}':22} | {text:16} |", end="", flush=True)
                for factor in factors:
                    large = replace(USUAL, **{factor: 10 * SIZES[factor]})
                    text = cell(entry, large, given.cap, usual)[0] if factor in FACTORS[feature] else ""
                    print(f" {text:16} |", end="", flush=True)
                print()


if __name__ == "__main__":
    main()
