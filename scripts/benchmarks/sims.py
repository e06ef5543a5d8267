"""bandhpc beside its peers on the JETSCAPE tables. Takes about 30 minutes; run nothing else meanwhile.

python scripts/benchmarks/sims.py [emulator] [sampler] [pocomc] [surmise] [ranks]
"""

import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import sims_peers as peers
from sims_data import Sims
from threadpoolctl import threadpool_limits

import bandhpc as bh
from bandhpc.core.arrays import Floats
from bandhpc.sampling.diagnostics import variance_of_mean

Value = TypeVar("Value")

SEEDS = 20
REPEATS = 3


def timed(work: Callable[[], Value]) -> tuple[Value, float]:
    """The result and its CPU seconds, on one thread."""
    with threadpool_limits(1):
        start = time.process_time()
        return work(), time.process_time() - start


def ess_from_seeds(runs: list[Floats]) -> float:
    """Posterior variance over the variance of the runs' means, pooled over parameters."""
    means = np.array([draws.mean(axis=0) for draws in runs])
    return float(1 / (means.var(axis=0, ddof=1) / np.concatenate(runs).var(axis=0)).mean())


def emulators(sims: Sims) -> None:
    held = np.arange(len(sims.theta)) % 6 == 5
    theta, outputs = sims.theta[~held], sims.outputs[~held]

    def report(name: str, seconds: float, mean: Floats, sd: Floats) -> None:
        errors = mean - sims.outputs[held]
        rmse, coverage = np.sqrt(((errors / sims.data.sd) ** 2).mean()), (np.abs(errors) < 1.96 * sd).mean()
        print(f"{name:32} RMSE {rmse:.4f} sd, 95% intervals cover {coverage:.1%}, fit in {seconds:.2f} CPU s")

    times = []
    for name, data in (("bandhpc, given the data", sims.data), ("bandhpc, without them", None)):
        emulator, seconds = timed(lambda data=data: bh.emulate(bh.Runs(theta, outputs), data=data))
        prediction = emulator.predict(sims.theta[held])
        report(name, seconds, prediction.mean, prediction.sd)
        times.append(seconds)
    for method, components in (("PCGP", None), ("PCGP", 12), ("PCGPwM", 12)):
        peer, seconds = timed(lambda m=method, k=components: peers.surmise_emulator(theta, outputs, m, k))
        found = peer.predict(theta=sims.theta[held])
        report(
            f"surmise {method}, {components or 'default'} PCs",
            seconds,
            found.mean().T,
            np.sqrt(found.var().T),
        )
        print(f"{'':32} {seconds / max(times):.1f}x bandhpc's time")


def sampler(model: bh.Model, sims: Sims) -> tuple[float, Floats]:
    """The worst parameter's effective samples a CPU second, and all draws."""
    runs = [timed(lambda seed=seed: bh.calibrate(model, sims.data, seed=seed)) for seed in range(SEEDS)]
    results, seconds = [result for result, _ in runs], np.mean([seconds for _, seconds in runs])
    worst = np.mean([result.diagnostics.least_ess for result in results])
    claimed = 1 / np.mean([1 / result.diagnostics.bulk_ess for result in results])
    found = ess_from_seeds([result.theta for result in results])
    evidences, errors = np.array([(result.log_evidence, result.log_evidence_error) for result in results]).T
    print(f"bandhpc: {sum(result.converged for result in results)} of {SEEDS} seeds converged")
    print(f"  least bulk or tail ESS {worst:.0f} in {seconds:.2f} CPU s: {worst / seconds:.0f} a second")
    print(f"  pooled ESS: {claimed:.0f} reported, {found:.0f} from the spread over seeds")
    print(
        f"  ln Z {evidences.mean():.3f}: error {errors.mean():.3f} (at most {errors.max():.3f}) reported, "
        f"{evidences.std(ddof=1):.3f} from the spread over seeds"
    )
    return float(worst / seconds), np.concatenate([result.theta for result in results])


def pocomc(model: bh.Model, sims: Sims, rate: float, ours: Floats) -> None:
    import pocomc  # noqa: F401 (loaded first, so that its threads are limited and its import is not timed)

    (draws, weights, evidence), seconds = timed(
        lambda: peers.pocomc_run(sims, bh.Posterior(model, sims.data))
    )
    ess = 1 / (weights**2).sum()
    apart = np.abs(weights @ draws - ours.mean(axis=0)) / ours.std(axis=0)
    print(f"pocoMC: ESS {ess:.0f} by its own weights in {seconds:.0f} CPU s: {ess / seconds:.1f} a second")
    print(
        f"  ln Z {evidence:.2f}, means within {apart.max():.2f} sd of ours; bandhpc is {rate * seconds / ess:.1f}x"
    )


def surmise(sims: Sims, rate: float) -> None:
    import arviz

    # In units of the data's errors, since surmise refuses variances as small as these data have.
    emulator, _ = timed(lambda: peers.surmise_emulator(sims.theta, sims.outputs / sims.data.sd, "PCGPwM", 12))
    chains, seconds = timed(lambda: peers.surmise_chains(sims, emulator, 0))
    # Its cold chains trade states at every step, so each looks uncorrelated. Their mean shows how they really mix.
    series = np.moveaxis(chains, 2, 0)
    counts = {
        "the autocorrelation of the chains' mean": (
            series.var(axis=(1, 2)) / variance_of_mean(series.mean(axis=1, keepdims=True))
        ).min(),
        "ArviZ, which the swaps flatter": min(map(arviz.ess, series)),
    }
    for name, ess in counts.items():
        print(
            f"surmise PTLMC: least ESS {ess:.0f} by {name}, in {seconds:.0f} CPU s: {ess / seconds:.3f} a second; "
            f"bandhpc is {rate * seconds / ess:.0f}x"
        )


def ranks() -> None:
    """The best of a few runs each, taken in turn."""
    runs: dict[int, list[list[float]]] = {1: [], 2: []}
    for count in REPEATS * list(runs):
        command = ["mpiexec", "-n", str(count), sys.executable, __file__, "--rank"]
        runs[count].append(json.loads(subprocess.run(command, check=True, capture_output=True).stdout))
    one, two = (np.min(each, axis=0) for each in runs.values())
    for phase, name in enumerate(("fit", "sampling")):
        print(
            f"{name}: {one[phase]:.2f} s on 1 rank, {two[phase]:.2f} s on 2: {one[phase] / two[phase]:.2f}x"
        )
    print(f"peak memory of a rank: {np.max(list(runs.values()), axis=(0, 1))[2]:.0f} MB")


def as_rank(sims: Sims) -> None:
    from mpi4py import MPI

    comm, calibrate, _ = MPI.COMM_WORLD, bh.calibrate, bh.emulate  # imported before the clock starts
    comm.Barrier()
    start = time.perf_counter()
    model = sims.model(comm)
    fitted = time.perf_counter()
    calibrate(model, sims.data, comm=comm, seed=1)
    seconds = [fitted - start, time.perf_counter() - fitted]
    megabytes = comm.allreduce(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, op=MPI.MAX)
    if comm.Get_rank() == 0:
        print(json.dumps([*seconds, megabytes]))


def main() -> None:
    sims, parts = (
        Sims.read(),
        set(sys.argv[1:]) or {"emulator", "sampler", "pocomc", "surmise", "ranks", "closure"},
    )
    if "--rank" in parts:
        as_rank(sims)
    if "ranks" in parts:
        ranks()
    if "closure" in parts:
        found, seconds = timed(
            lambda: bh.closure(bh.Runs(sims.theta, sims.outputs), sims.prior, sims.data, tests=50)
        )
        print(found.summary(), f"{seconds:.0f} CPU s", sep="\n")
    if "emulator" in parts:
        emulators(sims)
    if parts & {"sampler", "pocomc", "surmise"}:
        model = sims.model()
        rate, draws = sampler(model, sims)
        if "pocomc" in parts:
            pocomc(model, sims, rate, draws)
        if "surmise" in parts:
            surmise(sims, rate)


if __name__ == "__main__":
    main()
