"""A result on disk: groups that ArviZ reads, and the sampler's state for a run that goes on."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bandhpc.calibration.average import Average
from bandhpc.calibration.backdrop import Backdrop
from bandhpc.calibration.finding import Finding
from bandhpc.calibration.prediction import Band, Prediction
from bandhpc.calibration.result import Result
from bandhpc.core.paths import PathLike
from bandhpc.emulation.emulator import completed
from bandhpc.refinement.record import Refinement
from bandhpc.sampling.averaging import Survey
from bandhpc.sampling.odds import Jumps
from bandhpc.sampling.plan import Plan
from bandhpc.sampling.state import State
from bandhpc.storage import netcdf
from bandhpc.storage.netcdf import Arrays, Group
from bandhpc.storage.records import flatten, pack, restore, unpack

_COMMON_FIELDS = ("converged", "warnings", "calls", "settings", "fingerprint", "versions", "seconds")
_RESULT_FIELDS = ("name", "failed_calls", "information", "normalisation_error", *_COMMON_FIELDS)
_AVERAGE_FIELDS = ("prior_weights", *_COMMON_FIELDS)
_BY_DRAW = ("chain", "draw")
_CHECKS = "checks"
_JUMPS = "jumps_between_models"

Metadata = Mapping[str, Any]


@dataclass(frozen=True)
class Stored:
    result: Result | Average
    progress: State | Survey


def load(path: PathLike) -> Result | Average:
    """What `calibrate`, `refine` or `sample` wrote. This needs neither MPI nor the model."""
    return read_stored(Path(path)).result


def read_stored(path: Path) -> Stored:
    metadata, groups = netcdf.read(path, "result")
    if "models" not in metadata:
        return Stored(*_read_model(metadata, groups))
    results, states = [], []
    for own in metadata["models"]:
        name = own["name"]
        inner = {
            key[1]: arrays for key, arrays in groups.items() if isinstance(key, tuple) and key[0] == name
        }
        result, state = _read_model(own, inner | {"posterior": groups[name]})
        results.append(result)
        states.append(state)
    jumps = metadata["jumps"] and restore(Jumps, metadata["jumps"] | groups[metadata["jumps_group"]])
    plain = {name: metadata[name] for name in _AVERAGE_FIELDS}
    survey = Survey(restore(Plan, plain["settings"]), tuple(states), jumps=jumps, **metadata["survey"])
    checks = _read_checks(metadata, groups.get(metadata.get("checks_group"), {}))
    return Stored(Average({each.name: each for each in results}, jumps=jumps, checks=checks, **plain), survey)


def write_stored(path: Path, stored: Stored) -> None:
    result, progress = stored.result, stored.progress
    if isinstance(result, Result) and isinstance(progress, State):
        metadata, groups = _model_parts(result, progress)
    else:
        assert isinstance(result, Average) and isinstance(progress, Survey)
        metadata, groups = _average_parts(result, progress)
    summary = {"log_evidence": result.log_evidence, "log_evidence_error": result.log_evidence_error}
    netcdf.write(path, "result", metadata | summary, groups)


def _average_parts(average: Average, survey: Survey) -> tuple[dict[str, Any], dict[str, Group]]:
    metadata: dict[str, Any] = {name: getattr(average, name) for name in _AVERAGE_FIELDS} | {
        "log_model_probabilities": average.log_model_probabilities,
        "survey": {"joint_calls": survey.joint_calls, "current": survey.current},
        "models": [],
        "jumps": None,
        "jumps_group": _beside_models(_JUMPS, average),
        "checks_group": _beside_models(_CHECKS, average),
    }
    metadata["checks"], groups = _check_parts(average.checks, metadata["checks_group"])
    for (name, result), state in zip(average.models.items(), survey.states, strict=True):
        own, inner = _model_parts(result, state)
        metadata["models"].append(own)
        groups[name] = replace(inner.pop("posterior"), groups=inner)
    if survey.jumps:
        metadata["jumps"], arrays = flatten(survey.jumps)
        axes = dict.fromkeys(arrays, ("model",)) | {"raw_index": _BY_DRAW}
        groups[metadata["jumps_group"]] = Group(arrays, axes, {"model": np.array(list(average.models))})
    return metadata, groups


def _model_parts(result: Result, state: State) -> tuple[dict[str, Any], dict[str, Group]]:
    metadata = {name: getattr(result, name) for name in _RESULT_FIELDS} | {"parameters": result.parameters}
    metadata["sampler"], packed = pack(state)
    labels = dict(zip(_BY_DRAW, map(np.arange, result.log_likelihood.shape), strict=True))
    by_draw = {"posterior": result.draws, "sample_stats": {"total_log_likelihood": result.log_likelihood}}
    groups = {name: Group(each, dict.fromkeys(each, _BY_DRAW), labels) for name, each in by_draw.items()}
    if result.predictions:
        metadata |= {"observables": result.predictions.names, "mixed": list(result.predictions.weights or ())}
        groups["predicted"] = _prediction_group(result.predictions)
    if result.refinement:
        metadata["refinement"], refined = flatten(result.refinement)
        groups["refinement"] = Group(refined)
    metadata["backdrop"], backdrop = pack(result.backdrop)
    metadata["checks"], checks = _check_parts(result.checks, _CHECKS)
    return metadata, groups | checks | {"sampler": Group({"state": packed, "backdrop": backdrop})}


def _beside_models(group: str, average: Average) -> str:
    """A name for this group that no model has."""
    return group + "_" * max(len(name) for name in average.models) * (group in average.models)


def _check_parts(checks: Mapping[str, Finding], group: str) -> tuple[list[Any], dict[str, Group]]:
    """Their arrays go by the check's place in the list, since its name may be any text."""
    plain = [[key, vars(each) | {"arrays": list(each.arrays)}] for key, each in checks.items()]
    arrays = {
        f"{each.kind}_{place}_{name}": array
        for place, each in enumerate(checks.values())
        for name, array in each.arrays.items()
    }
    return plain, {group: Group(arrays)} if arrays else {}


def _read_checks(metadata: Metadata, arrays: Arrays) -> dict[str, Finding]:
    return {
        key: Finding(
            **own | {"arrays": {name: arrays[f"{own['kind']}_{place}_{name}"] for name in own["arrays"]}}
        )
        for place, (key, own) in enumerate(metadata.get("checks", ()))
    }


def _prediction_group(prediction: Prediction) -> Group:
    arrays = {"mean": prediction.mean, "sd": prediction.sd, "draws": prediction.draws}
    axes = {"mean": ("observable",), "sd": ("observable",), "draws": ("sample", "observable")}
    labels = {"observable": np.array(prediction.names or range(len(prediction.mean)))}
    if prediction.x is not None:
        arrays["x"], axes["x"] = prediction.x, ("observable", "coordinate")[: prediction.x.ndim]
    if prediction.weights:
        arrays["weights"] = np.array([astuple(band) for band in prediction.weights.values()])
        labels |= {
            "model": np.array(list(prediction.weights)),
            "statistic": np.array(list(Band.__annotations__)),
        }
        return Group(arrays, {**axes, "weights": ("model", "statistic", "observable")}, labels)
    return Group(arrays, axes, labels)


def _read_model(metadata: Metadata, groups: Mapping[Any, Arrays]) -> tuple[Result, State]:
    state = unpack(State, metadata["sampler"], groups["sampler"]["state"])
    predictions = None
    refinement = None
    if predicted := groups.get("predicted"):
        names = metadata["observables"] and tuple(metadata["observables"])
        bands = zip(metadata["mixed"], predicted.get("weights", ()), strict=True)
        weights = {name: Band(*rows) for name, rows in bands} or None
        moments = predicted["mean"], predicted["sd"], predicted["draws"]
        predictions = Prediction(*moments, predicted.get("x"), names, weights)
    if "refinement" in groups:
        refinement = restore(Refinement, completed(metadata["refinement"] | groups["refinement"], "fit."))
    result = Result(
        draws={name: groups["posterior"][name] for name in metadata["parameters"]},
        log_likelihood=groups["sample_stats"]["total_log_likelihood"],
        diagnostics=state.diagnostics,
        backdrop=unpack(Backdrop, metadata["backdrop"], groups["sampler"]["backdrop"]),
        predictions=predictions,
        refinement=refinement,
        checks=_read_checks(metadata, groups.get(_CHECKS, {})),
        **{name: metadata[name] for name in _RESULT_FIELDS if name in metadata},  # older files lack some
    )
    return result, state
