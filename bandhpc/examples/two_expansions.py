"""Two series, each good at one end, mixed across the gap: python -m bandhpc.examples.two_expansions

They expand F(g), the integral of exp(-x^2 / 2 - g^2 x^4), at weak and at strong coupling. The problem and its
truncation errors are those of Semposki, Furnstahl and Phillips, Physical Review C 106 (2022) 044002.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import factorial, gamma, kve

import bandhpc as bh
from bandhpc.core.arrays import Floats
from bandhpc.examples.printing import print_once
from bandhpc.parallel.launch import world

Curve = Callable[[Floats], Floats]


def exact(g: Floats) -> Floats:
    values: Floats = kve(0.25, 1 / (32 * g**2)) / (2 * np.sqrt(2) * g)
    return values


def weak(g: Floats) -> Floats:
    values: Floats = np.sqrt(2 * np.pi) * (1 - 3 * g**2)
    return values


def strong(g: Floats) -> Floats:
    k = np.arange(4)[:, None]
    values: Floats = (gamma(k / 2 + 0.25) * (-0.5) ** k * g ** (-k - 0.5) / (2 * factorial(k))).sum(axis=0)
    return values


def series(name: str, mean: Curve, sd: Curve) -> bh.Model:
    simulator = bh.Simulator(lambda _, g: mean(g), takes_x=True)
    return bh.Model(simulator, {}, name=name, discrepancy=bh.Discrepancy(sd=lambda _, g: sd(np.asarray(g))))


def mixture() -> bh.Model:
    return bh.mix(
        [
            series("weak", weak, lambda g: 0.332335 * (4 * g) ** 4),
            series("strong", strong, lambda g: 0.609848 / np.sqrt(g) / (4 * g) ** 4),
        ]
    )


def main() -> int:
    comm, model, measured, g = world(), mixture(), np.array([0.075, 0.75]), np.linspace(0.05, 0.6, 12)
    data = bh.Data(exact(measured), sd=0.01, x=measured)
    mixed = bh.predict(bh.calibrate(model, data, comm=comm, seed=1), model, data, x=g, comm=comm)
    assert mixed.weights
    columns = g, weak(g), strong(g), mixed.weights["weak"].mean, mixed.mean, mixed.sd, exact(g)
    heading = "".join(f"{name:>12}" for name in ("g", "weak", "strong", "w(weak)", "mixed", "+-", "exact"))
    print_once(
        comm, heading, *("".join(f"{each:12.4f}" for each in row) for row in zip(*columns, strict=True))
    )
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
