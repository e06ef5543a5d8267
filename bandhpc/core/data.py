"""Measurements and their errors."""

from collections.abc import Iterable, Mapping
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.core.arrays import Booleans, Floats, Integers, as_floats, digest, require
from bandhpc.core.covariance import Dense, Diagonal, cholesky, symmetrised
from bandhpc.core.errors import InputError
from bandhpc.core.labelled import aligned, by_names, by_row, labels, names_along, reordered
from bandhpc.core.names import Names, as_names, positions
from bandhpc.core.sources import Measurements, Source
from bandhpc.core.terms import Parts, Term, nominal


class Data:
    """Measured values `y` (n,), with errors `sd` (a number, or (n,)) or a covariance `cov` (n, n): W.

    W may also be built from named `errors`, which add to those; `groups` then gives each value's group.
    `x`, of shape (n,) or (n, d), says where each value was measured. With `names`, observables are
    matched to a predictor's by name. With `counts`, y are numbers of events, whose errors are Poisson's.
    """

    def __init__(
        self,
        y: ArrayLike,
        *,
        sd: ArrayLike | None = None,
        cov: ArrayLike | None = None,
        errors: Mapping[str, Source] | None = None,
        x: ArrayLike | None = None,
        names: Iterable[str] | None = None,
        groups: Iterable[str] | None = None,
        counts: bool = False,
    ) -> None:
        names = None if names is None else as_names(names, None, "names")
        y = by_names(y, "y", names, 0)
        sd, cov = by_names(sd, "sd", names, 0), by_names(cov, "cov", names, 0, 1)
        x, groups = by_names(x, "x", names, 0), by_names(groups, "groups", names, 0)

        self.y, self.counts = np.atleast_1d(aligned(y, "y")), counts
        if self.y.ndim != 1 or not self.y.size:
            raise InputError(f"y: expected shape (n,), a value an observable, but found {self.y.shape}.")
        self.names = names_along(y, 0) if names is None else as_names(names, len(self), "names")
        require(np.isfinite(self.y), self.y, "y", "finite", self.names)

        order = labels(y, 0)
        self.x = None if x is None else self._checked_x(by_row(x, "x", order))
        self.groups = None if groups is None else self._checked_groups(reordered(groups, "groups", order))
        if counts:
            if sd is not None or cov is not None or errors:
                raise InputError("Data: counts have Poisson's errors, and take no others.")
            sd = self._sd_of_counts()
        self.terms = self._terms_of(sd, cov, errors, order)
        if errors:
            require(self.sd > 0, self.sd, "the total error of y", "positive", self.names)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def varies(self) -> bool:
        """Whether W depends on sampled parameters."""
        return not all(term.constant for term in self.terms)

    @cached_property
    def correlated(self) -> bool:
        """Whether W has entries off its diagonal."""
        return any(term.correlated for term in self.terms)

    @cached_property
    def covariance(self) -> Diagonal | Dense:
        """W, with any sampled scale at 1 and any normalisation taken of y."""
        return self._nominal.whole(len(self))

    @cached_property
    def sd(self) -> Floats:
        """The standard deviations of that W, (n,)."""
        result: Floats = np.sqrt(self._nominal.diagonal(1, len(self))[0])
        return result

    @property
    def cov(self) -> Floats:
        """That W as a full matrix, (n, n)."""
        return self.covariance.dense()

    @property
    def _nominal(self) -> Parts:
        return nominal(self.terms, self.y)

    def measuring(self, y: Floats) -> Data:
        """Other values of the same observables, with the same constant W."""
        other = copy(self)
        other.y = y
        return other

    def fingerprint(self) -> str:
        return digest(
            self.y, *(term.fingerprint for term in self.terms), self.x, self.names, *["counts"] * self.counts
        )

    def columns_in(self, observables: Names | None, count: int, owner: str) -> Integers:
        """Where each measured value stands among `owner`'s `count` observables."""
        if self.names is not None and observables is not None:
            return positions(self.names, observables, wanted_by="the data", offered_by=owner)
        if count != len(self):
            raise InputError(
                f"The data have {len(self)} values, but there are {count} observables in {owner}. "
                "The numbers must agree unless both sides name their observables."
            )
        return np.arange(count)

    def describe(self, row: int, x: Floats | None = None) -> str:
        """One of the data's points, or of the new points `x`, for a message."""
        places = self.x if x is None else x
        name = f' "{self.names[row]}"' if self.names and x is None else ""
        return f"point {row}{name}" + ("" if places is None else f" (x = {places[row].tolist()})")

    def same_points(self, x: Floats) -> Booleans:
        """(new, n): a new point that lies at exactly one of the data's is that point, and shares every error."""
        assert self.x is not None
        equal = (x.reshape(len(x), 1, -1) == self.x.reshape(len(self), -1)).all(axis=2)
        same: Booleans = equal & (equal.sum(axis=1, keepdims=True) == 1)
        return same

    def coinciding(self, x: Floats) -> Floats:
        """(m, m): 1 for pairs of `x` that are one point. The data's points may come first, and then new ones."""
        same, known = np.eye(len(x)), len(self)
        if self.x is not None and np.array_equal(x[:known], self.x) and len(x) > known:
            equal = self.same_points(x[known:])
            same[known:, :known], same[:known, known:] = equal, equal.T
        return same

    def _checked_x(self, x: Floats) -> Floats:
        locations = as_locations(x)
        if len(locations) != len(self):
            raise InputError(
                f"x: expected {len(self)} rows, one for each value of y, but found {len(locations)}."
            )
        return locations

    def _checked_groups(self, groups: Iterable[str]) -> Names:
        listed = tuple(map(str, np.asarray(groups) if hasattr(groups, "ndim") else groups))
        if isinstance(groups, str) or len(listed) != len(self):
            raise InputError(
                f"groups: expected a list of {len(self)} names, one for each value of y, but found {groups!r}."
            )
        return listed

    def _sd_of_counts(self) -> Floats:
        """For figures, and for how fine an emulator must be."""
        whole = (self.y >= 0) & (self.y == self.y.round())
        require(whole, self.y, "y", "a count, whole and not negative", self.names)
        return np.sqrt(np.maximum(self.y, 1.0))

    def _terms_of(
        self,
        sd: ArrayLike | None,
        cov: ArrayLike | None,
        errors: Mapping[str, Source] | None,
        order: list[Any] | None,
    ) -> list[Term]:
        """`order` has the labels of y, if it came with any."""
        if (sd is not None and cov is not None) or (sd is None and cov is None and not errors):
            raise InputError(
                "Data: give the errors as exactly one of sd= and cov=, as errors=, or by counts=True."
            )
        terms = []
        if sd is not None:
            terms.append(Term.of(Diagonal(self._checked_sd(aligned(sd, "sd", order)) ** 2)))
        if cov is not None:
            terms.append(Term.of(self._checked_cov(aligned(cov, "cov", order, order), whole=not errors)))
        if errors is None:
            return terms
        if not isinstance(errors, Mapping) or not all(isinstance(each, Source) for each in errors.values()):
            raise InputError(
                f'errors: expected a dictionary such as {{"stat": Statistical(0.1)}}, but found {errors!r}.'
            )
        measured = Measurements(self.y, self.x, self.names, self.groups, order)
        return terms + [errors[name].term(name, measured) for name in as_names(errors, None, "errors")]

    def _checked_sd(self, sd: Floats) -> Floats:
        if sd.shape not in ((), self.y.shape):
            raise InputError(f"sd: expected a number or shape {self.y.shape}, but found {sd.shape}.")
        require(np.isfinite(sd) & (sd > 0), sd, "sd", "positive and finite", self.names)
        return np.broadcast_to(sd, self.y.shape)

    def _checked_cov(self, cov: Floats, *, whole: bool) -> Diagonal | Dense:
        size = len(self)
        if cov.shape != (size, size):
            hint = " For independent errors, use sd=." if cov.ndim < 2 else ""
            raise InputError(f"cov: expected shape ({size}, {size}), but found {cov.shape}.{hint}")
        cov = symmetrised(cov, "cov", self.names)
        variances = np.diagonal(cov).copy()
        require((variances > 0) | (not whole), variances, "the diagonal of cov", "positive", self.names)
        if np.count_nonzero(cov) == np.count_nonzero(variances):
            return Diagonal(variances)
        if whole:
            cholesky(cov, "cov", self.names)
        return Dense(cov)


def as_locations(x: ArrayLike) -> Floats:
    """Places at which to measure or predict: (n,) or (n, d)."""
    locations = np.atleast_1d(as_floats(x, "x"))
    if locations.ndim > 2 or not locations.size:
        raise InputError(f"x: expected shape (n,) or (n, d), but found {locations.shape}.")
    require(np.isfinite(locations), locations, "x", "finite")
    return locations
