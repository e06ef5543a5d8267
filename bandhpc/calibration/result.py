"""What a calibration finds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.calibration.backdrop import Backdrop
from bandhpc.calibration.finding import Finding, finding_lines
from bandhpc.calibration.prediction import Band, Prediction
from bandhpc.calibration.summaries import rounded, table_lines, verdict_lines
from bandhpc.core.arrays import Floats, as_floats
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names
from bandhpc.core.predictor import describe_point
from bandhpc.refinement.record import Refinement
from bandhpc.sampling.verdict import Diagnostics

Derived = Callable[[dict[str, Floats]], ArrayLike]


@dataclass(frozen=True, repr=False)
class Result:
    """Equal on every rank. Check `converged` and `warnings` before you use the draws."""

    name: str
    draws: dict[str, Floats]  # (chain, draw) for each parameter
    log_likelihood: Floats  # (chain, draw)
    converged: bool
    warnings: list[str]
    diagnostics: Diagnostics
    calls: int  # of the likelihood, tuning included
    failed_calls: int
    settings: dict[str, Any]
    fingerprint: dict[str, Any]
    backdrop: Backdrop  # for figures
    predictions: Prediction | None = None  # at the data's x
    refinement: Refinement | None = None  # from `refine`
    information: dict[str, float] = field(default_factory=dict)  # gained about each parameter, in bits
    seconds: dict[str, list[float]] = field(default_factory=dict)  # of each rank, by activity
    versions: dict[str, str] = field(default_factory=dict)
    normalisation_error: float = 0.0  # of ln of the prior's; NaN if that is not normalised
    checks: dict[str, Finding] = field(default_factory=dict)  # from a study, or `with_checks`

    @property
    def parameters(self) -> Names:
        return tuple(self.draws)

    @property
    def theta(self) -> Floats:
        """All draws as (chain x draw, p)."""
        return np.column_stack([np.zeros((self.log_likelihood.size, 0)), *map(np.ravel, self.draws.values())])

    @property
    def seed(self) -> int:
        return int(self.settings["seed"])

    @property
    def log_evidence(self) -> float:
        """NaN if the prior is not normalised."""
        return np.nan if np.isnan(self.normalisation_error) else self.diagnostics.evidence.value

    @property
    def log_evidence_error(self) -> float:
        """One standard error, from Monte Carlo noise in the sampler and in the prior's normalisation."""
        return float(np.sqrt(self.diagnostics.evidence.error**2 + self.normalisation_error**2))

    @property
    def no_evidence(self) -> str | None:
        """Why there is no ln Z, where that is no fault of the run."""
        if np.isnan(self.normalisation_error):
            return "There is no ln Z, since the prior is not normalised."
        return (
            "The method gives no ln Z."
            if "drawn_by" in self.settings and np.isnan(self.log_evidence)
            else None
        )

    @property
    def likelihood_notes(self) -> list[str]:
        """A sentence that names the likelihood, unless that is the Gaussian one."""
        return [f"The likelihood is {self.settings['likelihood']}."] if "likelihood" in self.settings else []

    @property
    def ess(self) -> dict[str, float]:
        """Each parameter's bulk effective sample size."""
        return dict(zip(self.draws, self.diagnostics.bulk_ess.tolist(), strict=True))

    @property
    def r_hat(self) -> dict[str, float]:
        return dict(zip(self.draws, self.diagnostics.r_hat.tolist(), strict=True))

    @property
    def weights(self) -> dict[str, Band] | None:
        """For a mixture, each model's weight at the data's points."""
        return self.predictions.weights if self.predictions else None

    def derived(self, function: Derived) -> Prediction:
        """The posterior of a quantity. `function` maps each name's draws (N,) to values (N,), or (N, q)."""
        what = f'the derived quantity of "{self.name}"'
        return derived_from(self.draws, self.log_likelihood.size, function, what)

    def __repr__(self) -> str:
        state = "converged" if self.converged else "NOT converged"
        return (
            f'<Result of "{self.name}": {state}, {len(self.draws)} parameters, {len(self.warnings)} warnings>'
        )

    def summary(self) -> str:
        """The verdict, a table of the parameters, and the evidence, as text."""
        found, (chains, length) = self.diagnostics, self.log_likelihood.shape
        lines = verdict_lines(self.name, self.converged, self.warnings)
        if self.draws:
            lines += [*table_lines(self.parameter_rows()), ""]
        if self.weights:
            rows = [
                [name, *(f"{each:.3f}" for each in (band.mean.min(), band.mean.mean(), band.mean.max()))]
                for name, band in self.weights.items()
            ]
            lines += [*table_lines([["weight over the data", "least", "mean", "most"], *rows]), ""]
        if self.checks:
            lines += [*finding_lines(self.checks), ""]
        lines += self.likelihood_notes
        lines.append(self.no_evidence or f"ln Z = {self.log_evidence:.3f} +- {self.log_evidence_error:.3f}")
        if "drawn_by" in self.settings:
            lines.append(f"{chains} chains of {length} draws, seed {self.seed}")
        elif self.draws:
            lines.append(
                f"{chains} chains of {length} draws, {len(found.betas)} rungs, {found.round_trips} round trips, "
                f"{self.calls} likelihood calls, seed {self.seed}"
            )
        return "\n".join(lines + ([str(self.refinement)] if self.refinement else []))

    def parameter_rows(self) -> list[list[str]]:
        found = self.diagnostics
        rows = [["parameter", "mean", "sd", "5%", "50%", "95%", "bulk ESS", "tail ESS", "R-hat"]]
        for (name, draws), bulk, tail, r_hat in zip(
            self.draws.items(), found.bulk_ess, found.tail_ess, found.r_hat, strict=True
        ):
            numbers = (draws.mean(), draws.std(), *np.quantile(draws, [0.05, 0.5, 0.95]))
            resolution = min(draws.std(), numbers[-1] - numbers[-3])
            shown = (rounded(number, resolution) for number in numbers)
            rows.append([name, *shown, f"{bulk:.0f}", f"{tail:.0f}", f"{r_hat:.3f}"])
        return rows


def derived_from(draws: dict[str, Floats], count: int, function: Derived, what: str) -> Prediction:
    """`function` of `count` draws of each parameter."""
    if not callable(function):
        raise InputError(
            f"{what}: expected a function of the draws, such as lambda draws: 1.0, not {function!r}."
        )
    try:
        values = as_floats(function({name: each.flatten() for name, each in draws.items()}), what)
    except KeyError as error:
        raise InputError(f"{what} asks for {error}, but its parameters are {list(draws)}.") from error
    if not draws or not values.ndim:
        values = np.broadcast_to(values, (count, *values.shape))
    if values.ndim > 2 or len(values) != count:
        raise InputError(f"{what}: expected shape ({count},) or ({count}, q), but found {values.shape}.")
    for row in np.argwhere(~np.isfinite(values))[:1, 0]:
        place = describe_point(np.array([each.flat[row] for each in draws.values()]), list(draws))
        raise InputError(f"{what} must be finite, but is not at {place}.")
    return Prediction(values.mean(axis=0), values.std(axis=0), values)
