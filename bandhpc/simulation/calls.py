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


class Call(NamedTuple):
    """As plain values, which are the quickest to send between ranks and to write down."""

    run: int
    theta: list[float]
    outputs: list[float]  # none for a failure
    sd: list[float]  # none unless the simulator gives them
    seconds: float
    reason: str
    log: str

    @classmethod
    def of(cls, run: int, theta: Floats, outcome: Outcome, seconds: float) -> "Call":
        if isinstance(outcome, Failure):
            return cls(run, theta.tolist(), [], [], seconds, outcome.reason, outcome.log)
        mean = mean_of(outcome)
        if not np.isfinite(mean).any():
            return cls.of(run, theta, Failure(f"returned {mean[0]} for every output"), seconds)
        sd = outcome.sd.tolist() if isinstance(outcome, Gaussian) and outcome.structure else []
        return cls(run, theta.tolist(), mean.tolist(), sd, seconds, "", "")


def as_runs(calls: Sequence[Call], parameters: Names | None, observables: Names | None) -> Runs:
    """A call with another number of outputs than there are names, or than most calls gave, has failed too."""
    counts = Counter(len(call.outputs) for call in calls if call.outputs)
    size = len(observables) if observables else max(counts, key=lambda each: (counts[each], each), default=0)
    failures = {
        row: Failure(call.reason or f"gave {len(call.outputs)} outputs, where {size} are expected", call.log)
        for row, call in enumerate(calls)
        if call.reason or len(call.outputs) != size
    }
    theta = np.array([call.theta for call in calls])
    if len(failures) == len(calls):
        log = f" Its log ends:\n{failures[0].log.rstrip()}" if failures[0].log else ""
        raise ModelError(
            f"All {len(calls)} calls failed. At {describe_point(theta[0], parameters)}, the simulator "
            f"{failures[0].reason}.{log}"
        )

    def table(rows: Sequence[list[float]], filler: float) -> Floats:
        blank = [filler] * size
        return np.array([blank if index in failures or not row else row for index, row in enumerate(rows)])

    outputs = table([call.outputs for call in calls], np.nan)
    outputs[np.isinf(outputs)] = np.nan
    sd = table([call.sd for call in calls], 0.0) if any(call.sd for call in calls) else None
    runs = Runs(theta, outputs, parameters=parameters, observables=observables, sd=sd)
    runs.failures, runs.seconds = failures, np.array([call.seconds for call in calls])
    return runs


def as_arrays(calls: Sequence[Call]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Plain values and arrays from which `from_arrays` makes the same calls. Short rows are padded with NaN."""
    arrays = {name: np.array([getattr(call, name) for call in calls]) for name in ("run", "theta", "seconds")}
    for name in ("outputs", "sd"):
        rows = [getattr(call, name) for call in calls]
        lengths = arrays[f"{name}_lengths"] = np.array([len(row) for row in rows])
        width = int(lengths.max())
        arrays[name] = np.array([row + [np.nan] * (width - len(row)) for row in rows])
    return {"failures": {str(call.run): [call.reason, call.log] for call in calls if call.reason}}, arrays


def from_arrays(values: dict[str, Any], arrays: dict[str, Any]) -> list[Call]:
    names = ("run", "theta", "outputs", "outputs_lengths", "sd", "sd_lengths", "seconds")
    return [
        Call(run, theta, outputs[:size], sd[:sd_size], seconds, *values["failures"].get(str(run), ("", "")))
        for run, theta, outputs, size, sd, sd_size, seconds in zip(
            *(arrays[name].tolist() for name in names), strict=True
        )
    ]
