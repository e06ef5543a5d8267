"""One model of a mixture, at the data's points or others."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.prior import Prior
from bandhpc.core.terms import Parts, Points, Term
from bandhpc.models.model import Model, naming_failures
from bandhpc.models.observer import Observer

Values = dict[str, Floats]  # (B,) for each of the mixture's parameters


class Member:
    def __init__(self, model: Model, data: Data) -> None:
        self.model, self.observer = model, Observer(model, data)
        self.term = self._term_at(None)
        self._elsewhere: dict[bytes, Term | None] = {}

    @cached_property
    def sampled(self) -> Prior:
        """The parameters of its discrepancy. They carry its name, since no other model shares them."""
        own = self.term.prior if self.term else {}
        return Prior({self._full_name(name): each for name, each in own.items()})

    def theta(self, values: Values, batch: int) -> Floats:
        return np.array([values[name] for name in self.model.prior.names]).reshape(-1, batch).T

    def errors(self, values: Values, batch: int, x: Floats | None) -> Parts:
        """Its discrepancy, V."""
        if x is not None and x.tobytes() not in self._elsewhere:
            self._elsewhere[x.tobytes()] = self._term_at(x)
        term = self.term if x is None else self._elsewhere[x.tobytes()]
        if term is None:
            return Parts()
        sampled = {name: values[self._full_name(name)] for name in term.prior}
        with naming_failures(self.model.label, self.model.prior.names):
            return term.parts(Points(self.theta(values, batch), sampled, np.zeros((batch, 0))))

    def _term_at(self, x: Floats | None) -> Term | None:
        try:
            return self.model.discrepancy.term(self.observer, x) if self.model.discrepancy else None
        except InputError as error:
            raise InputError(f"{self.model.label}: {error}") from None

    def _full_name(self, name: str) -> str:
        return f"{self.model.name}.{name}"


@dataclass(frozen=True)
class Gains:
    """The mixed prediction as a linear map of the K models'. B is 1 where that does not depend on theta."""

    shares: Floats  # (B, K, n) or (B, K, 1): each model's weight at each point. They add up to 1
    matrices: Floats | None = None  # (B, K, n, n), where a point draws on the models' other points too

    def of_means(self, means: Floats) -> Floats:
        """(B, K, n) -> (B, n)."""
        terms = self.shares * means if self.matrices is None else (means[:, :, None] @ self.matrices)[:, :, 0]
        mixed: Floats = terms.sum(axis=1)
        return mixed

    def of_columns(self, model: int, columns: Floats) -> Floats:
        """(n, r) -> (n, r): what becomes of these parts of one model, where the gains are constant."""
        return (
            self.shares[0, model, :, None] * columns
            if self.matrices is None
            else self.matrices[0, model].T @ columns
        )


class Weigher(Protocol):
    @property
    def prior(self) -> Prior: ...

    @property
    def constant(self) -> bool:
        """Whether the gains are the same at every theta."""
        ...

    @property
    def positive(self) -> bool: ...

    @property
    def correlated(self) -> bool:
        """Whether `across` has anything to give."""
        ...

    def gains(self, values: Values, batch: int, x: Floats | None) -> Gains: ...

    def across(self, sd: Floats, x: Floats | None) -> dict[tuple[int, int], Floats]:
        """The covariances (B, n, n) between pairs of models' errors, whose own sds are (B, K, n)."""
        ...
