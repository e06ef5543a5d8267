"""Conditions on a prior: constraints, and that a run is usable. Each gives a point a weight from 0 to 1."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.core.arrays import Floats, as_floats, require
from bandhpc.core.errors import InputError
from bandhpc.core.formula import Formula
from bandhpc.core.names import Names, as_names, positions, quoted

LEAST_SHARE = 1e-4  # of a prior that its conditions must leave

ConstraintLike = str | Callable[[Mapping[str, Floats]], ArrayLike]


class Classifier(Protocol):
    def predict_proba(self, theta: Floats, /) -> ArrayLike: ...


class Constraint:
    def __init__(self, stated: ConstraintLike, names: Names) -> None:
        if not isinstance(stated, str) and not callable(stated):
            raise InputError(
                'constraints: expected text such as "a < b", or a function such as lambda p: p["a"] < p["b"], '
                f"but found {stated!r}."
            )
        self.names = names
        self._test = Formula(stated, names, condition=True) if isinstance(stated, str) else stated
        self.identity = self._test.tree if isinstance(self._test, Formula) else id(stated)
        called = stated if isinstance(stated, str) else getattr(stated, "__name__", "function")
        self.label = f'the constraint "{called}"'
        self.uses: set[str] = set()  # as seen in its calls so far

    def weights(self, theta: Floats) -> Floats:
        hint = f" It gets an array for each of {quoted(self.names)}, so join conditions by & and |."
        found = np.asarray(users_answer(self._test, _Columns(self, theta), self.label, hint))
        if found.dtype != bool or found.shape != (len(theta),):
            raise InputError(
                f"{self.label}: expected True or False for each of {len(theta)} points, but found {found.dtype} of "
                f"shape {found.shape}."
            )
        return found.astype(float)


class _Columns(Mapping[str, Floats]):
    """Copies of a constraint's parameters by name. It notes which are asked for."""

    def __init__(self, constraint: Constraint, theta: Floats) -> None:
        self._uses, self._columns = constraint.uses, dict(zip(constraint.names, theta.T, strict=True))

    def __getitem__(self, name: str) -> Floats:
        column: Floats = self._columns[name].copy()
        self._uses.add(name)
        return column

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


class Usable:
    """The probability that a run is usable, by a fitted classifier whose class for that is True or 1."""

    label = "the classifier of usable runs"

    def __init__(self, classifier: Classifier, names: Names) -> None:
        if not hasattr(classifier, "predict_proba"):
            raise InputError(
                f"usable: expected classify_runs(runs), or a fitted classifier with predict_proba, but found "
                f"{classifier!r}."
            )
        own = getattr(classifier, "feature_names_in_", None)
        self.names = names if own is None else as_names(list(own), None, self.label)
        positions(self.names, names, wanted_by=self.label, offered_by="the prior")
        self.uses, self.identity, self._classifier = set(self.names), id(classifier), classifier
        self._classes = list(getattr(classifier, "classes_", (0, 1)))
        if 1 not in self._classes:
            raise InputError(
                f"{self.label}: expected True or 1 for a usable run, but its classes are {self._classes}."
            )

    def weights(self, theta: Floats) -> Floats:
        found = as_floats(users_answer(self._classifier.predict_proba, theta.copy(), self.label), self.label)
        if found.shape != (shape := (len(theta), len(self._classes))):
            raise InputError(
                f"{self.label}: expected probabilities of shape {shape}, but found {found.shape}."
            )
        require((found >= 0) & (found <= 1 + 1e-6), found, f"{self.label}: probability", "from 0 to 1")
        return found[:, self._classes.index(1)]


Condition = Constraint | Usable


def users_answer[Argument](
    function: Callable[[Argument], Any], argument: Argument, label: str, hint: str = ""
) -> Any:
    try:
        with np.errstate(all="ignore"):  # it is asked beyond the region where it makes sense
            return function(argument)
    except Exception as error:
        raise InputError(f"{label} raised {error!r}.{hint}") from error
