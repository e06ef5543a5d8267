"""Runs of a sampler, ours or a peer, cut down to what the comparisons need."""

import io
import json
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import asdict, dataclass, field
from importlib import import_module
from pathlib import Path

import numpy as np
from peers import EVIDENCE_ERROR, Density, Peer, Stage
from timing import OutOfTime, capped, timed

import bandhpc as bh
from bandhpc.core.arrays import Floats

OURS = "bandhpc"
PEER_ESS = 2000  # about what bandhpc has, pooled over parameters, when its least ESS is 1000


@dataclass(frozen=True)
class Trial:
    seconds: float
    ess: float  # by its own count, pooled over parameters
    means: list[float]
    sds: list[float]
    warm_seconds: float  # after which its ESS grows steadily
    warm_ess: float
    log_evidence: float
    error: float  # that it claims
    evidence_seconds: float
    converged: bool | None = None  # a peer does not say
    note: str = ""
    regions: list[float] = field(default_factory=list)  # the weights of a problem's modes


def moments(theta: Floats, weights: Floats) -> tuple[list[float], list[float]]:
    means = weights @ theta
    return means.tolist(), np.sqrt(weights @ (theta - means) ** 2).tolist()


def our_trial(work: Callable[[], bh.Result]) -> tuple[Trial, Stage]:
    result, seconds = timed(work)
    theta, ess = result.theta, float(1 / np.mean(1 / result.diagnostics.bulk_ess))
    stage = Stage(theta, np.full(len(theta), 1 / len(theta)), ess)
    evidence = result.log_evidence, result.log_evidence_error, seconds
    return Trial(
        seconds, ess, *moments(theta, stage.weights), seconds, ess, *evidence, result.converged
    ), stage


def peer_trial(peer: Peer, density: Density, seed: int, ess: float, cap: float) -> tuple[Trial, Stage] | None:
    """Runs until it counts this ESS, or for `cap` CPU seconds. None if it has no draws by then."""
    for name in peer.imports:
        import_module(name)
    stages, seconds, first, last, evidence = peer.stages(density, seed), 0.0, None, None, None

    def advance() -> Callable[[], Stage]:
        # emcee prints whatever interrupts its likelihood.
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), capped(cap - seconds):
            return next(stages)

    with suppress(OutOfTime, StopIteration):
        # A steady rate takes two stages to measure.
        while last is first or last.ess < ess:
            summed_up, spent = timed(advance)
            seconds, last = seconds + spent, summed_up()
            if first is None:
                first, warm_seconds = last, seconds
            # The first estimate stands, unless it admits to too large an error.
            if evidence is None or evidence[1] > EVIDENCE_ERROR:
                evidence = last.log_evidence, last.error, seconds
    if last is None:
        return None
    warm = (warm_seconds, first.ess) if last.burnt is None else (last.burnt * seconds, 0.0)
    return Trial(
        seconds, last.ess, *moments(last.theta, last.weights), *warm, *evidence, note=last.note
    ), last


def mean_of(trials: Sequence[Trial], name: str) -> Floats:
    return np.mean([getattr(trial, name) for trial in trials], axis=0)


def counted_ess(trials: Sequence[Trial]) -> float:
    """What the runs' own counts predict for `ess_from_seeds`."""
    return float(1 / np.mean([1 / trial.ess for trial in trials]))


def ess_from_seeds(trials: Sequence[Trial]) -> float:
    """The posterior's variance over the variance of the runs' means, pooled over parameters."""
    spread = np.var([trial.means for trial in trials], axis=0, ddof=1)
    return float(1 / np.mean(spread / mean_of(trials, "sds") ** 2))


def seconds_to(wanted: float, trials: Sequence[Trial], ess: float) -> float:
    """For runs that truly reached `ess`: their warm-up, and then their steady rate."""
    seconds, warm = mean_of(trials, "seconds"), mean_of(trials, "warm_seconds")
    start = ess * mean_of(trials, "warm_ess") / mean_of(trials, "ess")
    if np.isclose(warm, seconds) or start >= ess:  # it has no steady part, so only repeating it gives more
        return float(seconds * wanted / ess)
    return float(warm + (seconds - warm) * max(wanted - start, 0) / (ess - start))


def over_seeds(seeds: int, trial_of: Callable[[int], Trial | None]) -> list[Trial]:
    """Empty if the first has no draws in time, since the others would only spend as much."""
    first = trial_of(0)
    return [first, *filter(None, map(trial_of, range(1, seeds)))] if first else []


@dataclass(frozen=True)
class Entry:
    problem: str
    sampler: str
    cap: float
    seeds: int
    trials: list[Trial]  # of the seeds that had draws in time


class Results:
    """The latest entry for each problem and sampler. A file keeps them as lines of JSON."""

    def __init__(self, file: Path | None) -> None:
        self._file, self._entries = file, {}
        for line in map(json.loads, file.read_text().splitlines() if file and file.exists() else ()):
            trials = [Trial(**each) for each in line["trials"]]
            self._entries[line["problem"], line["sampler"]] = Entry(**line | {"trials": trials})

    def add(self, entry: Entry) -> None:
        self._entries[entry.problem, entry.sampler] = entry
        if self._file:
            with self._file.open("a") as lines:
                print(json.dumps(asdict(entry)), file=lines)

    def of(self, problem: str) -> list[Entry]:
        return [entry for entry in self._entries.values() if entry.problem == problem]
