"""A straight line, whose posterior under a normal prior is known exactly."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

from bandhpc import surmise as front


@dataclass(frozen=True)
class Line:
    x = np.linspace(0, 2, 6)[:, None]
    y = np.array([0.4, 0.5, 1.3, 1.2, 1.9, 2.5])
    yvar = 0.3**2
    theta = stats.qmc.Sobol(2, rng=0).random(32) * 6 - 3

    class prior:
        """As scripts have it: no `self`, and NumPy's global generator."""

        def rnd(count):
            return stats.norm.rvs(size=(count, 2))

        def lpdf(theta):
            return stats.norm.logpdf(theta).sum(axis=1, keepdims=True)

    @staticmethod
    def f(x, theta):
        return theta[:, 0] + x[:, :1].astype(float) * theta[:, 1]

    @property
    def table(self):
        return {"x": self.x, "theta": self.theta, "f": self.f(self.x, self.theta)}

    @property
    def data(self):
        return {"x": self.x, "y": self.y, "yvar": self.yvar, "thetaprior": self.prior}

    def exact(self, x=None, y=None, cov=None):
        """The posterior's mean and covariance, and ln Z."""
        x, y = (self.x, self.y) if x is None else (x, y)
        design = np.column_stack([np.ones(len(x)), x[:, 0].astype(float)])
        cov = self.yvar * np.eye(len(x)) if cov is None else cov
        spread = np.linalg.inv(np.eye(2) + design.T @ np.linalg.solve(cov, design))
        log_z = stats.multivariate_normal(cov=cov + design @ design.T).logpdf(y)
        return spread @ design.T @ np.linalg.solve(cov, y), spread, log_z

    @staticmethod
    def require(draws, mean, cov):
        """To about five standard errors of 1000 effective draws."""
        sd = np.sqrt(np.diagonal(cov))
        assert np.abs((draws.mean(axis=0) - mean) / sd).max() < 0.16
        assert np.abs(draws.std(axis=0) / sd - 1).max() < 0.12


@pytest.fixture(scope="session")
def line():
    return Line()


@pytest.fixture(scope="session")
def emu(line):
    return front.emulator(**line.table)


@pytest.fixture(scope="session")
def cal(line, emu):
    return front.calibrator(emu=emu, **line.data, args={"seed": 1, "normalised": True})


@pytest.fixture(autouse=True)
def seeded():
    front.set_RNG(np.random.default_rng(0))


@pytest.fixture(scope="session")
def surmise():
    module = pytest.importorskip("surmise")
    module.set_RNG(np.random.default_rng(0))
    return module
