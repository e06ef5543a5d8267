"""Consecutive tiles that one rank steps as one array, which pays Python's overhead once for all of them.

A tile's bits must not depend on its company. So the tiles lie along the axis of the settings' rows, where
every matrix product keeps its shape, and the likelihood and the force get each tile as a batch of its own.
"""

from math import ceil

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.parallel.team import Team
from bandhpc.sampling.moves import Mover
from bandhpc.sampling.plan import Plan, Purpose, stream
from bandhpc.sampling.settings import Settings
from bandhpc.sampling.streams import Streams
from bandhpc.sampling.target import CountedLikelihood, Target

MOST_TILES = 8
MOST_DIMENSIONS = 40  # beyond these the overhead is slight, and copies of the settings are not


class Bundle:
    """Points are (rows x tiles, ladders of a tile, d), the tile fastest."""

    def __init__(self, target: Target, plan: Plan, tiles: range, purpose: Purpose, number: int) -> None:
        self.tiles, self._target = len(tiles), target
        self.ladders = slice(tiles.start * plan.ladders_per_tile, tiles.stop * plan.ladders_per_tile)
        self.rng = Streams([stream(plan.seed, purpose, number, tile) for tile in tiles])
        self.counted = CountedLikelihood(target)

    def likelihood(self, z: Floats) -> Floats:
        return self._interleaved(self.counted.of_each(self._by_tile(z)))

    def mover(self, settings: Settings) -> Mover:
        """For each tile to move by these rows of settings."""
        repeated = settings.take(np.arange(len(settings.betas)).repeat(self.tiles))
        return Mover(
            repeated, self.likelihood, self._gradient if self._target.force else None, self._target.dear
        )

    def make_own_moves(self, mover: Mover, z: Floats, log_likelihood: Floats) -> None:
        """Those that the target brings."""
        for move in self._target.moves:
            moved, corrections = move(z, self.rng.generators)
            mover.offer(z, log_likelihood, moved, self.likelihood(moved), corrections, self.rng)

    def tallies(self, mover: Mover) -> Floats:
        """Each tile's, along a first axis."""
        return np.array([mover.tally[:, tile :: self.tiles] for tile in range(self.tiles)])

    def _gradient(self, frozen: Floats, z: Floats) -> Floats:
        assert self._target.force
        return self._interleaved(self._target.force.gradient(self._by_tile(frozen), self._by_tile(z)))

    def _by_tile(self, array: Floats) -> Floats:
        """(rows x tiles, ...) as (tile, row, ...)."""
        return array.reshape(len(array) // self.tiles, self.tiles, *array.shape[1:]).swapaxes(0, 1)

    @staticmethod
    def _interleaved(array: Floats) -> Floats:
        return array.swapaxes(0, 1).reshape(len(array) * array.shape[1], *array.shape[2:])


def bundles(target: Target, plan: Plan, team: Team) -> list[range]:
    """All tiles in order, for the team's groups to take in turn."""
    # A likelihood with dear coordinates holds the factors of only so many points.
    most = 1 if target.dear or target.dimension > MOST_DIMENSIONS else MOST_TILES
    count = min(team.group.count * ceil(plan.tiles / (most * team.group.count)), plan.tiles)
    return [range(part[0], part[-1] + 1) for part in np.array_split(range(plan.tiles), count)]
