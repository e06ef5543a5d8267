"""Correlations between the normal scores of parameters, which leave each one's own distribution as it is."""

from collections.abc import Mapping

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, quoted

LEAST_EIGENVALUE = 1e-12

Correlations = Mapping[frozenset[str], float]


class Copula:
    """Points are (..., p). A parameter that no correlation names is left as it is."""

    def __init__(self, names: Names, correlations: Correlations) -> None:
        involved = set().union(*correlations)
        self.columns = [column for column, name in enumerate(names) if name in involved]
        place = {names[column]: index for index, column in enumerate(self.columns)}
        self.matrix = np.eye(len(place))
        for (one, other), value in correlations.items():
            self.matrix[place[one], place[other]] = self.matrix[place[other], place[one]] = value
        spectrum, axes = np.linalg.eigh(self.matrix)
        if not spectrum.min(initial=1.0) > LEAST_EIGENVALUE:
            raise InputError(
                f"prior: the correlations of {quoted(place)} must be positive definite, but their least eigenvalue is "
                f"{spectrum.min():.2g}. If one parameter follows from the others, leave it out."
            )
        # The symmetric root keeps each independent coordinate nearest to its parameter, for which it is diagnosed.
        self._root, self._inverse_root = (
            np.einsum("ik,k,jk->ij", axes, spectrum**k, axes) for k in (0.5, -0.5)
        )
        self._log_determinant = float(np.log(spectrum).sum())

    def correlated(self, independent: Floats) -> Floats:
        """The map is symmetric, so it also carries a gradient the other way."""
        return self._times(independent, self._root)

    def independent(self, correlated: Floats) -> Floats:
        return self._times(correlated, self._inverse_root)

    def log_density(self, z: Floats) -> Floats:
        """ln of the density of these scores over what it would be without the correlations."""
        logs: Floats = ((z**2 - self.independent(z) ** 2).sum(axis=-1) - self._log_determinant) / 2
        return logs

    def _times(self, points: Floats, matrix: Floats) -> Floats:
        if not self.columns:
            return points
        found = points.copy()
        # Not by BLAS, whose bits depend on the batch and on the threads.
        found[..., self.columns] = np.einsum("...j,ij->...i", np.take(points, self.columns, axis=-1), matrix)
        return found


def pairs_of(names: Names, matrix: Floats) -> dict[frozenset[str], float]:
    rows, columns = np.nonzero(np.triu(matrix, 1))
    return {frozenset((names[i], names[j])): float(matrix[i, j]) for i, j in zip(rows, columns, strict=True)}
