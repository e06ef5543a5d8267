"""A table of simulator runs."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.core.arrays import Floats, digest, require
from bandhpc.core.errors import InputError
from bandhpc.core.labelled import aligned, as_frame, by_names, by_row, labels, names_along, turned_to
from bandhpc.core.names import Names, as_names
from bandhpc.simulation.outcome import Failure


class Runs:
    """Parameter points `theta` (m, p) and the simulator's `outputs` (m, n) there. NaN marks a missing output.

    `sd` gives the outputs' Monte Carlo errors where they are known: a number, (n,) or (m, n). Runs from
    `simulate` also have the `seconds` of each call, and `failures`: by row, each with a `reason` and a `log`.
    Tables of pandas and xarray are matched by their labels, to each other and to the names given.
    """

    def __init__(
        self,
        theta: ArrayLike,
        outputs: ArrayLike,
        *,
        parameters: Iterable[str] | None = None,
        observables: Iterable[str] | None = None,
        sd: ArrayLike | None = None,
    ) -> None:
        parameters, observables = _given(parameters, "parameters"), _given(observables, "observables")
        theta, outputs, sd = as_frame(theta), as_frame(outputs), as_frame(sd)
        theta = _arranged(theta, "theta", parameters, outputs if hasattr(outputs, "dims") else None)
        outputs = _arranged(outputs, "outputs", observables, theta)
        self.theta = _as_table(aligned(theta, "theta"), "theta")
        self.outputs = _as_table(by_row(outputs, "outputs", labels(theta, 0)), "outputs")
        parameters = _own_names(theta) if parameters is None else parameters
        observables = _own_names(outputs) if observables is None else observables
        if len(self.theta) != len(self.outputs):
            transposed = len(self.theta) in self.outputs.shape or len(self.outputs) in self.theta.shape
            raise InputError(
                f"theta has shape {self.theta.shape} and outputs {self.outputs.shape}, but both must have a "
                f"row a run.{' Is one of them transposed?' if transposed else ''}"
            )
        self.parameters = _column_names(parameters, self.theta, "parameters")
        self.observables = _column_names(observables, self.outputs, "observables")
        require(np.isfinite(self.theta), self.theta, "theta", "finite", self.parameters)
        require(
            ~np.isinf(self.outputs), self.outputs, "outputs", "finite, or NaN if missing", self.observables
        )
        self.failures: dict[int, Failure] = {}
        self.seconds: Floats | None = None
        rows = labels(outputs, 0) if labels(theta, 0) is None else labels(theta, 0)
        order = [rows, labels(outputs, 1)] if np.ndim(outputs) == 2 else [rows]
        sd = by_names(turned_to(sd, self.observables, theta), "sd", self.observables, -1)
        self.sd = None if sd is None else self._checked_sd(aligned(sd, "sd", *order))

    def __len__(self) -> int:
        return len(self.theta)

    def __repr__(self) -> str:
        failed = np.isnan(self.outputs).all(axis=1).sum()
        parameters, outputs = self.theta.shape[1], self.outputs.shape[1]
        return f"<{len(self)} runs of {parameters} parameters and {outputs} outputs; {failed} failed>"

    def fingerprint(self) -> str:
        return digest(self.theta, self.outputs, self.sd, self.parameters, self.observables)

    def _checked_sd(self, sd: Floats) -> Floats:
        shape = self.outputs.shape
        if shape[1] == 1 and sd.shape == shape[:1]:
            sd = sd[:, None]
        if sd.shape not in ((), shape[1:], shape):
            raise InputError(f"sd: expected a number, or shape {shape[1:]} or {shape}, but found {sd.shape}.")
        sd = np.where(np.isnan(self.outputs), 0.0, sd)
        require(np.isfinite(sd) & (sd >= 0), sd, "sd", "finite and not negative", self.observables)
        return sd


def _given(names: Iterable[str] | None, what: str) -> Names | None:
    return None if names is None else as_names(names, None, what)


def _arranged(table: Any, what: str, names: Names | None, other: Any) -> Any:
    """A labelled table with a row a run, and the columns of these names."""
    return by_names(turned_to(table, names, other), what, names, 1)


def _own_names(table: ArrayLike) -> Names | None:
    return names_along(table, 1) if np.ndim(table) == 2 else None


def _as_table(table: Floats, what: str) -> Floats:
    if table.ndim not in (1, 2) or table.size == 0:
        raise InputError(f"{what}: expected a table with a row a run, but found shape {table.shape}.")
    return table.reshape(len(table), -1)


def _column_names(names: Iterable[str] | None, table: Floats, what: str) -> Names | None:
    if names is None:
        return None
    return as_names(names, table.shape[1], f"{what}, for the columns of a table of shape {table.shape}")
