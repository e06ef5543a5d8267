"""The Cholesky factor of a matrix that a group of ranks holds, through PETSc's ScaLAPACK matrices."""

from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.covariance import check_pivots
from bandhpc.core.errors import InputError
from bandhpc.core.terms import Parts
from bandhpc.parallel.group import Group
from bandhpc.solvers.dense import MATRIX

BLOCK = 96
BLOCK_OPTION = "mat_scalapack_block_sizes"
FACTOR_FAILED = (71, 76, 81)  # PETSc's codes for a zero pivot, and for an error inside ScaLAPACK
HOW_TO_GET = (
    "Get it with: conda install -c conda-forge petsc4py, or build it against a PETSc that was configured with "
    "--download-scalapack."
)


def petsc_is_installed() -> bool:
    return find_spec("petsc4py") is not None


class DistributedFactor:
    """Every method is collective over the group. Each rank builds only its own blocks of the lower triangle."""

    def __init__(self, size: int, group: Group) -> None:
        self._size, self._group, self.log_determinant = size, group, 0.0
        self._petsc = petsc = group.together(_load_petsc)
        self._comm = group.private_comm()
        group.on_free(petsc.garbage_cleanup, self._comm)
        # PETSc refuses some sizes that do not divide, so the matrix is padded with the identity.
        self._padded = size + -size % group.size
        self._matrix = petsc.Mat().create(self._comm)
        group.on_free(self._matrix.destroy)
        self._set_up()
        self._given, self._solved = self._matrix.createVecs()
        self._scatter, self._gathered = petsc.Scatter.toAll(self._solved)
        for each in (self._given, self._solved, self._scatter, self._gathered):
            group.on_free(each.destroy)
        owned = self._matrix.getOwnershipIS()
        self._rows, self._columns = (np.array(each.getIndices()) for each in owned)
        for each in owned:
            each.destroy()

    def factor(self, parts: Parts, point: int) -> None:
        self._matrix.setUnfactored()
        self._group.together(partial(self._fill, parts, point))
        self._matrix.assemble()
        variances = self._diagonal()
        try:
            self._matrix.factorCholesky(self._petsc.IS())  # no ordering
        except self._petsc.Error as error:
            if error.ierr not in FACTOR_FAILED:
                raise
            raise InputError(f"{MATRIX} is not positive definite.") from None
        pivots = self._diagonal()
        check_pivots(pivots, variances, MATRIX)
        self.log_determinant = 2 * float(np.log(pivots).sum())

    def halves(self, rows: Floats) -> tuple[Floats, Floats]:
        own, solved = slice(*self._given.getOwnershipRange()), np.empty_like(rows)
        for row, result in zip(rows, solved, strict=True):
            self._given.setArray(np.pad(row, (0, self._padded - self._size))[own])
            self._matrix.solve(self._given, self._solved)
            result[:] = self._whole(self._solved)
        return rows, solved

    def _set_up(self) -> None:
        self._matrix.setSizes((self._padded, self._padded))
        # PETSc reads the block size from its global options alone, so the host's own setting is put back.
        options = self._petsc.Options()
        before = options.getString(BLOCK_OPTION, "")
        options[BLOCK_OPTION] = ",".join(2 * [str(min(BLOCK, self._padded // self._group.size))])
        try:
            self._matrix.setType("scalapack")
            self._matrix.setUp()
        finally:
            if before:
                options[BLOCK_OPTION] = before
            else:
                del options[BLOCK_OPTION]

    def _fill(self, parts: Parts, point: int) -> None:
        size, points = self._size, np.array([point])
        variances = np.pad(parts.variances_at(point, size), (0, self._padded - size), constant_values=1.0)
        for left in range(0, len(self._columns), BLOCK):
            columns = self._columns[left : left + BLOCK]
            for top in range(np.searchsorted(self._rows, columns[0]), len(self._rows), 2 * BLOCK):
                rows = self._rows[top : top + 2 * BLOCK]
                values = np.zeros((len(rows), len(columns)))
                down, across = (each[each < size] for each in (rows, columns))
                if len(down) and len(across):
                    values[None, : len(down), : len(across)] = parts.entries(points, down, across)
                if rows[0] <= columns[-1]:
                    values += (rows[:, None] == columns) * variances[columns]
                if not np.isfinite(values).all():
                    raise InputError(
                        f"{MATRIX} holds NaN or inf, in row {rows[np.isfinite(values).all(1).argmin()]}."
                    )
                self._matrix.setValues(rows, columns, values)

    def _diagonal(self) -> Floats:
        self._matrix.getDiagonal(self._solved)
        return self._whole(self._solved)

    def _whole(self, vector: Any) -> Floats:
        self._scatter.scatter(vector, self._gathered)
        return np.array(self._gathered.getArray(readonly=True)[: self._size])


def _load_petsc() -> Any:
    """On this rank alone, since other ranks may never need it, and without taking the host's signals."""
    import petsc4py

    from bandhpc.parallel.launch import self_comm

    petsc4py.init(["bandhpc", "-no_signal_handler", "-skip_petscrc"], comm=self_comm())
    from petsc4py import PETSc

    if not PETSc.Sys.hasExternalPackage("scalapack") or PETSc.ScalarType is not np.float64:
        raise RuntimeError(f"This petsc4py lacks ScaLAPACK, or real double precision. {HOW_TO_GET}")
    return PETSc
