"""What cross-validation says: the errors that the processes do not know of, and whether to trust the whole."""

from dataclasses import dataclass

import numpy as np

from bandhpc.core.arrays import Booleans, Floats
from bandhpc.emulation.folds import CrossValidation

LEAST_EXPLAINED = 0.5
LEAST_COVERAGE = 0.85
WILD_RUN = 5.0  # times the usual error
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
    """The factor (k,) by which each process understates its errors. One that overstates them is left alone.

    It is a ratio of means. In a mean of ratios, one surprise to a nearly exact process could count a billionfold.
    """
    squares, claimed = (
        each[folds.judged, :count].mean(axis=0) for each in (folds.errors**2, folds.variances + folds.noise)
    )
    inflation: Floats = np.maximum(squares / claimed, 1.0)
    return inflation


def wild_runs(folds: CrossValidation, count: int) -> Booleans:
    """Runs that miss their predictions by far more than is claimed, and than other runs do.

    A wild run spoils the predictions of all folds but its own, so that is where its peers are taken from.
    """
    outside = (folds.outside(count) ** 2).sum(axis=1)
    squares = outside + (folds.errors[:, :count] ** 2).sum(axis=1)
    claimed = folds.variances[:, :count].sum(axis=1) + folds.outputs.noise.sum(axis=1)
    for fold in folds.folds:
        claimed[fold.held_out] += np.median(outside[fold.held_out])
    surprise = squares / claimed
    wild: Booleans = surprise > WILD_RUN**2 * max(np.median(surprise), 1.0)
    wild &= squares > WILD_RUN**2 * np.median(squares)
    return wild


def dropped_factor(folds: CrossValidation, count: int) -> Floats:
    """F (n, r) with F F' = R, the covariance of what the components leave out, less the known noise.

    Training residuals would understate R, severalfold where runs are few.
    """
    _, singular, directions = np.linalg.svd(folds.outside(count)[folds.judged], full_matrices=False)
    noise = (directions * folds.outputs.noise[folds.judged].mean(axis=0)) @ directions.T
    variances, turn = np.linalg.eigh(np.diag(singular**2 / len(folds.judged)) - noise)
    kept = variances > 1e-14 * max(variances[-1], 0.0)
    factor: Floats = directions.T @ (turn[:, kept] * np.sqrt(variances[kept]))
    return factor


def assess(
    folds: CrossValidation, inflation: Floats, dropped: Floats, varied: Booleans, units: Floats
) -> Validation:
    count, outputs = len(inflation), folds.outputs
    errors = folds.misses(count)
    variances = folds.as_outputs(inflation * folds.variances[:, :count], power=2)
    variances += (dropped**2).sum(axis=1) + outputs.noise
    known = outputs.observed & varied
    judged = known & np.isin(np.arange(len(known)), folds.judged)[:, None]
    standard = np.divide(errors**2, variances, out=np.zeros_like(errors), where=judged & (variances > 0))

    signal = ((outputs.values - outputs.values.mean(axis=0)) ** 2 - outputs.noise)[known].mean()
    missed = max((errors**2 - outputs.noise)[judged].mean(), 0.0)
    return Validation(
        explained=float(1 - missed / signal) if signal > missed else 0.0,
        coverage=float((standard[judged] < Z_95**2).mean()),
        rmse=units * np.sqrt((errors**2).mean(axis=0, where=outputs.observed)),
    )
