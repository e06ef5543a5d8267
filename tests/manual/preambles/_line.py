"""A straight line, under the names that most pages assume. A page's preamble imports those that it needs."""

import numpy as np
from scipy import stats

import bandhpc as bh

comm = None
x = np.linspace(0, 1, 6)
y = 0.3 + 0.6 * x
prior = {"a": stats.uniform(0, 1), "b": stats.uniform(0, 1)}
data = bh.Data(y, sd=0.1, x=x)


def line(theta, x=x):
    return theta[0] + theta[1] * x


simulator = bh.Simulator(line, takes_x=True)
model = bh.Model(simulator, prior)
theta = np.asarray(bh.design(prior, 32, seed=1))
outputs = np.array([line(each) for each in theta])
