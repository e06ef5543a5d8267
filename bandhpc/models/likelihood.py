"""ln N(y; mu(theta), W + V + Sigma(theta)) for any predictor and any errors."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from math import ceil

import numpy as np

from bandhpc.core.arrays import Booleans, Floats
from bandhpc.core.covariance import Covariance, Dense, Lazy
from bandhpc.core.errors import UnfactoredError
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.predictor import describe_point
from bandhpc.core.prior import Prior
from bandhpc.core.terms import Parts, Points, Term, nominal, total
from bandhpc.emulation.emulator import Emulator
from bandhpc.emulation.latent import Matched
from bandhpc.models.evaluation import where_predicted
from bandhpc.models.gp_discrepancy import MarkovTerm
from bandhpc.models.model import naming_failures
from bandhpc.models.observer import Observer
from bandhpc.parallel.team import current_team
from bandhpc.solvers.structured import HELD_BYTES, LARGEST_BATCHED, BadCovarianceError, Solver

ENTRIES_AT_ONCE = 2**22
CACHED_ENTRIES = 2**16  # larger arrays come fresh from the system, which costs more than the sums
LEAST_ROWS = 16
LARGEST_STORED = 4000  # rows of a constant part that is kept beside the factors, and not built anew for each
PROBES = 16
ROWS_A_MARKOV_COLUMN = 4  # with more columns than that allows, they are better summed into a dense matrix


class GeneralLikelihood:
    """(B, parameters) -> (B,), with NaN where the predictor failed and was allowed to.

    `prior` has the model's parameters first, and then those that the terms sample.
    """

    def __init__(self, observer: Observer, terms: Sequence[Term], prior: Prior) -> None:
        self._observer, self._prior, self._size = observer, prior, len(observer.data)
        self._varying = [term for term in terms if not term.constant]
        self._constant = nominal((term for term in terms if term.constant), observer.data.y)
        self._dense_terms = any(term.dense for term in terms)
        self._markov_terms = [isinstance(term, MarkovTerm) for term in terms if term.dense] == [True]
        predictor = observer.model.predictor
        self._transformed = isinstance(predictor, Emulator) and not predictor.transforms.linear
        self._emulated = isinstance(predictor, Emulator) and not self._transformed  # so that R is constant
        if self._emulated and (span := observer.model.span(observer.data)):
            self._constant += Parts(columns=(span.dropped.T,))
            self._dense_terms = True
        self._first_order = takes_first_order(observer, terms)
        self.solver = Solver(self._size)
        self.dense_predictor = False  # whether its own errors are
        self.dear: Booleans = np.zeros(len(prior), dtype=bool)  # the parameters that change what is factored
        self.dense = False
        self._markov = False  # whether the dense part is factored in O(n), so that no parameter is dear

    @property
    def _own(self) -> int:
        return len(self._observer.model.prior)

    def probe(self, *, always: bool) -> tuple[bool, bool]:
        """Whether the predictor has errors, and dense ones, for `prepare`. With few data it makes no difference."""
        if self._emulated or (self._size <= LARGEST_BATCHED and not always):
            return False, False
        if self._transformed:
            return True, False
        z = self._prior.draw_scores(PROBES, np.random.default_rng(0))[:, None]
        predictions = (self._observer.predict(self._prior.theta(each)[:, : self._own]) for each in z)
        found = next((each.structure for each in predictions if not np.isnan(each.mean).any()), None)
        return found is not None, isinstance(found, Dense | Lazy)

    def prepare(self, own_errors: tuple[bool, bool], distribute: Callable[[], bool]) -> None:
        """`distribute` says whether ranks share each matrix. It may go by `dense` and `dear`."""
        has_errors, self.dense_predictor = own_errors
        self.dense = self._dense_terms or self.dense_predictor
        factored = [term for term in self._varying if not term.low_rank]
        dear = np.isin(self._prior.names, [name for term in factored for name in term.prior])
        dear[: self._own] = has_errors or any(term.uses_theta for term in factored)
        few_columns = ROWS_A_MARKOV_COLUMN * sum(map(len, self._constant.columns)) <= self._size
        markov = self._markov_terms and few_columns and not (self.dense_predictor or self._transformed)
        self.dear = dear & (not markov)  # which `distribute` looks at
        self.solver.distributed = distributed = distribute()
        self._markov = markov and not distributed
        self.dear = dear & (not self._markov)
        reused = self.dear.any() and not self.dear.all() and not distributed
        self.solver.held = max(HELD_BYTES // (8 * self._size**2), 1) if reused else 1
        constant = self._constant
        if self.dense and not self._markov and (constant.blocks or constant.columns):
            constant = constant.without_columns()
            if self.dear.any() and self._size <= LARGEST_STORED and not distributed:
                constant = Parts.of(constant.whole(self._size))
        self._constant = constant

    def __call__(self, point: Floats) -> Floats:
        whole = self.dense and (self._size <= LARGEST_BATCHED or self.dear[: self._own].any())
        rows = max(ENTRIES_AT_ONCE // (self._size * (self._size if whole else 16)), 1)
        if not self.dense or self._markov:
            rows = min(rows, max(CACHED_ENTRIES // self._size, LEAST_ROWS))
        if len(point) <= rows:
            return self._evaluate(point)
        return np.concatenate(
            [self._evaluate(part) for part in np.array_split(point, ceil(len(point) / rows))]
        )

    def covariance_at(
        self, point: Floats, prediction: Gaussian, *, exact: bool = True
    ) -> tuple[Parts, Floats]:
        """W + V + Sigma at these points, and their keys for the solver."""
        structure, parts = prediction.structure, self._constant
        if self._emulated:  # its R is in the constant part
            parts += Parts(columns=(_of_components(structure),))
        elif isinstance(structure, Matched) and not exact:
            parts += structure.latent.first_order()
        elif structure is not None:
            parts += Parts.of(structure)
        if self._varying:
            with naming_failures(self._observer.model.label, self._observer.model.prior.names):
                parts = total(self._varying, self.points(point, prediction), parts)
        shared = (structure is None or self._emulated) and not self._markov
        return parts, point[:, self.dear] if shared else point

    def points(self, point: Floats, prediction: Gaussian) -> Points:
        sampled = dict(zip(self._prior.names[self._own :], point[:, self._own :].T, strict=True))
        return Points(point[:, : self._own], sampled, prediction.mean)

    @contextmanager
    def naming_bad_covariances(self, point: Floats) -> Iterator[None]:
        try:
            yield
        except BadCovarianceError as error:
            place = describe_point(point[error.point], self._prior.names)
            raise UnfactoredError(
                f"W + Sigma(theta) of {self._observer.model.label} at {place}: {error}"
            ) from error.__cause__

    def _evaluate(self, point: Floats) -> Floats:
        return where_predicted(self._log_density, point, self._predict(point[:, : self._own]))

    def _predict(self, theta: Floats) -> Gaussian:
        if not self.solver.distributed or (team := current_team()) is None:
            return self._observer.predict(theta)
        # The ranks that share a matrix must never part ways, even if their own calls differ in the last bit.
        prediction = team.group.together(partial(self._observer.predict, theta))
        return Gaussian.structured(team.group.share(prediction.mean)[0], prediction.structure)

    def _log_density(self, point: Floats, prediction: Gaussian) -> Floats:
        parts, keys = self.covariance_at(point, prediction, exact=not self._first_order)
        # A residual of 1e200 is ln L = -inf.
        with self.naming_bad_covariances(point), np.errstate(over="ignore"):
            return self.solver.log_density(self._observer.data.y - prediction.mean, parts, keys)


def takes_first_order(observer: Observer, terms: Sequence[Term]) -> bool:
    """Whether the correlations of transformed outputs are cut short. That is done only to spare a large factor."""
    predictor = observer.model.predictor
    spared = len(observer.data) > LARGEST_BATCHED and not any(term.dense for term in terms)
    return spared and isinstance(predictor, Emulator) and not predictor.transforms.linear


def _of_components(structure: Covariance | None) -> Floats:
    """The columns of an emulator's covariance that vary with theta."""
    return (
        structure.latent.of_components if isinstance(structure, Matched) else Parts.of(structure).columns[0]
    )
