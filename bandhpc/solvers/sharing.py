"""Chooses between a rank a matrix and a group of ranks a matrix."""

from math import ceil

from bandhpc.core.errors import InputError
from bandhpc.solvers.distributed import HOW_TO_GET

USABLE = 0.85  # of a rank's memory
BASE_BYTES = 200e6  # Python and its libraries
BYTES_A_ROW = 8_000  # panels and work space
USEFUL_LADDERS = 16  # more add to the tuning's cost as fast as they share the sampling's
LEAST_ROWS_A_RANK = 2000  # below this, a second rank gains nothing
MOST_ENTRIES_A_RANK = 2e9  # under 2^31 by enough for shares that are uneven


def ranks_a_matrix(
    size: int, ranks: int, memory: float, *, wanted: int | None, has_petsc: bool, varies: bool
) -> int:
    """For matrices of `size` rows, on `ranks` ranks with `memory` bytes each.

    Ranks that each factor their own matrices scale perfectly, so matrices are shared only if they must be, or
    if ranks would otherwise have no replicas to work on.
    """
    matrix, room = 8.0 * size**2, USABLE * memory - BASE_BYTES - BYTES_A_ROW * size
    least = 1 if matrix < BASE_BYTES / 10 else ceil(matrix / room) if room > 0 else None
    shortage = (
        f"The covariance of {size} observables takes {matrix / 1e9:.3g} GB, but a rank has {memory / 1e9:.3g} GB "
        "in all."
    )
    if least is None:
        raise InputError(f"{shortage} Put fewer ranks on each host.")
    if least > (wanted or ranks):
        remedy = f"not matrix_ranks={wanted}" if wanted else f"and there are {ranks}. Use more hosts"
        raise InputError(f"{shortage} It needs {least} ranks with that much each, {remedy}.")
    spare = min(ranks // USEFUL_LADDERS, size // LEAST_ROWS_A_RANK) if has_petsc and varies else 1
    chosen = wanted or max(least, spare)
    indexable = ceil(size**2 / MOST_ENTRIES_A_RANK)
    if chosen > 1 and indexable > (wanted or ranks):
        raise InputError(
            f"Sharing a covariance of {size} observables needs {indexable} ranks or more, since ScaLAPACK counts a "
            f"rank's entries in 32 bits, but it has {wanted or ranks}."
        )
    if not wanted and chosen > 1:
        chosen = ranks // (ranks // max(chosen, indexable))  # as many groups, with fewer ranks left over
    if chosen > 1 and not has_petsc:
        raise InputError(
            f"Sharing a covariance of {matrix / 1e9:.3g} GB between {chosen} ranks needs petsc4py, which is not "
            f"installed. {HOW_TO_GET}"
        )
    return chosen
