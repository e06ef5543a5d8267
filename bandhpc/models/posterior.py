"""A model confronted with data."""

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.core.arrays import Floats, as_points, digest
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.emulation.emulator import Emulator
from bandhpc.models.emulated import EmulatedLikelihood
from bandhpc.models.likelihood import GeneralLikelihood
from bandhpc.models.model import Model
from bandhpc.parallel.team import Communicator, open_team


class Posterior:
    """The densities of a calibration, for any sampler. Points are (B, p), in the order of `parameters`.

    With `comm`, `log_likelihood` is collective, and spreads its points over the ranks.
    """

    def __init__(self, model: Model, data: Data, *, comm: Communicator | None = None) -> None:
        if not isinstance(model, Model):
            raise InputError(f"model: expected Model(predictor, prior), but found {type(model).__name__}.")
        if not isinstance(data, Data):
            raise InputError(f"data: expected Data(y, sd=...), but found {type(data).__name__}.")
        self.model, self.data, self.parameters = model, data, model.prior.names
        self._comm = comm
        self.likelihood: EmulatedLikelihood | GeneralLikelihood
        if isinstance(model.predictor, Emulator):
            self.likelihood = EmulatedLikelihood(model, model.predictor, data)
        else:
            self.likelihood = GeneralLikelihood(model, data)

    def log_prior(self, theta: ArrayLike) -> Floats:
        """(B, p) -> (B,), normalised."""
        return self.model.prior.log_density(as_points(theta, len(self.parameters)))

    def log_likelihood(self, theta: ArrayLike) -> Floats:
        """(B, p) -> (B,): ln N(y; mu(theta), W + Sigma(theta)), with every constant."""
        if self._comm is None:
            return np.fmax(self.likelihood(as_points(theta, len(self.parameters))), -np.inf)
        with open_team(self._comm) as team, team.in_groups(self.model.ranks):
            points = as_points(theta, len(self.parameters))
            team.require_same({"theta": digest(points)})
            parts = np.array_split(points, min(team.group.count, len(points)))
            values: Floats = np.concatenate(team.map(self.likelihood, parts))
            return np.fmax(values, -np.inf)
