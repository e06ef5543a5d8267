"""A cross-validation of some runs, which the emulator of all of them then starts from."""

import logging
from functools import partial

import numpy as np

from bandhpc.core.arrays import Booleans, Floats, Integers, digest
from bandhpc.core.errors import InputError
from bandhpc.emulation import selection
from bandhpc.emulation.corrections import Corrections
from bandhpc.emulation.emulator import Fit
from bandhpc.emulation.folds import FEW_RUNS, CrossValidation
from bandhpc.emulation.outputs import Outputs
from bandhpc.emulation.process import fit_hyperparameters
from bandhpc.emulation.request import Request
from bandhpc.emulation.scaled import Scaled
from bandhpc.emulation.screening import Screened
from bandhpc.emulation.sketch import sketch
from bandhpc.emulation.validation import Validation, assess
from bandhpc.parallel.team import Team

LEAST_TO_LEAN_ON = 4

Misses = dict[int, Floats]  # by a run's row in the table: its outputs less their cross-validated prediction

logger = logging.getLogger(__name__)


class Trial:
    """It starts with the leading `components`, which are often enough to show a wild run."""

    def __init__(self, request: Request, screened: Screened, team: Team) -> None:
        self.request, self.screened, self._team = request, screened, team
        self.scaled = scaled = Scaled(request, screened)
        outputs, size, focus = (
            Outputs.completed(scaled.values, scaled.noise),
            len(scaled.points),
            request.focus,
        )
        self.near_data = np.zeros(size, dtype=bool)
        if request.data:
            order = scaled.yardstick.by_misfit(scaled.centre + scaled.units * outputs.values)
            self.near_data[order[: max(focus.least_runs, size // 3) if focus else size // 50 + 1]] = True

        logger.info(
            "Fitting an emulator to %d runs of %d parameters and %d observables",
            *scaled.points.shape,
            len(scaled.units),
        )
        self.folds = CrossValidation(
            scaled.points,
            outputs,
            scaled.groups,
            judged=np.flatnonzero(self.near_data) if focus else np.arange(size),
            most_each=scaled.most_each,
            sketched=scaled.sketched,
            visibility=scaled.visibility if request.data and not focus else None,
            team=team,
        )
        self._basis = scaled.units[:, None] * self.folds.whole.axes
        if (request.components or 0) > (available := max(map(len, self.folds.available))):
            raise InputError(
                f"components is {request.components}, but these runs have only {available} to validate."
            )
        self.components: Integers = selection.leading(self.folds)

    def choose_components(self) -> None:
        if self.request.components:
            self.components = selection.leading(self.folds, self.request.components)
        else:
            gain = selection.FOCUSED_GAIN if self.request.focus else selection.LEAST_GAIN
            self.components = selection.useful(
                self.folds, self.scaled.yardstick.resolution(self._basis), gain
            )

    def corrections(self) -> Corrections:
        return Corrections.of(self.folds, self.components, compact=not self.request.transforms.linear)

    def misses(self, runs: Booleans) -> Misses:
        """Those of some runs, with 0 for an output that is missing."""
        if not runs.any():
            return {}
        misses = np.nan_to_num(self.screened.outputs - self._predicted(self.corrections())[0])
        return dict(zip(self.screened.rows[runs].tolist(), misses[runs], strict=True))

    def finish(self, warnings: list[str], wild: Misses) -> Fit:
        request, scaled, folds, chosen = self.request, self.scaled, self.folds, self.components
        whole, corrections, units = folds.whole, self.corrections(), scaled.units
        validation, findings = self._validation(corrections)
        first = folds.sketch_runs(easy=bool(folds.easy[chosen].all()))
        fitted = self._team.map(
            partial(self._refit, first=first), chosen.tolist(), label="Fitting components"
        )
        hyperparameters, weights, powers = map(np.array, zip(*fitted, strict=True))
        return Fit(
            parameters=request.runs.parameters,
            observables=request.runs.observables,
            transforms=request.kinds,
            groups=request.groups,
            box=scaled.box,
            points=scaled.points,
            failed=scaled.box.points(request.runs.theta[np.isnan(request.runs.outputs).all(axis=1)]),
            wild_rows=tuple(wild),
            wild_theta=request.runs.theta[list(wild)],
            wild_misses=np.reshape(list(wild.values()), (len(wild), len(units))),
            scores=whole.scores[:, chosen].copy(),
            noise=whole.noise[:, chosen].copy(),
            hyperparameters=hyperparameters,
            weights=weights,
            powers=powers,
            sketch_runs=first,
            inflation=corrections.inflation,
            root=np.zeros((0, 0)) if corrections.root is None else corrections.root,
            offset=scaled.centre + units * whole.centre,
            basis=np.ascontiguousarray(self._basis[:, chosen] * whole.spreads[chosen]),
            dropped=np.ascontiguousarray(units[:, None] * corrections.dropped),
            loose=units**2 * corrections.loose,
            validation=validation,
            warnings=(*self.screened.warnings, *warnings, *findings),
            fingerprint=digest(request.description()),
        )

    def _predicted(self, corrections: Corrections) -> tuple[Floats, Floats]:
        """The cross-validated means and variances (m, n), in the outputs' own units."""
        scaled, folds, chosen = self.scaled, self.folds, self.components
        return self.request.transforms.moments(
            scaled.centre + scaled.units * (folds.outputs.values - folds.misses(chosen)),
            scaled.units**2 * corrections.claimed(folds, chosen),
        )[:2]

    def _validation(self, corrections: Corrections) -> tuple[Validation, list[str]]:
        """With its warnings."""
        yardstick = self.scaled.yardstick
        validation = assess(
            self.screened,
            *self._predicted(corrections),
            judged=self.folds.judged,
            units=yardstick.units * yardstick.slopes,
            errors=yardstick.errors,
        )
        # With a focus, an observable rightly varies little among the runs that count.
        excused = self.request.focus and validation.passed
        return validation, [] if excused else validation.warnings(self.request.runs.observables)

    def _refit(self, component: int, *, first: int) -> tuple[Floats, Floats, float]:
        points = self.scaled.points
        training = self.folds.whole.training(component, points, np.arange(len(points)))
        start = np.median(self.folds.hyperparameters[component], axis=0)
        searched = training.rows(slice(FEW_RUNS)) if self.folds.easy[component] else training
        found = fit_hyperparameters(searched, start, leaning=self._leaning(component))
        return (found, *sketch(training, found, first)) if first else (found, np.zeros(0), 1.0)

    def _leaning(self, component: int) -> Floats | float:
        """A parameter that matters to the other components is likely to matter to this one."""
        others = self.components[self.components != component]
        if len(others) < LEAST_TO_LEAN_ON or not self.folds.many:
            return 0.0
        usual: Floats = self.folds.hyperparameters[others, :, :-2].mean(axis=(0, 1))
        return usual - float(usual.mean())
