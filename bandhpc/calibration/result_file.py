"""A result on disk: groups that ArviZ reads, and the sampler's state for a run that goes on."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bandhpc.calibration.result import Prediction, Result
from bandhpc.refinement.record import Refinement
from bandhpc.sampling.sampler import State
from bandhpc.sampling.verdict import Diagnostics
from bandhpc.storage import netcdf
from bandhpc.storage.files import PathLike
from bandhpc.storage.records import flatten, restore

_PLAIN_FIELDS = (
    "name",
    "converged",
    "warnings",
    "calls",
    "failed_calls",
    "settings",
    "fingerprint",
    "versions",
)
_BY_DRAW = ("chain", "draw")


@dataclass(frozen=True)
class Stored:
    result: Result
    state: State


def load(path: PathLike) -> Result:
    """The result that `calibrate` or `sample` wrote. This needs neither MPI nor the model."""
    return _result(*netcdf.read(Path(path), "result"))


def read_stored(path: Path) -> Stored:
    metadata, groups = netcdf.read(path, "result")
    return Stored(_result(metadata, groups), restore(State, metadata["sampler"] | groups["sampler"]))


def write_stored(path: Path, stored: Stored) -> None:
    result = stored.result
    values, arrays = flatten(stored.state)
    metadata = {name: getattr(result, name) for name in _PLAIN_FIELDS} | {
        "parameters": result.parameters,
        "log_evidence": result.log_evidence,
        "log_evidence_error": result.log_evidence_error,
        "sampler": values,
    }
    labels = dict(zip(_BY_DRAW, map(np.arange, result.log_likelihood.shape), strict=True))
    by_draw = {"posterior": result.draws, "sample_stats": {"total_log_likelihood": result.log_likelihood}}
    groups = {
        name: netcdf.Group(each, dict.fromkeys(each, _BY_DRAW), labels) for name, each in by_draw.items()
    }
    if result.predictions:
        metadata["observables"] = result.predictions.names
        groups["predicted"] = _prediction_group(result.predictions)
    if result.refinement:
        metadata["refinement"], refined = flatten(result.refinement)
        groups["refinement"] = netcdf.Group(refined)
    netcdf.write(path, "result", metadata, groups | {"sampler": netcdf.Group(arrays)})


def _prediction_group(prediction: Prediction) -> netcdf.Group:
    arrays = {"mean": prediction.mean, "sd": prediction.sd, "draws": prediction.draws}
    axes = {"mean": ("observable",), "sd": ("observable",), "draws": ("sample", "observable")}
    if prediction.x is not None:
        arrays["x"], axes["x"] = prediction.x, ("observable", "coordinate")[: prediction.x.ndim]
    return netcdf.Group(
        arrays, axes, {"observable": np.array(prediction.names or range(len(prediction.mean)))}
    )


def _result(metadata: Mapping[str, Any], groups: Mapping[str, netcdf.Arrays]) -> Result:
    predictions = None
    if predicted := groups.get("predicted"):
        names = metadata["observables"] and tuple(metadata["observables"])
        predictions = Prediction(
            predicted["mean"], predicted["sd"], predicted["draws"], predicted.get("x"), names
        )
    refinement = None
    if "refinement" in groups:
        refinement = restore(Refinement, metadata["refinement"] | groups["refinement"])
    return Result(
        draws={name: groups["posterior"][name] for name in metadata["parameters"]},
        log_likelihood=groups["sample_stats"]["total_log_likelihood"],
        diagnostics=restore(Diagnostics, metadata["sampler"] | groups["sampler"], "diagnostics."),
        predictions=predictions,
        refinement=refinement,
        **{name: metadata[name] for name in _PLAIN_FIELDS},
    )
