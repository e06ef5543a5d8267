"""The problem that a host describes, call by call."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bandhpc.capi.arguments import numbers, text
from bandhpc.capi.host_simulator import HostFunction
from bandhpc.cli.keys.priors import distribution
from bandhpc.cli.keys.section import Section
from bandhpc.cli.keys.simulators import REFINE_OPTIONS
from bandhpc.cli.study.study_file import SAMPLER_OPTIONS
from bandhpc.core.arrays import Floats, whole_number
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.names import as_names

_INTEGERS = (*SAMPLER_OPTIONS, "ranks", "vectorized", *REFINE_OPTIONS)
_TEXTS = ("output", "name", "on_failure", "version")


class Description:
    """Each method stands behind the C function of its name. The engine judges the options' values."""

    def __init__(self) -> None:
        self.function: HostFunction | None = None
        self.prior: dict[str, Any] = {}
        self.data: Data | None = None
        self.options: dict[str, Any] = {}

    def set_simulator(
        self,
        run_batch: Callable[[Floats, Floats, int, bool], int] | None,
        parameters: int,
        outputs: int,
        binary: bytes,
        offset: int,
    ) -> None:
        if run_batch is None:
            raise InputError("simulator: expected a function, but found a null pointer.")
        self.function = HostFunction(
            run_batch,
            whole_number(parameters, "The number of parameters", least=1),
            whole_number(outputs, "The number of outputs", least=1),
            Path(os.fsdecode(binary)).absolute(),
            offset,
        )

    def add_parameter(
        self, name: bytes | None, family: bytes | None, keys: bytes | None, values: bytes | None
    ) -> None:
        parameter = as_names([*self.prior, text(name, "A parameter's name")], None, "prior")[-1]
        amounts = numbers(values, f"{parameter}, values").tolist()
        listed = text(keys, f"{parameter}, keys").replace(",", " ").split()
        entry = dict(zip(as_names(listed, len(amounts), f"{parameter}, keys"), amounts, strict=True))
        table = Section(Path("prior"), {parameter: {text(family, f"{parameter}, family"): entry}})
        self.prior[parameter] = distribution(table, parameter)

    def set_data(self, y: bytes | None, sd: bytes | None) -> None:
        self.data = Data(numbers(y, "y"), sd=numbers(sd, "sd"))

    def set_correlated_data(self, y: bytes | None, cov: bytes | None, rows: int) -> None:
        self.data = Data(numbers(y, "y"), cov=numbers(cov, "cov").reshape(max(rows, 1), -1))

    def set_integer(self, key: bytes | None, value: int) -> None:
        self.options[_option(key, _INTEGERS, "set_text")] = value

    def set_text(self, key: bytes | None, value: bytes | None) -> None:
        option = _option(key, _TEXTS, "set_integer")
        self.options[option] = os.fsdecode(value) if option == "output" and value else text(value, option)


def _option(key: bytes | None, allowed: tuple[str, ...], other_setter: str) -> str:
    name = text(key, "An option's name")
    Section(Path("options"), {name: None}).allow(_INTEGERS + _TEXTS)
    if name not in allowed:
        raise InputError(f'The option "{name}" is set with bandhpc_{other_setter}.')
    return name
