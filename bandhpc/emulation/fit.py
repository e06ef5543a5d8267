"""From a table of runs to a validated emulator."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bandhpc.core.arrays import Floats, Integers, digest, whole_number
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.emulation.box import Box, knees_of
from bandhpc.emulation.emulator import Emulator, Fit, read_fit
from bandhpc.emulation.folds import CrossValidation
from bandhpc.emulation.outputs import Components, Outputs
from bandhpc.emulation.process import fit_hyperparameters
from bandhpc.emulation.screening import Screened, listed_runs, screen
from bandhpc.emulation.validation import assess, dropped_factor, variance_inflation, wild_runs
from bandhpc.parallel.ledger import Spending
from bandhpc.parallel.team import Communicator, Team
from bandhpc.simulation.runs import Runs
from bandhpc.solvers.constant import ConstantSolver
from bandhpc.storage.files import PathLike, as_output, check_writable
from bandhpc.storage.workspace import resumable

MOST_COMPONENTS = 64
MOST_BYTES = 4_000_000_000  # of the processes' triangular factors, which every rank holds
COMPONENTS_AT_ONCE = 4
SMOOTH_COMPONENTS = 16
LEAST_ROUGHNESS = 0.02
MOST_WILD = 0.05  # of the runs: more than that are a feature of the simulator
LEAST_TO_TELL_WILD = 15
HARM_OF_A_FAULT = 1.5  # to the median error, in most outputs
LEAST_GAIN = 0.1  # twice the information, in nats, that a component must add
FOCUSED_GAIN = 0.005

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Focus:
    """For runs that gather where the data are fitted: it is there that the emulator must know its errors."""

    knees: Floats  # from the prior, since such runs do not show it
    least_runs: int


def emulate(
    runs: Runs,
    *,
    data: Data | None = None,
    components: int | None = None,
    comm: Communicator | None = None,
    output: PathLike | None = None,
) -> Emulator:
    """Fit and cross-validate a principal-component Gaussian-process emulator. Collective over `comm`.

    The errors of `data` say how fine it must be. Cross-validation chooses the number of `components`. With
    `output` the emulator is saved there, and the same call resumes the fit or returns the finished one.
    """
    with resumable(comm, lambda: as_output(output)) as (team, workspace):
        if not isinstance(runs, Runs):
            raise InputError(f"emulate: expected Runs(theta, outputs), but found {type(runs).__name__}.")
        if not isinstance(data, Data | None):
            raise InputError(f"data: expected Data(y, sd=...), but found {type(data).__name__}.")
        if components is not None:
            components = whole_number(components, "components", least=1)
        team.require_same(_problem(runs, data, components))
        fingerprint = digest(_problem(runs, data, components))
        stored = team.on_root(lambda: _stored_fit(workspace.output, fingerprint)) if workspace else None
        emulator = Emulator(stored or fit_runs(runs, data, team, count=components), team)
        if workspace:
            team.on_root(lambda: None if stored else emulator.save(workspace.output))
            workspace.finished = True
        logger.info("The emulator has %d components; %s", emulator.components, emulator.validation)
        for warning in emulator.warnings:
            logger.warning("%s", warning)
        return emulator


def _stored_fit(output: Path, fingerprint: str) -> Fit | None:
    if not output.is_file():
        check_writable(output)
        return None
    fit = read_fit(output)
    if fit.fingerprint != fingerprint:
        raise InputError(
            f"{output} holds an emulator of other runs, data or components. It is left as it is: remove it, or "
            "choose another output."
        )
    return fit


def fit_runs(
    runs: Runs, data: Data | None, team: Team, *, count: int | None = None, focus: Focus | None = None
) -> Fit:
    with Spending("emulator fits"):
        trial = _Trial(screen(runs), runs, data, count, focus, team)
        # A run that fits the data may be the only witness of a narrow feature, just where that matters. With a
        # focus, far runs are placed on purpose where the emulator is at its worst.
        faulty = trial.wild & ~trial.near_data
        if not focus and 0 < faulty.sum() <= max(MOST_WILD * len(faulty), len(faulty) >= LEAST_TO_TELL_WILD):
            without = _Trial(trial.screened.without(faulty), runs, data, count, focus, team)
            # A fault spoils the predictions of other runs. A steep corner of a smooth simulator does not.
            if (
                np.mean(HARM_OF_A_FAULT * without.usual_miss < trial.usual_miss, where=trial.usual_miss > 0)
                > 0.5
            ):
                trial = without
        return trial.finish(digest(_problem(runs, data, count)))


class _Trial:
    """A cross-validation of some runs, which the emulator of all of them then starts from."""

    def __init__(
        self,
        screened: Screened,
        runs: Runs,
        data: Data | None,
        count: int | None,
        focus: Focus | None,
        team: Team,
    ) -> None:
        self.screened, self._runs, self._team, size = screened, runs, team, len(screened.theta)
        affordable = MOST_BYTES // (4 * size**2)
        if count is not None and count > affordable:
            raise InputError(
                f"components is {count}, but with {size} runs only {affordable} fit in {MOST_BYTES / 1e9:g} GB."
            )
        knees = focus.knees if focus else knees_of(screened.theta)
        self._box = Box.around(screened.theta, screened.varied_parameters, knees)
        self._points = self._box.points(screened.theta)
        self._centre, self._units = np.nanmedian(screened.outputs, axis=0), _units(screened, runs, data)
        scale = screened.varied_outputs / self._units
        outputs = Outputs.completed((screened.outputs - self._centre) * scale, screened.noise * scale**2)
        self.near_data = np.zeros(size, dtype=bool)
        if data:
            order = _by_misfit(self._centre + self._units * outputs.values, runs, data)
            self.near_data[order[: max(focus.least_runs, size // 3) if focus else size // 50 + 1]] = True

        logger.info(
            "Fitting an emulator to %d runs of %d parameters and %d observables",
            *self._points.shape,
            len(scale),
        )
        judged = np.flatnonzero(self.near_data) if focus else np.arange(size)
        self._folds = folds = CrossValidation(
            self._points, outputs, judged, count or min(MOST_COMPONENTS, affordable), team
        )
        self._components = Components.of(outputs, np.arange(size), folds.available)
        self._basis = (screened.varied_outputs * self._units)[:, None] * self._components.axes
        if count is None:
            resolution, gain = _resolution(self._basis, runs, data), FOCUSED_GAIN if focus else LEAST_GAIN
            count = _choose_count(folds, len(self._components.spreads), resolution, gain)
        elif count > folds.available:
            raise InputError(
                f"components is {count}, but these runs have only {folds.available} to validate."
            )
        else:
            folds.validate(range(count))
        self._count, self.wild = count, wild_runs(folds, count)
        self.usual_miss = self._units * np.median(np.abs(folds.misses(count)), axis=0)

    def finish(self, fingerprint: str) -> Fit:
        screened, folds, components, count = self.screened, self._folds, self._components, self._count

        def refit(component: int) -> Floats:
            training = components.training(component, self._points, np.arange(len(self._points)))
            return fit_hyperparameters(training, np.median(folds.hyperparameters[component], axis=0))

        inflation, dropped = variance_inflation(folds, count), dropped_factor(folds, count)
        validation = assess(folds, inflation, dropped, screened.varied_outputs, self._units)
        warnings = list(screened.warnings)
        if self.wild.any():
            warnings.append(
                f"Far from what the other runs predict, yet fitted: {listed_runs(screened.rows[self.wild])}."
            )
        if not validation.passed:
            warnings.append(
                f"The emulator fails validation: {validation}. Are there enough runs, and does each row of the "
                "outputs belong to the same row of the design?"
            )
        return Fit(
            parameters=self._runs.parameters,
            observables=self._runs.observables,
            box=self._box,
            points=self._points,
            scores=components.scores[:, :count].copy(),
            noise=components.noise[:, :count].copy(),
            hyperparameters=np.array(self._team.map(refit, range(count), label="Fitting components")),
            inflation=inflation,
            offset=self._centre + self._units * components.centre,
            basis=self._basis[:, :count] * components.spreads[:count],
            dropped=(screened.varied_outputs * self._units)[:, None] * dropped,
            validation=validation,
            warnings=tuple(warnings),
            fingerprint=fingerprint,
        )


def _problem(runs: Runs, data: Data | None, components: int | None) -> dict[str, object]:
    return {"runs": runs.fingerprint(), "data": data and data.fingerprint(), "components": components}


def _by_misfit(outputs: Floats, runs: Runs, data: Data) -> Integers:
    measured = outputs[:, data.columns_in(runs.observables, outputs.shape[1], "the runs")]
    return np.argsort(-ConstantSolver(data.covariance).log_density(measured - data.y), kind="stable")


def _units(screened: Screened, runs: Runs, data: Data | None) -> Floats:
    """The unit of each output: its measurement's error where there is one, so that components follow those."""
    spreads = np.where(screened.varied_outputs, np.nanstd(screened.outputs, axis=0), 1.0)
    if data is None:
        return spreads * np.sqrt(_roughness(screened.outputs, spreads))
    measured = data.columns_in(runs.observables, len(spreads), "the runs")
    varied = screened.varied_outputs[measured]
    units: Floats = spreads * (np.median((data.sd / spreads[measured])[varied]) if varied.any() else 1.0)
    units[measured] = data.sd
    return units


def _roughness(outputs: Floats, spreads: Floats) -> Floats:
    """The share of each output's sd that the leading components leave, which is mostly the simulator's noise.

    Giving rough outputs less weight keeps their noise out of the components.
    """
    standard = np.nan_to_num((outputs - np.nanmean(outputs, axis=0)) / spreads)
    _, singular, directions = np.linalg.svd(standard, full_matrices=False)
    leading = min(SMOOTH_COMPONENTS, min(standard.shape) // 4)
    shares: Floats = np.sqrt(singular[leading:] ** 2 @ directions[leading:] ** 2 / len(standard))
    return np.maximum(shares, LEAST_ROUGHNESS)


def _resolution(basis: Floats, runs: Runs, data: Data | None) -> Floats | None:
    """The variance to which the data determine each component."""
    if data is None:
        return None
    measured = data.columns_in(runs.observables, len(basis), "the runs")
    precision = (ConstantSolver(data.covariance).whiten(basis[measured].T) ** 2).sum(axis=1)
    resolution: Floats = 1 / np.maximum(precision, 1e-30)
    return resolution


def _choose_count(folds: CrossValidation, most: int, resolution: Floats | None, least_gain: float) -> int:
    """Keep components up to the last whose prediction tells the data something that its mere spread does not."""
    count = 1
    for start in range(0, most, COMPONENTS_AT_ONCE):
        stop = min(start + COMPONENTS_AT_ONCE, most)
        folds.validate(range(start, stop))
        spread, missed = (
            (each[folds.judged, :stop] ** 2).mean(axis=0) for each in (folds.scores, folds.errors)
        )
        if resolution is None:
            # With no data to go by, detail far below the emulator's own error is of no use.
            errors = folds.misses(stop)
            floor = np.full(stop, max(np.median((errors**2).mean(axis=0)), 1e-10))
        else:
            floor = resolution[:stop]
        useful = np.flatnonzero(np.log((floor + spread) / (floor + missed)) > least_gain)
        count = int(useful.max(initial=0)) + 1
        if count <= start:
            break
    return count
