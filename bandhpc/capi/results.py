"""A result as the host reads it."""

import ctypes
from typing import NamedTuple

import numpy as np

from bandhpc.calibration.average import Average
from bandhpc.calibration.result import Result
from bandhpc.capi.status import c_text
from bandhpc.core.arrays import Floats


class Reading(NamedTuple):
    """The fields of `bandhpc_result`, in its order. The host's pointers lead into these objects."""

    converged: bool
    warnings: bytes
    summary: bytes
    models: int
    name: bytes
    probability: float
    log_evidence: float
    log_evidence_error: float
    seed: int
    parameters: int
    chains: int
    draws: int
    names: ctypes.Array[ctypes.c_char_p]
    theta: Floats


def read(whole: Result | Average) -> list[Reading]:
    """One for each model."""
    if isinstance(whole, Average):
        models = list(zip(whole.models.values(), whole.model_probabilities.values(), strict=True))
    else:
        models = [(whole, 1.0)]
    return [
        Reading(
            converged=bool(whole.converged),
            warnings=c_text("\n".join(whole.warnings)),
            summary=c_text(whole.summary()),
            models=len(models),
            name=c_text(model.name),
            probability=probability,
            log_evidence=model.log_evidence,
            log_evidence_error=model.log_evidence_error,
            seed=whole.seed,
            parameters=len(model.parameters),
            chains=len(model.log_likelihood),
            draws=model.log_likelihood.size,
            names=(ctypes.c_char_p * len(model.parameters))(*map(c_text, model.parameters)),
            theta=np.ascontiguousarray(model.theta, dtype=np.float64),
        )
        for model, probability in models
    ]
