"""The truth behind the data at one point of the posterior: the prediction, and its error given the residuals."""

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.covariance import Dense, Diagonal
from bandhpc.core.errors import InputError, ModelError
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.predictor import describe_point
from bandhpc.core.terms import Parts
from bandhpc.models.model import naming_failures
from bandhpc.models.posterior import Posterior

ROUNDING = 1e-4


def needs_matrices(posterior: Posterior) -> bool:
    general = posterior.general
    return general.dense_predictor or (posterior.discrepancy is not None and general.dense)


class Truth:
    """At the data's points, or at new `x`."""

    def __init__(self, posterior: Posterior, x: Floats | None) -> None:
        self._posterior, self._x, self._term = posterior, x, posterior.discrepancy
        known, discrepancy = posterior.data.x, posterior.model.discrepancy
        if discrepancy and x is not None and known is not None:
            self._term = discrepancy.term(posterior.observer, np.concatenate([known, x]))
            self._same = posterior.data.same_points(x)

    def at(self, points: Floats, rng: np.random.Generator) -> tuple[Floats, ...]:
        """For points (B, parameters): its mean, its variance and a draw, each (B, n)."""
        if self._posterior.law:
            return self._posterior.law.truth(points, self._x, rng)
        whole = self._term is None or (self._x is None and not needs_matrices(self._posterior))
        batches = map(self._gaussian, [points] if whole else points[:, None])
        parts = [
            (each.mean, each.covariance.diagonal(), each.mean + each.covariance.draw(each.mean.shape, rng))
            for batch in batches
            for each in batch
        ]
        return tuple(np.concatenate(each) for each in zip(*parts, strict=True))

    def _gaussian(self, points: Floats) -> list[Gaussian]:
        """Batches that have a row a point between them."""
        if self._term is None:
            return [self._posterior.observer.predict_all(points, self._x)]
        found = self._conditioned(points)
        return [found] if found else [each for point in points[:, None] for each in self._gaussian(point)]

    def _conditioned(self, point: Floats) -> Gaussian | None:
        """None for several points whose errors are correlated, which must come one at a time."""
        assert self._term is not None
        general, model, y = self._posterior.general, self._posterior.model, self._posterior.data.y
        fitted = self._posterior.observer.predict_all(point, None)
        wanted = fitted if self._x is None else self._posterior.observer.predict_all(point, self._x)
        with naming_failures(model.label, model.prior.names):
            own = self._term.parts(general.points(point, fitted))
        whole, keys = general.covariance_at(point, fitted)
        if self._x is None:
            own += Parts.of(fitted.structure)
            if not whole.blocks and not whole.columns:
                share = own.variances / whole.variances
                variances = np.broadcast_to(own.variances * (1 - share), fitted.mean.shape)
                return Gaussian.structured(fitted.mean + share * (y - fitted.mean), Diagonal(variances))
            if len(point) > 1:
                return None
            prior = across = own.dense(np.arange(1), len(y))[0]
        else:
            prior, across = self._at_new_points(own, wanted)
        with general.naming_bad_covariances(point):
            products = general.solver.products(np.vstack([across, y - fitted.mean])[None], whole, keys)[0][0]
        remaining = prior - products[:-1, :-1]
        if (np.diagonal(remaining) < -ROUNDING * np.diagonal(prior).max()).any():
            place = describe_point(point[0], self._posterior.parameters)
            raise ModelError(f"The errors of {model.label} are not positive semidefinite at {place}.")
        np.fill_diagonal(remaining, np.diagonal(remaining).clip(min=0))
        return Gaussian.structured(wanted.mean + products[:-1, -1], Dense(remaining[None]))

    def _at_new_points(self, discrepancy: Parts, wanted: Gaussian) -> tuple[Floats, Floats]:
        """The truth's covariance there, and that with the data. `discrepancy` has the data's points and then those."""
        data, size, only = self._posterior.data, wanted.mean.shape[1], np.arange(1)
        known, new = slice(len(data)), slice(len(data), len(data) + size)
        band = np.broadcast_to(discrepancy.entries(only, new, slice(0, new.stop)), (1, size, new.stop))[0]
        independent = discrepancy.variances_at(0, new.stop)
        for row in np.flatnonzero(np.isinf(independent[new]))[:1]:
            raise InputError(
                f"x: {self._posterior.model.label} has an infinite discrepancy at {data.describe(int(row), self._x)}, "
                "so it predicts nothing there."
            )
        prior = band[:, new] + np.diag(independent[new]) + Parts.of(wanted.structure).dense(only, size)[0]
        return prior, band[:, known] + self._same * independent[known]
