"""Chooses the runs that most lower the emulator's variance where the posterior may lie."""

import numpy as np

from bandhpc.core.arrays import Floats, evenly_spaced
from bandhpc.emulation.next_runs import choose_greedily, covariances_and_noise, variances_of
from bandhpc.refinement.stage import PLAUSIBLE, POSTERIOR, Stage
from bandhpc.simulation.runs import Runs

CANDIDATES = 400
MOST_STRAYS = 40


class Acquisition:
    """The processes' covariances between candidate points, in units of the data's variance along each component."""

    def __init__(self, stage: Stage, runs: Runs, count: int, strays: Floats) -> None:
        half = max(CANDIDATES // 2, count)
        posterior, plausible = (_runnable(stage.draws(each), stage, runs) for each in (POSTERIOR, PLAUSIBLE))
        unsure = plausible[half:][stage.likelihood.unsure(plausible)[half:]]
        self._theta = np.vstack(
            [
                posterior[:half],
                plausible[:half],
                unsure[:MOST_STRAYS],
                evenly_spaced(strays, MOST_STRAYS),
            ]
        )
        self._covariances, self._noise = covariances_and_noise(
            stage.emulator, self._theta, stage.likelihood.precisions()
        )

    @property
    def doubt(self) -> float:
        """The root mean square error of the worst component that more runs could remove."""
        return float(np.sqrt(variances_of(self._covariances).mean(axis=1).max()))

    def choose(self, count: int) -> Floats:
        """One at a time, each as though those before it had returned their predictions."""
        costs = np.ones(len(self._theta))
        chosen: Floats = self._theta[
            choose_greedily(self._covariances, self._noise, count, weights=1.0, costs=costs)[0]
        ]
        return chosen


def _runnable(theta: Floats, stage: Stage, runs: Runs) -> Floats:
    """Those whose nearest run did not fail. The emulator never learns about the others, and would ask for ever."""
    good = ~stage.nearest_run_failed(theta, runs)
    return theta[good] if good.any() else theta
