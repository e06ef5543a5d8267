"""What is to be sampled, whether it came as a model with data or as a bare likelihood."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bandhpc.core.arrays import Floats, as_floats
from bandhpc.core.errors import InputError
from bandhpc.core.predictor import FailedCallError
from bandhpc.core.prior import Prior
from bandhpc.emulation.emulator import Emulator
from bandhpc.models.emulated import EmulatedLikelihood, review
from bandhpc.models.model import naming_failures
from bandhpc.models.posterior import Posterior
from bandhpc.refinement.record import Refinement
from bandhpc.refinement.stage import effect_of_strays
from bandhpc.sampling.target import Target


@dataclass(frozen=True)
class Problem:
    name: str
    prior: Prior
    log_likelihood: Callable[[Floats], Floats]  # of theta
    posterior: Posterior | None = None
    refinement: Refinement | None = None  # that made the posterior's emulator

    @classmethod
    def of_posterior(cls, posterior: Posterior) -> "Problem":
        return cls(posterior.model.name, posterior.prior, posterior.log_likelihood, posterior)

    @classmethod
    def of_function(cls, function: Callable[[Floats], Any], prior: Prior, *, vectorized: bool) -> "Problem":
        if not callable(function):
            raise InputError(f"log_likelihood: expected a function of theta, but found {function!r}.")

        def log_likelihood(theta: Floats) -> Floats:
            with naming_failures("the log likelihood", prior.names):
                if vectorized:
                    return _checked_call(function, theta, theta)
                return np.concatenate([_checked_call(function, point, point[None]) for point in theta])

        return cls("likelihood", prior, log_likelihood)

    def target(self) -> Target:
        if self.posterior:
            return self.posterior.target()
        return Target(len(self.prior), lambda z: self.log_likelihood(self.prior.theta(z)))

    def fingerprint(self) -> dict[str, Any]:
        """The parts that can be told from their contents. User code is checked by calling it."""
        predictor = self.posterior and self.posterior.model.predictor
        discrepancy = self.posterior and self.posterior.discrepancy
        return {
            "parameters": list(self.prior.names),
            "prior": self.prior.fingerprint(),
            "data": self.posterior and self.posterior.data.fingerprint(),
            "discrepancy": discrepancy and discrepancy.fingerprint,
            "emulator": predictor.fit.fingerprint if isinstance(predictor, Emulator) else None,
        }

    def review(self, theta: Floats) -> tuple[list[str], bool]:
        """Warnings about a posterior with draws theta (n, p), and whether the model can bear it."""
        if self.posterior and isinstance(emulator := self.posterior.model.predictor, Emulator):
            warnings, bearable = review(self.posterior.observer, emulator, theta)
            likelihood = self.posterior.likelihood
            if self.refinement is None or not isinstance(likelihood, EmulatedLikelihood):
                return warnings, bearable
            faults = self.refinement.shortfalls(effect_of_strays(likelihood, theta))
            return faults + self.refinement.cautions() + warnings, bearable and not faults
        return [], True


def _checked_call(function: Callable[[Floats], Any], argument: Floats, theta: Floats) -> Floats:
    """The values (B,) at points theta (B, p), which `function` takes as `argument`."""
    hint = " If it takes one theta at a time, pass vectorized=False." if argument.ndim == 2 else ""
    try:
        output = function(argument.copy())
    except Exception as error:
        if len(theta) > 1:
            for point in theta:  # to find the one at fault
                _checked_call(function, point[None], point[None])
        raise FailedCallError(theta[0], f"raised {error!r}", hint=hint) from error
    values = as_floats(output, "its value")
    if values.size != len(theta):
        raise InputError(
            f"expected a value for each of {len(theta)} points, but found shape {values.shape}.{hint}"
        )
    values = values.reshape(-1)
    for row in np.flatnonzero(~(values < np.inf))[:1]:
        raise FailedCallError(theta[row], f"returned {values[row]}", hint=" Return -inf where it is zero.")
    return values
