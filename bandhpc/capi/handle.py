"""What a `bandhpc_calibration` points to. The C library calls these methods by name."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bandhpc.calibration.average import Average
from bandhpc.calibration.result import Result
from bandhpc.capi.description import Description
from bandhpc.capi.petsc_library import preload_on_import
from bandhpc.capi.results import Reading, read
from bandhpc.capi.routes import run_described, run_study
from bandhpc.core.arrays import whole_number
from bandhpc.core.errors import InputError
from bandhpc.core.version import __version__
from bandhpc.parallel.embedded import host_communicator
from bandhpc.parallel.team import open_team


class Handle:
    def __init__(self, fortran_comm: int, library_version: str) -> None:
        if library_version != __version__:
            raise InputError(
                f"The C library is of bandhpc {library_version}, but the Python package is {__version__}. "
                "Build and install both from the same source."
            )
        preload_on_import()
        self._comm = host_communicator(fortran_comm)
        self._problem = Description()
        self._refusal = ""
        self._readings: list[Reading] = []

    def describe(self, setter: str, *arguments: Any) -> None:
        """A failure is kept: a host may not have looked at its code, and the other ranks have not heard of it."""
        try:
            getattr(self._problem, setter)(*arguments)
        except Exception as error:
            self._refusal = self._refusal or f"bandhpc_{setter} was refused: {error}"
            raise

    def calibrate(self) -> Reading:
        return self._run(lambda: run_described(self._problem, self._comm), by_study=False)

    def calibrate_study(self, file: bytes | None) -> Reading:
        def work() -> Result | Average:
            if not file:
                raise InputError("Expected the path of a study file, but found none.")
            return run_study(Path(os.fsdecode(file)), self._problem, self._comm)

        return self._run(work, by_study=True)

    def result(self, model: int) -> Reading:
        if not self._readings:
            raise InputError("There is no result: the last calibration failed, or there has been none.")
        return self._readings[whole_number(model, "model", least=0, most=len(self._readings) - 1)]

    def _run(self, work: Callable[[], Result | Average], *, by_study: bool) -> Reading:
        self._readings = []
        function, options = self._problem.function, self._problem.options
        with open_team(self._comm) as team:  # so that whatever fails on one rank fails on all
            if self._refusal:
                raise InputError(self._refusal)
            team.require_same(
                {key: value for key, value in options.items() if key != "output"}
                | {
                    "The use of a study file": by_study,
                    "The simulator's size": function and (function.parameters, function.outputs),
                }
            )
            readings = read(work())
        self._readings = readings
        return readings[0]
