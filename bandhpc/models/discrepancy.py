"""A model's own error, V, where its size is stated."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.core.arrays import Floats, as_floats, require
from bandhpc.core.covariance import Dense, Diagonal, square_root, symmetrised
from bandhpc.core.errors import InputError
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.predictor import FailedCallError
from bandhpc.core.terms import Parts, Points, Term
from bandhpc.simulation.outcome import stack

if TYPE_CHECKING:
    from bandhpc.models.observer import Observer

Given = ArrayLike | Callable[[Floats, Floats | None], ArrayLike]


class Discrepancy:
    """How far the model may be from the truth: an `sd`, a number or (n,), or a covariance `cov` (n, n).

    Either may be a function of (theta, x). For one whose size is learnt from the data, see `GPDiscrepancy`.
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

    def term(self, observer: "Observer", x: Floats | None = None) -> Term:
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
        if given.shape not in (((), (size,)) if self._kind == "sd" else ((size, size),)):
            raise InputError(f"{what} has shape {given.shape}, but there are {size} data.")
        if self._kind == "cov":
            return Term.of(Dense(_semidefinite(symmetrised(given, what, data.names), what)))
        require(given >= 0, given, what, "a number that is not negative", data.names)
        require(given < np.inf, given, what, "finite, or the evidence of this model is zero", data.names)
        return Term.of(Diagonal(np.broadcast_to(given**2, size)))

    def _called(self, function: Callable[..., Any], x: Floats | None, size: int, points: Points) -> Parts:
        errors = []
        for theta in points.theta:
            try:
                value = function(theta.copy(), None if x is None else x.copy())
                errors.append(Gaussian(np.zeros(size), **{self._kind: value}))
                # Only once: a factorisation more at every call would double the cost.
                if self._kind == "cov" and not self._tried and not callable(value):
                    _semidefinite(errors[-1].cov, "its cov")
                    self._tried = True
            except Exception as error:
                raise FailedCallError(theta, f"has a discrepancy that failed with {error!r}") from error
        return Parts.of(stack(errors).structure)


def _semidefinite(matrix: Floats, what: str) -> Floats:
    """W could hide a negative direction of V, so V is checked alone."""
    root, sd = square_root(matrix), np.sqrt(np.diagonal(matrix))
    for row, _ in np.argwhere(np.abs(root @ root.T - matrix) > 1e-3 * sd * sd[:, None] + 1e-300)[:1]:
        raise InputError(
            f"{what} is not positive semidefinite: a combination of rows, with row {row}, has a negative variance."
        )
    return matrix
