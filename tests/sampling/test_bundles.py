"""A tile's bits do not depend on which other tiles its rank steps with it."""

import numpy as np
import pytest
from problems import wave_runs, waves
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


@pytest.mark.parametrize("constrained", [False, True])
def test_an_emulator_gives_the_same_bits_for_any_stack_of_tiles(constrained, monkeypatch):
    class RoundingByBatch:
        def predict_proba(self, theta):
            usable = (1 - 1e-12 * len(theta)) * (theta[:, 0] < theta[:, 1] + 0.1)
            return np.column_stack([1 - usable, usable])

    prior = bh.Prior(dict.fromkeys("abc", stats.uniform()), usable=RoundingByBatch() if constrained else None)
    model = bh.Model(bh.emulate(bh.Runs(*wave_runs(70, 3))), prior)
    data = bh.Data(waves(np.array([[0.4, 0.45, 0.5]]))[0], sd=0.05)

    def draws(most):
        monkeypatch.setattr(bundle, "MOST_TILES", most)
        result = bh.calibrate(model, data, seed=1, max_calls=8000)
        return np.append(result.theta, result.log_evidence)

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
