"""A prediction that has no parameters, such as a published table."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.core.arrays import Floats, as_floats, digest, require
from bandhpc.core.data import as_locations
from bandhpc.core.errors import InputError
from bandhpc.simulation.simulator import Simulator


class Fixed(Simulator):
    """`values` (n,), matched to the data by `x`, or else by `observables`, or else by position.

    With `x` the table may hold more rows than the data, and can predict at any of them.
    """

    def __init__(
        self, values: ArrayLike, *, x: ArrayLike | None = None, observables: Iterable[str] | None = None
    ) -> None:
        self._values = as_floats(values, "a fixed prediction")
        if self._values.ndim != 1 or not self._values.size:
            raise InputError(
                f"a fixed prediction: expected shape (n,), but found {self._values.shape}. A table of runs must "
                "go through emulate first."
            )
        if x is not None and observables is not None:
            raise InputError("Fixed: give x or observables to match the data by, not both.")
        super().__init__(self._look_up, vectorized=True, takes_x=x is not None, observables=observables)
        require(np.isfinite(self._values), self._values, "a fixed prediction", "finite")
        self.contents = digest(self._values, None if x is None else as_locations(x), self.observables)
        self._rows: dict[tuple[float, ...], int] = {}
        self._latest: tuple[bytes, Floats] = b"", self._values
        for row, place in enumerate([] if x is None else _places(as_locations(x))):
            if self._rows.setdefault(place, row) != row:
                raise InputError(f"Fixed: rows {self._rows[place]} and {row} have the same x, {list(place)}.")
        if x is not None and len(self._rows) != len(self._values):
            raise InputError(f"Fixed: there are {len(self._values)} values, but {len(self._rows)} rows of x.")

    def require_ready(self, x: Floats | None) -> None:
        super().require_ready(x)
        if self.takes_x and x is not None and x.tobytes() != self._latest[0]:
            self._latest = x.tobytes(), self._values[list(map(self._row_at, _places(x)))]

    def _row_at(self, place: tuple[float, ...]) -> int:
        if place not in self._rows:
            raise InputError(f"its table has no row at x = {list(place)}.")
        return self._rows[place]

    def _look_up(self, theta: Floats, x: Floats | None = None) -> Floats:
        return np.tile(self._latest[1], (len(theta), 1))


def _places(x: Floats) -> list[tuple[float, ...]]:
    """Rounded, so that 0.1 + 0.2 finds the row of 0.3."""
    return [tuple(float(f"{each:.12g}") for each in row) for row in x.reshape(len(x), -1).tolist()]
