"""What the predictors that another package has fitted share.

Like any cheap predictor, they are told from others by their likelihoods at a stored run's points.
"""

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.core.gaussian import Gaussian
from bandhpc.simulation.simulator import Simulator

ROUNDING = 1e-6  # of a variance, relative to the outputs' square: a GP's may fall that far below zero


class FittedPredictor(Simulator):
    inputs: int | None = None

    def predict(self, theta: Floats, *, x: Floats | None = None, size: int | None = None) -> Gaussian:
        if self.inputs not in (None, theta.shape[1]):
            raise InputError(
                f"the prior has {theta.shape[1]} parameters, but the predictor was fitted to {self.inputs}."
            )
        return super().predict(theta, x=x, size=size)


def not_negative(variances: Floats, mean: Floats) -> Floats:
    for point, column in np.argwhere(~(variances >= -ROUNDING * mean**2) & np.isfinite(mean))[:1]:
        raise InputError(
            f"The variance of output {column} is {variances[point, column]:g}, but it must not be negative."
        )
    return np.fmax(variances, 0.0)
