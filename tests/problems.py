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
    """Within five Monte Carlo errors, and `slack` posterior sds. Second moments go by the ESS of the tails too."""
    sd, ess = np.sqrt(np.diag(cov)), min(result.ess.values())
    assert result.converged, result.warnings
    assert np.all(np.abs(result.theta.mean(axis=0) - mean) < (5 / np.sqrt(ess) + slack) * sd)
    allowed = 8 / np.sqrt(result.diagnostics.least_ess) + slack
    assert np.all(np.abs(np.cov(result.theta.T) - cov) < allowed * np.outer(sd, sd))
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


def two_lines(start=-1):
    """Two straight lines for a parabola, and its data."""
    x, error = np.linspace(start, 9, 10), bh.Discrepancy(sd=0.3)
    rising = bh.Simulator(lambda t, x: 0.5 * (x + t) - 2, vectorized=True, takes_x=True)
    falling = bh.Simulator(lambda t, x: -0.5 * (x - t) + 3.7, vectorized=True, takes_x=True)
    models = [
        bh.Model(rising, {"t1": stats.uniform(1, 5)}, name="rising", discrepancy=error),
        bh.Model(falling, {"t2": stats.uniform(-2, 5)}, name="falling", discrepancy=error),
    ]
    return models, bh.Data(2 - 0.1 * (x - 4) ** 2, sd=0.3, x=x)


def tale(v2=np.inf, first=None, own_sd=None):
    """A crude model, and one that is exact but for a variance of `v2` at its first point."""

    def second(theta):
        return bh.Gaussian(theta * [5, 2, 3], sd=own_sd)

    crude, prior = bh.Simulator(lambda theta: theta * np.ones(3), vectorized=True), {"theta": stats.norm()}
    patchy = bh.Discrepancy(sd=np.sqrt([v2, 0, 0]))
    models = [
        bh.Model(
            crude, prior, name="crude", discrepancy=bh.Discrepancy(cov=np.eye(3) if first is None else first)
        ),
        bh.Model(bh.Simulator(second, vectorized=True), prior, name="patchy", discrepancy=patchy),
    ]
    return models, bh.Data([1, 2, 3], sd=1)
