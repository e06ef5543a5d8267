"""The cost of dense covariances. Needs the full environment, 4 GB and about 5 minutes; run nothing else meanwhile.

python scripts/benchmarks/covariances.py [shared] [memory] [replicas] [emulator]
"""

import resource
import time
from collections.abc import Callable

import numpy as np
from choices import chosen
from launching import launch, serve
from scipy import linalg, stats
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

import bandhpc as bh
from bandhpc.core.arrays import Floats
from bandhpc.parallel.team import open_team

REPLICAS = 60


def fastest(work: Callable[[int], object], repeats: int = 3) -> float:
    seconds = []
    with threadpool_limits(1):
        for repeat in range(repeats):
            start = time.perf_counter()
            work(repeat)
            seconds.append(time.perf_counter() - start)
    return min(seconds)


def places(size: int) -> Floats:
    return np.random.default_rng(0).uniform(size=(size, 2))


def seconds_a_point(size: int, points: int, matrix_ranks: int | None, repeats: int = 3) -> float:
    """Of a model with a Matern discrepancy, whose length differs at every point."""
    from mpi4py.MPI import COMM_WORLD

    x, simulator = places(size), bh.Simulator(lambda theta, x: theta * x[:, 0], takes_x=True, vectorized=True)
    model = bh.Model(simulator, {"slope": stats.norm()}, discrepancy=bh.GPDiscrepancy(amplitude=1.0))
    posterior = bh.Posterior(model, bh.Data(x[:, 0], sd=0.1, x=x), matrix_ranks=matrix_ranks)
    theta = np.random.default_rng(0).uniform(0.2, 0.4, (repeats, points, 1, 3))
    with open_team(COMM_WORLD) as team, posterior.on(team):
        return fastest(lambda repeat: team.map(posterior.likelihood, theta[repeat]), repeats) / points


def with_scipy(size: int) -> float:
    """The same likelihood, built in place by panels of its lower triangle, as an expert would."""
    x, matrix = places(size), np.zeros((size, size))

    def evaluate(repeat: int) -> float:
        scaled = x * np.sqrt(5) / (0.3 + repeat / 100)
        for start in range(0, size, 8):
            r = cdist(scaled[start : start + 8], scaled[start:])
            matrix[start : start + 8, start:] = (1 + r + r * r / 3) * np.exp(-r)
        matrix.flat[:: size + 1] += 0.01
        factor = linalg.cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
        return float(
            x[:, 0] @ linalg.cho_solve(factor, x[:, 0], check_finite=False) + np.log(np.diag(factor[0])).sum()
        )

    return fastest(evaluate)


def bare_factorisation(size: int) -> float:
    """Sustained over as many matrices as we factor."""
    matrix = np.asfortranarray(np.exp(-cdist(places(size), places(size))))
    work, seconds = matrix.copy(order="F"), []
    for _ in range(3 * REPLICAS):
        work[:] = matrix
        start = time.perf_counter()
        linalg.lapack.dpotrf(work, lower=True, clean=False, overwrite_a=True)
        seconds.append(time.perf_counter() - start)
    return float(np.reshape(seconds, (3, -1)).mean(axis=1).min())


def peak_memory(_: str) -> list[float]:
    from mpi4py import MPI

    seconds = seconds_a_point(20_000, 1, 4, repeats=1)
    return [
        seconds,
        MPI.COMM_WORLD.allreduce(1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, op=MPI.MAX),
    ]


def emulated(size: int) -> float:
    theta, x = np.random.default_rng(0).uniform(size=(200, 4)), np.linspace(0, 1, size)
    outputs = np.sin(theta[:, :1] + 6 * theta[:, 1:2] * x) * np.exp(theta[:, 2:3] * x) + theta[:, 3:] * x**2
    data = bh.Data(outputs[0], sd=0.02, x=x, errors={"sys": bh.Correlated(0.05, length=0.2)})
    model = bh.Model(
        bh.emulate(bh.Runs(theta, outputs), components=8), dict.fromkeys("abcd", stats.uniform())
    )
    posterior = bh.Posterior(model, data)
    return fastest(lambda _: posterior.log_likelihood(theta[:128]), 50) / 128


def in_turn(peer: Callable[[], float], job: str) -> list[float]:
    """The peer's time, and ours on 1 and on 2 ranks: the best of each, since a shared machine's speed drifts."""
    return np.min([(peer(), launch(job, 1), launch(job, 2)) for _ in range(3)], axis=0).tolist()


def main(parts: list[str]) -> None:
    threadpool_limits(1)
    if "shared" in parts:
        peer, one, two = in_turn(lambda: with_scipy(6000), "large")
        print(
            f"n = 6000: SciPy {peer:.2f} s, bandhpc {one:.2f} s on 1 rank and {two:.2f} s on 2: {peer / two:.2f}x"
        )
    if "memory" in parts:
        seconds, peak = launch("memory", 4)
        print(
            f"n = 20000 on 4 ranks: {seconds:.0f} s, {peak / 1e6:.0f} MB a rank, {peak / 8 / 20_000**2:.0%} of all"
        )
    if "replicas" in parts:
        bare, one, two = in_turn(lambda: bare_factorisation(1000), "replicas")
        print(
            f"n = 1000: dpotrf {1e3 * bare:.2f} ms; a likelihood {1e3 * one:.2f} ms on 1 rank and "
            f"{1e3 * two:.2f} ms on 2: {one / two:.2f}x, each rank at {bare / (2 * two):.0%} of dpotrf's speed"
        )
    if "emulator" in parts:
        small, large = emulated(100), emulated(5000)
        print(
            f"emulator with a dense W: {1e6 * small:.1f} us a point at n = 100, {1e6 * large:.1f} us at n = 5000"
        )


def all_ranks() -> int:
    from mpi4py import MPI

    return MPI.COMM_WORLD.size


if __name__ == "__main__":
    serve(
        {
            "large": lambda _: seconds_a_point(6000, 1, all_ranks()),
            "memory": peak_memory,
            "replicas": lambda _: seconds_a_point(1000, REPLICAS, None),
        }
    )
    main(chosen(__doc__, ["shared", "memory", "replicas", "emulator"]))
