"""A model's predictions, lined up with the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.core.arrays import Floats, Integers
from bandhpc.core.data import Data, as_locations
from bandhpc.core.errors import InputError, ModelError
from bandhpc.core.gaussian import Gaussian
from bandhpc.models.model import Model

NODES = 64
STEP = 1e-5  # of a parameter's prior width


class Observer:
    def __init__(self, model: Model, data: Data) -> None:
        self.model, self.data = model, data
        self._columns: dict[int, Integers | None] = {}
        if model.predictor.observables is not None:
            self._measured_among(len(model.predictor.observables))

    def predict(self, theta: Floats, x: Floats | None = None) -> Gaussian:
        """Of the measured observables in the data's order, unless `x` is given. A failed call is a row of NaN."""
        size = len(self.data if x is None else x)
        prediction = self.model.predict(theta, x=self.data.x if x is None else x, size=size)
        count = prediction.mean.shape[1]
        if count == 1 and np.isnan(prediction.mean).all():
            return Gaussian.structured(np.full((len(theta), size), np.nan), None)
        if x is not None and count != size:
            raise InputError(f"{self.model.label} returned {count} outputs for {size} values of x.")
        columns = self._measured_among(count) if x is None else None
        return prediction if columns is None else prediction.select(columns)

    def predict_all(self, points: Floats, x: Floats | None) -> Gaussian:
        """At draws that start with the model's parameters. No call may fail."""
        prediction = self.predict(points[:, : len(self.model.prior)], x)
        if np.isnan(prediction.mean).any():
            raise ModelError(
                f"Some predictions of {self.model.label} failed, so the rest would be a biased sample."
            )
        return prediction

    def slopes(self, theta: Floats, x: Floats | None) -> Floats:
        """d prediction / d theta, (B, n, p), by steps towards the prior's middle, so that none leaves its range."""
        (low, middle, high), size = self._quantiles, theta.shape[1]
        steps = STEP * (high - low) * np.where(theta > middle, -1.0, 1.0)
        if self.model.prior.has_factor:  # and the other way, where that would cross a constraint
            ends = (theta[:, None] + np.eye(size) * steps[:, None]).reshape(-1, size)
            steps[self.model.prior.log_density(ends).reshape(steps.shape) == -np.inf] *= -1
        stepped = theta[:, None] + np.eye(size + 1, size, -1) * steps[:, None]
        means = self.predict(stepped.reshape(-1, size), x).mean.reshape(len(theta), size + 1, -1)
        result: Floats = ((means[:, 1:] - means[:, :1]) / steps[:, :, None]).mT
        return result

    def new_locations(self, x: ArrayLike, what: str) -> Floats:
        """Checked, and in the shape that the data's have."""
        locations, known = as_locations(x), self.data.x
        if not self.model.takes_x:
            raise InputError(
                f"{what}: {self.model.label} predicts only at the data's points. To predict elsewhere, give it a "
                "Simulator(f, takes_x=True)."
            )
        if known is not None and locations[0].size != known[0].size:
            raise InputError(
                f"{what}: expected {known[0].size} coordinates a row, but found shape {locations.shape}."
            )
        return locations if known is None else locations.reshape(-1, *known.shape[1:])

    @cached_property
    def _quantiles(self) -> Floats:
        return self.model.prior.theta(np.tile([[-1.0], [0.0], [1.0]], len(self.model.prior)))

    def _measured_among(self, count: int) -> Integers | None:
        """The predictor's columns that the data measure, or None for all in their order."""
        if count not in self._columns:
            owner = f"the output of {self.model.label}"
            columns = self.data.columns_in(self.model.predictor.observables, count, owner)
            self._columns[count] = None if np.array_equal(columns, np.arange(count)) else columns
        return self._columns[count]


def require_same_observables(models: Sequence[Model], data: Data) -> None:
    """Data without names are matched by position, which is right only if the models agree on what stands there."""
    named = [(each, each.predictor.observables) for each in models if each.predictor.observables is not None]
    for model, observables in named[1:] if data.names is None else ():
        if observables != named[0][1]:
            pairs = enumerate(zip_longest(named[0][1], observables, fillvalue="nothing"))
            row, (first, other) = next(each for each in pairs if each[1][0] != each[1][1])
            raise InputError(
                f'The models predict different observables: output {row} is "{first}" in {named[0][0].label}, but '
                f'"{other}" in {model.label}. Give the data names=, to match each by name.'
            )


@dataclass(frozen=True)
class Measure:
    """The points and weights of an L2 norm over x."""

    x: Floats
    weights: Floats
    at_data: bool = False

    @classmethod
    def of(cls, observer: Observer, over: ArrayLike | None) -> Measure:
        """Even over the range of a single x where the model can be asked, and otherwise over the data's points."""
        x = observer.data.x
        assert x is not None
        if over is not None:
            points = observer.new_locations(over, "over")
            if len(points) <= max(len(observer.model.prior), 2):
                raise InputError(f"over: expected many points, as from np.linspace, but found {len(points)}.")
            return cls(points, np.full(len(points), 1 / len(points)))
        if x[0].size > 1 or not observer.model.takes_x:
            return cls(x, np.full(len(x), 1 / len(x)), at_data=True)
        nodes, weights = np.polynomial.legendre.leggauss(NODES)
        return cls((x.min() + np.ptp(x) * (nodes + 1) / 2).reshape(-1, *x.shape[1:]), weights / 2)

    @property
    def new_x(self) -> Floats | None:
        return None if self.at_data else self.x
