"""Likelihoods that are not Gaussian: of counts, with heavy tails, or the user's own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import betaln, gammaln, xlogy

from bandhpc.core.arrays import Floats, as_floats
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError, ModelError
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.plugins import as_plugin, name_of
from bandhpc.core.predictor import describe_point
from bandhpc.core.prior import PriorLike

if TYPE_CHECKING:
    from bandhpc.models.posterior import Posterior


def poisson(data: Data, prediction: Gaussian) -> Floats:
    """A prediction's own error makes each rate a gamma variable, and its count a negative binomial."""
    if not data.counts:
        raise InputError('A Poisson likelihood takes counts: Data(y, counts=True), or a column "counts".')
    counts, rates = data.y, prediction.mean.clip(min=0.0)
    logs = xlogy(counts, rates) - rates - gammaln(counts + 1)
    if prediction.structure is not None:
        with np.errstate(all="ignore"):
            shapes = (rates / prediction.sd) ** 2
            spread = -shapes * np.log1p(rates / shapes) - counts * np.log1p(shapes / rates)
            spread -= betaln(shapes, counts + 1) + np.log(shapes + counts)
        logs = np.where((rates > 0) & (shapes < 1e12), spread, logs)
    found: Floats = np.where(prediction.mean < 0, -np.inf, logs).sum(axis=1)
    return found


def student_t(data: Data, prediction: Gaussian, *, freedom: float | Floats = 4.0) -> Floats:
    """Independent errors with heavy tails. Each one's scale is the data's sd and the prediction's, in quadrature."""
    if data.counts or data.varies or any(term.dense or term.low_rank for term in data.terms):
        raise InputError(
            "A Student t likelihood takes independent errors of known size, as from sd=, and no counts."
        )
    if not np.all(np.asarray(freedom) > 0):
        raise InputError(f"freedom is {np.min(freedom)}, but it must be positive.")
    nu = np.reshape(freedom, (-1, 1))
    widths = nu * (data.sd**2 + prediction.sd**2)
    logs = (
        (nu + 1) * np.log1p((data.y - prediction.mean) ** 2 / widths)
        + np.log(widths)
        + 2 * betaln(nu / 2, 0.5)
    )
    found: Floats = -logs.sum(axis=1) / 2
    return found


BUILT_IN: dict[str, Callable[..., Floats]] = {"poisson": poisson, "student_t": student_t}


def likelihood_function(given: object) -> Callable[..., Any]:
    return BUILT_IN[given] if isinstance(given, str) and given in BUILT_IN else as_plugin("likelihood", given)


@dataclass(frozen=True)
class Likelihood:
    """`function(data, prediction)` gives ln L (B,), with every constant, for a `Gaussian` whose mean is (B, n).

    It may be a name: "poisson", "student_t" or a plug-in's. Each parameter of `prior` is sampled, and passed to it
    by keyword as (B,).
    """

    function: Callable[..., Any] | str
    prior: PriorLike = field(default_factory=dict)
    options: Mapping[str, object] = field(default_factory=dict)  # passed by keyword, as they are


class OwnLaw:
    def __init__(self, likelihood: Likelihood, posterior: "Posterior") -> None:
        self._function, self._posterior = likelihood_function(likelihood.function), posterior
        self._own = len(posterior.model.prior)
        self._label = f'likelihood "{name_of(self._function)}" of {posterior.model.label}'

    def __call__(self, points: Floats) -> Floats:
        prediction = self._posterior.observer.predict(points[:, : self._own])
        values, good = np.full(len(points), np.nan), np.flatnonzero(~np.isnan(prediction.mean[:, 0]))
        if len(good):
            values[good] = self._checked(
                points[good], prediction if len(good) == len(points) else prediction.at(good)
            )
        return values

    def truth(
        self, points: Floats, x: Floats | None, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats]:
        found = self._posterior.observer.predict_all(points, x)
        return found.mean, found.sd**2, found.mean + found.covariance.draw(found.mean.shape, rng)

    def _checked(self, points: Floats, prediction: Gaussian) -> Floats:
        names = self._posterior.parameters
        sampled = dict(zip(names[self._own :], points[:, self._own :].T.copy(), strict=True))
        try:
            returned = self._function(self._posterior.data, prediction, **sampled)
        except InputError as error:
            raise InputError(f"{self._posterior.model.label}: {error}") from None
        except Exception as error:
            raise ModelError(
                f"The {self._label} raised {error!r} near {describe_point(points[0], names)}."
            ) from error
        values = as_floats(returned, f"the {self._label}")
        if values.shape != (len(points),):
            raise InputError(
                f"The {self._label} must return a value a point, ({len(points)},), but returned {values.shape}. "
                "Sum over the data with axis=1."
            )
        for row in np.flatnonzero(~(values < np.inf))[:1]:
            place = describe_point(points[row], names)
            raise ModelError(f"The {self._label} is {values[row]} at {place}. Return -inf where it is zero.")
        return values
