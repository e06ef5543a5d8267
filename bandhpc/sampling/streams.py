"""Random numbers for several tiles at once, each tile's from its own generator."""

from collections.abc import Sequence
from math import prod

import numpy as np

from bandhpc.core.arrays import Booleans, Floats

DRAWN_AHEAD = 1024


class Streams:
    """Draws as a generator does. The first axis of a shape runs over (row, tile), the tile fastest.

    What a tile gets does not depend on which other tiles are served with it.
    """

    def __init__(self, generators: Sequence[np.random.Generator]) -> None:
        self.generators = generators
        self._ahead: dict[tuple[object, ...], Floats] = {}

    def random(self, size: tuple[int, ...]) -> Floats:
        return self._take(size, "random")

    def standard_normal(self, size: tuple[int, ...]) -> Floats:
        return self._take(size, "standard_normal")

    def standard_exponential(self, size: tuple[int, ...]) -> Floats:
        return self._take(size, "standard_exponential")

    def chisquare(self, df: float, size: tuple[int, ...]) -> Floats:
        return self._take(size, "chisquare", df)

    def _take(self, shape: tuple[int, ...], law: str, *arguments: float) -> Floats:
        tiles, key = len(self.generators), (law, *arguments)
        rows, width = shape[0] // tiles, prod(shape[1:])
        ahead = self._ahead.get(key)
        if ahead is None or ahead.shape[1] < rows * width:
            count = max(rows * width, DRAWN_AHEAD)
            ahead = np.array([getattr(each, law)(*arguments, count) for each in self.generators])
        self._ahead[key] = ahead[:, rows * width :]
        return ahead[:, : rows * width].reshape(tiles, rows, width).swapaxes(0, 1).copy().reshape(shape)


Random = np.random.Generator | Streams


def accepted(log_ratios: Floats, rng: Random) -> Booleans:
    """The Metropolis-Hastings test."""
    return log_ratios > -rng.standard_exponential(log_ratios.shape)
