"""Likelihoods that are not Gaussian: of counts, with heavy tails, or the user's own."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import betaln, gammaln, xlogy

from bandhpc.core.arrays import Floats, Integers
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.plugins import as_plugin, name_of
from bandhpc.core.prior import Prior, PriorLike
from bandhpc.models.evaluation import checked_log_likelihoods, where_predicted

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
    if data.counts or data.varies or data.correlated:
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


_BUILT_IN = {"poisson": poisson, "student_t": student_t}


class Likelihood:
    """`function(data, prediction)` gives ln L (B,), with every constant, for a `Gaussian` whose mean is (B, n).

    It may be a name: "poisson", "student_t" or a plug-in's. Each parameter of `prior` is sampled, and passed to it
    by keyword as (B,). `options` are passed by keyword, as they are.
    """

    def __init__(
        self,
        function: Callable[..., Any] | str,
        prior: PriorLike | None = None,
        options: Mapping[str, object] | None = None,
    ) -> None:
        self.prior = prior or {}
        sampled = Prior(self.prior).names
        for name in (name for name in options or () if name in sampled):
            raise InputError(f'"{name}" has both a value and a prior. Remove one.')
        self.function = as_plugin("likelihood", function, options, sampled=sampled, built_in=_BUILT_IN)

    def __str__(self) -> str:
        """Its name, and those of its options that are a number or a word."""
        options = self.function.keywords if isinstance(self.function, partial) else {}
        shown = ", ".join(f"{key} = {each}" for key, each in options.items() if isinstance(each, Real | str))
        return f'"{name_of(self.function)}"' + f" ({shown})" * bool(shown)


class OwnLaw:
    def __init__(self, likelihood: Likelihood, posterior: Posterior) -> None:
        self._likelihood, self._posterior = likelihood, posterior
        self._own = len(posterior.model.prior)

    def __call__(self, points: Floats) -> Floats:
        prediction = self._posterior.observer.predict(points[:, : self._own])
        return where_predicted(self._log_density, points, prediction)

    def truth(
        self, points: Floats, x: Floats | None, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats]:
        found = self._posterior.observer.predict_all(points, x)
        return found.mean, found.sd**2, found.mean + found.covariance.draw(found.mean.shape, rng)

    def _log_density(self, points: Floats, prediction: Gaussian) -> Floats:
        posterior, names = self._posterior, self._posterior.parameters

        def at(rows: Integers) -> Any:
            sampled = dict(zip(names[self._own :], points[rows, self._own :].T, strict=True))
            own = prediction if len(rows) == len(points) else prediction.at(rows)
            return self._likelihood.function(posterior.data, own, **sampled)

        subject = f'likelihood "{name_of(self._likelihood.function)}" of {posterior.model.label}'
        return checked_log_likelihoods(
            at, points, names, subject, " A prediction has a row a point: sum over the data with axis=1."
        )
