"""A model's discrepancy, as a study states it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bandhpc.cli.files.data import DataFiles
from bandhpc.cli.files.matrices import read_matrix
from bandhpc.cli.keys.priors import distribution
from bandhpc.cli.keys.section import Section
from bandhpc.cli.keys.simulators import UserFunction, names_function, read_function
from bandhpc.cli.study.user_code import load_function
from bandhpc.core.errors import InputError
from bandhpc.models.discrepancy import Discrepancy
from bandhpc.models.gp_discrepancy import KERNELS, GPDiscrepancy

_HYPERPARAMETERS = ("amplitude", "length", "nugget")


@dataclass(frozen=True)
class StudyDiscrepancy:
    """Plain data, from which each rank makes its own."""

    kind: type[Discrepancy]
    options: dict[str, Any]

    def make(self) -> Discrepancy:
        return self.kind(
            **{
                key: load_function(each) if isinstance(each, UserFunction) else each
                for key, each in self.options.items()
            }
        )


def discrepancy_columns(keys: Section | None) -> list[str]:
    """Those that it takes from the data's table."""
    value = keys.entries.get("sd") if keys else None
    return [value] if isinstance(value, str) and not names_function(value) else []


def read_discrepancy(keys: Section, files: DataFiles) -> StudyDiscrepancy:
    keys.allow(("sd", "cov", "gp"))
    if len(keys.entries) != 1:
        raise InputError(f'{keys.own_place}: expected exactly one of "sd", "cov" and "gp".')
    (key,) = keys.entries
    if key == "gp":
        return StudyDiscrepancy(GPDiscrepancy, _process_options(keys.section("gp")))
    if names_function(keys.value(key)):
        return StudyDiscrepancy(Discrepancy, {key: read_function(keys, key)})
    if key == "sd":
        sd = (
            files.table[keys.text(key)] if isinstance(keys.value(key), str) else np.squeeze(keys.numbers(key))
        )
        return StudyDiscrepancy(Discrepancy, {key: sd})
    return StudyDiscrepancy(
        Discrepancy, {key: read_matrix(keys.path(key), files.names, len(files.table["mean"]), files.file)}
    )


def _process_options(keys: Section) -> dict[str, Any]:
    keys.allow((*_HYPERPARAMETERS, "kernel", "orthogonal"))
    options = {key: _hyperparameter(keys, key) for key in _HYPERPARAMETERS if key in keys}
    if "kernel" in keys:
        options["kernel"] = keys.choice("kernel", list(KERNELS))
    return options | ({"orthogonal": keys.flag("orthogonal")} if "orthogonal" in keys else {})


def _hyperparameter(keys: Section, key: str) -> Any:
    value = keys.value(key)
    if key == "length" and isinstance(value, list):
        return [_hyperparameter(Section(keys.file, {key: each}, keys.prefix), key) for each in value]
    return distribution(keys, key) if isinstance(value, dict) else keys.number(key)
