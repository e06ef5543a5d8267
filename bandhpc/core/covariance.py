"""The structures that a covariance can have. Leading axes, where there are any, run over a batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from bandhpc.core.arrays import Floats, Integers, require
from bandhpc.core.errors import InputError

# In units of correlation: passes a matrix that was printed to six digits, and nothing looser.
SYMMETRY_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Diagonal:
    """Independent errors, with variances (..., n)."""

    variances: Floats

    def diagonal(self) -> Floats:
        return self.variances

    def dense(self) -> Floats:
        return self.variances[..., None] * np.eye(self.variances.shape[-1])

    def at(self, points: Integers) -> "Diagonal":
        return Diagonal(self.variances[points])

    def select(self, observables: Integers) -> "Diagonal":
        return Diagonal(self.variances[..., observables])

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        return np.sqrt(self.variances) * rng.standard_normal(shape)


@dataclass(frozen=True)
class Dense:
    """A full matrix (..., n, n)."""

    matrix: Floats

    def diagonal(self) -> Floats:
        return np.diagonal(self.matrix, axis1=-2, axis2=-1)

    def dense(self) -> Floats:
        return self.matrix

    def at(self, points: Integers) -> "Dense":
        return Dense(self.matrix[points])

    def select(self, observables: Integers) -> "Dense":
        return Dense(self.matrix[..., observables[:, None], observables])

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        # Eigenvectors allow a singular matrix; taking them of the correlations allows any units.
        sd = np.sqrt(self.diagonal())
        unit = np.where(sd > 0, sd, 1.0)
        values, vectors = np.linalg.eigh(self.matrix / unit[..., :, None] / unit[..., None, :])
        scores = np.sqrt(values.clip(min=0))[..., None, :] * rng.standard_normal(shape)[..., None, :]
        errors: Floats = sd * (scores @ np.swapaxes(vectors, -1, -2))[..., 0, :]
        return errors


@dataclass(frozen=True)
class LowRank:
    """basis diag(variances) basis' + residual residual', with shapes (n, k), (B, k) and (n, r)."""

    basis: Floats
    variances: Floats
    residual: Floats

    def diagonal(self) -> Floats:
        variances: Floats = self.variances @ (self.basis**2).T + (self.residual**2).sum(axis=1)
        return variances

    def dense(self) -> Floats:
        return (self.basis * self.variances[:, None, :]) @ self.basis.T + self.residual @ self.residual.T

    def at(self, points: Integers) -> "LowRank":
        return LowRank(self.basis, self.variances[points], self.residual)

    def select(self, observables: Integers) -> "LowRank":
        return LowRank(self.basis[observables], self.variances, self.residual[observables])

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        kept = np.sqrt(self.variances) * rng.standard_normal(self.variances.shape)
        dropped = rng.standard_normal((shape[0], self.residual.shape[1]))
        return kept @ self.basis.T + dropped @ self.residual.T


Covariance = Diagonal | Dense | LowRank


def symmetrised(matrix: Floats, what: str, names: Sequence[str] | None = None) -> Floats:
    """Matrices (..., n, n) made exactly symmetric, refused if that takes more than rounding."""
    require(np.isfinite(matrix), matrix, what, "finite", names)
    variances = np.diagonal(matrix, axis1=-2, axis2=-1)
    require(variances >= 0, variances, f"the diagonal of {what}", "a variance, so not negative", names)
    sd, mirrored = np.sqrt(variances), np.swapaxes(matrix, -1, -2)
    lopsided = np.abs(matrix - mirrored) > SYMMETRY_TOLERANCE * sd[..., :, None] * sd[..., None, :]
    if lopsided.any():
        index = tuple(np.argwhere(lopsided)[0])
        row, column = index[-2:]
        labels = f' ("{names[row]}", "{names[column]}")' if names else ""
        raise InputError(
            f"{what}[{row}, {column}]{labels} is {matrix[index]:.9g} and {what}[{column}, {row}] is "
            f"{mirrored[index]:.9g}, but a covariance must be symmetric."
        )
    return (matrix + mirrored) / 2


def cholesky(matrix: Floats, what: str, names: Sequence[str] | None = None) -> Floats:
    """The lower factor of a symmetric matrix, refused if that is not positive definite beyond rounding."""
    factor, failed_order = lapack.dpotrf(matrix, lower=True, clean=True)
    rounding = 4 * len(matrix) * np.finfo(float).eps * np.diagonal(matrix)
    lost = [failed_order - 1] if failed_order else np.flatnonzero(np.diagonal(factor) ** 2 <= rounding)
    if len(lost):
        label = f' ("{names[lost[0]]}")' if names else ""
        raise InputError(
            f"{what} is not positive definite: row {lost[0]}{label} has no variance left once its "
            "correlations with the rows above it are taken out."
        )
    return np.asarray(factor)
