"""A model: a predictor, and a prior over its parameters."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.core.arrays import Floats, Integers
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.names import as_names, permutation
from bandhpc.core.predictor import FailedCallError, Predictor
from bandhpc.core.prior import Prior, PriorLike, as_prior
from bandhpc.emulation.emulator import Emulator
from bandhpc.models.discrepancy import Discrepancy
from bandhpc.models.own_likelihood import Likelihood, OwnLaw
from bandhpc.models.span import Span
from bandhpc.simulation.base import BaseSimulator
from bandhpc.simulation.fixed import Fixed
from bandhpc.simulation.regressors import adapted
from bandhpc.simulation.simulator import Simulator

if TYPE_CHECKING:
    from bandhpc.models.observer import Observer
    from bandhpc.models.posterior import Law, Posterior

DEFAULT_NAME = "model"


class Model:
    """`predictor` is an emulator, a `Simulator`, or a plain function from theta (p,) to outputs (n,). An
    array (n,) or a `Fixed` is a prediction with no parameters, and needs no prior. A fitted emulator of surmise
    will do too, or one or more regressors of scikit-learn or GPy.

    `prior` maps each parameter's name to a continuous SciPy distribution, in the order that they have in
    theta. `weight` is the model's prior weight among several, and `discrepancy` its own error. A `likelihood`
    takes the place of the Gaussian one.
    """

    def __init__(
        self,
        predictor: Predictor | Callable[..., Any] | ArrayLike,
        prior: Prior | PriorLike | None = None,
        *,
        name: str = DEFAULT_NAME,
        weight: float = 1.0,
        discrepancy: Discrepancy | None = None,
        likelihood: Likelihood | Callable[..., Any] | str | None = None,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"name is {name!r}, but a model's name must be non-empty text.")
        if not isinstance(weight, int | float | np.number) or not 0 < weight < np.inf:
            raise InputError(f'model "{name}": weight is {weight!r}, but it must be positive and finite.')
        with naming_failures(f'model "{name}"', ()):
            predictor = adapted(predictor)
            if isinstance(predictor, np.ndarray | list | tuple):
                predictor = Fixed(predictor)
        if isinstance(predictor, Fixed) and prior:
            raise InputError(f'model "{name}": a fixed prediction has no parameters, so it takes no prior.')
        if prior is None and not isinstance(predictor, Fixed):
            raise InputError(f'model "{name}": expected a prior, or {{}} if it has no parameters.')
        if not isinstance(predictor, Predictor) and not callable(predictor):
            raise InputError(
                f'model "{name}": expected a function, a Simulator or an emulator, but found '
                f"{type(predictor).__name__}. A table of runs must go through emulate first."
            )
        if not isinstance(discrepancy, Discrepancy | None):
            raise InputError(
                f'model "{name}": expected Discrepancy(sd=...) or GPDiscrepancy(), but found {discrepancy!r}.'
            )
        self.discrepancy = discrepancy
        self.likelihood = self._checked_likelihood(likelihood, name)
        self.name: str = name
        self.weight = float(weight)
        self.prior: Prior = as_prior({} if prior is None else prior)
        self.predictor: Predictor = predictor if isinstance(predictor, Predictor) else Simulator(predictor)
        self.columns: Integers = self._match_parameters()
        self.emulated_by: str | None = None  # the plug-in that made the predictor, for messages

    @property
    def label(self) -> str:
        return f'model "{self.name}"'

    @property
    def ranks(self) -> int | None:
        """The ranks that make one call together, if its simulator asks for a group."""
        return self.predictor.ranks if isinstance(self.predictor, BaseSimulator) else None

    @property
    def takes_x(self) -> bool:
        return isinstance(self.predictor, BaseSimulator) and self.predictor.takes_x

    @property
    def states_error(self) -> bool:
        return self.discrepancy is not None

    def description(self) -> str | None:
        """A digest of what it is made of, for a table or a mixture. User code can only be checked by calling it."""
        return self.predictor.contents if isinstance(self.predictor, Fixed) else None

    def facing(self, data: Data) -> Model:
        """The model to confront these data with. A mixture is made only now."""
        if not data.counts or self.likelihood:
            return self
        counting = copy(self)
        counting.likelihood = self._checked_likelihood("poisson", self.name)
        return counting

    def parts(self, observer: Observer) -> list[tuple[Observer, Callable[[Floats], Floats]]]:
        """The plain models that it is made of, and how each one's theta follows from the posterior's points."""
        return [(observer, lambda points: points[:, : len(self.prior)])]

    def span(self, data: Data) -> Span | None:
        """Its prediction in terms of emulators' components, if it is made of nothing but those and tables."""
        if isinstance(self.predictor, Fixed):
            values = self.predict(np.zeros((1, 0)), x=data.x).mean[0]
            rows = data.columns_in(self.predictor.observables, len(values), self.label)
            return Span.of_table(values[rows])
        if not isinstance(self.predictor, Emulator):
            return None
        fit = self.predictor.fit
        rows = data.columns_in(fit.observables, len(fit.offset), f"the emulator of {self.label}")
        return Span.of_emulator((self.predictor, self.columns), rows, data.y)

    def own_law(self, posterior: Posterior) -> Law | None:
        """What takes the place of the Gaussian likelihood, if anything."""
        return OwnLaw(self.likelihood, posterior) if self.likelihood else None

    def weights_at(self, theta: Floats, x: Floats | None) -> dict[str, Floats]:
        """For a mixture, each model's weights, which broadcast to (B, n)."""
        return {}

    def predict(self, theta: Floats, *, x: Floats | None = None, size: int | None = None) -> Gaussian:
        """At points (B, p) with their columns in the prior's order. `size` is the number of outputs to expect."""
        subject = f'the emulator "{self.emulated_by}" of {self.label}' if self.emulated_by else self.label
        with naming_failures(subject, self.predictor.parameters or self.prior.names):
            if isinstance(self.predictor, BaseSimulator):
                return self.predictor.predict(theta[:, self.columns], x=x, size=size)
            return self.predictor.predict(theta[:, self.columns], x=x)

    def _checked_likelihood(
        self, given: Likelihood | Callable[..., Any] | str | None, name: str
    ) -> Likelihood | None:
        if given is None:
            return None
        if self.discrepancy:
            raise InputError(
                f'model "{name}": a discrepancy needs a Gaussian likelihood, which this model lacks.'
            )
        return given if isinstance(given, Likelihood) else Likelihood(given)

    def _match_parameters(self) -> Integers:
        """Where each of the predictor's parameters stands in the prior."""
        names, own, owner = self.predictor.parameters, self.prior.names, f"the predictor of {self.label}"
        if names is not None:
            return permutation(names, own, wanted_by=owner, offered_by="the prior")
        if isinstance(self.predictor, Emulator) and (count := self.predictor.fit.points.shape[1]) != len(own):
            raise InputError(
                f"{self.label}: the prior has {len(own)} parameters, but the emulator has {count}."
            )
        return np.arange(len(own))


def distinct_models(models: Sequence[Model]) -> list[Model]:
    """Models that were left with the default name are numbered."""
    if not isinstance(models, Sequence) or not models or not all(isinstance(each, Model) for each in models):
        raise InputError(f"Expected a list of one or more Model(predictor, prior), but found {models!r}.")
    named = [copy(each) for each in models]
    unnamed = [each for each in named if each.name == DEFAULT_NAME]
    for each in unnamed if len(unnamed) > 1 else ():
        each.name = f"{DEFAULT_NAME} {named.index(each) + 1}"
    as_names([each.name for each in named], None, "the models' names")
    return named


@contextmanager
def naming_failures(subject: str, parameters: tuple[str, ...]) -> Iterator[None]:
    """Says whose user code it was that failed."""
    try:
        yield
    except FailedCallError as failure:
        raise failure.named(subject[0].upper() + subject[1:], parameters) from failure.__cause__
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None
