"""A few seconds of each parallel phase. The fit and the emulated calibration are of the heavy-ion tables."""

import resource
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from real_problems import TABLES
from sizes_features import PYTHON, Work
from sizes_problem import Problem

import bandhpc as bh
from bandhpc.core.arrays import Floats

PROBLEM = Problem()


def dear_model(rows: int, variant: int = 0) -> bh.Model:
    """Each call computes the outputs so many times over."""

    def simulator(theta: Floats) -> Floats:
        return PROBLEM.outputs(np.tile(theta, (rows, 1)), variant)[0]

    return bh.Model(simulator, PROBLEM.prior, name=f"m{variant}")


def _simulate(_: Any, folder: Path) -> Work:
    design = bh.design(PROBLEM.prior, 300)
    return partial(bh.simulate, dear_model(30_000).predictor, design, output=folder / "runs.h5")


def _emulate(*_: Any) -> Work:
    tables = TABLES["sims"]()
    return partial(bh.emulate, tables.runs, data=tables.data)


def _emulated(comm: Any, _: Path) -> Work:
    tables = TABLES["sims"]()
    return partial(bh.calibrate, tables.model(comm), tables.data, seed=1)


def _predict(comm: Any, _: Path) -> Work:
    result = bh.calibrate(PROBLEM.model(), PROBLEM.data, seed=1, comm=comm)
    return partial(bh.predict, result, dear_model(10_000), PROBLEM.data)


# From a communicator and a scratch folder to work that takes `comm=`.
PHASES: dict[str, Callable[[Any, Path], Work]] = {
    "simulate": _simulate,
    "emulate": _emulate,
    "emulated": _emulated,
    "direct": lambda *_: partial(bh.calibrate, dear_model(500), PROBLEM.data, seed=1),
    "discrepancy": lambda _, folder: PYTHON["discrepancy"](Problem(observables=60), folder),
    "average": lambda _, folder: PYTHON["average"](Problem(models=8), folder),
    "dear-average": lambda *_: partial(
        bh.calibrate, [dear_model(500, variant) for variant in range(3)], PROBLEM.data, seed=1
    ),
    "refine": lambda *_: partial(
        bh.refine, dear_model(30_000).predictor, PROBLEM.prior, PROBLEM.data, budget=100, seed=1
    ),
    "closure": lambda _, folder: PYTHON["closure"](PROBLEM, folder),
    "predict": _predict,
}


def as_rank(phase: str, folder: str, *, together: bool = True) -> tuple[float, float]:
    """Wall seconds, and the largest peak memory of a rank in MB."""
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    comm, own = (world, Path(folder)) if together else (MPI.COMM_SELF, Path(folder) / str(world.rank))
    own.mkdir(exist_ok=True)
    work = PHASES[phase](comm, own)
    world.Barrier()
    began = time.perf_counter()
    work(comm=comm)
    seconds, megabytes = (
        time.perf_counter() - began,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    )
    return world.allreduce(seconds, op=MPI.MAX), world.allreduce(megabytes, op=MPI.MAX)
