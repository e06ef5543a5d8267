"""Who takes each error that a published table labels: a source in the study, or else its matrix."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from bandhpc.cli.files.error_sources import source_columns
from bandhpc.cli.files.matrices import Matrix
from bandhpc.cli.keys.section import Section
from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, quoted

# Published errors are often rounded to two digits, and may be the mean of two sides.
_TOLERANCE = 0.1

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabelledErrors:
    """`sizes` has a value for each of the `names`, which lie in the `groups`."""

    sizes: Mapping[str, Floats]
    names: Names
    groups: Names
    sources: Section
    set_aside: Collection[str]

    def unclaimed(self, matrix: Matrix | None) -> Floats:
        """The sum in quadrature of those that are left to the matrix."""
        covered = np.zeros(len(self.names), dtype=bool) if matrix is None else matrix.covered
        anywhere, taken = self._taken(None), {group: self._taken(group) for group in set(self.groups)}
        variance = np.zeros(len(self.names))
        for label, sizes in self.sizes.items():
            if label in map(str.casefold, self.set_aside):
                continue
            left = np.array([label not in taken[group] for group in self.groups]) * sizes**2
            if lost := dict.fromkeys(self.groups[row] for row in np.flatnonzero(left * ~covered)):
                if label not in anywhere:
                    raise InputError(
                        f'{self.sources.file}: the data have an error "{label}". Say how it is correlated, as in '
                        f'errors."{label}" = {{ kind = "statistical", sd = "{label}" }}, or with kind = "correlated".'
                    )
                logger.warning(
                    'The error "%s" is left out in %s, where no source takes it', label, quoted(lost)
                )
            variance += covered * left
        return np.sqrt(variance)

    def check_covariance(self, matrix: Matrix, unclaimed: Floats) -> None:
        """Refuse one in other units, and one that would drop an error or count it twice."""
        own = matrix.sd
        for row in np.flatnonzero((unclaimed > 0) & ~np.isclose(unclaimed, own, rtol=_TOLERANCE, atol=0))[:1]:
            raise InputError(
                f'{matrix.path}: its diagonal gives "{self.names[row]}" the sd {own[row]:.3g}, but the errors that '
                f"the study gives no kind add up to {unclaimed[row]:.3g}. Give a kind to just those that the matrix "
                'does not hold. For one in other units, write "correlation" in place of "covariance".'
            )
        for group in dict.fromkeys(self.groups):
            rows, taken = np.array(self.groups) == group, self._taken(group)
            claimed = np.sqrt(sum(self.sizes[label] ** 2 for label in taken & self.sizes.keys()))
            twice = matrix.covered & (unclaimed == 0) & np.isclose(claimed, own, rtol=_TOLERANCE, atol=0)
            if twice[rows].all():
                raise InputError(
                    f'{matrix.path}: it holds the whole error of "{group}", which the study\'s errors would count '
                    "again. Remove them."
                )

    def _taken(self, group: str | None) -> set[str]:
        return set(map(str.casefold, source_columns(self.sources, list(self.sizes), group)))
