"""Emulators of hard tables beside surmise's, and of thousands of runs. Run nothing else meanwhile.

python scripts/benchmarks/emulators.py [fayans] [four] [junk] [posterior] [options] [large] [--no-peers]
    [--keep FOLDER] [--runs 500 5000]

surmise takes about 20 minutes in all. With --keep, its predictions and times are stored, and used again.
"""

import argparse
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from emulators_peers import Peer
from emulators_problems import FAYANS_PRIOR, FOUR_MODELS, Collisions, HoldOut, fayans, particlization
from sims_data import Sims
from timing import timed

import bandhpc as bh

PARTS = ("fayans", "four", "junk", "posterior", "options", "large")
FAYANS_PEERS = (
    Peer("PCGPwM", 12, imputation=1.0),
    Peer("PCGPwM", 12, cleaned=True, imputation=1.0),
    Peer("PCGPwM", 30, cleaned=True, imputation=1.0),
    Peer("PCSK", 20),
)
FOUR_PEERS = (Peer("PCGPwM", 12), Peer("PCSK", 12), Peer("PCSK", 12, cleaned=True))
# The posterior of the authors, under their own emulator.
FAYANS_MEANS = (0.514, 0.538, 0.539, 0.506, 0.433, 0.547, 0.516, 0.532, 0.456, 0.512, 0.535, 0.453, 0.499)
FAYANS_SDS = (0.093, 0.119, 0.139, 0.097, 0.129, 0.094, 0.092, 0.103, 0.108, 0.073, 0.052, 0.109, 0.046)


def report(name: object, score: tuple[float, float], seconds: float, note: str = "") -> None:
    print(f"  {name!s:58} RMSE {score[0]:.3f}, covers {score[1]:.1%}, {seconds:6.1f} CPU s{note}", flush=True)


def ours(problem: HoldOut, name: str = "bandhpc", **options: object) -> tuple[bh.Emulator, float]:
    emulate = bh.emulate  # imported before the clock starts
    emulator, seconds = timed(lambda: emulate(problem.fitted, data=problem.data, **options))
    found = emulator.predict(problem.held.theta)
    report(f"{name}, {emulator.components} PCs", problem.score(found.mean, found.sd), seconds)
    return emulator, seconds


def compare(problem: HoldOut, peers: tuple[Peer, ...], folder: Path | None) -> None:
    print(problem.name)
    _, own = ours(problem)
    for peer in peers:
        mean, sd, seconds = peer.predict(problem, folder)
        report(peer, problem.score(mean, sd), seconds, f", {seconds / own:.1f}x")


def posterior() -> None:
    """The runs fill a ball that holds a tiny share of the prior. Outside it the emulator cannot rule anything out."""
    problem, rng = fayans(), np.random.default_rng(0)
    emulator = bh.emulate(problem.fitted, data=problem.data)
    density = bh.Posterior(bh.Model(emulator, FAYANS_PRIOR), problem.data)
    prior = rng.beta(2, 2, (4000, len(FAYANS_PRIOR)))
    weights = np.exp((levels := density.log_likelihood(prior)) - levels.max())
    whole = prior[rng.choice(len(prior), len(prior), p=weights / weights.sum())]

    # Random walks that stay in the ball, which draws from the prior would never find.
    here, values, inside = np.full((64, len(FAYANS_PRIOR)), 0.5), np.full(64, -np.inf), []
    for _ in range(600):
        there = here + 0.015 * rng.standard_normal(here.shape)
        proposed = density.log_likelihood(there) + density.log_prior(there)
        moves = (np.abs(there - 0.5).sum(axis=1) <= 1) & (proposed + rng.standard_exponential(64) > values)
        here, values = np.where(moves[:, None], there, here), np.where(moves, proposed, values)
        inside.append(here)
    for name, draws in (("over the whole prior", whole), ("within the design", np.concatenate(inside[200:]))):
        print(f"fayans posterior {name}: {emulator.share_remote(draws[::20]):.0%} far from every run")
        print(
            "  means less the authors', in their sds:",
            *((draws.mean(0) - FAYANS_MEANS) / FAYANS_SDS).round(2),
        )
        print("  sds over the authors':", *(draws.std(axis=0) / FAYANS_SDS).round(2))


def options() -> None:
    """Transforms and groups on the heavy-ion runs, and what the sampler makes of each."""
    sims = Sims.read()
    runs = bh.Runs(sims.theta, sims.outputs, observables=sims.observables)
    problem = HoldOut.split("sims", runs, np.arange(len(runs)) % 6 == 5, sims.data)
    groups = [name.split("[")[0] for name in sims.observables]
    print(problem.name)
    choices = {
        "plain": {},
        "sqrt": {"transform": "sqrt"},
        "log": {"transform": "log"},
        "groups": {"groups": groups},
    }
    for name, chosen in choices.items():
        model = bh.Model(ours(problem, name, **chosen)[0], sims.prior)
        result, seconds = timed(lambda model=model: bh.calibrate(model, sims.data, seed=1))
        rate = result.diagnostics.least_ess / seconds
        print(
            f"    ln Z {result.log_evidence:.2f}, converged: {result.converged}, ESS {rate:.0f} a CPU second"
        )


def as_rank(count: int) -> None:
    from mpi4py import MPI

    comm, simulator = MPI.COMM_WORLD, Collisions()
    problem, clocks = simulator.hold_out(count), [(time.perf_counter(), time.process_time())]
    emulator = bh.emulate(problem.fitted, data=problem.data, comm=comm)
    clocks.append((time.perf_counter(), time.process_time()))
    result = bh.calibrate(bh.Model(emulator, simulator.prior), problem.data, comm=comm, seed=1)
    clocks.append((time.perf_counter(), time.process_time()))
    (fit, sampling), cpu = np.diff(clocks, axis=0)[:, 0], comm.allreduce(np.diff(clocks, axis=0)[:, 1])
    megabytes = comm.allreduce(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, op=MPI.MAX)
    if comm.Get_rank() == 0:
        found = emulator.predict(problem.held.theta)
        print(problem.name)
        report(f"bandhpc, {emulator.components} PCs", problem.score(found.mean, found.sd), cpu[0])
        off = np.abs(result.theta.mean(axis=0) - simulator.truth) / result.theta.std(axis=0)
        print(
            f"  on 2 ranks: fit {fit:.0f} s, calibration {sampling:.0f} s ({cpu[1]:.0f} CPU s), {megabytes:.0f} MB each"
        )
        print(f"  converged: {result.converged}; every mean is within {off.max():.1f} sd of the truth")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--runs", type=int, nargs="+", default=[500, 5000])
    parser.add_argument("--rank", type=int, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.rank:
        as_rank(given.rank)
        return
    if unknown := (parts := set(given.parts or PARTS)) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(unknown)}")
    if given.keep:
        given.keep.mkdir(parents=True, exist_ok=True)
    if "fayans" in parts:
        compare(fayans(), () if given.no_peers else FAYANS_PEERS, given.keep)
    if "junk" in parts:
        compare(fayans(junk=True), (), None)
    for name in FOUR_MODELS if "four" in parts else ():
        compare(particlization(name), () if given.no_peers else FOUR_PEERS, given.keep)
    if "posterior" in parts:
        posterior()
    if "options" in parts:
        options()
    for count in given.runs if "large" in parts else ():
        subprocess.run(["mpiexec", "-n", "2", sys.executable, __file__, "--rank", str(count)], check=True)


if __name__ == "__main__":
    main()
