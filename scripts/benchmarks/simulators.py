"""How well simulator calls are spread over ranks. Takes about 4 minutes; run nothing else meanwhile.

python scripts/benchmarks/simulators.py [makespan] [compute] [overhead] [direct]
"""

import heapq
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from choices import chosen
from launching import best, launch, serve
from scipy import stats

import bandhpc as bh
from bandhpc.core.arrays import Floats

EMPTY_CALLS = 20_000
DIRECT_SECONDS = 0.02  # the median call


def timed(work: Callable[[Any], object]) -> float:
    from mpi4py.MPI import COMM_WORLD

    bh.simulate(nothing, np.zeros((64, 1)), comm=COMM_WORLD)  # imports, and MPI's first connections
    COMM_WORLD.Barrier()
    start = time.perf_counter()
    work(COMM_WORLD)
    return time.perf_counter() - start


def nothing(theta: Floats) -> Floats:
    return theta


def sleep(theta: Floats) -> Floats:
    time.sleep(theta[0])
    return theta


def compute(theta: Floats) -> list[float]:
    return [float(sum(index * index for index in range(400_000)))]


def durations() -> Floats:
    """Log-normal, with a median of 0.5 s and a factor of ten between the 5% and the 95% quantile."""
    return np.random.default_rng(0).lognormal(np.log(0.5), 0.7, (1000, 1))


def stored(function: Callable[[Floats], object], theta: Floats, folder: str) -> float:
    return timed(lambda comm: bh.simulate(function, theta, comm=comm, output=Path(folder) / "runs.h5"))


def futures(folder: str) -> float | None:
    from mpi4py.futures import MPICommExecutor

    with MPICommExecutor() as pool:
        if pool is None:
            return None
        list(pool.map(nothing, np.zeros((64, 1))))
        start = time.perf_counter()
        list(pool.map(nothing, np.zeros((EMPTY_CALLS, 1))))
        return time.perf_counter() - start


def direct(folder: str) -> list[float]:
    """The wall time, and the time that all calls slept."""
    from mpi4py.MPI import COMM_WORLD

    x, slept, rng = np.linspace(0, 1, 8), [], np.random.default_rng(COMM_WORLD.rank)

    def decay(theta: Floats) -> Floats:
        slept.append(rng.lognormal(np.log(DIRECT_SECONDS), 0.7))
        time.sleep(slept[-1])
        return theta[0] * np.exp(-theta[1] * x)

    model = bh.Model(decay, {"amount": stats.uniform(0, 5), "rate": stats.uniform(0, 5)})
    data, calibrate, results = bh.Data(2 * np.exp(-x), sd=0.1), bh.calibrate, []
    seconds = timed(lambda comm: results.append(calibrate(model, data, comm=comm, seed=1)))
    assert results[0].converged
    return [seconds, COMM_WORLD.allreduce(sum(slept)), results[0].calls]


JOBS: dict[str, Callable[[str], Any]] = {
    "makespan": lambda folder: stored(sleep, durations(), folder),
    "compute": lambda folder: stored(compute, np.zeros((200, 1)), folder),
    "stored": lambda folder: stored(nothing, np.zeros((EMPTY_CALLS, 1)), folder),
    "unstored": lambda _: timed(lambda comm: bh.simulate(nothing, np.zeros((EMPTY_CALLS, 1)), comm=comm)),
    "futures": futures,
    "direct": direct,
}


def main(parts: list[str]) -> None:
    if "makespan" in parts:
        idle_at = [0.0] * 32
        for seconds in durations()[:, 0]:
            heapq.heapreplace(idle_at, idle_at[0] + seconds)
        found, ideal = launch("makespan", 32), max(idle_at)
        print(
            f"32 ranks, 1000 sleeping calls: {found:.2f} s, ideal queue {ideal:.2f} s: {found / ideal - 1:+.1%}"
        )
    if "compute" in parts:
        one, two = best("compute", 1), best("compute", 2)
        print(f"calls that hold the GIL: {one:.2f} s on 1 rank, {two:.2f} s on 2: {one / two:.2f}x")
    for ranks in (2, 4) if "overhead" in parts else ():
        peer, *ours = (EMPTY_CALLS / best(job, ranks) for job in ("futures", "unstored", "stored"))
        print(
            f"empty calls a second on {ranks} ranks: mpi4py.futures {peer:.0f}; bandhpc {ours[0]:.0f} "
            f"({ours[0] / peer:.1f}x), and {ours[1]:.0f} ({ours[1] / peer:.1f}x) storing each"
        )
    if "direct" in parts:
        seconds, slept, calls = launch("direct", 16)
        print(
            f"direct calibration, 16 ranks: {calls} calls in {seconds:.1f} s, efficiency {slept / 16 / seconds:.1%}"
        )


if __name__ == "__main__":
    serve(JOBS)
    main(chosen(__doc__, ["makespan", "compute", "overhead", "direct"]))
