"""A prior of several parameters that is known only by its density and its draws."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from bandhpc.core.arrays import Floats, as_floats, digest, require
from bandhpc.core.conditions import LEAST_SHARE, users_answer
from bandhpc.core.copula import Copula, pairs_of
from bandhpc.core.errors import InputError
from bandhpc.core.fitted_marginal import FittedMarginal
from bandhpc.core.marginal import FARTHEST_Z, log_normal
from bandhpc.core.names import Names, quoted
from bandhpc.core.signatures import parameters_of

MOST_DRAWS, MOST_NUMBERS = 2**16, 2**22
TRIALS = 4096
TRUSTED_TRIALS = 200  # effective ones, for a verdict on the normalisation


@dataclass(frozen=True)
class Joint:
    """`log_density` maps (B, k) to (B,) or (B, 1), and is -inf where the prior is zero.

    `draw(count)` returns (count, k), and is given a NumPy generator if it has an argument `rng`. There is an
    evidence only if the density is `normalised`.
    """

    log_density: Callable[[Floats], ArrayLike]
    draw: Callable[..., ArrayLike]
    _: KW_ONLY
    normalised: bool = False


class FittedJoint:
    """A Gaussian copula fitted to a `Joint`'s draws. With the ratio of their densities it is exact, however it fits."""

    def __init__(self, names: Names, joint: Joint) -> None:
        self.names, self.normalised, self._joint = names, bool(joint.normalised), joint
        self.label = f"prior of {quoted(names)}"
        draws = self._draws()
        self._require_density_at(draws[:TRIALS])
        self.marginals = [FittedMarginal(*each, widened=True) for each in zip(names, draws.T, strict=True)]
        self.pool = np.column_stack([each.z(own) for each, own in zip(self.marginals, draws.T, strict=True)])
        white = (self.pool - self.pool.mean(axis=0)) / self.pool.std(axis=0)
        self.correlations = pairs_of(names, np.einsum("bi,bj->ij", white, white) / len(white))
        self._copula, self._offset = Copula(names, self.correlations), 0.0

        z = self._copula.correlated(np.random.default_rng(0).standard_normal((TRIALS, len(names))))
        theta = np.column_stack([each.theta(own) for each, own in zip(self.marginals, z.T, strict=True)])
        ratios = self.log_ratio(z, self.log_density(theta))
        self.signature = digest(names, self.normalised, [f"{each:.6f}" for each in ratios[:256]])
        integral = self._checked_integral(ratios)
        self._offset = 0.0 if self.normalised else integral  # keeps an arbitrary constant out of the sampler

    def log_density(self, theta: Floats) -> Floats:
        values = as_floats(users_answer(self._joint.log_density, theta.copy(), self.label), self.label)
        if values.size != len(theta):
            raise InputError(
                f"{self.label}: expected a log density for each of {len(theta)} points, but found shape {values.shape}."
            )
        values = values.reshape(-1)
        for row in np.flatnonzero(~(values < np.inf))[:1]:
            raise InputError(
                f"{self.label}: the log density is {values[row]} at {theta[row].tolist()}. Return -inf where the "
                "prior is zero."
            )
        return values

    def log_ratio(self, z: Floats, log_densities: Floats) -> Floats:
        """ln of these densities over the fitted one, at the scores z (B, k)."""
        slopes = sum(each.log_slope(own) for each, own in zip(self.marginals, z.T, strict=True))
        fitted = log_normal(z).sum(axis=1) + self._copula.log_density(z) - slopes
        return np.where(np.abs(z).max(axis=1) < FARTHEST_Z, log_densities - fitted - self._offset, -np.inf)

    def _draws(self) -> Floats:
        draw, size, what = self._joint.draw, len(self.names), f"{self.label}: the draws"
        count = min(MOST_DRAWS, MOST_NUMBERS // size)
        draws = as_floats(users_answer(lambda count: _seeded(draw, count), count, what), what)
        if draws.shape != (count, size) and (size, draws.shape) != (1, (count,)):
            raise InputError(f"{what} must have shape ({count}, {size}), but have {draws.shape}.")
        draws = draws.reshape(count, size)
        require(np.isfinite(draws), draws, what, "finite", self.names)
        return np.random.default_rng(0).permutation(draws)  # they may have come sorted, or mode by mode

    def _require_density_at(self, draws: Floats) -> None:
        # A draw may well be rounded onto a bound.
        if (outside := self.log_density(draws) == -np.inf).mean() > 0.01:
            raise InputError(
                f"{self.label}: the density is zero at {outside.mean():.0%} of its own draws, such as "
                f"{draws[outside][0].tolist()}. Both must be of one distribution, with columns in one order."
            )

    def _checked_integral(self, ratios: Floats) -> float:
        """ln of the density's integral, by importance sampling."""
        if np.isfinite(ratios).mean() < 10 * LEAST_SHARE:
            raise InputError(
                f"{self.label}: its density is zero almost everywhere among its draws. If one parameter follows from "
                "the others, leave it out."
            )
        integral = float(logsumexp(ratios) - np.log(len(ratios)))
        effective = len(ratios) / np.exp(2 * (ratios - integral)).mean()
        if self.normalised and effective > TRUSTED_TRIALS and abs(integral) > 0.05 + 5 / np.sqrt(effective):
            raise InputError(
                f"{self.label}: it is said to be normalised, but ln of its integral is {integral:.2f} and not 0."
            )
        return integral


def _seeded(draw: Callable[..., ArrayLike], count: int) -> ArrayLike:
    """The same draws on every rank and in every run, also from SciPy's `rvs` without a `random_state`."""
    try:
        takes_rng = "rng" in parameters_of(draw)
    except ValueError:  # compiled code
        takes_rng = False
    state: Any = np.random.get_state()  # noqa: NPY002
    np.random.seed(0)  # noqa: NPY002
    try:
        return draw(count, rng=np.random.default_rng(0)) if takes_rng else draw(count)
    finally:
        np.random.set_state(state)  # noqa: NPY002
