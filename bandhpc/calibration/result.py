"""What a calibration finds."""

from dataclasses import dataclass, field
from math import floor, isfinite, log10
from typing import Any

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.names import Names
from bandhpc.refinement.record import Refinement
from bandhpc.sampling.verdict import Diagnostics


@dataclass(frozen=True)
class Prediction:
    """A posterior predictive distribution of n observables."""

    mean: Floats  # (n,)
    sd: Floats  # (n,)
    draws: Floats  # (draws, n)
    x: Floats | None
    names: Names | None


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
    predictions: Prediction | None = None  # at the data's x
    refinement: Refinement | None = None  # from `refine`
    versions: dict[str, str] = field(default_factory=dict)

    @property
    def parameters(self) -> Names:
        return tuple(self.draws)

    @property
    def theta(self) -> Floats:
        """All draws as (chain x draw, p)."""
        return np.column_stack([draws.ravel() for draws in self.draws.values()])

    @property
    def seed(self) -> int:
        return int(self.settings["seed"])

    @property
    def log_evidence(self) -> float:
        return self.diagnostics.evidence.value

    @property
    def log_evidence_error(self) -> float:
        """One standard error, from Monte Carlo noise."""
        return self.diagnostics.evidence.error

    @property
    def ess(self) -> dict[str, float]:
        """Each parameter's bulk effective sample size."""
        return dict(zip(self.draws, self.diagnostics.bulk_ess.tolist(), strict=True))

    @property
    def r_hat(self) -> dict[str, float]:
        return dict(zip(self.draws, self.diagnostics.r_hat.tolist(), strict=True))

    def __repr__(self) -> str:
        state = "converged" if self.converged else "NOT converged"
        return (
            f'<Result of "{self.name}": {state}, {len(self.draws)} parameters, {len(self.warnings)} warnings>'
        )

    def summary(self) -> str:
        """The verdict, a table of the parameters, and the evidence, as text."""
        found, (chains, length) = self.diagnostics, self.log_likelihood.shape
        rows = [["parameter", "mean", "sd", "5%", "50%", "95%", "bulk ESS", "tail ESS", "R-hat"]]
        for (name, draws), bulk, tail, r_hat in zip(
            self.draws.items(), found.bulk_ess, found.tail_ess, found.r_hat, strict=True
        ):
            numbers = (draws.mean(), draws.std(), *np.quantile(draws, [0.05, 0.5, 0.95]))
            resolution = min(draws.std(), numbers[-1] - numbers[-3])
            shown = (_rounded(number, resolution) for number in numbers)
            rows.append([name, *shown, f"{bulk:.0f}", f"{tail:.0f}", f"{r_hat:.3f}"])
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        return "\n".join(
            [
                f"{self.name}: {'converged' if self.converged else 'NOT CONVERGED'}",
                *(f"Warning: {warning}" for warning in self.warnings),
                "",
                *("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows),
                "",
                f"ln Z = {self.log_evidence:.3f} +- {self.log_evidence_error:.3f}",
                f"{chains} chains of {length} draws, {len(found.betas)} rungs, {found.round_trips} round trips, "
                f"{self.calls} likelihood calls, seed {self.seed}",
                *([str(self.refinement)] if self.refinement else []),
            ]
        )


def _rounded(number: float, resolution: float) -> str:
    """With the digits that show a hundredth of `resolution`."""
    if not (isfinite(number) and number and 0 < resolution < np.inf):
        return f"{number:.6g}"
    decimals = 2 - floor(log10(resolution))
    if -3 <= decimals <= 7:
        return f"{number:.{max(decimals, 0)}f}"
    return f"{number:.{min(max(floor(log10(abs(number))) + decimals, 0), 16)}e}"
