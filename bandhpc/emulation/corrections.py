"""The errors that the processes do not know of, learnt from cross-validation."""

from dataclasses import dataclass, replace

import numpy as np

from bandhpc.core.arrays import Booleans, Floats, Integers
from bandhpc.core.covariance import cholesky
from bandhpc.emulation.folds import CrossValidation

MOST_DROPPED_COLUMNS = 32  # where R varies with theta, and so is a cost at every point
LEAST_RUNS_TO_CORRELATE = 100
CLEAR_GAIN = 0.05  # in nats, to the density with which one output of one run is predicted


@dataclass(frozen=True)
class Corrections:
    """In the units of the scaled outputs."""

    inflation: Floats  # (k,), of each process's variance
    root: Floats | None  # (k, k), a factor of the correlations between the processes' errors
    dropped: Floats  # (n, r), with R = dropped dropped' + diag(loose)
    loose: Floats  # (n,)

    @classmethod
    def of(cls, folds: CrossValidation, components: Integers, *, compact: bool) -> Corrections:
        """The processes' errors are correlated between groups, and within one if that predicts clearly better."""
        dropped = _dropped_factor(folds, components)
        least, kept = np.hsplit(dropped, [max(dropped.shape[1] - MOST_DROPPED_COLUMNS, 0) if compact else 0])
        plain = cls(_inflation(folds, components), None, kept, np.vecdot(least, least))
        grouped, runs = len(folds.groups) > 1, len(folds.judged)
        focused = runs < len(folds.outputs.values)  # placing further runs takes the components one at a time
        if not grouped and (focused or runs < max(LEAST_RUNS_TO_CORRELATE, 10 * len(components))):
            return plain
        correlated = replace(
            plain, root=cholesky(_correlations(folds, components), "the errors' correlations")
        )
        if grouped:
            return correlated
        misses, noise = folds.misses(components), folds.outputs.noise
        without, with_them = (
            surprise(misses, each.claimed(folds, components) + noise, folds.outputs.observed)
            for each in (plain, correlated)
        )
        return correlated if without - with_them > CLEAR_GAIN else plain

    def claimed(self, folds: CrossValidation, components: Integers) -> Floats:
        """The variances (m, n) of the cross-validated predictions, without the runs' known noise."""
        rest: Floats = np.vecdot(self.dropped, self.dropped) + self.loose
        variances = folds.variances.copy()
        variances[:, components] *= self.inflation
        if self.root is None:
            return folds.as_outputs(variances, components, power=2) + rest
        axes = folds.whole.axes[:, components]
        factors = ((axes * sds) @ self.root for sds in np.sqrt(variances[:, components]))
        return rest + np.array([np.vecdot(each, each) for each in factors], dtype=np.float64)


def surprise(misses: Floats, variances: Floats, counted: Booleans) -> float:
    """The mean of -ln density over these entries, up to a constant."""
    counted = counted & (variances > 0)
    return float(np.mean(misses[counted] ** 2 / variances[counted] + np.log(variances[counted])) / 2)


def _inflation(folds: CrossValidation, components: Integers) -> Floats:
    """The factor (k,) by which each process understates its errors. One that overstates them is left alone.

    It is a ratio of means. In a mean of ratios, one surprise to a nearly exact process could count a billionfold.
    """
    squares, claimed = (
        each[folds.judged][:, components].mean(axis=0)
        for each in (folds.errors**2, folds.variances + folds.noise)
    )
    inflation: Floats = np.maximum(squares / claimed, 1.0)
    return inflation


def _correlations(folds: CrossValidation, components: Integers) -> Floats:
    """Groups share the simulator's features, and so the processes' failures to follow them.

    Taken as independent, ten groups that miss alike would claim a tenth of the variance for what they share. Within
    a group, the errors of a few rough outputs enter several components, and cancel in the smooth ones.
    """
    errors = (folds.as_outputs(folds.errors, components) @ folds.whole.axes[:, components])[folds.judged]
    errors /= np.linalg.norm(errors, axis=0) + 1e-300
    runs, count = errors.shape
    correlations: Floats = errors.T @ errors * runs / (runs + count)  # shrunk, as few runs say little of many
    np.fill_diagonal(correlations, 1.0)
    return correlations


def _dropped_factor(folds: CrossValidation, components: Integers) -> Floats:
    """F (n, r) with F F' = R, the covariance of what the components leave out, less the known noise.

    Training residuals would understate R, severalfold where runs are few. The largest column is the last.
    """
    _, singular, directions = np.linalg.svd(folds.outside(components)[folds.judged], full_matrices=False)
    noise = (directions * folds.outputs.noise[folds.judged].mean(axis=0)) @ directions.T
    variances, turn = np.linalg.eigh(np.diag(singular**2 / len(folds.judged)) - noise)
    kept = variances > 1e-14 * max(variances[-1], 0.0)
    factor: Floats = directions.T @ (turn[:, kept] * np.sqrt(variances[kept]))
    return factor
