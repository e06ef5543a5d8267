"""What cross-validation says: the errors that the processes do not know of, and whether to trust the whole."""

from dataclasses import dataclass

import numpy as np

from bandhpc.core.arrays import Booleans, Floats
from bandhpc.emulation.folds import CrossValidation

LEAST_EXPLAINED = 0.5
LEAST_COVERAGE = 0.85
WILD_RUN = 5.0  # root mean square of a run's standardised errors
Z_95 = 1.959964


@dataclass(frozen=True)
class Validation:
    """How the emulator does on runs that it has not seen."""

    explained: float  # share of the outputs' variance, known noise apart
    coverage: float  # of its 95% intervals
    rmse: Floats  # (n,), in the outputs' units

    @property
    def passed(self) -> bool:
        return self.explained >= LEAST_EXPLAINED and self.coverage >= LEAST_COVERAGE

    def __str__(self) -> str:
        return (
            f"in cross-validation it explains {self.explained:.1%} of the variance, and its 95% intervals "
            f"cover {self.coverage:.1%}"
        )


def variance_inflation(folds: CrossValidation, count: int) -> Floats:
    """The factor (k,) by which each process understates its errors. One that overstates them is left alone."""
    ratios = folds.errors[:, :count] ** 2 / (folds.variances + folds.noise)[:, :count]
    inflation: Floats = np.maximum(ratios.mean(axis=0), 1.0)
    return inflation


def dropped_factor(folds: CrossValidation, count: int) -> Floats:
    """F (n, r) with F F' = R, the covariance of what the components leave out, less the known noise.

    Training residuals would understate R, severalfold where runs are few.
    """
    _, singular, directions = np.linalg.svd(folds.outside(count), full_matrices=False)
    noise = (directions * folds.outputs.noise.mean(axis=0)) @ directions.T
    variances, turn = np.linalg.eigh(np.diag(singular**2 / len(folds.scores)) - noise)
    kept = variances > 1e-14 * max(variances[-1], 0.0)
    factor: Floats = directions.T @ (turn[:, kept] * np.sqrt(variances[kept]))
    return factor


def assess(
    folds: CrossValidation, inflation: Floats, dropped: Floats, varied: Booleans, units: Floats
) -> tuple[Validation, Booleans]:
    """The validation, and which runs lie far outside their predictions."""
    count, outputs = len(inflation), folds.outputs
    errors = folds.outside(count) + folds.as_outputs(folds.errors[:, :count])
    variances = folds.as_outputs(inflation * folds.variances[:, :count], power=2)
    variances += (dropped**2).sum(axis=1) + outputs.noise
    judged = outputs.observed & varied
    standard = np.divide(errors**2, variances, out=np.zeros_like(errors), where=judged & (variances > 0))

    noise = outputs.noise[judged].sum()
    signal = ((outputs.values - outputs.values.mean(axis=0))[judged] ** 2).sum() - noise
    missed = max((errors[judged] ** 2).sum() - noise, 0.0)
    validation = Validation(
        explained=float(1 - missed / signal) if signal > missed else 0.0,
        coverage=float((standard[judged] < Z_95**2).mean()),
        rmse=units * np.sqrt((errors**2).mean(axis=0, where=outputs.observed)),
    )
    return validation, standard.sum(axis=1) > WILD_RUN**2 * judged.sum(axis=1)
