"""A host's function pointer as a simulator."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.parallel.launch import Communicator, self_comm
from bandhpc.simulation.base import BaseSimulator
from bandhpc.simulation.fingerprint import file_digest
from bandhpc.simulation.outcome import Failure, Outcome
from bandhpc.simulation.simulator import Simulator

SIMULATOR_OPTIONS = ("ranks", "vectorized", "on_failure", "observables", "version")


@dataclass(frozen=True)
class HostFunction:
    # The loop in C: (theta, outputs, a communicator's Fortran handle, whether to go on past a failure).
    # It returns the first status other than 0, or else 0, and leaves NaN wherever it has no output.
    run_batch: Callable[[Floats, Floats, int, bool], int]
    parameters: int
    outputs: int
    binary: Path  # the executable or library that holds the function
    offset: int  # in that file, which tells its functions apart


class StatusError(Exception):
    """The host's function returned something other than 0."""


class HostSimulator(Simulator):
    def __init__(self, host: HostFunction, options: dict[str, Any]) -> None:
        for key in options:
            if key not in SIMULATOR_OPTIONS:
                raise InputError(f'"{key}" has no meaning beside simulator = "host". Remove this key.')
        self._host, self._alone = host, self_comm().py2f()
        self._in_team = options.get("ranks", 1) != 1
        # A team agrees after every call unless told otherwise: a member that failed may be out of step.
        chosen: dict[str, Any] = {"vectorized": not self._in_team} | options
        super().__init__(self._run, **chosen)

    def fingerprint(self) -> dict[str, Any]:
        known = BaseSimulator.fingerprint(self)
        if self.version is not None:
            return known
        if (contents := file_digest(self._host.binary)) is None:
            raise InputError(
                f"{self._host.binary} held the simulator but is gone, so stored runs cannot be checked against "
                'it. Set the option "version".'
            )
        return known | {"code": f"{contents}+{self._host.offset}"}

    def _invoke(self, theta: Floats, x: Floats | None, seed: Any, points: int | None) -> Outcome | None:
        if theta.shape[-1] != self._host.parameters:
            raise InputError(
                f"The host's simulator takes {self._host.parameters} parameters, but the prior has "
                f"{theta.shape[-1]}."
            )
        outcome = super()._invoke(theta, x, seed, points)
        if isinstance(outcome, Failure) and isinstance(outcome.error, StatusError):
            return replace(outcome, reason=str(outcome.error), log="")  # its traceback shows only this file
        return outcome

    def _run(self, theta: Floats, comm: Communicator | None = None) -> Floats:
        outputs = np.empty((*theta.shape[:-1], self._host.outputs))
        # Rows of NaN are rejected where they stand, but an exception has the whole batch called again.
        # A team needs the exception, since only its first rank's rows are looked at.
        blanks_suffice = (
            self.on_failure == "reject" and outputs.size > self._host.outputs and not self._in_team
        )
        team = self._alone if comm is None else comm.py2f()
        status = self._host.run_batch(theta, outputs, team, blanks_suffice or self._in_team)
        if status and not blanks_suffice:
            raise StatusError(f"returned the status {status}")
        return outputs
