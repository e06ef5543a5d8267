"""Runs as the processes see them."""

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.emulation.box import Box, knees_of
from bandhpc.emulation.request import Request
from bandhpc.emulation.screening import Screened
from bandhpc.emulation.sketch import MOST_RUNS_UNSKETCHED
from bandhpc.emulation.yardstick import Yardstick

MOST_COMPONENTS = 64  # that are chosen for a group
MOST_COMPONENTS_IN_ALL = 400
MOST_BYTES = 4_000_000_000  # of the processes' triangular factors, which every rank holds


class Scaled:
    """`points` lie in a unit box. `values` are the transformed outputs, less their `centre`, in their `units`."""

    def __init__(self, request: Request, screened: Screened) -> None:
        varied = screened.varied_outputs
        knees = request.focus.knees if request.focus else knees_of(screened.theta)
        self.box = Box.around(screened.theta, screened.varied_parameters, knees)
        self.points = self.box.points(screened.theta)
        values, noise = request.transforms.of_noisy(screened.outputs, screened.noise)
        self.yardstick = Yardstick(request, values, varied)
        self.centre, self.units = np.nanmedian(values, axis=0), varied * self.yardstick.units
        scale = varied / self.yardstick.units
        self.values, self.noise = (values - self.centre) * scale, noise * scale**2  # with NaN in the gaps
        self.groups = [columns for columns in request.columns_by_group if varied[columns].any()]
        # Placing further runs needs the exact covariances.
        self.sketched = len(values) > MOST_RUNS_UNSKETCHED and not request.focus
        self.most_each = self._most_each(request.components)

    def visibility(self, changes: Floats) -> Floats:
        """The chi-squared (B,) of changes (B, n) in the values, or inf with no data to judge by.

        It is at least their sum of squares, so that outputs that are not measured count too.
        """
        resolution = self.yardstick.resolution((self.units * changes).T)
        if resolution is None:
            return np.full(len(changes), np.inf)
        misfits: Floats = np.maximum(1 / resolution, np.vecdot(changes, changes))
        return misfits

    def _most_each(self, wanted: int | None) -> int:
        size, groups = len(self.points), len(self.groups)
        affordable = MOST_BYTES // (4 * (MOST_RUNS_UNSKETCHED if self.sketched else size) ** 2)
        if wanted is None:
            return min(MOST_COMPONENTS, min(affordable, MOST_COMPONENTS_IN_ALL) // groups)
        if wanted * groups > affordable:
            raise InputError(
                f"components is {wanted}, but with {size} runs only {affordable // groups} fit in "
                f"{MOST_BYTES / 1e9:g} GB."
            )
        return wanted
