"""An emulator's `options`: how its table grows, and which of its rows and columns have too many gaps."""

from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

import numpy as np

from bandhpc.core.arrays import Booleans
from bandhpc.core.errors import InputError
from bandhpc.core.names import quoted
from bandhpc.surmise.arguments import Args, as_args, switch, unused

SHARES = {"any": 0.0, "some": 0.2, "most": 0.5, "alot": 0.8, "all": 1.0, "never": 1.0}


@dataclass(frozen=True)
class Options:
    thetareps: bool = False  # whether a new run at a known theta is added, or replaces the old one
    xreps: bool = False
    thetarmnan: float = 0.8  # the share of missing outputs from which a run is left out
    xrmnan: float = 0.8
    rmthetafirst: bool = True
    autofit: bool = True

    def updated(self, options: Args) -> tuple[Options, list[str]]:
        """With notices of the options that mean nothing."""
        given = {key.lower(): value for key, value in as_args(options, "options").items()}
        known = [field.name for field in fields(self)]
        changes: dict[str, Any] = {
            key: (_share if key.endswith("rmnan") else switch)(value, f'options["{key}"]')
            for key, value in given.items()
            if key in known
        }
        return replace(self, **changes), unused(given, known, "options")

    def kept(self, missing: Booleans) -> tuple[Booleans, Booleans]:
        """Of a table (n, m) with these gaps, the rows and the runs to fit."""
        if self.rmthetafirst:
            runs = _kept(missing.T, self.thetarmnan)
            return _kept(missing[:, runs], self.xrmnan), runs
        rows = _kept(missing, self.xrmnan)
        runs = _kept(missing[rows].T, self.thetarmnan)
        return rows & ~missing[:, runs].all(axis=1), runs


def _kept(missing: Booleans, limit: float) -> Booleans:
    gaps, size = missing.sum(axis=1), missing.shape[1]
    kept: Booleans = (gaps < size) & ((gaps == 0) | (gaps / max(size, 1) < limit))
    return kept


def _share(value: Any, what: str) -> float:
    if isinstance(value, bool | np.bool_):
        return SHARES["any" if value else "never"]
    if isinstance(value, str) and value in SHARES:
        return SHARES[value]
    if isinstance(value, Real) and 0 <= float(value) <= 1:
        return float(value)
    raise InputError(
        f"{what} is {value!r}, but it must be True, False, a share from 0 to 1, or one of {quoted(SHARES)}."
    )
