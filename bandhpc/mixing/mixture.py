"""`mix`: several models as one, which is calibrated like any other."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.core.arrays import Floats, Integers, as_floats, digest
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.names import quoted
from bandhpc.core.prior import Prior, shared_prior
from bandhpc.mixing.blend import Blend, BlendedDiscrepancy
from bandhpc.mixing.densities import Densities
from bandhpc.mixing.member import Member
from bandhpc.mixing.precision import ByPrecision
from bandhpc.mixing.weights import Weights
from bandhpc.models.model import Model, distinct_models
from bandhpc.models.observer import Observer, require_same_observables
from bandhpc.models.posterior import Posterior
from bandhpc.models.span import Span

Cross = Mapping[tuple[str, str], ArrayLike]

logger = logging.getLogger(__name__)


def mix(
    models: Sequence[Model],
    *,
    weights: Weights | str | None = None,
    of: Literal["means", "densities"] = "means",
    cross: Cross | None = None,
    marginals: bool = False,
    name: str = "mixture",
    weight: float = 1.0,
) -> Model:
    """One model from several. Parameters of one name are one parameter.

    Without `weights`, each model is trusted where its own discrepancy is small. `cross` then gives, for pairs of
    names, the correlation of two models' errors at each point, or their cross-covariance (n, n).

    With `weights`, those are sampled too, and apply to the models' means or to their densities. Densities need
    independent errors, unless `marginals` allows their correlations to be dropped. `weight` is the mixture's own
    prior weight in an average.
    """
    models, weights = distinct_models(models), None if weights == "precision" else weights
    _check_options(len(models), weights, of, cross, marginals=marginals)
    _check_models(models, by_precision=weights is None)
    if weighted := [each.name for each in models if each.weight != 1]:
        logger.warning('The weight of %s counts in an average, and not within "%s"', quoted(weighted), name)
    chosen = Weights(weights) if isinstance(weights, str) else weights
    return Mixture(
        models,
        chosen,
        cross or {},
        of_densities=of == "densities",
        marginals=marginals,
        name=name,
        weight=weight,
    )


def _check_options(models: int, weights: object, of: str, cross: object, *, marginals: bool) -> None:
    if not isinstance(cross, Mapping | None):
        raise InputError(
            f'mix: expected cross={{("a", "b"): 0.5}}, a value for each pair of names, but found {cross!r}.'
        )
    if models < 2 and weights is not None:
        raise InputError("mix: weights need at least two models.")
    if of not in ("means", "densities"):
        raise InputError(f'mix: of is {of!r}, but it must be "means" or "densities".')
    if not isinstance(weights, Weights | str | None):
        raise InputError(f"mix: expected Weights(...) or the name of a family, but found {weights!r}.")
    if weights is None and of == "densities":
        raise InputError('mix: densities need weights, such as weights="constant".')
    if cross and weights is not None:
        raise InputError("mix: cross has no effect on learnt weights. Give one or the other.")
    if marginals and of != "densities":
        raise InputError('mix: marginals has no effect without of="densities".')


def _check_models(models: Sequence[Model], *, by_precision: bool) -> None:
    if silent := [each.name for each in models if by_precision and not each.states_error]:
        raise InputError(
            f"mix: {quoted(silent)} states no error, and would take all the weight. Give each model a "
            "discrepancy, such as Discrepancy(sd=0) for one that is exact."
        )
    if others := [each.name for each in models if each.likelihood]:
        raise InputError(
            f"mix: {quoted(others)} has no Gaussian likelihood, so it can be averaged but not mixed."
        )
    if nested := [each.name for each in models if isinstance(each, Mixture) and each.of_densities]:
        raise InputError(f"mix: {quoted(nested)} mixes densities, so it can be averaged but not mixed again.")


class Mixture(Model):
    """It has no predictor until it meets the data, whose points decide the weights."""

    def __init__(
        self,
        models: Sequence[Model],
        weights: Weights | None,
        cross: Cross,
        *,
        of_densities: bool,
        marginals: bool,
        name: str,
        weight: float,
    ) -> None:
        priors = {each.label: each.prior for each in models}
        super().__init__(_without_data, shared_prior(priors), name=name, weight=weight)
        self.models, self.of_densities, self.marginals = models, of_densities, marginals
        self._weights, self._cross = weights, cross
        if len(sizes := {each.ranks for each in models} - {None}) > 1:
            raise InputError(
                f"mix: one group of ranks calls every model, but they ask for {sorted(map(str, sizes))}."
            )

    @property
    def ranks(self) -> int | None:
        return next((each.ranks for each in self.models if each.ranks), None)

    @property
    def states_error(self) -> bool:
        return all(each.states_error for each in self.models)

    def description(self) -> str:
        members = [(each.name, each.description()) for each in self.models]
        cross = [(pair, digest(as_floats(value, "cross"))) for pair, value in self._cross.items()]
        return digest(members, cross, self.of_densities, self._weights and self._weights.description())

    def facing(self, data: Data) -> Model:
        if data.counts:
            raise InputError(f"{self.label}: mixing needs Gaussian errors, but the data are counts.")
        members = [Member(each.facing(data), data) for each in self.models]
        require_same_observables([each.model for each in members], data)
        weigher = self._weights.among(members, data) if self._weights else ByPrecision(members, self._cross)
        priors = {self.label: self.prior, "the weights": weigher.prior}
        prior = shared_prior(priors | {f"the errors of {each.model.label}": each.sampled for each in members})
        if self.of_densities and not weigher.positive:
            raise InputError(f"{self.label}: these weights can be negative, so they cannot mix densities.")
        return _Bound(self, Blend(members, weigher, prior.names, data), prior)


class _Bound(Model):
    """A mixture at the data's points."""

    def __init__(self, mixture: Mixture, blend: Blend, prior: Prior) -> None:
        uncertain = any(each.model.discrepancy for each in blend.members) and not mixture.of_densities
        discrepancy = BlendedDiscrepancy(blend) if uncertain else None
        super().__init__(blend, prior, name=mixture.name, weight=mixture.weight, discrepancy=discrepancy)
        self.mixture, self.blend = mixture, blend

    @property
    def ranks(self) -> int | None:
        return self.mixture.ranks

    @property
    def takes_x(self) -> bool:
        return all(each.model.takes_x for each in self.blend.members)

    def description(self) -> str:
        return self.mixture.description()

    def parts(self, observer: Observer) -> list[tuple[Observer, Callable[[Floats], Floats]]]:
        return [
            (part, _chained(inner, self.blend.columns_of(each)))
            for each in self.blend.members
            for part, inner in each.model.parts(each.observer)
        ]

    def span(self, data: Data) -> Span | None:
        middle = self.prior.theta(np.zeros((1, len(self.prior))))
        return None if self.mixture.of_densities else self.blend.span(middle)

    def own_law(self, posterior: Posterior) -> Densities | None:
        if not self.mixture.of_densities:
            return None
        return Densities(self.blend, posterior, marginals=self.mixture.marginals)

    def weights_at(self, theta: Floats, x: Floats | None) -> dict[str, Floats]:
        shares = self.blend.gains(theta, x).shares
        return {each.model.name: shares[:, index] for index, each in enumerate(self.blend.members)}


def _chained(inner: Callable[[Floats], Floats], columns: Integers) -> Callable[[Floats], Floats]:
    return lambda theta: inner(np.take(theta, columns, axis=1))


def _without_data(theta: Floats) -> Floats:
    raise InputError("A mixture predicts only beside the data: use predict or Posterior.")
