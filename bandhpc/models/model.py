"""A model: a predictor, and a prior over its parameters."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from bandhpc.core.arrays import Floats, Integers
from bandhpc.core.errors import InputError
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.names import positions
from bandhpc.core.predictor import FailedCallError, Predictor
from bandhpc.core.prior import Prior, PriorLike, as_prior
from bandhpc.emulation.emulator import Emulator
from bandhpc.models.discrepancy import Discrepancy
from bandhpc.simulation.base import BaseSimulator
from bandhpc.simulation.simulator import Simulator


class Model:
    """`predictor` is an emulator, a `Simulator`, or a plain function from theta (p,) to outputs (n,).

    `prior` maps each parameter's name to a continuous SciPy distribution, in the order that they have in
    theta. `weight` is the model's prior weight among several, and `discrepancy` its own error.
    """

    def __init__(
        self,
        predictor: Predictor | Callable[..., Any],
        prior: Prior | PriorLike,
        *,
        name: str = "model",
        weight: float = 1.0,
        discrepancy: Discrepancy | None = None,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"name is {name!r}, but a model's name must be non-empty text.")
        if not isinstance(weight, int | float | np.number) or not 0 < weight < np.inf:
            raise InputError(f'model "{name}": weight is {weight!r}, but it must be positive and finite.')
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
        self.name: str = name
        self.weight = float(weight)
        self.prior: Prior = as_prior(prior)
        self.predictor: Predictor = predictor if isinstance(predictor, Predictor) else Simulator(predictor)
        self.columns: Integers = self._match_parameters()

    @property
    def label(self) -> str:
        return f'model "{self.name}"'

    @property
    def ranks(self) -> int | None:
        """The ranks that make one call together, if its simulator asks for a group."""
        return self.predictor.ranks if isinstance(self.predictor, BaseSimulator) else None

    def predict(self, theta: Floats, *, x: Floats | None = None, size: int | None = None) -> Gaussian:
        """At points (B, p) with their columns in the prior's order. `size` is the number of outputs to expect."""
        with naming_failures(self.label, self.predictor.parameters or self.prior.names):
            if isinstance(self.predictor, BaseSimulator):
                return self.predictor.predict(theta[:, self.columns], x=x, size=size)
            return self.predictor.predict(theta[:, self.columns], x=x)

    def _match_parameters(self) -> Integers:
        """Where each of the predictor's parameters stands in the prior."""
        names, own, owner = self.predictor.parameters, self.prior.names, f"the predictor of {self.label}"
        if names is not None:
            positions(own, names, wanted_by="the prior", offered_by=owner)
            return positions(names, own, wanted_by=owner, offered_by="the prior")
        if isinstance(self.predictor, Emulator) and (count := self.predictor.fit.points.shape[1]) != len(own):
            raise InputError(
                f"{self.label}: the prior has {len(own)} parameters, but the emulator has {count}."
            )
        return np.arange(len(own))


@contextmanager
def naming_failures(subject: str, parameters: tuple[str, ...]) -> Iterator[None]:
    """Says whose user code it was that failed."""
    try:
        yield
    except FailedCallError as failure:
        raise failure.named(subject[0].upper() + subject[1:], parameters) from failure.__cause__
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None
