"""A problem of each kind, stated twice: for bandhpc, and as a law that is written out from the manual.

The emulator's law takes its mean and covariance from `Emulator.predict`, and nothing else from bandhpc.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from known import Floats, Known
from quadrature import Law
from scipy import stats
from scipy.special import expit

import bandhpc as bh

X = np.array([0.1, 0.4, 0.9, 1.2, 1.7, 2.0])
DISTANCES = np.abs(X[:, None] - X)
CORRELATIONS = 0.7 * np.eye(len(X)) + 0.3 * np.exp(-DISTANCES)
EMULATED_RUNS = 24


@dataclass(frozen=True)
class Kind:
    """Several models are averaged. `laws` has an entry for each, by its name."""

    models: list[bh.Model]
    laws: dict[str, Law]
    errors: Floats  # the data's covariance, as bandhpc is told it

    def calibrate(self, y: Floats, **options: int) -> bh.Result | bh.Average:
        model = self.models if len(self.models) > 1 else self.models[0]
        return bh.calibrate(model, bh.Data(y, cov=self.errors, x=X), **options)


def _simulator(curve: Callable[..., Floats]) -> bh.Simulator:
    return bh.Simulator(lambda theta: curve(*theta.T), vectorized=True)


def _line(slope: Floats) -> Floats:
    return slope[..., None] * X


def _decay(size: Floats) -> Floats:
    return size[..., None] * np.exp(-X) + 1


def _wave(amplitude: Floats, frequency: Floats) -> Floats:
    return amplitude[..., None] * np.sin(frequency[..., None] * X)


def _wave_model(errors: Floats) -> tuple[bh.Model, Law]:
    """A weak signal leaves the frequency free or gives it several modes, and a strong one pins it down."""
    prior = {"amplitude": stats.norm(), "frequency": stats.uniform(0.5, 5.5)}
    law = Law(prior, lambda *theta: (_wave(*theta), errors), (120, 800))
    return bh.Model(_simulator(_wave), prior, name="wave"), law


def _single(model: bh.Model, law: Law, errors: Floats) -> Kind:
    return Kind([model], {model.name: law}, errors)


def direct() -> Kind:
    errors = 0.3**2 * CORRELATIONS
    return _single(*_wave_model(errors), errors)


def _arch(first: Floats, second: Floats) -> Floats:
    """Nearly even in `first`, and nearly constant along parabolas, so that posteriors are curved or split."""
    first, second = first[..., None], second[..., None]
    return np.sin(2 * (second - first**2) + X) + 0.1 * first * (X - 1) + 0.5 * np.cos(3 * first * X)


@cache
def emulator() -> Kind:
    """With so few runs, the emulator's error rivals the data's, and changes much from place to place."""
    prior, errors = {"first": stats.uniform(-1, 2), "second": stats.uniform(0, 1)}, 0.1**2 * CORRELATIONS
    design = stats.qmc.scale(stats.qmc.Halton(2, scramble=False).random(EMULATED_RUNS), [-1, 0], [1, 1])
    fitted = bh.emulate(bh.Runs(design, _arch(*design.T), parameters=list(prior)))

    def moments(*columns: Floats) -> tuple[Floats, Floats]:
        theta = np.stack(np.broadcast_arrays(*columns), axis=-1)
        predicted, shape = fitted.predict(theta.reshape(-1, 2)), (*theta.shape[:-1], len(X))
        return predicted.mean.reshape(shape), predicted.cov.reshape(*shape, len(X)) + errors

    return _single(bh.Model(fitted, prior, name="arch"), Law(prior, moments, (400, 200)), errors)


def discrepancy() -> Kind:
    errors, slope = 0.2**2 * CORRELATIONS, {"slope": stats.norm()}
    amplitude, length = stats.lognorm(0.7, scale=0.5), stats.lognorm(0.7, scale=0.8)

    def moments(slope: Floats, amplitude: Floats, length: Floats) -> tuple[Floats, Floats]:
        r = np.sqrt(5) * DISTANCES / length[..., None, None]
        return _line(slope), errors + amplitude[..., None, None] ** 2 * (1 + r + r**2 / 3) * np.exp(-r)

    process = bh.GPDiscrepancy(amplitude=amplitude, length=length)
    model = bh.Model(_simulator(_line), slope, name="line", discrepancy=process)
    prior = slope | {"discrepancy.amplitude": amplitude, "discrepancy.length": length}
    return _single(model, Law(prior, moments, (160, 40, 40)), errors)


def average() -> Kind:
    """Models of 2, 1 and 0 parameters and of unequal weight, which the data seldom tell apart for certain."""
    errors, slope, level = 0.7**2 * CORRELATIONS, {"slope": stats.gamma(2, scale=0.2)}, np.full(len(X), 0.3)
    wave, wave_law = _wave_model(errors)
    line = bh.Model(_simulator(_line), slope, name="line", weight=1.5)
    laws = {
        "wave": wave_law,
        "line": Law(slope, lambda slope: (_line(slope), errors), (200,)),
        "level": Law({}, lambda: (level, errors), ()),
    }
    return Kind([wave, line, bh.Model(level, name="level", weight=0.5)], laws, errors)


def mixture() -> Kind:
    """Two models share a parameter, and their means and their own errors are mixed by logistic weights."""
    errors, size = 0.3**2 * CORRELATIONS, {"size": stats.norm()}
    own = 0.2**2 * np.eye(len(X)), 0.4**2 * np.exp(-DISTANCES)
    coefficients = {"b0": stats.norm(0, 1.5), "b1": stats.norm()}

    def moments(size: Floats, b0: Floats, b1: Floats) -> tuple[Floats, Floats]:
        first = expit(b0[..., None] + b1[..., None] * X)
        parts = (w[..., None] * w[..., None, :] * v for w, v in zip((first, 1 - first), own, strict=True))
        return first * _line(size) + (1 - first) * _decay(size), errors + sum(parts)

    members = [
        bh.Model(_simulator(curve), size, name=name, discrepancy=bh.Discrepancy(cov=cov))
        for name, curve, cov in zip(("line", "decay"), (_line, _decay), own, strict=True)
    ]
    model = bh.mix(members, weights=bh.Weights("logistic", coefficients))
    return _single(model, Law(size | coefficients, moments, (110, 70, 70)), errors)


KINDS = {kind.__name__: kind for kind in (direct, emulator, discrepancy, average, mixture)}

# Data for the emulator that give a posterior of each shape.
EMULATED = {"emulated-ridge": _arch(*np.array([0.22, 0.3])), "emulated-modes": _arch(*np.array([0.7, 0.6]))}


def emulated_posterior(name: str) -> Known:
    sides = {"left mode": lambda theta: theta[:, 0] < 0} if name == "emulated-modes" else {}
    return emulator().laws["arch"].posterior(EMULATED[name], sides)
