"""An emulator's method, table and options, and the runs that they leave to fit."""

from dataclasses import dataclass

import numpy as np

from bandhpc.core.arrays import Integers
from bandhpc.core.errors import InputError
from bandhpc.core.rows import ABSENT
from bandhpc.emulation.screening import listed_runs
from bandhpc.simulation.runs import Runs
from bandhpc.surmise.options import Options
from bandhpc.surmise.table import Table

_OF_COMPONENTS = ("simsd", "numpcs")
# The arguments that have a meaning for each method.
METHODS: dict[str, tuple[str, ...]] = {
    "PCGP": _OF_COMPONENTS,
    "PCGPwM": _OF_COMPONENTS,
    "PCGPwImpute": _OF_COMPONENTS,
    "PCSK": _OF_COMPONENTS,
    "PCGPR": _OF_COMPONENTS,
    "indGP": ("simsd",),
    "GPy": (),
    "GPpy": (),
}


@dataclass(frozen=True)
class Recipe:
    """All that a fit follows from."""

    method: str
    table: Table
    options: Options
    components: int | None = None

    def runs(self) -> tuple[Runs, Integers, list[str]]:
        """In bandhpc's shapes, with the column of each row of x, and notices of what is left out."""
        table, notices = self.table, []
        missing = ~np.isfinite(table.f)
        rows, runs = self.options.kept(missing)
        if not rows.any():
            raise InputError(
                f"f: {missing.mean():.0%} of it is missing, and the options thetarmnan and xrmnan leave nothing to fit."
            )
        if infinite := int(np.isinf(table.f).sum()):
            notices.append(f"{infinite} infinite outputs are taken as missing.")
        if len(sparse := np.flatnonzero(~runs & ~missing.all(axis=0))):
            notices.append(f"Left out by the option thetarmnan, for their gaps: {listed_runs(sparse)}.")
        if not rows.all():
            notices.append(
                f"Left out by the option xrmnan, for their gaps: rows {np.flatnonzero(~rows).tolist()} of x. They are "
                "predicted as NaN."
            )
        # A run that is left out stays as a failed one, so that the others keep their numbers.
        outputs = np.where(missing | ~runs, np.nan, table.f)[rows].T
        sd = None if table.sd is None else table.sd[rows].T
        return Runs(table.theta, outputs, sd=sd), np.where(rows, rows.cumsum() - 1, ABSENT), notices
