"""Problems of several models whose answers are known."""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import logsumexp, ndtri, softmax

import bandhpc as bh
from bandhpc.core.arrays import Floats

X = np.linspace(0, 1, 50)
POWERS = X ** np.arange(4)[:, None]
WIDTH, NOISE, AMPLITUDE_MEAN, AMPLITUDE_SD = 0.06, 0.3, 0.6, 0.5


def two_lines() -> tuple[list[bh.Model], bh.Data]:
    x, error = np.linspace(-1, 9, 10), bh.Discrepancy(sd=0.3)
    rising = bh.Simulator(lambda t: 0.5 * (x + t) - 2, vectorized=True)
    falling = bh.Simulator(lambda t: -0.5 * (x - t) + 3.7, vectorized=True)
    models = [
        bh.Model(rising, {"t1": stats.uniform(1, 5)}, discrepancy=error),
        bh.Model(falling, {"t2": stats.uniform(-2, 5)}, discrepancy=error),
    ]
    return models, bh.Data(2 - 0.1 * (x - 4) ** 2, sd=0.3, x=x)


def shapes(places: Floats) -> Floats:
    return np.exp(-(((X - places[..., None]) / WIDTH) ** 2) / 2)


def spectrum(theta: Floats) -> Floats:
    """Each peak has an amplitude and then a place."""
    return (theta[..., ::2, None] * shapes(theta[..., 1::2])).sum(axis=-2)


@dataclass(frozen=True)
class Peaks:
    """Has a spectrum one, two or three peaks? Counting such sources is what reversible-jump codes are made for."""

    data: bh.Data
    sizes = (2, 4, 6)

    @classmethod
    def make(cls) -> Peaks:
        return cls(bh.Data(spectrum(np.array([1.2, 0.3, 0.28, 0.7])), sd=NOISE))

    def models(self) -> list[bh.Model]:
        one = {"amplitude": stats.norm(AMPLITUDE_MEAN, AMPLITUDE_SD), "place": stats.uniform()}
        priors = [
            {f"{name}{peak}": one[name] for peak in range(count) for name in one} for count in (1, 2, 3)
        ]
        return [bh.Model(bh.Simulator(spectrum, vectorized=True), prior) for prior in priors]

    def from_cube(self, cube: Floats) -> Floats:
        theta = cube.copy()
        theta[::2] = AMPLITUDE_MEAN + AMPLITUDE_SD * ndtri(cube[::2])
        return theta

    def log_likelihood(self, theta: Floats) -> Floats:
        return -(((spectrum(theta) - self.data.y) / NOISE) ** 2).sum(axis=-1) / 2

    def exact_probabilities(self) -> Floats:
        """The amplitudes are integrated in closed form, and the places on a grid."""
        grid, logs = (np.arange(60) + 0.5) / 60, []
        for count in (1, 2, 3):
            basis = shapes(np.stack(np.meshgrid(*[grid] * count), axis=-1).reshape(-1, count)) / NOISE
            residuals = self.data.y / NOISE - AMPLITUDE_MEAN * basis.sum(axis=1)
            inner, pulls = (
                np.eye(count) + AMPLITUDE_SD**2 * basis @ basis.mT,
                AMPLITUDE_SD * basis @ residuals[..., None],
            )
            misfits = (residuals**2).sum(axis=1) - (pulls.mT @ np.linalg.solve(inner, pulls))[:, 0, 0]
            logs.append(logsumexp(-(misfits + np.linalg.slogdet(inner)[1]) / 2) - np.log(len(basis)))
        return softmax(logs)


@dataclass(frozen=True)
class Polynomials:
    """Is a curve a line, a parabola or a cubic? Every coefficient has a standard normal prior."""

    data: bh.Data
    sizes = (2, 3, 4)

    @classmethod
    def make(cls) -> Polynomials:
        return cls(bh.Data(0.5 + X + 0.2 * X**2, sd=0.05))

    def models(self) -> list[bh.Model]:
        simulator = bh.Simulator(polynomial, vectorized=True)
        return [bh.Model(simulator, {f"c{k}": stats.norm() for k in range(size)}) for size in self.sizes]

    def from_cube(self, cube: Floats) -> Floats:
        return ndtri(cube)

    def log_likelihood(self, theta: Floats) -> Floats:
        return -(((polynomial(theta) - self.data.y) / self.data.sd) ** 2).sum(axis=-1) / 2

    def exact_probabilities(self) -> Floats:
        covariances = (self.data.cov + POWERS[:size].T @ POWERS[:size] for size in self.sizes)
        return softmax([stats.multivariate_normal(cov=each).logpdf(self.data.y) for each in covariances])


def polynomial(theta: Floats) -> Floats:
    return theta @ POWERS[: theta.shape[-1]]
