"""Calibration problems of 2 to 10 parameters. All data are synthetic."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats

import bandhpc as bh
from bandhpc.core.arrays import Floats
from bandhpc.examples.scattering import problem as scattering

MOST_SHIFT = 0.1  # of a mean in sds, and of an sd as a share


@dataclass(frozen=True)
class Case:
    name: str
    simulator: Callable[[Floats], Floats]  # (B, p) -> (B, n)
    prior: dict[str, Any]
    data: bh.Data

    @cached_property
    def model(self) -> bh.Model:
        return bh.Model(bh.Simulator(self.simulator, vectorized=True), self.prior)

    @cached_property
    def exact(self) -> Floats:
        """Draws from the direct posterior."""
        result = bh.calibrate(self.model, self.data, seed=0, ess=10_000)
        assert result.converged
        return result.theta

    def miss(self, theta: Floats, weights: Floats | None = None) -> float:
        """The largest error of a mean, in sds, or of an sd, as a share."""
        mean, sd = np.average(theta, axis=0, weights=weights), self.exact.std(axis=0)
        spread = np.sqrt(np.average((theta - mean) ** 2, axis=0, weights=weights))
        return float(max(np.abs((mean - self.exact.mean(axis=0)) / sd).max(), np.abs(spread / sd - 1).max()))


def _case(
    name: str,
    simulator: Callable[[Floats], Floats],
    ranges: list[tuple[float, float]],
    truth: list[float],
    sd: float,
) -> Case:
    y = np.random.default_rng(0).normal(simulator(np.array([truth]))[0], sd)
    prior = {f"p{index}": stats.uniform(low, high - low) for index, (low, high) in enumerate(ranges)}
    return Case(name, simulator, prior, bh.Data(y, sd=sd))


def _saturation(theta: Floats) -> Floats:
    """Early times fix only the product of the height and the rate: a curved ridge."""
    return theta[:, :1] * (1 - np.exp(-theta[:, 1:] * np.linspace(0.1, 1, 8)))


def _interference(theta: Floats) -> Floats:
    """|background + resonance|^2, which two phases fit about equally well."""
    energy = np.linspace(-1, 1, 12)
    background, strength, phase = theta.T[:, :, None]
    return np.abs(background + strength * np.exp(1j * phase) / (1 + 3 * energy**2 - 0.02j * energy)) ** 2


def _optical(theta: Floats) -> Floats:
    return np.array([scattering.simulate(point, scattering.ANGLES) for point in theta])


def _decay_chain(theta: Floats) -> Floats:
    """The amounts in a chain of five nuclides at six times, from their first amounts and their decay rates."""
    amounts, rates, history = theta[:, :5], theta[:, 5:], []

    def change(now: Floats) -> Floats:
        return np.pad((rates * now)[:, :-1], ((0, 0), (1, 0))) - rates * now

    for _ in range(6):
        for _ in range(8):
            amounts = amounts + 0.05 * change(amounts + 0.025 * change(amounts))
        history.append(amounts)
    return np.hstack(history)


CASES = [
    _case("curved", _saturation, [(0.5, 6), (0.1, 3)], [2.0, 0.6], 0.04),
    _case("two modes", _interference, [(0.5, 2), (0.2, 1.5), (-3, 3)], [1.2, 0.8, 1.3], 0.05),
    Case(
        "scattering",
        _optical,
        scattering.PRIOR,
        bh.Data(scattering.synthetic_data()[0], sd=scattering.NOISE_SD),
    ),
    _case(
        "decay chain",
        _decay_chain,
        5 * [(0.2, 2)] + 5 * [(0.2, 2)],
        [1.5, 0.7, 1.1, 0.5, 0.9, 0.6, 1.3, 0.8, 1.5, 0.5],
        0.02,
    ),
    _case("curved, wide prior", _saturation, [(0.5, 20), (0.1, 20)], [2.0, 0.6], 0.01),
    _case("two modes, precise data", _interference, [(0.5, 2), (0.2, 1.5), (-3, 3)], [1.2, 0.8, 1.3], 0.005),
]
