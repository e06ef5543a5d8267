"""The kurtosis that the verdict rests on."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import bandhpc as bh
from bandhpc.sampling.tails import kurtosis
from bandhpc.sampling.target import Target
from bandhpc.sampling.trace import Trace

LEDGE, DROP = 2.0, 6.0


@pytest.mark.parametrize("unit", [1e-120, 1.0, 1e120])
def test_warm_rungs_show_a_plateau_that_the_cold_walker_has_not_seen(unit):
    """ln L drops beyond a ledge, where the parameter is far larger. Every rung has exact draws."""
    rng, betas, beyond = np.random.default_rng(0), np.array([0.0, 0.1, 0.3, 1.0]), stats.norm.sf(LEDGE)
    chances = beyond * np.exp(-DROP * betas) / (beyond * np.exp(-DROP * betas) + 1 - beyond)
    far = rng.random((4000, 4, 16)) < chances[:, None]
    far[:, -1] = False
    z = stats.norm.isf(np.where(far, rng.uniform(0, beyond, far.shape), rng.uniform(beyond, 1, far.shape)))
    log_likelihood, none = -DROP * far, np.zeros((4000, 1, 16))
    trace = Trace(z[:, -1:, :, None], log_likelihood, none, none, 4000, 1, 0)
    target = Target(1, np.asarray, parameters=lambda points: unit * (points > LEDGE))
    visits = SimpleNamespace(visited=z[..., None], at_visited=log_likelihood)
    exact = stats.bernoulli(chances[-1]).stats("k") + 3
    assert kurtosis(visits, betas, trace, target) == pytest.approx([exact], rel=0.1)


def test_kurtosis_is_that_of_the_parameters_and_not_of_the_samplers_coordinates():
    prior = {"flat": stats.uniform(), "peaked": stats.laplace()}
    result = bh.sample(lambda theta: np.zeros(len(theta)), prior, seed=1, ess=20_000)
    assert result.diagnostics.kurtosis == pytest.approx([1.8, 6.0], rel=0.3)
