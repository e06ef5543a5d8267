"""The structures that a covariance can have. Leading axes, where there are any, run over a batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import issymmetric, lapack

from bandhpc.core.arrays import Floats, Integers, require
from bandhpc.core.errors import InputError

# In units of correlation: passes a matrix that was printed to six digits, and nothing looser.
SYMMETRY_TOLERANCE = 1e-5
PANEL = 64

Index = slice | Integers
# (points of a batch, rows, columns) -> those entries, in a shape that broadcasts to (points, rows, columns)
Block = Callable[[Integers, Index, Index], Floats]


@dataclass(frozen=True)
class Diagonal:
    """Independent errors, with variances (..., n)."""

    variances: Floats

    def diagonal(self) -> Floats:
        return self.variances

    def dense(self) -> Floats:
        return self.variances[..., None] * np.eye(self.variances.shape[-1])

    def at(self, points: Integers) -> Diagonal:
        return Diagonal(self.variances[points])

    def select(self, observables: Integers) -> Diagonal:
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

    def block(self, points: Integers, rows: Index, columns: Index) -> Floats:
        if self.matrix.ndim == 2:
            return self.matrix[rows][:, columns]
        if len(points) == 1:  # without copying the whole matrix
            result: Floats = self.matrix[int(points[0])][rows][None, :, columns]
            return result
        return self.matrix[points][:, rows][:, :, columns]

    def at(self, points: Integers) -> Dense:
        return Dense(self.matrix[points])

    def select(self, observables: Integers) -> Dense:
        return Dense(self.matrix[..., observables[:, None], observables])

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        scores = rng.standard_normal(shape)
        if self.matrix.ndim == 2:
            errors: Floats = scores @ square_root(self.matrix).T
            return errors
        return np.array([square_root(matrix) @ row for matrix, row in zip(self.matrix, scores, strict=True)])


@dataclass(frozen=True)
class Lazy:
    """Matrices that are built a block at a time, so that none need be held whole. `shape` is (B, n), or (n,)."""

    block: Block
    shape: tuple[int, ...]

    def diagonal(self) -> Floats:
        size = self.shape[-1]
        panels = (slice(start, min(start + PANEL, size)) for start in range(0, size, PANEL))
        return np.concatenate(
            [np.diagonal(self._square(panel), axis1=-2, axis2=-1) for panel in panels], axis=-1
        )

    def dense(self) -> Floats:
        return self._square(slice(0, self.shape[-1]))

    def at(self, points: Integers) -> Lazy:
        return Lazy(
            lambda some, rows, columns: self.block(points[some], rows, columns), (len(points), self.shape[-1])
        )

    def select(self, observables: Integers) -> Lazy:
        return Lazy(
            lambda points, rows, columns: self.block(points, observables[rows], observables[columns]),
            (*self.shape[:-1], len(observables)),
        )

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        return Dense(self.dense()).draw(shape, rng)

    def _square(self, span: slice) -> Floats:
        count, size = self.shape[0] if len(self.shape) > 1 else 1, span.stop - span.start
        squares = np.broadcast_to(self.block(np.arange(count), span, span), (count, size, size))
        return squares.reshape(*self.shape[:-1], size, size)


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
        matrices: Floats = (
            self.basis * self.variances[:, None, :]
        ) @ self.basis.T + self.residual @ self.residual.T
        return matrices

    def at(self, points: Integers) -> LowRank:
        return LowRank(self.basis, self.variances[points], self.residual)

    def select(self, observables: Integers) -> LowRank:
        return LowRank(self.basis[observables], self.variances, self.residual[observables])

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        kept = np.sqrt(self.variances) * rng.standard_normal(self.variances.shape)
        dropped = rng.standard_normal((shape[0], self.residual.shape[1]))
        errors: Floats = kept @ self.basis.T + dropped @ self.residual.T
        return errors


Covariance = Diagonal | Dense | Lazy | LowRank


def square_root(matrix: Floats) -> Floats:
    """F (n, n) with F F' = matrix. Pivoting allows it to be singular, and taking correlations allows any units."""
    sd = np.sqrt(np.diagonal(matrix).clip(min=0))
    unit = np.where(sd > 0, sd, 1.0)
    factor, pivots, rank, _ = lapack.dpstrf(matrix / unit / unit[:, None], lower=True, tol=1e-12)
    root = np.zeros_like(factor)
    root[pivots - 1, :rank] = np.tril(factor)[:, :rank]
    result: Floats = sd[:, None] * root
    return result


def require_semidefinite(matrix: Floats, what: str) -> None:
    root, sd = square_root(matrix), np.sqrt(np.diagonal(matrix))
    for row, _ in np.argwhere(np.abs(root @ root.T - matrix) > 1e-3 * sd * sd[:, None] + 1e-300)[:1]:
        raise InputError(
            f"{what} is not positive semidefinite: a combination of rows, with row {row}, has a negative variance."
        )


def symmetrised(matrix: Floats, what: str, names: Sequence[str] | None = None) -> Floats:
    """Matrices (..., n, n) made exactly symmetric, refused if that takes more than rounding."""
    require(np.isfinite(matrix), matrix, what, "finite", names)
    variances = np.diagonal(matrix, axis1=-2, axis2=-1)
    require(variances >= 0, variances, f"the diagonal of {what}", "a variance, so not negative", names)
    if matrix.ndim == 2 and issymmetric(matrix):
        return matrix
    sd, mirrored = np.sqrt(variances), np.swapaxes(matrix, -1, -2)
    lopsided = np.abs(matrix - mirrored) > SYMMETRY_TOLERANCE * sd[..., :, None] * sd[..., None, :]
    if lopsided.any():
        index = tuple(np.argwhere(lopsided)[0].tolist())
        row, column = index[-2:]
        labels = f' ("{names[row]}", "{names[column]}")' if names else ""
        raise InputError(
            f"{what}[{row}, {column}]{labels} is {matrix[index]:.9g} and {what}[{column}, {row}] is "
            f"{mirrored[index]:.9g}, but a covariance must be symmetric."
        )
    return (matrix + mirrored) / 2


def cholesky(
    matrix: Floats, what: str, names: Sequence[str] | None = None, *, in_place: bool = False
) -> Floats:
    """The lower factor of a symmetric matrix, refused if that is not positive definite beyond rounding.

    `in_place` is for the lower triangle of a Fortran-ordered matrix, and leaves the upper one as it is.
    """
    variances = np.diagonal(matrix).copy()
    factor, failed_order = lapack.dpotrf(matrix, lower=True, clean=not in_place, overwrite_a=in_place)
    pivots = np.diagonal(factor).copy()
    if failed_order and not np.isnan(pivots[failed_order - 1]):
        pivots[failed_order - 1] = 0.0
    check_pivots(pivots, variances, what, names)
    return np.asarray(factor)


def rounding_share(size: int) -> float:
    """Of a row's variance: what a Cholesky factor of this size may leave of it by rounding alone."""
    return 4 * size * float(np.finfo(float).eps)


def check_pivots(pivots: Floats, variances: Floats, what: str, names: Sequence[str] | None = None) -> None:
    """Refuse a Cholesky factor with this diagonal, of a matrix with that one."""
    sound = pivots**2 > rounding_share(len(pivots)) * np.abs(variances)
    if sound.all():
        return
    row = int(sound.argmin())
    place = f'row {row} ("{names[row]}")' if names else f"row {row}"
    if not np.isfinite(pivots[row]):
        raise InputError(f"{what} holds NaN or inf, in {place}.")
    raise InputError(
        f"{what} is not positive definite: {place} has no variance left once its correlations with the rows "
        "above it are taken out."
    )
