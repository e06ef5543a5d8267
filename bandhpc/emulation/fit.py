"""From a table of runs to a validated emulator."""

import logging

import numpy as np

from bandhpc.core.arrays import Floats, digest, whole_number
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.emulation.emulator import Box, Emulator, Fit
from bandhpc.emulation.folds import CrossValidation
from bandhpc.emulation.outputs import Components, Outputs
from bandhpc.emulation.process import fit_hyperparameters
from bandhpc.emulation.screening import Screened, listed_runs, screen
from bandhpc.emulation.validation import assess, dropped_factor, variance_inflation
from bandhpc.parallel.team import Communicator, Team, open_team
from bandhpc.simulation.runs import Runs
from bandhpc.solvers.constant import ConstantSolver

MOST_COMPONENTS = 64
MOST_BYTES = 4_000_000_000  # of the processes' triangular factors, which every rank holds
COMPONENTS_AT_ONCE = 4
SMOOTH_COMPONENTS = 16
LEAST_ROUGHNESS = 0.02
LEAST_GAIN = 0.1  # twice the information, in nats, that a component must add

logger = logging.getLogger(__name__)


def emulate(
    runs: Runs, *, data: Data | None = None, components: int | None = None, comm: Communicator | None = None
) -> Emulator:
    """Fit and cross-validate a principal-component Gaussian-process emulator. Collective over `comm`.

    The errors of `data` say how fine it must be. Cross-validation chooses the number of `components`.
    """
    with open_team(comm) as team:
        if not isinstance(runs, Runs):
            raise InputError(f"emulate: expected Runs(theta, outputs), but found {type(runs).__name__}.")
        if not isinstance(data, Data | None):
            raise InputError(f"data: expected Data(y, sd=...), but found {type(data).__name__}.")
        if components is not None:
            components = whole_number(components, "components", least=1)
        problem = {"runs": runs.fingerprint(), "data": data and data.fingerprint(), "components": components}
        team.require_same(problem)
        emulator = Emulator(_fit(runs, data, components, digest(problem), team), team)
        logger.info("The emulator has %d components; %s", emulator.components, emulator.validation)
        for warning in emulator.warnings:
            logger.warning("%s", warning)
        return emulator


def _fit(runs: Runs, data: Data | None, count: int | None, fingerprint: str, team: Team) -> Fit:
    screened = screen(runs)
    affordable = MOST_BYTES // (4 * len(screened.theta) ** 2)
    if count is not None and count > affordable:
        raise InputError(
            f"components is {count}, but with {len(screened.theta)} runs only {affordable} fit in "
            f"{MOST_BYTES / 1e9:g} GB."
        )
    low, high = screened.theta.min(axis=0), screened.theta.max(axis=0)
    box = Box((low + high) / 2, screened.varied_parameters / np.where(high > low, high - low, 1.0))
    points, every_run = box.points(screened.theta), np.arange(len(screened.theta))
    centre, units = np.nanmedian(screened.outputs, axis=0), _units(screened, runs, data)
    scale = screened.varied_outputs / units
    outputs = Outputs.completed((screened.outputs - centre) * scale, screened.noise * scale**2)

    logger.info(
        "Fitting an emulator to %d runs of %d parameters and %d observables", *points.shape, len(units)
    )
    folds = CrossValidation(points, outputs, count or min(MOST_COMPONENTS, affordable), team)
    components = Components.of(outputs, every_run, folds.available)
    basis = (screened.varied_outputs * units)[:, None] * components.axes
    if count is None:
        count = _choose_count(folds, len(components.spreads), _resolution(basis, runs, data))
    elif count > folds.available:
        raise InputError(f"components is {count}, but these runs have only {folds.available} to validate.")
    else:
        folds.validate(range(count))

    def refit(component: int) -> Floats:
        start = np.median(folds.hyperparameters[component], axis=0)
        return fit_hyperparameters(components.training(component, points, every_run), start)

    inflation, dropped = variance_inflation(folds, count), dropped_factor(folds, count)
    validation, wild = assess(folds, inflation, dropped, screened.varied_outputs, units)
    warnings = list(screened.warnings)
    if wild.any():
        warnings.append(
            f"Far from what the other runs predict, yet fitted: {listed_runs(screened.rows[wild])}."
        )
    if not validation.passed:
        warnings.append(
            f"The emulator fails validation: {validation}. Are there enough runs, and does each row of the "
            "outputs belong to the same row of the design?"
        )
    return Fit(
        parameters=runs.parameters,
        observables=runs.observables,
        box=box,
        points=points,
        scores=components.scores[:, :count].copy(),
        noise=components.noise[:, :count].copy(),
        hyperparameters=np.array(team.map(refit, range(count), label="Fitting components")),
        inflation=inflation,
        offset=centre + units * components.centre,
        basis=basis[:, :count] * components.spreads[:count],
        dropped=(screened.varied_outputs * units)[:, None] * dropped,
        validation=validation,
        warnings=tuple(warnings),
        fingerprint=fingerprint,
    )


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


def _choose_count(folds: CrossValidation, most: int, resolution: Floats | None) -> int:
    """Keep components up to the last whose prediction tells the data something that its mere spread does not."""
    count = 1
    for start in range(0, most, COMPONENTS_AT_ONCE):
        stop = min(start + COMPONENTS_AT_ONCE, most)
        folds.validate(range(start, stop))
        spread, missed = ((each[:, :stop] ** 2).mean(axis=0) for each in (folds.scores, folds.errors))
        if resolution is None:
            # With no data to go by, detail far below the emulator's own error is of no use.
            errors = folds.outside(stop) + folds.as_outputs(folds.errors[:, :stop])
            floor = np.full(stop, max(np.median((errors**2).mean(axis=0)), 1e-10))
        else:
            floor = resolution[:stop]
        useful = np.flatnonzero(np.log((floor + spread) / (floor + missed)) > LEAST_GAIN)
        count = int(useful.max(initial=0)) + 1
        if count <= start:
            break
    return count
