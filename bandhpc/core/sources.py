"""The named sources of error from which W is built."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from bandhpc.core.arrays import Floats, Integers, digest, positive_number, require
from bandhpc.core.covariance import Index
from bandhpc.core.errors import InputError
from bandhpc.core.labelled import aligned, by_names
from bandhpc.core.names import Names, as_names, positions
from bandhpc.core.prior import Prior
from bandhpc.core.terms import Parts, Points, Term, fixed


class Measurements:
    """What a source must know of the data."""

    def __init__(
        self,
        y: Floats,
        x: Floats | None,
        names: Names | None,
        groups: Iterable[str] | None,
        order: list[Any] | None,
    ) -> None:
        self.y, self.x, self.names, self._order = y, x, names, order
        labels = ["all"] * len(y) if groups is None else list(groups)
        self.groups = as_names(dict.fromkeys(labels), None, "groups")
        self.group_of = positions(labels, self.groups, wanted_by="", offered_by="")

    def per_value(self, values: ArrayLike, what: str, *, signed: bool) -> Floats:
        array = aligned(by_names(values, what, self.names, 0), what, self._order)
        if array.shape not in ((), self.y.shape):
            raise InputError(f"{what}: expected a number or shape {self.y.shape}, but found {array.shape}.")
        expected = "finite" if signed else "finite and not negative"
        require(np.isfinite(array) & (signed | (array >= 0)), array, what, expected, self.names)
        return np.broadcast_to(array, self.y.shape)


class Source(ABC):
    """It applies to the named `groups`, or to all, and correlates each within itself, or with `across` all together.

    `scale` is the prior of a factor on its sd, which is then sampled as the parameter "<name>.scale".
    """

    def __init__(
        self, *, groups: Iterable[str] | None = None, across: bool = False, scale: Any = None
    ) -> None:
        self._groups = None if groups is None else as_names(groups, None, "groups")
        self._across, self._scale = across, scale

    @abstractmethod
    def _term(self, what: str, measured: Measurements, sets: Integers) -> Term:
        """`sets` numbers the sets of values that are correlated, with -1 for the values that it spares."""

    def term(self, name: str, measured: Measurements) -> Term:
        what = f'errors["{name}"]'
        chosen = positions(
            self._groups or measured.groups, measured.groups, wanted_by=what, offered_by="the data's groups"
        )
        sets = np.where(np.isin(measured.group_of, chosen), 0 if self._across else measured.group_of, -1)
        term = self._term(what, measured, sets)
        if self._scale is None:
            return term
        prior = {f"{name}.scale": self._scale}
        require_positive(prior)
        return replace(term, parts=partial(_scaled, term, f"{name}.scale"), prior=prior)


class Statistical(Source):
    """Independent errors `sd`: a number, or (n,)."""

    def __init__(self, sd: ArrayLike, *, groups: Iterable[str] | None = None, scale: Any = None) -> None:
        super().__init__(groups=groups, scale=scale)
        self._sd = sd

    def _term(self, what: str, measured: Measurements, sets: Integers) -> Term:
        variances = (sets >= 0) * measured.per_value(self._sd, f"{what}.sd", signed=False) ** 2
        return Term(partial(fixed, Parts(variances)), digest(variances))


class Normalisation(Source):
    """A common factor, uncertain by this `fraction`.

    It is a fraction of the model's prediction, since a fraction of the data pulls a fit low (Peelle's puzzle).
    Values given as `of` take the prediction's place, and keep W constant.
    """

    def __init__(
        self,
        fraction: ArrayLike,
        *,
        of: ArrayLike | None = None,
        groups: Iterable[str] | None = None,
        across: bool = False,
        scale: Any = None,
    ) -> None:
        super().__init__(groups=groups, across=across, scale=scale)
        self._fraction, self._of = fraction, of

    def _term(self, what: str, measured: Measurements, sets: Integers) -> Term:
        fractions = measured.per_value(self._fraction, f"{what}.fraction", signed=False)
        require(fractions < 1, fractions, f"{what}.fraction", "under 1, as in 0.03 for 3%")
        if self._of is not None:
            return _common_shifts(fractions * measured.per_value(self._of, f"{what}.of", signed=True), sets)
        columns = _by_set(fractions, sets)
        return Term(
            partial(_of_prediction, columns), digest("relative", columns), uses_theta=True, low_rank=True
        )


class Correlated(Source):
    """Errors `sd` that are fully correlated, or by exp(-(distance / length)^power). A negative sd shifts the other way.

    Distances are in units of the range of x within each correlated set, so `length=0.2` is a fifth of it.
    The power is 1.9 by default.
    """

    def __init__(
        self,
        sd: ArrayLike,
        *,
        length: float | None = None,
        power: float | None = None,
        groups: Iterable[str] | None = None,
        across: bool = False,
        scale: Any = None,
    ) -> None:
        super().__init__(groups=groups, across=across, scale=scale)
        self._sd, self._power = sd, positive_number(1.9 if power is None else power, "power", most=2)
        if power is not None and length is None:
            raise InputError("Correlated: power has no effect without length.")
        self._length = None if length is None else positive_number(length, "length")

    def _term(self, what: str, measured: Measurements, sets: Integers) -> Term:
        sd = (sets >= 0) * measured.per_value(self._sd, f"{what}.sd", signed=True)
        if self._length is None:
            return _common_shifts(sd, sets)
        if measured.x is None:
            raise InputError(f"{what} has a correlation length, so the data need x.")
        places = measured.x.reshape(len(sd), -1).copy()
        for members in (sets == index for index in np.unique(sets)):
            ranges = np.ptp(places[members], axis=0)
            places[members] /= self._length * np.where(ranges > 0, ranges, 1.0)
        block = partial(_decaying, sd, places, sets, self._power)
        return Term(partial(fixed, Parts(blocks=(block,))), digest(sd, places, sets, self._power), dense=True)


def require_positive(prior: dict[str, Any]) -> None:
    """Refuse a prior that allows an error's size or length to be negative."""
    lowest = Prior(prior).theta(np.full((1, len(prior)), -8.0))[0]
    for name in np.array(list(prior))[lowest < 0]:
        raise InputError(f'prior of "{name}": it must allow only positive values, as a log-normal does.')


def _by_set(values: Floats, sets: Integers) -> Floats:
    columns: Floats = values * (sets == np.unique(sets[sets >= 0])[:, None])
    return columns


def _common_shifts(sd: Floats, sets: Integers) -> Term:
    columns = _by_set(sd, sets)
    return Term(partial(fixed, Parts(columns=(columns,))), digest(columns), low_rank=True)


def _of_prediction(columns: Floats, points: Points) -> Parts:
    return Parts(columns=(columns * points.mean[:, None],))


def _scaled(term: Term, name: str, points: Points) -> Parts:
    return term.parts(points).scaled(points.sampled[name])


def _decaying(
    sd: Floats, places: Floats, sets: Integers, power: float, _: Integers, rows: Index, columns: Index
) -> Floats:
    correlations = np.exp(-(cdist(places[rows], places[columns]) ** power))
    entries: Floats = correlations * (sets[rows, None] == sets[columns]) * (sd[rows, None] * sd[columns])
    return entries
