"""What is to be sampled, whether it came as a model with data or as a bare likelihood."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bandhpc.calibration.own_moves import checked_moves
from bandhpc.calibration.prior_target import under_prior
from bandhpc.calibration.usable_runs import classifier_warnings, failure_warnings
from bandhpc.core.arrays import Floats, Integers
from bandhpc.core.errors import InputError
from bandhpc.core.prior import Prior
from bandhpc.emulation.emulator import Emulator
from bandhpc.models.emulated import EmulatedLikelihood, review
from bandhpc.models.evaluation import checked_log_likelihoods
from bandhpc.models.observer import Observer
from bandhpc.models.posterior import Posterior
from bandhpc.parallel.team import Team
from bandhpc.refinement.record import Refinement
from bandhpc.refinement.stage import effect_of_strays
from bandhpc.sampling.target import PLAIN_PIECE, Target

MOST_PARAMETERS = 500


@dataclass(frozen=True)
class Problem:
    name: str
    prior: Prior
    target: Target
    posterior: Posterior | None = None
    refinement: Refinement | None = None  # that made the posterior's emulator
    remark: str | None = None

    @classmethod
    def of_posterior(cls, posterior: Posterior, team: Team) -> Problem:
        """Collective."""
        check_size(posterior.prior)
        with posterior.on(team):
            target = under_prior(posterior.target(), posterior.prior)
        return cls(posterior.model.name, posterior.prior, target, posterior)

    @classmethod
    def ruled_out(cls, name: str, reason: str) -> Problem:
        return cls(name, Prior({}), Target(0, lambda z: np.full(len(z), -np.inf)), remark=reason)

    @classmethod
    def of_function(
        cls, function: Callable[[Floats], Any], prior: Prior, *, vectorized: bool, name: str | None = None
    ) -> Problem:
        if not callable(function):
            raise InputError(f"log_likelihood: expected a function of theta, but found {function!r}.")

        subject = f'log likelihood of "{name}"' if name else "log likelihood"
        hint = " If it takes one theta at a time, pass vectorized=False." * vectorized

        def checked(theta: Floats) -> Floats:
            def at(rows: Integers) -> Any:
                return function(theta[rows] if vectorized else theta[rows][0])

            return checked_log_likelihoods(at, theta, prior.names, subject, hint)

        def log_likelihood(z: Floats) -> Floats:
            theta = prior.theta(z)
            return checked(theta) if vectorized else np.concatenate(list(map(checked, theta[:, None])))

        check_size(prior)
        target = Target(len(prior), log_likelihood, piece=None if vectorized else PLAIN_PIECE)
        return cls(name or "likelihood", prior, under_prior(target, prior))

    @property
    def rejects_failures(self) -> bool:
        """Whether a simulator's failed call counts as zero likelihood."""
        predictors = (observer.model.predictor for observer, _ in self._parts())
        return any(getattr(each, "on_failure", "") == "reject" for each in predictors)

    def with_moves(self, moves: Sequence[object]) -> Problem:
        return replace(self, target=replace(self.target, moves=checked_moves(moves, self.prior)))

    def scores(self, sampled: Floats) -> Floats:
        """The parameters' scores at points (..., p) of the sampler."""
        return self.prior.copula.correlated(sampled)

    def trial_points(self) -> Floats:
        """In the prior's bulk. A batch that is not square shows a function that takes its rows for parameters."""
        prior, rng = self.prior, np.random.default_rng(0)
        count = 1 if self.target.piece else len(prior) + 1
        if prior.has_factor:
            return prior.copula.independent(prior.draw_scores(count, rng))
        return rng.uniform(-1, 1, (count, len(prior)))

    @cached_property
    def fingerprint(self) -> dict[str, Any]:
        """The parts that can be told from their contents. User code is checked by calling it."""
        discrepancy = self.posterior and self.posterior.discrepancy
        return {
            "parameters": list(self.prior.names),
            "prior": self.prior.fingerprint(),
            "data": self.posterior and self.posterior.data.fingerprint(),
            "table or mixture": self.posterior and self.posterior.model.description(),
            "discrepancy": discrepancy and discrepancy.fingerprint,
            "emulator": " ".join(emulator.fit.fingerprint for emulator, *_ in self._emulators()) or None,
        }

    def review(self, theta: Floats) -> tuple[list[str], list[str]]:
        """For a posterior with draws theta (n, p): why the model cannot bear it, and lesser warnings."""
        flaws: list[str] = []
        warnings = [self.remark] if self.remark else []
        if self.prior.classified:
            warnings += classifier_warnings(self.prior, theta)
        for emulator, observer, own_theta in self._emulators():
            found, bearable = review(observer, emulator, own_theta(theta))
            owner = "" if observer.model.name == self.name else f"{observer.model.name}: "
            (warnings if bearable else flaws).extend(owner + each for each in found)
            if not self.refinement and not set(observer.model.prior.names) & set(self.prior.classified):
                among = _among_failures(emulator, own_theta(theta)[:, observer.model.columns])
                warnings += [owner + each for each in among]
        if self.refinement and self.posterior and isinstance(self.posterior.likelihood, EmulatedLikelihood):
            faults = self.refinement.shortfalls(effect_of_strays(self.posterior.likelihood, theta))
            return faults + flaws, self.refinement.cautions() + warnings
        return flaws, warnings

    def _parts(self) -> Sequence[tuple[Observer, Callable[[Floats], Floats]]]:
        return self.posterior.model.parts(self.posterior.observer) if self.posterior else []

    def _emulators(self) -> list[tuple[Emulator, Observer, Callable[[Floats], Floats]]]:
        return [
            (each, *part) for part in self._parts() if isinstance(each := part[0].model.predictor, Emulator)
        ]


def _among_failures(emulator: Emulator, theta: Floats) -> list[str]:
    fit = emulator.fit
    return failure_warnings(fit.points, fit.failed, fit.box.points(theta))


def check_size(prior: Prior) -> None:
    if len(prior) > MOST_PARAMETERS:
        raise InputError(f"The prior has {len(prior)} parameters, but the limit is {MOST_PARAMETERS}.")
