"""The likelihood under an emulator, in the space of its k components."""

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.data import Data
from bandhpc.core.names import quoted
from bandhpc.emulation.emulator import Emulator
from bandhpc.models.force import EmulatorForce
from bandhpc.models.model import Model
from bandhpc.solvers.projected import ProjectedSolver

NOTABLE_OUTSIDE = 0.05
MOSTLY_OUTSIDE = 0.5


class EmulatedLikelihood:
    """(B, p) -> (B,), at a cost that does not depend on the number of observables."""

    def __init__(self, model: Model, emulator: Emulator, data: Data) -> None:
        self._model, self._emulator, fit = model, emulator, emulator.fit
        rows = data.columns_in(fit.observables, len(fit.offset), f"the emulator of {model.label}")
        self._solver = ProjectedSolver(
            data.y - fit.offset[rows], data.covariance, fit.basis[rows], fit.dropped[rows]
        )
        self._dropped_over_measured = (fit.dropped[rows] ** 2).sum(axis=1) / data.covariance.diagonal()
        self.force = EmulatorForce(model, emulator, self._solver)

    def __call__(self, theta: Floats) -> Floats:
        return self._solver.log_density(*self._emulator.predict_scores(theta[:, self._model.columns]))

    def review(self, theta: Floats) -> tuple[list[str], bool]:
        """Warnings about a posterior with draws theta (n, p), and whether the emulator can bear it."""
        warnings = list(self._emulator.warnings)
        outside = self._emulator.share_outside(theta[:, self._model.columns])[np.argsort(self._model.columns)]
        if outside.max() > NOTABLE_OUTSIDE:
            names = quoted(np.array(self._model.prior.names)[outside > NOTABLE_OUTSIDE])
            warnings.append(
                f"Up to {outside.max():.0%} of the posterior lies outside the design in {names}, where the "
                "emulator extrapolates. Add runs there, or narrow the prior."
            )
        if rivals := int((self._dropped_over_measured > 1).sum()):
            warnings.append(
                f"For {rivals} of {len(self._dropped_over_measured)} observables, what the emulator's components "
                "leave out exceeds the data's error. More runs, or less noisy ones, would narrow the posterior."
            )
        return warnings, self._emulator.validation.passed and bool(outside.max() <= MOSTLY_OUTSIDE)
