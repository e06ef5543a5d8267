"""Small problems whose answers are known in closed form."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

import bandhpc as bh


def random_covariance(rng, size):
    root = rng.standard_normal((size, size + 3))
    return root @ root.T / (size + 3)


@dataclass(frozen=True)
class Linear:
    """y = A theta + noise of covariance W, with a standard normal prior."""

    matrix: np.ndarray
    y: np.ndarray
    cov: np.ndarray

    @classmethod
    def random(cls, seed, parameters=2, observables=6):
        rng = np.random.default_rng(seed)
        matrix = rng.standard_normal((observables, parameters))
        cov = 0.1 * random_covariance(rng, observables)
        return cls(matrix, rng.multivariate_normal(matrix @ rng.standard_normal(parameters), cov), cov)

    @property
    def prior(self):
        return {f"p{index}": stats.norm() for index in range(self.matrix.shape[1])}

    @property
    def data(self):
        return bh.Data(self.y, cov=self.cov)

    def __call__(self, theta):
        return theta @ self.matrix.T

    def model(self):
        return bh.Model(bh.Simulator(self, vectorized=True), self.prior)

    def exact(self, extra=0.0):
        """The posterior's mean and covariance, and ln Z, with `extra` added to W."""
        total = self.cov + extra
        weighted = np.linalg.solve(total, self.matrix).T
        cov = np.linalg.inv(np.eye(self.matrix.shape[1]) + weighted @ self.matrix)
        evidence = stats.multivariate_normal(cov=total + self.matrix @ self.matrix.T).logpdf(self.y)
        return cov @ weighted @ self.y, cov, evidence


def assert_matches(result, mean, cov, log_evidence, slack=0.0):
    """Within five Monte Carlo errors, and `slack` posterior sds."""
    sd, ess = np.sqrt(np.diag(cov)), min(result.ess.values())
    assert result.converged, result.warnings
    assert np.all(np.abs(result.theta.mean(axis=0) - mean) < (5 / np.sqrt(ess) + slack) * sd)
    assert np.all(np.abs(np.cov(result.theta.T) - cov) < (8 / np.sqrt(ess) + slack) * np.outer(sd, sd))
    assert abs(result.log_evidence - log_evidence) < 5 * result.log_evidence_error + slack + 1e-3


def waves(theta, observables=8):
    """A smooth simulator of any number of parameters, (B, p) -> (B, n)."""
    x = np.linspace(0, 1, observables)
    rest = theta[:, 2:].sum(axis=1, keepdims=True)
    return np.sin(2 * theta[:, :1] + 3 * x) + theta[:, 1:2] ** 2 * x + 0.3 * rest * x**2


def wave_runs(count=60, parameters=2, seed=0, observables=8):
    theta = np.random.default_rng(seed).uniform(size=(count, parameters))
    return theta, waves(theta, observables)


def unit_prior(*names):
    return {name: stats.uniform() for name in names}
