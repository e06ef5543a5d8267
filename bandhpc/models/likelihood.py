"""ln N(y; mu(theta), W + Sigma(theta)) for any predictor, by the solver that its structure allows."""

import numpy as np

from bandhpc.core.arrays import Floats, Integers
from bandhpc.core.data import Data
from bandhpc.core.errors import ModelError
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.predictor import describe_point
from bandhpc.models.model import Model
from bandhpc.solvers import varying
from bandhpc.solvers.constant import ConstantSolver


class GeneralLikelihood:
    """(B, p) -> (B,), with NaN where the predictor failed and was allowed to."""

    def __init__(self, model: Model, data: Data) -> None:
        self._model, self._data = model, data
        self._errors = ConstantSolver(data.covariance)
        self._columns: dict[int, Integers | None] = {}
        if model.predictor.observables is not None:
            self._measured_among(len(model.predictor.observables))

    def __call__(self, theta: Floats) -> Floats:
        prediction = self._model.predict(theta, x=self._data.x, size=len(self._data))
        failed = np.isnan(prediction.mean[:, 0])
        if not failed.any():
            return self._log_density(theta, prediction)
        values, good = np.full(len(theta), np.nan), np.flatnonzero(~failed)
        if len(good):
            values[good] = self._log_density(theta[good], prediction.at(good))
        return values

    def _log_density(self, theta: Floats, prediction: Gaussian) -> Floats:
        if (columns := self._measured_among(prediction.mean.shape[1])) is not None:
            prediction = prediction.select(columns)
        residuals = self._data.y - prediction.mean
        try:
            with np.errstate(over="ignore"):  # a residual of 1e200 is a likelihood of zero
                if prediction.structure is None:
                    return self._errors.log_density(residuals)
                return varying.log_density(residuals, self._data.covariance, prediction.structure)
        except varying.NotPositiveDefiniteError as error:
            point = describe_point(theta[error.row], self._model.prior.names)
            raise ModelError(f"W + Sigma(theta) of {self._model.label} at {point}: {error}") from None

    def _measured_among(self, count: int) -> Integers | None:
        """The predictor's columns that the data measure, or None for all in their order."""
        if count not in self._columns:
            owner = f"the output of {self._model.label}"
            columns = self._data.columns_in(self._model.predictor.observables, count, owner)
            self._columns[count] = None if np.array_equal(columns, np.arange(count)) else columns
        return self._columns[count]
