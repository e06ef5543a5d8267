"""Counts what a rank sends and receives on 8 to 64 ranks, and from that models a round on up to 4096.

    python scripts/benchmarks/scaling.py [most ranks]

A step is one scan of a rank's tile. Messages are counted as for Bruck's allgather, in which each of P ranks sends
ceil(log2 P) and receives as many. Costs are CPU times, so ranks may far outnumber cores. The exit status is 1 if a
count grows faster than log(ranks).
"""

import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import product
from math import ceil, log2
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from launching import launch, serve
from scipy import stats

import bandhpc as bh
from bandhpc.core.arrays import Floats
from bandhpc.parallel.team import open_team
from bandhpc.sampling.plan import Plan
from bandhpc.sampling.rounds import Scanner, calls_a_scan, scans_to_visit
from bandhpc.sampling.sampler import LEAST_KEPT_SCANS, MOST_DRAWS, Sampler, _stride
from bandhpc.sampling.schedule import Round

COUNTED_RANKS = (8, 16, 32, 64)
MODELLED_RANKS = (64, 256, 1024, 4096)
PARAMETERS = 10
SD = 0.1
LONG_SCANS = 1024  # enough to be thinned on 8 ranks
CALL_SECONDS = (0.0, 1e-3, 0.1)  # added to each call of the likelihood
# Assumed, not measured. A waiting rank naps, so a message costs far more than the network's latency.
MESSAGE_SECONDS = 2e-4
BYTES_A_SECOND = 1e8  # a rank's share of its host's link

Record = dict[str, Any]


class Meter:
    """Counts this rank's traffic and CPU time, from outside the engine."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.last_round: Any = None  # its sampler, and the state that it left

    @contextmanager
    def watching(self) -> Iterator[None]:
        from bandhpc.parallel.link import Link

        self.counts = Counter()
        with ExitStack() as patches:
            for owner, name, note in (
                (Link, "__init__", self._communicator_made),
                (Link, "split", self._communicator_made),
                (Link, "_roll_call", self._roll_called),
                (Link, "exchange", self._exchanged),
                (Link, "_poll", self._waited),
                (Scanner, "run", self._stepped),
                (Sampler, "_run", self._round_ended),
            ):
                patches.enter_context(patch.object(owner, name, _reporting(getattr(owner, name), note)))
            began = time.process_time()
            yield
            self.counts["seconds"] = time.process_time() - began

    def _gathered(self, ranks: int, own: int, everyones: int) -> None:
        self.counts.update(messages=ceil(log2(ranks)), sent=own, received=everyones - own)

    def _communicator_made(self, arguments: Any, _value: Any, _seconds: float) -> None:
        self._gathered(arguments[0].size, 0, 0)

    def _roll_called(self, arguments: Any, _value: Any, _seconds: float) -> None:
        ranks, answer = arguments[0].size, 3 * np.dtype(np.int64).itemsize
        self._gathered(ranks, answer, ranks * answer)

    def _exchanged(self, arguments: Any, payloads: Any, _seconds: float) -> None:
        self._gathered(len(payloads), len(arguments[1]), sum(map(len, payloads)))

    def _waited(self, _arguments: Any, _value: Any, seconds: float) -> None:
        self.counts["waiting_seconds"] += seconds

    def _stepped(self, arguments: Any, _value: Any, seconds: float) -> None:
        self.counts.update(steps=len(arguments[1].scans), stepping_seconds=seconds)

    def _round_ended(self, arguments: Any, state: Any, _seconds: float) -> None:
        self.last_round = arguments[0], state


def _reporting(function: Callable[..., Any], note: Callable[[Any, Any, float], None]) -> Callable[..., Any]:
    def wrapped(*arguments: Any, **options: Any) -> Any:
        began = time.process_time()
        value = function(*arguments, **options)
        note(arguments, value, time.process_time() - began)
        return value

    return wrapped


def log_likelihood(theta: Floats) -> Floats:
    return -0.5 * ((theta / SD) ** 2).sum(axis=1)


def count_on(comm: Any, folder: str) -> Record:
    """A whole run with the default options, and then one long round under its last settings."""
    meter, prior = Meter(), {f"x{index}": stats.norm(0, 1) for index in range(PARAMETERS)}
    with meter.watching():
        result = bh.sample(log_likelihood, prior, comm=comm, seed=1, output=Path(folder, f"{comm.size}.nc"))
    whole_run, (sampler, state) = meter.counts, meter.last_round
    long_round = Round(state.next_round.number, 0, LONG_SCANS, tuned_on=LONG_SCANS)
    with open_team(comm) as team, meter.watching():
        sampler = replace(sampler, team=team)
        following = sampler.advance(replace(state, next_round=long_round), sys.maxsize).next_round
    assert following.extends, "The round was followed by tuning, which the model does not describe."
    return {
        "ranks": comm.size,
        "whole run": comm.gather(whole_run),
        "long round": comm.gather(meter.counts),
        "converged": result.converged,
        "calls": result.calls,
        "ln Z miss": result.log_evidence - PARAMETERS * np.log(SD / np.hypot(1, SD)),
        "ladders": state.plan.ladders,
        "slots": len(state.replicas.z),
        "rungs": len(state.settings.betas),
    }


def count(folder: str) -> list[Record]:
    """Every size in one job, since starting Python on many ranks takes longer than the runs."""
    from mpi4py import MPI

    world, records = MPI.COMM_WORLD, []
    for ranks in (each for each in COUNTED_RANKS if each <= world.size):
        comm = world.Split(world.rank < ranks)
        if world.rank < ranks:
            records.append(count_on(comm, folder))
        comm.Free()
        all_done = world.Ibarrier()
        while not all_done.Test():
            time.sleep(0.05)
    return records


def most_a_step(by_rank: list[Record], name: str) -> float:
    return float(max(counts[name] / counts["steps"] for counts in by_rank))


def report_counts(records: list[Record], part: str) -> bool:
    """Whether every count is within that of the fewest ranks, times the ratio of the logarithms."""
    print(f"\nCounted, {part}: the most of any rank, a step")
    print(f"{'ranks':16}" + "".join(f"{each['ranks']:10}" for each in records))
    print(f"{'steps':16}" + "".join(f"{each[part][0]['steps']:10}" for each in records))
    allowed = np.log2([each["ranks"] for each in records]) / log2(records[0]["ranks"])
    met = []
    for name, title in (("messages", "messages"), ("sent", "own bytes sent"), ("received", "bytes received")):
        values = np.array([most_a_step(each[part], name) for each in records])
        growth = values / values[0]
        met.append(bool((growth <= allowed * (1 + 1e-9)).all()))
        verdict = (
            f"{growth[-1]:.2f}x: {'within' if met[-1] else 'FASTER THAN'} log(ranks), {allowed[-1]:.2f}x"
        )
        print(
            f"{title:16}" + "".join(f"{value:10.{3 if name == 'messages' else 0}f}" for value in values),
            "",
            verdict,
        )
    return all(met)


def modelled_bytes(record: Record, ladders: int, scans: int = LONG_SCANS) -> float:
    """Of all ladders' arrays at the end of a round, for ladders as long as the record's."""
    slots, rungs = record["slots"], record["rungs"]
    walkers, draws = slots - rungs, calls_a_scan(slots, rungs) - slots
    most_kept = max(MOST_DRAWS // (ladders * walkers), LEAST_KEPT_SCANS)
    kept = scans // _stride(scans, most_kept, None)
    visits = len(scans_to_visit(range(scans), ladders))
    trace = kept * (walkers * (PARAMETERS + 1) + slots + draws)
    return float(8 * ladders * (trace + (visits + 1) * slots * PARAMETERS))


def report_model(records: list[Record]) -> None:
    print("\nThe model's bytes over those counted in the long round:", end="")
    for each in records:
        counted = max(counts["sent"] + counts["received"] for counts in each["long round"])
        print(f" {modelled_bytes(each, each['ladders']) / counted:.3f}", end="")

    widest = records[-1]
    by_rank, calls = widest["long round"], calls_a_scan(widest["slots"], widest["rungs"])
    step_seconds = float(np.median([each["stepping_seconds"] / each["steps"] for each in by_rank]))
    # Unpacking, joining and judging the trace. All wait for the rank that has the most of it to do.
    judging = max(each["seconds"] - each["stepping_seconds"] - each["waiting_seconds"] for each in by_rank)
    byte_seconds = judging / modelled_bytes(widest, widest["ladders"])
    collectives = by_rank[0]["messages"] / ceil(log2(widest["ranks"]))
    print(
        f"\nCPU time on {widest['ranks']} ranks: {1e6 * step_seconds:.0f} us a step of {calls} calls, and "
        f"{1e9 * byte_seconds:.1f} ns a byte gathered. A round has {collectives:.0f} collectives."
    )
    extrapolate(widest, step_seconds, byte_seconds, collectives)


def extrapolate(record: Record, step_seconds: float, byte_seconds: float, collectives: float) -> None:
    print(
        f"\nA MODEL of one round, not a measurement, with {1e6 * MESSAGE_SECONDS:.0f} us a message and "
        f"{BYTES_A_SECOND / 1e6:.0f} MB/s a rank\n"
        f"steps  ranks  MB received  s at its end  share of time stepping, at {CALL_SECONDS} s more a call"
    )
    calls = calls_a_scan(record["slots"], record["rungs"])
    for scans, ranks in product((LEAST_KEPT_SCANS, LONG_SCANS), MODELLED_RANKS):
        size = modelled_bytes(record, Plan.tiles_for(ranks, chains=4), scans)
        messages = collectives * ceil(log2(ranks))
        ending = messages * MESSAGE_SECONDS + size * (1 / BYTES_A_SECOND + byte_seconds)
        stepping = scans * (step_seconds + calls * np.array(CALL_SECONDS))
        shares = "".join(f"{share:8.1%}" for share in stepping / (stepping + ending))
        print(f"{scans:5}{ranks:7}{size / 1e6:13.1f}{ending:14.2f}{shares}")


def main() -> int:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Idle threads spin as they start, and would count as CPU time.
    records = launch("count", int(sys.argv[1]) if sys.argv[1:] else COUNTED_RANKS[-1])
    for each in records:
        print(
            f"{each['ranks']} ranks: {each['ladders']} ladders of {each['slots']} replicas, {each['calls']} calls, "
            f"converged: {each['converged']}, ln Z off by {each['ln Z miss']:.3f}"
        )
    met = [report_counts(records, part) for part in ("whole run", "long round")]
    report_model(records)
    return 0 if all(met) else 1


if __name__ == "__main__":
    serve({"count": count})
    sys.exit(main())
