"""A tile's bits do not depend on which other tiles its rank steps with it."""

import numpy as np
import pytest
from scipy import stats

import bandhpc as bh
from bandhpc.sampling import bundle
from bandhpc.sampling.streams import Streams


@pytest.mark.parametrize(("dimension", "tiles"), [(1, 16), (3, 8), (9, 12)])
def test_any_bundling_gives_the_same_bits(dimension, tiles, monkeypatch):
    def log_likelihood(x):
        # Rounds by the shape of its batch, as a BLAS call may.
        return -((np.abs(x) - 1) ** 2).sum(axis=1) * (4 + 1e-12 * len(x))

    def draws(most):
        monkeypatch.setattr(bundle, "MOST_TILES", most)
        prior = {f"x{index}": stats.norm() for index in range(dimension)}
        return bh.sample(log_likelihood, prior, seed=dimension, tiles=tiles, max_calls=25_000).theta

    alone = draws(1)
    for most in (3, 8):
        np.testing.assert_array_equal(draws(most), alone)


def test_each_tile_gets_its_own_generators_numbers_and_none_twice():
    together = Streams([np.random.default_rng(seed) for seed in range(3)])
    second = Streams([np.random.default_rng(1)])
    seen = []
    for rows, width in np.random.default_rng(0).integers(0, 40, (30, 2)):
        drawn = together.random((3 * rows, width))
        np.testing.assert_array_equal(drawn[1::3], second.random((rows, width)))
        seen += drawn.ravel().tolist()
    assert len(set(seen)) == len(seen)
