"""A model confronted with data."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.core.arrays import Floats, as_points, digest, whole_number
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError, RuledOutError
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.terms import total
from bandhpc.models.emulated import EmulatedLikelihood
from bandhpc.models.evaluation import sparing_far_tails
from bandhpc.models.gp_discrepancy import GPDiscrepancy
from bandhpc.models.likelihood import PROBES, GeneralLikelihood
from bandhpc.models.model import Model, naming_failures
from bandhpc.models.observer import Observer
from bandhpc.models.span import Span
from bandhpc.parallel.launch import Communicator
from bandhpc.parallel.memory import bytes_a_rank
from bandhpc.parallel.team import Team, open_team
from bandhpc.sampling.target import PLAIN_PIECE, SLOW_PIECE, Dear, Target
from bandhpc.simulation.base import BaseSimulator
from bandhpc.simulation.simulator import Simulator
from bandhpc.solvers.distributed import petsc_is_installed
from bandhpc.solvers.sharing import ranks_a_matrix
from bandhpc.solvers.structured import LARGEST_BATCHED

LEAST_DEAR_SIZE = LARGEST_BATCHED + 1
ROWS_A_CHEAP_MOVE = 200

logger = logging.getLogger(__name__)


class Law(Protocol):
    """A likelihood that is no Gaussian."""

    def __call__(self, points: Floats) -> Floats: ...

    def truth(
        self, points: Floats, x: Floats | None, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Floats]:
        """The mean and variance (B, n) of the truth, and a draw."""
        ...


class Posterior:
    """The densities of a calibration, for any sampler. Points are (B, p), in the order of `parameters`: the
    model's, and then those that are sampled for the errors.

    With `comm`, `log_likelihood` is collective, and spreads its points over the ranks. `matrix_ranks` of them
    share each dense covariance; by default as few as can hold it.
    """

    def __init__(
        self, model: Model, data: Data, *, comm: Communicator | None = None, matrix_ranks: int | None = None
    ) -> None:
        if not isinstance(model, Model):
            raise InputError(f"model: expected Model(predictor, prior), but found {type(model).__name__}.")
        if not isinstance(data, Data):
            raise InputError(f"data: expected Data(y, sd=...), but found {type(data).__name__}.")
        model = model.facing(data)
        self.model, self.data, self.observer, self._comm = model, data, Observer(model, data), comm
        self.matrix_ranks = (
            None if matrix_ranks is None else whole_number(matrix_ranks, "matrix_ranks", least=1)
        )
        self.discrepancy = model.discrepancy.term(self.observer) if model.discrepancy else None
        self._terms = [*data.terms, *([self.discrepancy] if self.discrepancy else [])]
        self.prior = model.prior
        for term in self._terms:
            self.prior = self.prior.extended(term.prior)
        if model.likelihood:
            self.prior = self.prior.extended(model.likelihood.prior)
        self.parameters = self.prior.names
        self.general = GeneralLikelihood(self.observer, self._terms, self.prior)
        self.law = model.own_law(self)
        self.likelihood: Callable[[Floats], Floats] = self.law or self.general
        self._ready = False
        self._refuse_infinite_errors()

    def log_prior(self, theta: ArrayLike) -> Floats:
        """(B, p) -> (B,), normalised."""
        return self.prior.log_density(as_points(theta, len(self.parameters)))

    def log_likelihood(self, theta: ArrayLike) -> Floats:
        """(B, p) -> (B,): ln N(y; mu(theta), W + V + Sigma(theta)), with every constant."""
        if self._comm is None and self._ready:
            return np.fmax(self.likelihood(as_points(theta, len(self.parameters))), -np.inf)
        with open_team(self._comm) as team, self.on(team):
            points = as_points(theta, len(self.parameters))
            team.require_same({"theta": digest(points)})
            values: Floats = np.concatenate(
                team.map(self.likelihood, np.array_split(points, min(team.group.count, len(points))))
            )
            return np.fmax(values, -np.inf)

    @contextmanager
    def on(self, team: Team) -> Iterator[None]:
        """Within the block the team works in the groups that an evaluation needs. Collective."""
        if not self._ready:
            self._plan(team)
        with team.in_groups(self._ranks):
            yield

    def target(self) -> Target:
        """Once it has been `on` a team."""
        predictors = [observer.model.predictor for observer, _ in self.model.parts(self.observer)]
        single = [each for each in predictors if isinstance(each, BaseSimulator) and not each.vectorized]
        target = (
            self.likelihood.target() if isinstance(self.likelihood, EmulatedLikelihood) else self._target()
        )
        slow = self.general.solver.distributed or any(
            each.ranks or not isinstance(each, Simulator) for each in single
        )
        return replace(
            target,
            ranks=self._ranks,
            piece=SLOW_PIECE if slow else PLAIN_PIECE if single or target.dear else None,
            last_failure=lambda: max(getattr(each, "last_rejection", "") for each in predictors),
        )

    @property
    def _ranks(self) -> int | None:
        return self.matrix_ranks if self.general.solver.distributed else self.model.ranks

    def _refuse_infinite_errors(self) -> None:
        """Those that are infinite whatever theta is. Elsewhere the likelihood is zero where they are."""
        if not self.discrepancy or isinstance(self.model.discrepancy, GPDiscrepancy):
            return
        infinite = np.ones(len(self.data), dtype=bool)
        for z in self.prior.draw_scores(PROBES, np.random.default_rng(0))[:, None]:
            points = self.general.points(self.prior.theta(z), Gaussian(self.data.y[None]))
            with naming_failures(self.model.label, self.model.prior.names):
                infinite &= np.isinf(self.discrepancy.parts(points).variances_at(0, len(infinite)))
            if not infinite.any():
                return
        raise RuledOutError(
            f"{self.model.label} has an infinite discrepancy at {self.data.describe(int(infinite.argmax()))}, so the "
            "evidence of this model is zero. Only mix can use its other points."
        )

    def _target(self) -> Target:
        general, size, span, dear, force = self.general, len(self.data), self._span, None, None
        landmarks = span.runs_in_z(self.prior) if span else None
        # Normalisations taken of the data, and typical weights and errors, give a force that is near enough.
        stated = not any(term.prior for term in self._terms) and (
            not general.dear.any() or (span and not span.exact)
        )
        if span and stated and not self.law and not general.solver.distributed:
            force = self._projected(span).force
        if general.dense and general.dear.any() and size >= LEAST_DEAR_SIZE:
            dear = Dear(
                general.dear,
                general.solver.held,
                0 if general.dear.all() else min(round(size / ROWS_A_CHEAP_MOVE), 12),
            )
        log_likelihood = partial(sparing_far_tails, lambda z: self.likelihood(self.prior.theta(z)))
        return Target(len(self.prior), log_likelihood, force, landmarks, dear)

    def _plan(self, team: Team) -> None:
        general, size = self.general, len(self.data)
        team.require_same(
            {"ranks": self.model.ranks, "matrix_ranks": self.matrix_ranks, "the number of data": size}
        )
        if self.law:
            self._ready = True
            return
        with team.in_groups(self.model.ranks):
            (own_errors,) = team.map(lambda _: general.probe(always=self.matrix_ranks is not None), [None])
        projected = self._span is not None and self._span.exact and all(term.constant for term in self._terms)
        general.prepare(own_errors, lambda: self._distribute(team, projected=projected))
        if self._span and projected and not general.solver.distributed:
            self.likelihood = self._projected(self._span)
        self._ready = True

    def _distribute(self, team: Team, *, projected: bool) -> bool:
        if self.general.dense and (not projected or any(term.correlated for term in self._terms)):
            self._share_matrices(team)
        elif (self.matrix_ranks or 1) > 1:
            raise InputError(
                f"matrix_ranks is {self.matrix_ranks}, but this problem has no dense covariance to share."
            )
        return (self.matrix_ranks or 1) > 1

    @cached_property
    def _span(self) -> Span | None:
        span = self.model.span(self.data)
        return span if span and span.sources else None

    def _projected(self, span: Span) -> EmulatedLikelihood:
        middle = self.general.points(
            self.prior.theta(np.zeros((1, len(self.prior)))), Gaussian(self.data.y[None])
        )
        errors = total(self._terms, middle).whole(len(self.data))
        return EmulatedLikelihood(self.prior, span, self.data, errors=errors)

    def _share_matrices(self, team: Team) -> None:
        size, simulators = len(self.data), self.model.ranks
        has_petsc = all(team.allgather(petsc_is_installed()))
        varies = bool(self.general.dear.any()) and simulators is None
        ranks = ranks_a_matrix(
            size, team.size, bytes_a_rank(team), wanted=self.matrix_ranks, has_petsc=has_petsc, varies=varies
        )
        if ranks > 1 and simulators is not None:
            if simulators < ranks or self.matrix_ranks not in (None, simulators):
                raise InputError(
                    f"The covariance needs {ranks} ranks and the simulator takes {simulators}, but one group does "
                    "both. Give the simulator as many."
                )
            ranks = simulators
        self.matrix_ranks = ranks
        if size >= LEAST_DEAR_SIZE or ranks > 1:
            logger.info("Each covariance of %d rows is factored with matrix_ranks=%d", size, ranks)
