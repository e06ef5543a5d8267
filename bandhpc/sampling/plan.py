"""The shape of a run. With the seed, it decides every bit of the result."""

from dataclasses import dataclass
from enum import IntEnum
from math import ceil

import numpy as np

from bandhpc.sampling.target import Target

DEFAULT_TILES = 8


class Purpose(IntEnum):
    START = 0
    ANNEAL = 1
    ROUND = 2
    PREDICT = 3
    REFINE = 4
    MODEL = 5
    JUMP = 6
    CLOSURE = 7
    SOBOL = 8
    OPTIMUM = 9
    BACKDROP = 10


@dataclass(frozen=True)
class Plan:
    """A tile is a few whole ladders, stepped together as arrays by one rank. A chain is a group of ladders."""

    seed: int
    chains: int
    tiles: int
    ladders_per_tile: int

    @staticmethod
    def tiles_for(ranks: int, chains: int) -> int:
        return max(ceil(DEFAULT_TILES / chains), ranks // chains) * chains

    @classmethod
    def make(cls, target: Target, *, seed: int, chains: int, tiles: int) -> Plan:
        # Without a force a step is one call, and wider tiles spread Python's overhead.
        ladders_per_tile = ceil((8 if target.force or target.dear else 16) / tiles)
        while tiles * ladders_per_tile % chains:
            ladders_per_tile += 1
        return cls(seed, chains, tiles, ladders_per_tile)

    @property
    def ladders(self) -> int:
        return self.tiles * self.ladders_per_tile


def stream(seed: int, purpose: Purpose, *keys: int) -> np.random.Generator:
    """Random numbers that depend on the seed and these keys, and never on the rank that asks."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, *keys)))
