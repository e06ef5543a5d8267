"""One plug-in of each kind. It uses only bandhpc's public names."""

import numpy as np
from scipy import optimize, stats

import bandhpc as bh


def polynomial(runs, *, data, comm, degree=1):
    """Least squares on powers of each parameter."""

    def powers(theta):
        return np.hstack([np.ones((len(theta), 1)), *(theta**power for power in range(1, degree + 1))])

    coefficients = np.linalg.lstsq(powers(runs.theta), runs.outputs)[0]
    return bh.Simulator(
        lambda theta: powers(theta) @ coefficients, vectorized=True, observables=runs.observables
    )


def laplace(posterior, *, comm, seed, ess, chains=4):
    """The Gaussian at the mode."""

    def depth(theta):
        return -(posterior.log_prior([theta]) + posterior.log_likelihood([theta]))[0]

    size = len(posterior.parameters)
    mode = optimize.minimize(depth, posterior.prior.draw(64).mean(axis=0)).x
    steps = 1e-3 * np.eye(size)
    bends = [
        [depth(mode + a + b) - depth(mode + a) - depth(mode + b) + depth(mode) for a in steps] for b in steps
    ]
    gaussian = stats.multivariate_normal(mode, np.linalg.inv(bends) * 1e-6, seed=seed)
    draws = gaussian.rvs(chains * ess).reshape(chains, ess, size)
    return bh.Draws(draws, log_evidence=-depth(mode) - gaussian.logpdf(mode), log_evidence_error=0.0)


def mirror(theta, rng, *, name="slope"):
    return {name: -theta[name]}, 0.0


def exponential(data, prediction):
    """Errors whose density falls exponentially on either side."""
    return (-np.abs(data.y - prediction.mean) / data.sd - np.log(2 * data.sd)).sum(axis=1)


def line(*, sd=0.2):
    x = np.arange(3.0)
    simulator = bh.Simulator(lambda theta: theta[:, :1] * x + theta[:, 1:], vectorized=True)
    prior = {"slope": stats.norm(0, 3), "offset": stats.norm(0, 2)}
    return bh.Model(simulator, prior), bh.Data([1.1, 2.9, 5.2], sd=sd, x=x)
