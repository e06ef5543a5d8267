"""Which terms does the liquid drop need? mpiexec -n 2 python -m bandhpc.examples.masses.variants

Each of six further terms is in or out, which makes 64 models. They are linear, so their evidences have closed forms
to compare with.
"""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

import numpy as np
from scipy import stats
from scipy.special import softmax

import bandhpc as bh
from bandhpc.core.arrays import Floats
from bandhpc.examples.masses.problem import PRIOR, Nuclei, terms
from bandhpc.examples.printing import print_once
from bandhpc.parallel.launch import world

SHELL_SD = 2.5  # MeV: the shell effects, which no variant has
# The sd in MeV of each further coefficient's prior, about 0.
FURTHER = {
    "surface_asymmetry": 40.0,
    "wigner": 30.0,
    "curvature": 10.0,
    "exchange": 1.0,
    "diffuseness": 2.0,
    "quartic_asymmetry": 20.0,
}


def design(further: Sequence[str], x: Floats) -> Floats:
    """What each coefficient multiplies, (p, n)."""
    protons, nucleons = x[:, 0], x.sum(axis=1)
    excess, radius = 1 - 2 * protons / nucleons, np.cbrt(nucleons)
    every = {
        "surface_asymmetry": (excess * radius) ** 2,
        "wigner": -np.abs(excess),
        "curvature": -radius,
        "exchange": np.cbrt(protons) ** 4 / radius,
        "diffuseness": protons**2 / nucleons,
        "quartic_asymmetry": -(excess**4) * nucleons,
    }
    return np.vstack([terms(x), *(every[name] for name in further)])


def choices() -> list[tuple[str, ...]]:
    return [chosen for count in range(len(FURTHER) + 1) for chosen in combinations(FURTHER, count)]


def variant(further: Sequence[str], x: Floats) -> bh.Model:
    prior = PRIOR | {name: stats.norm(0, FURTHER[name]) for name in further}
    simulator = bh.Simulator(partial(_linear, design(further, x)), vectorized=True)
    return bh.Model(
        simulator, prior, name=" + ".join(further) or "plain", discrepancy=bh.Discrepancy(sd=SHELL_SD)
    )


def exact_log_evidence(further: Sequence[str], data: bh.Data) -> float:
    assert data.x is not None
    prior, matrix = variant(further, data.x).prior, design(further, data.x)
    means, sds = np.array([(each.mean(), each.std()) for _, each in prior.items()]).T
    errors = np.hypot(data.sd, SHELL_SD)
    scaled, residuals = sds[:, None] * matrix / errors, (data.y - means @ matrix) / errors
    # As least squares with the prior for further rows, which keeps the digits that a normal matrix would lose.
    rows = np.block([[scaled.T, residuals[:, None]], [np.eye(len(sds), len(sds) + 1)]])
    *pivots, misfit = np.abs(np.diagonal(np.asarray(np.linalg.qr(rows, mode="r"))))
    return float(-np.log(pivots).sum() - misfit**2 / 2 - np.log(np.sqrt(2 * np.pi) * errors).sum())


def _linear(matrix: Floats, theta: Floats) -> Floats:
    energies: Floats = theta @ matrix
    return energies


def main() -> int:
    comm, nuclei = world(), Nuclei.measured()
    data = nuclei.data()
    result = bh.calibrate([variant(further, nuclei.x) for further in choices()], data, comm=comm, seed=1)
    exact = softmax([exact_log_evidence(further, data) for further in choices()])
    errors = result.model_probability_errors
    rows = sorted(zip(exact, result.model_probabilities.items(), strict=True), reverse=True)
    print_once(
        comm,
        f"{result!r}, on {len(data)} nuclei\n\nprobability           exact  further terms",
        *(
            f"{found:.4f} +- {errors[name]:.4f}     {true:.4f}  {name}"
            for true, (name, found) in rows
            if true > 1e-3
        ),
    )
    return 0 if result.converged else 1


if __name__ == "__main__":
    raise SystemExit(main())
