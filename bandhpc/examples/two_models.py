"""A tale of two models, averaged and then mixed: python -m bandhpc.examples.two_models

One model is crude everywhere. The other is exact, but for one point of which it knows nothing. Averaging asks
which is true, and throws the second away. Mixing keeps it where it is good.
"""

import numpy as np
from scipy import stats

import bandhpc as bh
from bandhpc.examples.printing import print_once
from bandhpc.parallel.launch import world

DATA = bh.Data([1.0, 2.0, 3.0], sd=1.0)
PRIOR = {"theta": stats.norm()}


def proportional(shape: list[float], name: str, discrepancy: bh.Discrepancy) -> bh.Model:
    simulator = bh.Simulator(lambda theta: theta * shape, vectorized=True)
    return bh.Model(simulator, PRIOR, name=name, discrepancy=discrepancy)


def main() -> int:
    comm = world()
    models = [
        proportional([1, 1, 1], "crude", bh.Discrepancy(sd=1.0)),
        proportional([5, 2, 3], "patchy", bh.Discrepancy(sd=[np.inf, 0, 0])),
    ]
    averaged = bh.calibrate(models, DATA, comm=comm, seed=1)
    mixed = bh.calibrate(bh.mix(models), DATA, comm=comm, seed=1)
    print_once(
        comm,
        averaged.summary(),
        f"Exact: theta = {6 / 5:.3f} +- {np.sqrt(2 / 5):.3f}\n",
        mixed.summary(),
        f"Exact: theta = {27 / 29:.3f} +- {np.sqrt(2 / 29):.3f}",
    )
    return 0 if averaged.converged and mixed.converged else 1


if __name__ == "__main__":
    raise SystemExit(main())
