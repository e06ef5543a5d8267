"""Fits the liquid drop with and without a discrepancy: mpiexec -n 2 python -m bandhpc.examples.masses [--all]"""

import argparse
from importlib.util import find_spec

import numpy as np

import bandhpc as bh
from bandhpc.examples.masses.problem import DISCREPANCY, Nuclei, model
from bandhpc.examples.printing import print_once
from bandhpc.parallel.launch import world


def main() -> int:
    parser = argparse.ArgumentParser(
        description="Fit the liquid-drop formula to the measured AME2020 masses."
    )
    parser.add_argument(
        "--all", action="store_true", help="all nuclei, which takes far longer than the even-even"
    )
    arguments = parser.parse_args()
    if find_spec("periodictable") is None:
        parser.error("the masses come from the periodictable package: pip install periodictable")

    comm = world()
    bh.configure_logging(ranks="0")
    fitted, held = Nuclei.measured(even_even=not arguments.all).split()
    data, lines, converged = fitted.data(), [], True
    for label, discrepancy in (("Without a discrepancy", None), ("With a GP over (Z, N)", DISCREPANCY)):
        drop = model(discrepancy)
        result = bh.calibrate(drop, data, comm=comm, seed=1)
        predicted = bh.predict(result, drop, data, x=held.x, noise=held.sd, draws=200, comm=comm)
        misses, converged = predicted.mean - held.binding, converged and result.converged
        lines += [
            f"{label}, on {len(data)} nuclei\n{result.summary()}",
            f"{len(misses)} held out: RMSE {np.sqrt((misses**2).mean()):.3f} MeV, 95% intervals cover "
            f"{(np.abs(misses) < 1.96 * predicted.sd).mean():.1%}\n",
        ]
    print_once(comm, *lines)
    return 0 if converged else 1


if __name__ == "__main__":
    raise SystemExit(main())
