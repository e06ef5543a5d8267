"""The truth behind the data at one point of the posterior: the prediction, and its error given the residuals."""

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.covariance import Dense, Diagonal
from bandhpc.core.errors import ModelError
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.predictor import describe_point
from bandhpc.core.terms import Parts
from bandhpc.models.model import naming_failures
from bandhpc.models.posterior import Posterior

ROUNDING = 1e-4


class Truth:
    """At the data's points, or at new `x`."""

    def __init__(self, posterior: Posterior, x: Floats | None) -> None:
        self._posterior, self._x, self._term = posterior, x, posterior.discrepancy
        known, discrepancy = posterior.data.x, posterior.model.discrepancy
        if discrepancy and x is not None and known is not None:
            self._term = discrepancy.term(posterior.observer, np.concatenate([known, x]))
            # A point that is one of the data's shares its independent error too.
            same = (x.reshape(len(x), 1, -1) == known.reshape(len(known), -1)).all(axis=2)
            self._same = same & (same.sum(axis=1, keepdims=True) == 1)

    def at(self, points: Floats) -> list[Gaussian]:
        """For points (B, parameters), batches that have a row a point between them."""
        if self._term is None:
            return [self._predict(points, self._x)]
        return [self._conditioned(point[None]) for point in points]

    def _predict(self, points: Floats, x: Floats | None) -> Gaussian:
        model = self._posterior.model
        prediction = self._posterior.observer.predict(points[:, : len(model.prior)], x)
        if np.isnan(prediction.mean).any():
            raise ModelError(
                f"Some predictions of {model.label} failed, so the rest would be a biased sample."
            )
        return prediction

    def _conditioned(self, point: Floats) -> Gaussian:
        assert self._term is not None
        general, model, y = self._posterior.general, self._posterior.model, self._posterior.data.y
        fitted = self._predict(point, None)
        wanted = fitted if self._x is None else self._predict(point, self._x)
        with naming_failures(model.label, model.prior.names):
            own = self._term.parts(general.points(point, fitted))
        (whole, keys), size, only = general.covariance_at(point, fitted), wanted.mean.shape[1], np.arange(1)
        if self._x is None:
            own += Parts.of(fitted.structure)
            if not whole.blocks and not whole.columns:
                share = own.variances / whole.variances
                variances = np.broadcast_to(own.variances * (1 - share), (1, size))
                return Gaussian.structured(fitted.mean + share * (y - fitted.mean), Diagonal(variances))
            prior = across = own.dense(only, size)[0]
        else:
            new = slice(len(y), len(y) + size)
            band = np.broadcast_to(own.entries(only, new, slice(0, new.stop)), (1, size, new.stop))[0]
            independent = own.variances_at(0, new.stop)
            across = band[:, : len(y)] + self._same * independent[: len(y)]
            prior = band[:, new] + np.diag(independent[new]) + Parts.of(wanted.structure).dense(only, size)[0]
        with general.naming_bad_covariances(point):
            products = general.solver.products(np.vstack([across, y - fitted.mean])[None], whole, keys)[0][0]
        remaining = prior - products[:-1, :-1]
        if (np.diagonal(remaining) < -ROUNDING * np.diagonal(prior).max()).any():
            place = describe_point(point[0], self._posterior.parameters)
            raise ModelError(f"The errors of {model.label} are not positive semidefinite at {place}.")
        np.fill_diagonal(remaining, np.diagonal(remaining).clip(min=0))
        return Gaussian.structured(wanted.mean + products[:-1, -1], Dense(remaining[None]))
