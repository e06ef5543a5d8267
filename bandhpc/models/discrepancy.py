"""A model's own error, V, where its size is stated."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.core.arrays import Floats, as_floats, digest, require
from bandhpc.core.covariance import Dense, Diagonal, require_semidefinite, symmetrised
from bandhpc.core.errors import InputError
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.labelled import by_names
from bandhpc.core.names import Names
from bandhpc.core.predictor import FailedCallError
from bandhpc.core.terms import Parts, Points, Term, fixed
from bandhpc.simulation.outcome import stack

if TYPE_CHECKING:
    from bandhpc.models.observer import Observer

Given = ArrayLike | Callable[[Floats, Floats | None], ArrayLike]


class Discrepancy:
    """How far the model may be from the truth: an `sd`, a number or (n,), or a covariance `cov` (n, n).

    An infinite variance says that the model knows nothing of that point. Either may be a function of (theta, x).
    For one whose size is learnt from the data, see `GPDiscrepancy`.
    """

    def __init__(self, *, sd: Given | None = None, cov: Given | None = None) -> None:
        given = sd if cov is None else cov
        if given is None or (sd is not None and cov is not None):
            raise InputError("Discrepancy: give exactly one of sd= and cov=.")
        if hasattr(given, "logpdf"):
            raise InputError("Discrepancy: its size must be stated. To sample it, use GPDiscrepancy.")
        self._tried = False
        self._kind = "sd" if cov is None else "cov"
        self._given = given if callable(given) else as_floats(given, f"the discrepancy's {self._kind}")
        self._labelled = copy(given) if hasattr(given, "ndim") else self._given

    def term(self, observer: Observer, x: Floats | None = None) -> Term:
        """At the data's points, or at `x`."""
        data, given, what = observer.data, self._given, f"the discrepancy's {self._kind}"
        size = len(data if x is None else x)
        if callable(given):
            parts = partial(self._called, given, data.x if x is None else x, size)
            return Term(parts, f"a function for {self._kind}", uses_theta=True, dense=self._kind == "cov")
        if x is not None and given.ndim:
            raise InputError(
                f"x: {what} is known only at the data's points. Give it as a function of (theta, x)."
            )
        given = as_floats(by_names(self._labelled, what, data.names, 0, 1), what)
        unbounded, errors = self._checked(given.copy(), size, what, data.names)
        return Term(
            partial(fixed, Parts.of(errors) + Parts(unbounded)), digest(given), dense=self._kind == "cov"
        )

    def _called(self, function: Callable[..., Any], x: Floats | None, size: int, points: Points) -> Parts:
        errors, unbounded = [], np.zeros((len(points.theta), size))
        for row, theta in enumerate(points.theta):
            try:
                value = function(theta.copy(), None if x is None else x.copy())
                if callable(value):
                    errors.append(Gaussian(np.zeros(size), **{self._kind: value}))
                    continue
                what = f"its {self._kind}"
                unbounded[row], finite = self._checked(as_floats(value, what), size, what, None)
                errors.append(Gaussian.structured(np.zeros(size), finite))
            except Exception as error:
                raise FailedCallError(theta, f"has a discrepancy that failed with {error!r}") from error
        return Parts.of(stack(errors).structure) + Parts(unbounded)

    def _checked(
        self, given: Floats, size: int, what: str, names: Names | None
    ) -> tuple[Floats, Diagonal | Dense]:
        """Variances that are 0 or infinite, and the rest of V."""
        if given.shape not in (((), (1,), (size,)) if self._kind == "sd" else ((size, size),)):
            raise InputError(f"{what} has shape {given.shape}, but there are {size} data.")
        if self._kind == "sd":
            require(given >= 0, given, what, "a number that is not negative", names)
            return np.zeros(size), Diagonal(np.broadcast_to(given**2, size))
        unbounded = np.diagonal(given) == np.inf
        given[unbounded], given[:, unbounded] = 0.0, 0.0
        matrix = symmetrised(given, what, names)
        # W could hide a negative direction of V. Only once: a factorisation at every call would double the cost.
        if not self._tried:
            require_semidefinite(matrix, what)
            self._tried = True
        return np.where(unbounded, np.inf, 0.0), Dense(matrix)
