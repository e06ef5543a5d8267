"""True simulator calls at posterior draws, against what the emulator predicted for them."""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import softmax

from bandhpc.core.arrays import Floats
from bandhpc.core.terms import Parts
from bandhpc.refinement.stage import Stage
from bandhpc.simulation.runs import Runs
from bandhpc.solvers.structured import Solver

MOST_SPREAD = 0.3
MOST_ERROR = 0.3
MOST_RESIDUAL = 2.0
MOST_FAILED = 0.25
LEAST_CALLS_TO_REWEIGHT = 200


@dataclass(frozen=True)
class Check:
    """Arrays have a row for each call that gave all the measured outputs. The emulator had seen none of them."""

    theta: Floats
    residuals: Floats  # (calls, n), in the sds that the emulator claimed
    errors: Floats  # (calls, n), in the data's sds
    log_weights: Floats  # ln of the true likelihood over the emulated one
    failed: int
    noisy: bool

    @classmethod
    def of(cls, stage: Stage, runs: Runs, start: int, *, noisy: bool) -> Check:
        """From the runs from `start` on."""
        data = stage.data
        columns = data.columns_in(runs.observables, runs.outputs.shape[1], "the simulator's output")
        rows = start + np.flatnonzero(np.isfinite(runs.outputs[start:, columns]).all(axis=1))
        theta, truth = runs.theta[rows], runs.outputs[np.ix_(rows, columns)]
        if not len(rows):
            return cls(theta, truth, truth, np.zeros(0), len(runs) - start, noisy)
        noise = np.zeros_like(truth) if runs.sd is None else runs.sd[np.ix_(rows, columns)] ** 2
        predicted = stage.model.predict(theta).select(columns)
        # The floor is for an output that never varies, and so has neither error nor sd.
        claimed = np.sqrt(predicted.sd**2 + noise + (1e-6 * data.sd) ** 2)
        true = Solver(len(data)).log_density(data.y - truth, Parts.of(data.covariance) + Parts(noise), noise)
        misses, failed = truth - predicted.mean, len(runs) - start - len(rows)
        return cls(theta, misses / claimed, misses / data.sd, true - stage.likelihood(theta), failed, noisy)

    @property
    def calls(self) -> int:
        return len(self.theta) + self.failed

    @property
    def spread(self) -> float:
        """The sd of the log importance weights: 0 if the emulated posterior is the true one."""
        return float(self.log_weights.std(ddof=1)) if len(self.theta) > 1 else np.nan

    @property
    def residual(self) -> float:
        """The root mean square of the standardised residuals: 1 if the emulator knows its errors."""
        return _root_mean_square(self.residuals)

    @property
    def error(self) -> float:
        return _root_mean_square(self.errors)

    @property
    def exact(self) -> bool:
        """Whether the emulator's errors are too small to matter."""
        return self.spread <= MOST_SPREAD and self.error <= MOST_ERROR

    @property
    def passed(self) -> bool:
        """A simulator's noise sets a floor to the errors, and it is then enough that they are as claimed."""
        return self.exact or (self.noisy and self.residual <= MOST_RESIDUAL)

    @property
    def weights(self) -> Floats | None:
        """Those that make `theta` a sample of the true posterior, if there are enough calls to trust them."""
        enough = len(self.theta) >= LEAST_CALLS_TO_REWEIGHT and not self.noisy
        return softmax(self.log_weights) if enough else None

    @property
    def pareto_k(self) -> float | None:
        """The shape of the weights' upper tail. Above 0.7 they are not to be trusted."""
        if (weights := self.weights) is None:
            return None
        threshold, *tail = np.sort(weights)[-int(min(len(weights) / 5, 3 * np.sqrt(len(weights)))) - 1 :]
        excess = np.array(tail) - threshold
        return float(stats.genpareto.fit(excess / excess.mean(), floc=0)[0]) if excess.any() else 0.0

    def __str__(self) -> str:
        pareto = "" if self.pareto_k is None else f", Pareto k {self.pareto_k:.2f}"
        return (
            f"errors of {self.error:.2g} data sd, standardised residuals of {self.residual:.2g}, "
            f"log weights spread by {self.spread:.2g}{pareto}"
        )


def _root_mean_square(values: Floats) -> float:
    return float(np.sqrt((values**2).mean())) if values.size else np.nan
