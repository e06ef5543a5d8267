"""A table of runs in surmise's shapes, and the ways in which it grows and shrinks."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.core.arrays import Booleans, Floats, Integers, as_floats, require
from bandhpc.core.errors import InputError
from bandhpc.core.rows import ABSENT, Rows, first_matches, matches
from bandhpc.surmise.shapes import as_theta, as_x


@dataclass(frozen=True)
class Table:
    x: Rows  # (n, d)
    theta: Floats  # (m, p)
    f: Floats  # (n, m)
    sd: Floats | None  # (n, m)

    @classmethod
    def of(cls, x: ArrayLike | None, theta: ArrayLike, f: ArrayLike, sd: ArrayLike | None = None) -> Table:
        """Without x, the rows are numbered."""
        points, outputs = as_theta(theta), as_floats(f, "f")
        rows = None if x is None else as_x(x)
        if outputs.ndim == 1:
            outputs = outputs[:, None] if len(points) == 1 else outputs[None]
        shape = (len(np.atleast_1d(outputs) if rows is None else rows), len(points))
        if outputs.shape != shape:
            hint = " Is it transposed?" if len(points) in outputs.shape[:1] else ""
            raise InputError(
                f"f: expected shape {shape}, a row an x and a column a theta, but found {np.shape(f)}.{hint}"
            )
        return cls(np.arange(shape[0])[:, None] if rows is None else rows, points, outputs, None).with_sd(sd)

    def with_sd(self, sd: ArrayLike | None) -> Table:
        if sd is None:
            return self
        errors = as_floats(sd, "simsd")
        if errors.shape not in ((), self.f.shape, (len(self.f), 1), (1, len(self.theta))):
            raise InputError(
                f"simsd: expected a number or the shape of f, {self.f.shape}, but found {errors.shape}."
            )
        errors = np.where(np.isfinite(self.f), errors, 0.0)
        require(np.isfinite(errors) & (errors >= 0), errors, "simsd", "finite and not negative")
        return replace(self, sd=errors)

    def rows_at(self, x: ArrayLike | None) -> Integers:
        """The row of each x, or all rows."""
        if x is None or np.array_equal(wanted := as_x(x, self.x.shape[1]), self.x):
            return np.arange(len(self.x))
        found = matches(wanted, self.x)
        for index, rows in enumerate(found):
            if len(rows) == 1:
                continue
            place = f"x[{index}] is {wanted[index].tolist()}"
            if not len(rows):
                raise InputError(
                    f"{place}, but the emulator predicts only at the rows of x that it was fitted to."
                )
            if not all(np.array_equal(self.f[rows[0]], self.f[row], equal_nan=True) for row in rows[1:]):
                raise InputError(
                    f"{place}, as are rows {rows.tolist()} of the emulator's x, whose outputs differ. Give x a column "
                    "that tells them apart."
                )
        return np.array([rows[0] for rows in found])

    def with_runs(self, more: Table, *, repeats: bool) -> Table:
        """Unless there may be `repeats`, a run at a known theta replaces the old one."""
        theta, places = _merged(self.theta, more.theta, repeats)
        sd = None if self.sd is None or more.sd is None else _placed(self.sd.T, more.sd.T, places).T
        return Table(self.x, theta, _placed(self.f.T, more.f.T, places).T, sd)

    def with_rows(self, more: Table, *, repeats: bool) -> Table:
        x, places = _merged(self.x, more.x, repeats)
        sd = None if self.sd is None or more.sd is None else _placed(self.sd, more.sd, places)
        return Table(x, self.theta, _placed(self.f, more.f, places), sd)

    def only(self, rows: Booleans, runs: Booleans) -> Table:
        entries = np.ix_(rows, runs)
        return Table(
            self.x[rows], self.theta[runs], self.f[entries], None if self.sd is None else self.sd[entries]
        )


def _merged(known: Rows, new: Rows, repeats: bool) -> tuple[Rows, Integers]:
    """All rows, and where the new ones stand among them."""
    places = np.full(len(new), ABSENT) if repeats else first_matches(new, known)
    added = places == ABSENT
    places[added] = len(known) + np.arange(added.sum())
    return np.vstack([known, new[added]]), places


def _placed(known: Floats, new: Floats, places: Integers) -> Floats:
    values = np.vstack([known, new[places >= len(known)]])
    values[places] = new
    return values
