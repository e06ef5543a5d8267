"""Cross-validation, with the axes and the hyperparameters fitted anew in each fold."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from bandhpc.core.arrays import Floats, Integers
from bandhpc.emulation.bank import Bank, Conditioned
from bandhpc.emulation.outputs import Components, Outputs
from bandhpc.emulation.process import fit_hyperparameters
from bandhpc.parallel.team import Team

FOLDS = 5


@dataclass(frozen=True)
class Fold:
    held_out: Integers
    kept: Integers
    components: Components


class CrossValidation:
    """Predictions of each run's scores by processes that never saw the run, for more and more components.

    The emulator's errors are learnt from the `judged` runs.
    """

    def __init__(
        self, points: Floats, outputs: Outputs, judged: Integers, most_components: int, team: Team
    ) -> None:
        self.outputs, self.judged, self._points, self._team = outputs, judged, points, team
        # Runs at one point stay together, or each would give its twin away.
        _, point_of_run = np.unique(points, axis=0, return_inverse=True)
        fold_of_run = np.random.default_rng(0).permutation(point_of_run.max() + 1)[point_of_run] % FOLDS

        def make_fold(index: int) -> Fold:
            kept = np.flatnonzero(fold_of_run != index)
            held_out = np.flatnonzero(fold_of_run == index)
            return Fold(held_out, kept, Components.of(outputs, kept, most_components))

        self.folds = team.map(make_fold, range(FOLDS))
        self.available = min(len(fold.components.spreads) for fold in self.folds)
        # Each is (m, components), in the units of the scaled outputs.
        self.scores, self.errors, self.variances, self.noise = np.zeros((4, len(points), self.available))
        self.hyperparameters = np.empty((self.available, FOLDS, points.shape[1] + 2))

    def validate(self, components: range) -> None:
        tasks = list(product(components, range(FOLDS)))
        label = f"Cross-validating components {components.start + 1} to {components.stop}"
        for (component, index), fitted in zip(
            tasks, self._team.map(self._fit, tasks, label=label), strict=True
        ):
            self.hyperparameters[component, index], means, variances = fitted
            fold = self.folds[index]
            place, spread = (fold.held_out, component), fold.components.spreads[component]
            self.scores[place] = spread * fold.components.scores[place]
            self.errors[place] = self.scores[place] - spread * means
            self.variances[place] = spread**2 * variances
            self.noise[place] = spread**2 * fold.components.noise[place]

    def outside(self, count: int) -> Floats:
        """What the first `count` axes leave of each run, (m, n)."""
        centred = self.outputs.values.copy()
        for fold in self.folds:
            centred[fold.held_out] -= fold.components.centre
        return centred - self.as_outputs(self.scores[:, :count])

    def misses(self, count: int) -> Floats:
        """Each run less its prediction from that many components, (m, n)."""
        return self.outside(count) + self.as_outputs(self.errors[:, :count])

    def as_outputs(self, per_component: Floats, *, power: int = 1) -> Floats:
        """(m, k) along each run's own fold's axes, as (m, n). Variances take power 2."""
        result = np.empty_like(self.outputs.values)
        for runs, axes in self._axes(per_component.shape[1]):
            result[runs] = per_component[runs] @ axes.T**power
        return result

    def _axes(self, count: int) -> Iterator[tuple[Integers, Floats]]:
        return ((fold.held_out, fold.components.axes[:, :count]) for fold in self.folds)

    def _fit(self, task: tuple[int, int]) -> tuple[Floats, Floats, Floats]:
        component, index = task
        fold = self.folds[index]
        training = fold.components.training(component, self._points, fold.kept)
        hyperparameters = fit_hyperparameters(training)
        bank = Bank(training.points, [Conditioned.on(training, hyperparameters)])
        means, variances = bank.predict(self._points[fold.held_out])
        return hyperparameters, means[:, 0], variances[:, 0]
