"""How an emulator does on runs that it has not seen, as a whole and for each observable."""

from dataclasses import dataclass

import numpy as np

from bandhpc.core.arrays import Booleans, Floats, Integers
from bandhpc.core.names import Names
from bandhpc.emulation.screening import Screened, listed_columns

LEAST_EXPLAINED = 0.5
LEAST_COVERAGE = 0.85
HARMLESS_ERROR = 0.5  # of a measurement's
Z_95 = 1.959964


@dataclass(frozen=True)
class Validation:
    """From cross-validation. Arrays are (n,), in the order of the emulator's observables."""

    explained: float  # share of the outputs' variance, known noise apart
    coverage: float  # of its 95% intervals
    rmse: Floats  # in the outputs' units
    explained_by_observable: Floats
    coverage_by_observable: Floats
    failing: Booleans  # too little explained or covered, with an error that is not small beside the data's

    @property
    def passed(self) -> bool:
        return self.explained >= LEAST_EXPLAINED and self.coverage >= LEAST_COVERAGE

    def __str__(self) -> str:
        return (
            f"in cross-validation it explains {self.explained:.1%} of the variance, and its 95% intervals "
            f"cover {self.coverage:.1%}"
        )

    def warnings(self, observables: Names | None) -> list[str]:
        if not self.passed:
            return [
                f"The emulator fails validation: {self}. Are there enough runs, and does each row of the "
                "outputs belong to the same row of the design?"
            ]
        unexplained = self.explained_by_observable < LEAST_EXPLAINED
        findings = (
            (unexplained, self.explained_by_observable, "it explains as little as {:.0%} of the variance"),
            (~unexplained, self.coverage_by_observable, "its 95% intervals cover as little as {:.0%}"),
        )
        found = []
        for applies, shares, finding in findings:
            worst_first = [
                each for each in np.argsort(shares, kind="stable") if (self.failing & applies)[each]
            ]
            if worst_first:
                found.append(
                    f"For {listed_columns(worst_first, observables)} the emulator fails validation: "
                    f"{finding.format(shares[worst_first[0]])}."
                )
        return found


def assess(
    runs: Screened, means: Floats, variances: Floats, *, judged: Integers, units: Floats, errors: Floats
) -> Validation:
    """Of predictions (m, n) in the outputs' own units. `units` weigh the outputs, and `errors` are the data's."""
    observed, varied = ~np.isnan(runs.outputs), runs.varied_outputs
    squares = np.where(observed & varied, runs.outputs - means, 0.0) ** 2
    counted = observed & np.isin(np.arange(len(observed)), judged)[:, None]
    counts = counted.sum(axis=0)
    covered = (counted & (squares <= Z_95**2 * (variances + runs.noise))).sum(axis=0)
    deviations = (runs.outputs - np.nanmean(runs.outputs, axis=0)) ** 2
    signal = varied * np.mean(deviations - runs.noise, axis=0, where=observed)
    missed = varied * np.sum(squares - runs.noise, axis=0, where=counted) / np.maximum(counts, 1)

    explained = np.where(varied, _share_explained(missed, signal), 1.0)
    coverage = np.where(counts > 0, covered / np.maximum(counts, 1), 1.0)
    # Among many observables, some would fall short by chance where runs are few.
    chance = 0.95 - 4 * np.sqrt(0.95 * 0.05 / np.maximum(counts, 1))
    poor = (explained < LEAST_EXPLAINED) | (coverage < np.minimum(LEAST_COVERAGE, chance))
    weights = observed.sum(axis=0) / units**2
    return Validation(
        explained=float(_share_explained(missed @ weights, signal @ weights)),
        coverage=float(covered[varied].sum() / counts[varied].sum()),
        rmse=np.sqrt(squares.mean(axis=0, where=observed)),
        explained_by_observable=explained,
        coverage_by_observable=coverage,
        failing=poor & ~(missed < (HARMLESS_ERROR * errors) ** 2),
    )


def _share_explained(missed: Floats, signal: Floats) -> Floats:
    shares: Floats = np.where(signal > 0, np.clip(1 - missed / np.where(signal > 0, signal, 1.0), 0, 1), 0.0)
    return shares
