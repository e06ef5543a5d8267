"""Cross-validation, with the axes and the hyperparameters fitted anew in each fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from bandhpc.core.arrays import Floats, Integers
from bandhpc.emulation.bank import Bank, Conditioned
from bandhpc.emulation.outputs import Components, Outputs
from bandhpc.emulation.process import SETTLED_GAIN, fit_hyperparameters
from bandhpc.emulation.sketch import EASY_SKETCH_RUNS, MOST_EASY_RUNS_UNSKETCHED, SKETCH_RUNS, sketch
from bandhpc.parallel.team import Team

FOLDS = 5
# With this many, folds have one mode nearly in common, and the first fold's is a start that gives nothing away.
MANY_RUNS = 200
ROUGHLY = 0.5  # in ln posterior: near enough to the mode for a fold of many runs
FEW_RUNS = 100  # to which an easy component's hyperparameters are fitted
NEGLIGIBLE = 0.01  # the mean chi-squared, under the data's errors, of an easy component's errors


@dataclass(frozen=True)
class Fold:
    held_out: Integers
    kept: Integers
    components: Components


class CrossValidation:
    """Predictions of each run's scores by processes that never saw the run, for more and more components.

    Components are numbered through all `groups` in turn. The emulator's errors are learnt from the `judged` runs.

    A component is `easy` if hyperparameters from a few runs leave it errors that the data cannot see, so that a
    search on all runs has nothing to gain. `visibility` gives the chi-squared (B,) of changes (B, n) in the outputs.
    With it, or with sketches, the runs must come in random order.
    """

    def __init__(
        self,
        points: Floats,
        outputs: Outputs,
        groups: Sequence[Integers],
        *,
        judged: Integers,
        most_each: int,
        sketched: bool,
        visibility: Callable[[Floats], Floats] | None,
        team: Team,
    ) -> None:
        self.outputs, self.groups, self.judged = outputs, groups, judged
        self._points, self._sketched, self._team = points, sketched, team
        self.many = len(points) >= MANY_RUNS
        # Runs at one point stay together, or each would give its twin away.
        _, point_of_run = np.unique(points, axis=0, return_inverse=True)
        fold_of_run = np.random.default_rng(0).permutation(point_of_run.max() + 1)[point_of_run] % FOLDS
        kept = [np.flatnonzero(fold_of_run != index) for index in range(FOLDS + 1)]  # the last has every run
        found = team.map(
            lambda runs: [Components.of(outputs, runs, each, most_each) for each in groups], kept
        )
        counts = np.min([[len(group.spreads) for group in each] for each in found], axis=0).tolist()
        *own, self.whole = (Components.joined(each, counts) for each in found)
        self.folds = [Fold(np.flatnonzero(fold_of_run == i), kept[i], own[i]) for i in range(FOLDS)]
        self.available = np.split(np.arange(sum(counts)), np.cumsum(counts)[:-1])  # for each group
        # Each is (m, components), in the units of the scaled outputs.
        self.scores, self.errors, self.variances, self.noise = np.zeros((4, len(points), sum(counts)))
        self.hyperparameters = np.empty((sum(counts), FOLDS, points.shape[1] + 2))
        self.easy = np.zeros(sum(counts), dtype=bool)
        self._precisions = visibility(self.whole.axes.T) if visibility and self.many else None
        self._validated: set[int] = set()

    def validate(self, components: Integers) -> None:
        new = [each for each in components.tolist() if each not in self._validated]
        if not new:
            return
        label = f"Cross-validating components {len(self._validated) + 1} to {len(self._validated) + len(new)}"
        if self._precisions is not None:
            self._run(new, range(1), label, warm=False, few=True)
            hopeful = self._negligible(new, self.folds[0].held_out)
            self._run(hopeful, range(1, FOLDS), label, warm=True, few=True)
            self.easy[self._negligible(hopeful, self.judged)] = True
        hard = [each for each in new if not self.easy[each]]
        # A start from few runs would be quicker, but can lead to a poor mode.
        cold = 1 if self.many else FOLDS
        self._run(hard, range(cold), label, warm=False)
        self._run(hard, range(cold, FOLDS), label, warm=True)
        self._validated.update(new)

    def sketch_runs(self, *, easy: bool) -> int:
        """The number of runs that a process takes its variance from, or 0 for all."""
        if easy and len(self._points) > MOST_EASY_RUNS_UNSKETCHED:
            return EASY_SKETCH_RUNS
        return SKETCH_RUNS if self._sketched else 0

    def outside(self, components: Integers) -> Floats:
        """What these components' axes leave of each run, (m, n)."""
        centred = self.outputs.values.copy()
        for fold in self.folds:
            centred[fold.held_out] -= fold.components.centre
        return centred - self.as_outputs(self.scores, components)

    def misses(self, components: Integers) -> Floats:
        """Each run less its prediction from these components, (m, n)."""
        return self.outside(components) + self.as_outputs(self.errors, components)

    def as_outputs(self, per_component: Floats, components: Integers, *, power: int = 1) -> Floats:
        """These columns of an array, along each run's own fold's axes, as (m, n). Variances take power 2."""
        result = np.empty_like(self.outputs.values)
        for fold in self.folds:
            axes = fold.components.axes[:, components]
            result[fold.held_out] = per_component[fold.held_out][:, components] @ axes.T**power
        return result

    def _negligible(self, components: list[int], runs: Integers) -> list[int]:
        """Those whose errors at these runs are, both as they were found and as they were claimed."""
        assert self._precisions is not None
        squares = np.maximum((self.errors[runs] ** 2).mean(axis=0), self.variances[runs].mean(axis=0))
        return [each for each in components if squares[each] * self._precisions[each] < NEGLIGIBLE]

    def _run(self, components: list[int], folds: range, label: str, *, warm: bool, few: bool = False) -> None:
        if not (tasks := list(product(components, folds))):
            return
        found = self._team.map(partial(self._fit, warm=warm, few=few), tasks, label=label)
        for (component, index), fitted in zip(tasks, found, strict=True):
            self.hyperparameters[component, index], means, variances = fitted
            fold = self.folds[index]
            place, spread = (fold.held_out, component), fold.components.spreads[component]
            self.scores[place] = spread * fold.components.scores[place]
            self.errors[place] = self.scores[place] - spread * means
            self.variances[place] = spread**2 * variances
            self.noise[place] = spread**2 * fold.components.noise[place]

    def _fit(self, task: tuple[int, int], *, warm: bool, few: bool) -> tuple[Floats, Floats, Floats]:
        component, index = task
        fold = self.folds[index]
        training = fold.components.training(component, self._points, fold.kept)
        start = self.hyperparameters[component, 0] if warm else None
        searched = training.rows(slice(FEW_RUNS)) if few else training
        hyperparameters = fit_hyperparameters(searched, start, settled=ROUGHLY if self.many else SETTLED_GAIN)
        if first := self.sketch_runs(easy=few):
            process = Conditioned.sketched(
                training, hyperparameters, *sketch(training, hyperparameters, first), first
            )
        else:
            process = Conditioned.on(training, hyperparameters)
        means, variances = Bank(training.points, [process]).predict(self._points[fold.held_out])
        return hyperparameters, means[:, 0], variances[:, 0]
