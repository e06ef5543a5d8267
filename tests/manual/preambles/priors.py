import numpy as np

import bandhpc as bh

theta = np.random.default_rng(1).normal(size=(60, 2))
runs = bh.Runs(theta, np.where(theta[:, :1] < 1, theta, np.nan), parameters=["a", "b"])
