"""The method "GPy": regressors of that package, fitted to a table."""

from importlib import import_module
from typing import Any

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.core.gaussian import Gaussian
from bandhpc.emulation.box import Box, knees_of
from bandhpc.emulation.screening import screen
from bandhpc.parallel.team import Team
from bandhpc.simulation.regressors import Regressors
from bandhpc.simulation.runs import Runs

FIRST_NOISE, LEAST_NOISE = 1e-2, 1e-8  # variances, as shares of an output's


class GPyProcesses(Regressors):
    """One process for all outputs of a complete table, and else one for each, on the runs that have it.

    They are fitted unless their `hyperparameters` are given.
    """

    def __init__(self, runs: Runs, team: Team, hyperparameters: Floats | None = None) -> None:
        screened = screen(runs)
        self.warnings = [each for each in screened.warnings if "imputed" not in each]
        self._box = Box.around(screened.theta, screened.varied_parameters, knees_of(screened.theta))
        # GPy's optimiser and its bounds on a variance are made for numbers near 1.
        self._centre, self._spread = np.nanmean(screened.outputs, axis=0), np.nanstd(screened.outputs, axis=0)
        self._spread *= screened.varied_outputs
        outputs = (screened.outputs - self._centre) / np.where(self._spread > 0, self._spread, 1.0)
        blocks = list(outputs.T[:, :, None]) if np.isnan(outputs).any() else [outputs]
        points = self._box.points(screened.theta)

        def optimised(block: Floats) -> Floats:
            process = _process(points, block)
            with np.errstate(all="ignore"):  # in trial steps of its line search
                process.optimize()
            return np.array(process.param_array)

        self.hyperparameters = (
            np.array(team.map(optimised, blocks)) if hyperparameters is None else hyperparameters
        )
        # Made anew on every rank, so that all have the same bits whichever did the fit.
        self.processes = [_process(points, block) for block in blocks]
        for process, own in zip(self.processes, self.hyperparameters, strict=True):
            process[:] = own
        super().__init__(self.processes)

    def __repr__(self) -> str:
        return f"<{len(self.processes)} of GPy's processes>"

    def _evaluate(self, theta: Floats) -> Gaussian:
        standard = super()._evaluate(self._box.points(theta))
        return Gaussian(self._centre + self._spread * standard.mean, sd=self._spread * standard.sd)


def _process(points: Floats, outputs: Floats) -> Any:
    try:
        gpy = import_module("GPy")
    except ImportError as error:
        raise InputError(f'The method "GPy" needs that package ({error}): pip install GPy') from None
    seen = ~np.isnan(outputs[:, 0])
    kernel = gpy.kern.Matern52(points.shape[1], ARD=True)
    process = gpy.models.GPRegression(points[seen], outputs[seen], kernel, noise_var=FIRST_NOISE)
    process.likelihood.variance.constrain_bounded(LEAST_NOISE, 2.0, warning=False)
    return process
