"""Finished calls, and the table of runs that they make."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import ModelError
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.names import Names
from bandhpc.core.predictor import describe_point
from bandhpc.simulation.outcome import Failure, Outcome, mean_of
from bandhpc.simulation.runs import Runs
from bandhpc.storage.journal import decoded, encoded

_ARRAYS = ("outputs", "sd")
_NONE = np.zeros(0)


class Call(NamedTuple):
    run: int
    theta: list[float]
    outputs: Floats  # none for a failure
    sd: Floats  # none unless the simulator gives them
    seconds: float
    reason: str
    log: str

    @classmethod
    def of(cls, run: int, theta: Floats, outcome: Outcome, seconds: float) -> Call:
        if isinstance(outcome, Failure):
            return cls(run, theta.tolist(), _NONE, _NONE, seconds, outcome.reason, outcome.log)
        mean = mean_of(outcome)
        if not np.isfinite(mean).any():
            return cls.of(run, theta, Failure(f"returned {mean[0]} for every output"), seconds)
        sd = outcome.sd if isinstance(outcome, Gaussian) and outcome.structure else _NONE
        return cls(run, theta.tolist(), mean, sd, seconds, "", "")

    def as_record(self) -> dict[str, Any]:
        return self._asdict() | {name: encoded(getattr(self, name)) for name in _ARRAYS}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Call:
        """Older journals hold lists of numbers."""
        read: Any = decoded if isinstance(record["outputs"], str) else np.array
        return cls(**record)._replace(outputs=read(record["outputs"]), sd=read(record["sd"]))


def failures_among(calls: Sequence[Call], observables: Names | None) -> dict[int, Failure]:
    """By row. A call with another number of outputs than there are names, or than most gave, has failed too."""
    counts = Counter(len(call.outputs) for call in calls if len(call.outputs))
    size = len(observables) if observables else max(counts, key=lambda each: (counts[each], each), default=0)
    return {
        row: Failure(call.reason or f"gave {len(call.outputs)} outputs, where {size} are expected", call.log)
        for row, call in enumerate(calls)
        if call.reason or len(call.outputs) != size
    }


def as_runs(calls: Sequence[Call], parameters: Names | None, observables: Names | None) -> Runs:
    failures, theta = failures_among(calls, observables), np.array([call.theta for call in calls])
    if len(failures) == len(calls):
        log = f" Its log ends:\n{failures[0].log.rstrip()}" if failures[0].log else ""
        raise ModelError(
            f"All {len(calls)} calls failed. At {describe_point(theta[0], parameters)}, the simulator "
            f"{failures[0].reason}.{log}"
        )
    outputs = _padded([_NONE if row in failures else call.outputs for row, call in enumerate(calls)], np.nan)
    outputs[np.isinf(outputs)] = np.nan
    sd = _padded([_NONE if row in failures else call.sd for row, call in enumerate(calls)], 0.0)
    runs = Runs(theta, outputs, parameters=parameters, observables=observables, sd=sd if sd.size else None)
    runs.failures, runs.seconds = failures, np.array([call.seconds for call in calls])
    return runs


def as_arrays(calls: Sequence[Call]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Plain values and arrays from which `from_arrays` makes the same calls."""
    arrays = {name: np.array([getattr(call, name) for call in calls]) for name in ("run", "theta", "seconds")}
    for name in _ARRAYS:
        rows = [getattr(call, name) for call in calls]
        arrays[f"{name}_lengths"], arrays[name] = np.array([len(row) for row in rows]), _padded(rows, np.nan)
    return {"failures": {str(call.run): [call.reason, call.log] for call in calls if call.reason}}, arrays


def from_arrays(values: dict[str, Any], arrays: dict[str, Any]) -> list[Call]:
    plain = (arrays[name].tolist() for name in ("run", "theta", "seconds", "outputs_lengths", "sd_lengths"))
    return [
        Call(run, theta, outputs[:size], sd[:sd_size], seconds, *values["failures"].get(str(run), ("", "")))
        for run, theta, seconds, size, sd_size, outputs, sd in zip(
            *plain, arrays["outputs"], arrays["sd"], strict=True
        )
    ]


def _padded(rows: Sequence[Floats], filler: float) -> Floats:
    table = np.full((len(rows), max(map(len, rows))), filler)
    for target, row in zip(table, rows, strict=True):
        target[: len(row)] = row
    return table
