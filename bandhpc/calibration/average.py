"""What a calibration of several models finds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import exp, log
from typing import Any

import numpy as np

from bandhpc.calibration.finding import Finding, finding_lines
from bandhpc.calibration.prediction import Prediction, averaged
from bandhpc.calibration.result import Derived, Result
from bandhpc.calibration.summaries import from_logarithm, table_lines, verdict_lines
from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.core.names import positions, quoted
from bandhpc.sampling.evidence import Estimate
from bandhpc.sampling.odds import Jumps, Probabilities
from bandhpc.sampling.plan import Purpose, stream
from bandhpc.sampling.standing import MAJOR

LEAST_PROBABILITY = 1e-9  # that takes part in a prediction
DERIVED_DRAWS = 10_000


@dataclass(frozen=True, repr=False)
class Average:
    """Equal on every rank. Check `converged` and `warnings` before you use it."""

    models: dict[str, Result]
    prior_weights: list[float]
    converged: bool
    warnings: list[str]
    jumps: Jumps | None  # unless fewer than two models are possible
    calls: int
    settings: dict[str, Any]
    fingerprint: dict[str, Any]
    versions: dict[str, str] = field(default_factory=dict)
    seconds: dict[str, list[float]] = field(default_factory=dict)  # of each rank, by activity
    checks: dict[str, Finding] = field(default_factory=dict)  # its derived bands; the models hold their own

    @property
    def log_model_probabilities(self) -> dict[str, float]:
        return self._named(self._probabilities.logs)

    @property
    def log_model_probability_errors(self) -> dict[str, float]:
        """Monte Carlo standard errors of the logarithms, which are the probabilities' relative errors."""
        return self._named(self._probabilities.log_errors)

    @property
    def model_probabilities(self) -> dict[str, float]:
        return {name: exp(value) for name, value in self.log_model_probabilities.items()}

    @property
    def model_probability_errors(self) -> dict[str, float]:
        errors = self.log_model_probability_errors
        return {name: value * errors[name] for name, value in self.model_probabilities.items()}

    @property
    def log_evidence(self) -> float:
        """Of all the models together, under their prior weights."""
        return self._probabilities.evidence.value

    @property
    def log_evidence_error(self) -> float:
        return self._probabilities.evidence.error

    @property
    def seed(self) -> int:
        return int(self.settings["seed"])

    @property
    def likelihood_notes(self) -> list[str]:
        """A sentence for each likelihood that is not the Gaussian one."""
        users: dict[str, list[str]] = {}
        for each in (each for each in self.models.values() if "likelihood" in each.settings):
            users.setdefault(each.settings["likelihood"], []).append(each.name)
        return [f"The likelihood of {quoted(names)} is {likelihood}." for likelihood, names in users.items()]

    @property
    def predictions(self) -> Prediction | None:
        """Averaged, at the data's points."""
        parts = {name: own for name in self.contributing() if (own := self.models[name].predictions)}
        if len(parts) < len(self.contributing()):
            return None
        return self.combined(parts, max(len(each.draws) for each in parts.values()))

    def derived(self, function: Derived | Mapping[str, Derived]) -> Prediction:
        """The average of a quantity that each model derives from its parameters, as in `Result.derived`.

        Give one function for all models, or a dictionary with one for each.
        """
        functions = function if isinstance(function, Mapping) else dict.fromkeys(self.models, function)
        positions(list(functions), list(self.models), wanted_by="the functions", offered_by="the result")
        positions(self.contributing(), list(functions), wanted_by="the result", offered_by="the functions")
        parts = {name: self.models[name].derived(functions[name]) for name in self.contributing()}
        shapes = {name: each.mean.shape for name, each in parts.items()}
        if len(set(shapes.values())) > 1:
            raise InputError(f"derived: every model must give one shape, but found {shapes}.")
        return self.combined(parts, DERIVED_DRAWS)

    def contributing(self) -> list[str]:
        """The models that are probable enough to change a prediction."""
        return [name for name, value in self.model_probabilities.items() if value > LEAST_PROBABILITY]

    def probable(self) -> dict[str, Result]:
        """The models that were sampled for their draws too, from the most probable down."""
        chances = self.model_probabilities
        ordered = sorted(chances, key=lambda name: -chances[name])
        return {name: self.models[name] for name in ordered if chances[name] > MAJOR}

    def combined(self, parts: Mapping[str, Prediction], draws: int) -> Prediction:
        """The average of these models' predictions, by their probabilities."""
        shares = np.array([self.model_probabilities[name] for name in parts])
        return averaged(list(parts.values()), shares, draws, stream(self.seed, Purpose.PREDICT))

    def __repr__(self) -> str:
        state = "converged" if self.converged else "NOT converged"
        return f"<Average of {len(self.models)} models: {state}, {len(self.warnings)} warnings>"

    def summary(self) -> str:
        """The verdict, a table of the models, and the posterior of each probable one, as text."""
        posteriors = [own for own in self.probable().values() if own.draws or own.checks]
        return "\n".join(
            [
                *verdict_lines(f"Average of {len(self.models)} models", self.converged, self.warnings),
                *table_lines(self.model_rows()),
                "",
                *(line for own in posteriors for line in _model_lines(own)),
                *finding_lines(self.checks),
                *self.likelihood_notes,
                f"ln Z = {self.log_evidence:.3f} +- {self.log_evidence_error:.3f} for the average",
                f"{self.calls} likelihood calls, seed {self.seed}",
            ]
        )

    def model_rows(self) -> list[list[str]]:
        logs = self._probabilities.logs
        errors = self._probabilities.log_errors
        results = list(self.models.values())
        rows = [["model", "prior", "probability", "+-", "ln Z", "+-", "by jumps", "+-", "calls"]]
        order = np.argsort(-logs, kind="stable").tolist()
        for index in order:
            own, jumped = results[index], ["", ""]
            if self.jumps and index != self.jumps.best and np.isfinite(self.jumps.errors[index]):
                value = results[self.jumps.best].log_evidence + self.jumps.log_bayes_factors[index]
                jumped = [f"{value:.3f}", f"{self.jumps.errors[index]:.3f}"]
            error = logs[index] + log(errors[index]) if errors[index] > 0 else -np.inf
            probabilities = [from_logarithm(logs[index], 4), from_logarithm(error, 2)]
            evidence = [f"{own.log_evidence:.3f}", f"{own.log_evidence_error:.3f}"]
            prior = f"{self.prior_weights[index] / sum(self.prior_weights):.3g}"
            rows.append([own.name, prior, *probabilities, *evidence, *jumped, str(own.calls)])
        return rows

    @property
    def _probabilities(self) -> Probabilities:
        evidences = [Estimate(each.log_evidence, each.log_evidence_error) for each in self.models.values()]
        return Probabilities.of(evidences, np.array(self.prior_weights))

    def _named(self, values: Floats) -> dict[str, float]:
        return dict(zip(self.models, values.tolist(), strict=True))


def _model_lines(own: Result) -> list[str]:
    table = table_lines(own.parameter_rows()) if own.draws else ()
    return [f"{own.name}:", *table, *finding_lines(own.checks), ""]
