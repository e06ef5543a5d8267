"""An emulator that surmise itself has fitted, as a predictor."""

from typing import Any

import numpy as np

from bandhpc.core.arrays import Floats, Integers
from bandhpc.core.covariance import Dense, Diagonal
from bandhpc.core.errors import InputError
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.rows import ABSENT, Rows, first_matches
from bandhpc.simulation.fitted import FittedPredictor, not_negative


class SurmiseEmulator(FittedPredictor):
    """It predicts at the data's x, and if they have none at `x`, which defaults to all of its own."""

    def __init__(self, emulator: Any, x: Rows | None = None) -> None:
        super().__init__(self._evaluate, vectorized=True, takes_x=True)
        self._emulator, self._x = emulator, x
        # surmise has no public record of its table. It would transpose a batch with the wrong number of columns,
        # and some of its methods fail on a part of their x, or take no notice of x at all.
        design = getattr(emulator, "_emulator__theta", None)
        self.inputs = None if design is None else design.shape[1]
        self._known: Rows | None = getattr(emulator, "_info", {}).get("x")
        # Its factor for this method would make the outputs' errors fully correlated.
        self._independent = getattr(emulator, "_info", {}).get("method") == "indGP"
        self._stated: Rows | None = getattr(emulator, "_emulator__x", None)

    def require_ready(self, x: Floats | None) -> None:
        self._rows_at(x)

    def _wanted(self, x: Floats | None) -> Rows | None:
        return next(
            (each.reshape(len(each), -1) for each in (x, self._x, self._stated) if each is not None), None
        )

    def _rows_at(self, x: Floats | None) -> Integers | None:
        """Among those that it was fitted to, or None if it can be asked for just what is wanted."""
        wanted, known = self._wanted(x), self._known
        if wanted is None or known is None or np.array_equal(wanted, known):
            return None
        if wanted.shape[1] != known.shape[1]:
            raise InputError(f"x has {wanted.shape[1]} columns, but the emulator's has {known.shape[1]}.")
        rows = first_matches(wanted, known)
        for row in wanted[rows == ABSENT][:1]:
            raise InputError(
                f"the emulator was not fitted at x = {row.tolist()}, so it cannot predict there."
            )
        return rows

    def _evaluate(self, theta: Floats, x: Floats | None = None) -> Gaussian:
        if (rows := self._rows_at(x)) is None:
            return self._ask(theta, self._wanted(x))
        return selected(self._ask(theta, self._known), rows)

    def _ask(self, theta: Floats, x: Rows | None) -> Gaussian:
        found = self._emulator.predict(x=x, theta=theta, args={"return_covx": not self._independent})
        mean = np.array(found.mean(), dtype=float).T
        variances = not_negative(np.array(found.var(), dtype=float).T, mean)
        try:
            halves = np.array(found.covxhalf(), dtype=float).transpose(1, 0, 2)
        except ValueError:  # surmise's word for a prediction that has only variances
            return Gaussian.structured(mean, Diagonal(variances))
        if (np.count_nonzero(halves, axis=1) <= 1).all():
            return Gaussian.structured(mean, Diagonal(variances) if variances.any() else None)
        # The variances also hold what the dropped components leave, which the factor lacks.
        matrices, every = halves @ halves.mT, np.arange(mean.shape[1])
        matrices[:, every, every] = np.maximum(matrices[:, every, every], variances)
        return Gaussian.structured(mean, Dense(matrices))


def selected(prediction: Gaussian, columns: Integers) -> Gaussian:
    """A column that is taken twice has one error, even where the errors of different ones are independent."""
    if isinstance(prediction.structure, Diagonal) and len(np.unique(columns)) < len(columns):
        prediction = Gaussian.structured(prediction.mean, Dense(prediction.cov))
    return prediction.select(columns)
