"""HEPData's covariance and correlation tables, matched to the bins of the data."""

from collections.abc import Hashable, Sequence
from itertools import compress, product
from pathlib import Path

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, quoted
from bandhpc.storage.tables.groups import MatrixBlock, bin_names
from bandhpc.storage.tables.hepdata import BinnedGroup, read_variables
from bandhpc.storage.tables.hepdata_variables import Point
from bandhpc.storage.tables.limits import check_cells


def read_block(address: Path, groups: Sequence[BinnedGroup]) -> MatrixBlock:
    """Of the one of `groups` whose bins it has or counts, or else of them all, if it counts through them."""
    points, matrix = _read_matrix(address)
    fits = [names for group in groups if (names := _by_bins(points, group))]
    fits = fits or [names for group in groups if (names := _by_numbers(points, [group]))]
    fits = fits or [names for names in [_by_numbers(points, groups)] if names]
    if len(fits) > 1:
        raise InputError(
            f"{address}: its bins fit several groups. Say which it is of, as in "
            f'covariance = {{ "{groups[0].name}" = "{address.name}" }}.'
        )
    if not fits:
        raise InputError(
            f"{address}: expected the bins of one of {quoted(group.name for group in groups)}, or their numbers, but "
            f"found {len(points)} others, the first at {quoted(str(each.centre) for each in points[0])}."
        )
    return MatrixBlock(address, fits[0], fits[0], matrix)


def _read_matrix(address: Path) -> tuple[list[Point], Floats]:
    """It has a row for each pair of bins, or a variable for each bin. One triangle is enough."""
    variables = list(read_variables(address).values())
    points = variables[0].points()
    if len(variables) == len(points) and len(points[0]) == 1:
        matrix = np.array([variable.values() for variable in variables])
    elif len(variables) > 1:
        raise InputError(
            f"{address}: expected one matrix, but found {quoted(each.header for each in variables)}. Pick one, as in "
            f'"{address.name}:1".'
        )
    elif len(points[0]) % 2 or not points[0]:
        raise InputError(
            f"{address}: expected two independent variables, the bins of a pair, but found {len(points[0])}."
        )
    else:
        half = len(points[0]) // 2
        sides = [point[:half] for point in points], [point[half:] for point in points]
        index = {point: i for i, point in enumerate(dict.fromkeys(sides[0] + sides[1]))}
        check_cells(address, (len(index), len(index)))
        matrix, points = np.full((len(index), len(index)), np.nan), list(index)
        for row, value, first, second in zip(variables[0].rows, variables[0].values(), *sides, strict=True):
            if not np.isnan(matrix[index[first], index[second]]):
                raise InputError(f"{row.place}: expected each pair of bins once, but found this one again.")
            matrix[index[first], index[second]] = value
    return points, np.where(np.isnan(matrix), matrix.T, matrix)


def _by_bins(points: Sequence[Point], group: BinnedGroup) -> Names | None:
    """By edges where both sides have them, since a centre may be the bin's mean on one side only."""
    edged = all(each.edges for point in (*points, *group.points) for each in point)

    def key(point: Point) -> Hashable:
        return tuple(each.edges if edged else each.centre for each in point)

    names = dict(zip(map(key, group.points), bin_names(group.name, len(group.points)), strict=True))
    found = tuple(names.get(key(point), "") for point in points)
    distinct = len(names) == len(group.points) and len(set(found)) == len(found)
    return found if distinct and all(found) else None


def _by_numbers(points: Sequence[Point], groups: Sequence[BinnedGroup]) -> Names | None:
    """The numbers may start at 0 or 1, and count all bins or the measured ones."""
    numbers = [point[0].centre for point in points if len(point) == 1]
    names = [name for group in groups for name in bin_names(group.name, len(group.mean))]
    measured = list(compress(names, ~np.isnan(np.hstack([group.mean for group in groups]))))
    for first, counted in product((0, 1), (names, measured)):
        if len(points) == len(counted) and set(numbers) == set(range(first, first + len(counted))):
            return tuple(counted[int(number) - first] for number in numbers)
    return None
