"""A mixture of densities: each value comes from one of the models, with that model's weight as its chance."""

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError, ModelError
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.terms import Parts, total
from bandhpc.mixing.blend import Blend, error_variances
from bandhpc.models.posterior import Posterior
from bandhpc.sampling.reference import choose
from bandhpc.solvers.constant import LOG_TWO_PI

ENTRIES_AT_ONCE = 2**21


class Densities:
    """prod_i sum_k w_k(x_i) N(y_i; f_k, W_ii + V_k,ii + Sigma_k,ii)."""

    def __init__(self, blend: Blend, posterior: Posterior, *, marginals: bool) -> None:
        self._blend, self._posterior, self._marginals = blend, posterior, marginals

    def __call__(self, points: Floats) -> Floats:
        rows = max(ENTRIES_AT_ONCE // (len(self._blend.members) * len(self._blend.data)), 1)
        if len(points) > rows:
            return np.concatenate(
                [self(points[start : start + rows]) for start in range(0, len(points), rows)]
            )
        terms, highest = _relative(self._log_terms(points, *self._models(points, None))[0])
        with np.errstate(divide="ignore"):
            values: Floats = (np.log(terms.sum(axis=1)) + highest).sum(axis=1)
        return values

    def truth(
        self, points: Floats, x: Floats | None, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats]:
        """The mean and variance (B, n) of the truth, and a draw. At the data's points, given their values."""
        shares, means, variances = self._models(points, x)
        if np.isnan(means).any():
            raise ModelError(
                "Some predictions of a mixed model failed, so the rest would be a biased sample."
            )
        if x is None:
            log_terms, noise = self._log_terms(points, shares, means, variances)
            shares = _relative(log_terms)[0]
            shares /= shares.sum(axis=1, keepdims=True)
            left = noise / (noise + variances)
            means, variances = means + (1 - left) * (self._blend.data.y - means), noise * (1 - left)
        shares = np.broadcast_to(shares, means.shape)
        variances = np.where(shares > 0, variances, 0.0)
        for _, model, point in np.argwhere(np.isinf(variances))[:1].tolist():
            label, where = self._blend.members[model].model.label, self._blend.data.describe(point, x)
            raise InputError(
                f"x: {label} has an infinite discrepancy at {where}, and yet some of the weight."
            )
        mean = (shares * means).sum(axis=1)
        chosen = choose(shares, rng.random(mean.shape))[:, None]
        centres, spreads = (np.take_along_axis(each, chosen, axis=1)[:, 0] for each in (means, variances))
        variance = (shares * (variances + (means - mean[:, None]) ** 2)).sum(axis=1)
        return mean, variance, centres + np.sqrt(spreads) * rng.standard_normal(mean.shape)

    def _models(self, points: Floats, x: Floats | None) -> tuple[Floats, Floats, Floats]:
        """Weights, means and the models' own variances, as (B, K, n)."""
        blend = self._blend
        theta = points[:, : len(blend.parameters)]
        predictions, values = blend.predictions(theta, x), blend.values(theta)
        errors = [
            self._independent(each.errors(values, len(theta), x) + Parts.of(own.structure), each.model.label)
            for each, own in zip(blend.members, predictions, strict=True)
        ]
        means = np.stack([each.mean for each in predictions], axis=1)
        return blend.gains(theta, x).shares, means, error_variances(errors, *means.shape[::2])

    def _log_terms(
        self, points: Floats, shares: Floats, means: Floats, variances: Floats
    ) -> tuple[Floats, Floats]:
        """ln of each weight times its density, and the data's variances."""
        data, mixed = self._blend.data, Gaussian.structured((shares * means).sum(axis=1), None)
        errors = self._independent(
            total(data.terms, self._posterior.general.points(points, mixed)), "the data"
        )
        noise = error_variances([errors], *means.shape[::2])
        variances = variances + noise
        with np.errstate(divide="ignore", over="ignore"):
            return np.log(shares) - (
                (data.y - means) ** 2 / variances + np.log(variances) + LOG_TWO_PI
            ) / 2, noise

    def _independent(self, errors: Parts, owner: str) -> Parts:
        if (errors.blocks or errors.columns) and not self._marginals:
            raise InputError(
                f"A mixture of densities takes the values one at a time, but the errors of {owner} are correlated. "
                "Mix the means, or drop the correlations with marginals=True."
            )
        return errors


def _relative(log_terms: Floats) -> tuple[Floats, Floats]:
    """The terms over the largest at each point, and its logarithm."""
    highest = np.maximum(log_terms.max(axis=1), -1e300)
    return np.exp(log_terms - highest[:, None]), highest
