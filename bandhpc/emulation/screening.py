"""What must be set aside before a fit: junk, failed and repeated runs. Each is named, never dropped in silence."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from bandhpc.core.arrays import Booleans, Floats, Integers
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, quoted
from bandhpc.emulation.transforms import Transforms
from bandhpc.simulation.runs import Runs

LEAST_RUNS, MOST_RUNS = 5, 10_000
JUNK_GAP = 100.0
REGULAR_SPREAD = 30.0  # of the largest sound deviation to the median one
ROUNDING = 1e-13
NINES = re.compile(r"-?9{3,}\.[09]+")  # as in -999, which no simulator gives by chance


@dataclass(frozen=True)
class Screened:
    rows: Integers  # of the runs that are kept
    theta: Floats
    outputs: Floats  # NaN where missing
    noise: Floats  # known variances
    varied_parameters: Booleans
    varied_outputs: Booleans
    warnings: list[str]

    def without(self, wild: Booleans) -> Screened:
        warning = (
            f"Left out, as far from what the other runs predict: {listed_runs(self.rows[wild])}. If that is no "
            "fault, the simulator changes abruptly there, and the emulator does not follow it."
        )
        return replace(self.at(np.flatnonzero(~wild)), warnings=[*self.warnings, warning])

    def at(self, runs: Integers) -> Screened:
        return replace(
            self, **{name: getattr(self, name)[runs] for name in ("rows", "theta", "outputs", "noise")}
        )


def screen(runs: Runs) -> Screened:
    if len(runs) > MOST_RUNS:
        raise InputError(f"There are {len(runs)} runs, but an emulator takes at most {MOST_RUNS}.")
    for column in np.flatnonzero(np.isnan(runs.outputs).all(axis=0))[:1].tolist():
        raise InputError(
            f"Observable {listed_columns([column], runs.observables)} is missing (NaN) in every run."
        )

    warnings = []
    junk = junk_outputs(runs)
    if junk.any():
        warnings.append(
            f"Outputs as wild as {np.abs(runs.outputs[junk]).max():.3g} are taken as missing, in "
            f"{listed_runs(np.flatnonzero(junk.any(axis=1)))}."
        )
    outputs = np.where(junk, np.nan, runs.outputs)
    failed = np.isnan(outputs).all(axis=1)
    if failed.any():
        warnings.append(f"Left out, for want of any output: {listed_runs(np.flatnonzero(failed))}.")
    repeated = _repeats(np.hstack([runs.theta, outputs])) & ~failed
    if repeated.any():
        warnings.append(f"Left out, as exact duplicates: {listed_runs(np.flatnonzero(repeated))}.")

    rows = np.flatnonzero(~failed & ~repeated)
    theta, outputs = runs.theta[rows], outputs[rows]
    varied_parameters, varied_outputs = _varies(theta), _varies(outputs)
    _require_enough(theta, varied_parameters, varied_outputs)
    warnings += _remarks(runs, varied_parameters, varied_outputs, int(np.isnan(outputs).sum()))
    noise = np.zeros_like(outputs) if runs.sd is None else runs.sd[rows] ** 2
    return Screened(rows, theta, outputs, noise, varied_parameters, varied_outputs, warnings)


def _remarks(runs: Runs, varied_parameters: Booleans, varied_outputs: Booleans, missing: int) -> list[str]:
    """On the runs that are kept."""
    warnings = []
    if not varied_parameters.all():
        names = listed_columns(np.flatnonzero(~varied_parameters), runs.parameters)
        warnings.append(
            f"Parameter {names} is constant in the design, so the emulator does not depend on it."
        )
    if not varied_outputs.all():
        names = listed_columns(np.flatnonzero(~varied_outputs), runs.observables)
        warnings.append(f"Observable {names} is the same in every run, and is predicted as that constant.")
    if missing:
        warnings.append(f"{missing} missing outputs are imputed from the other outputs of their runs.")
    return warnings


def junk_outputs(runs: Runs) -> Booleans:
    """(m, n): numbers that stand for a failure."""
    gap, junk = JUNK_GAP * _clustering(runs.theta), np.zeros(runs.outputs.shape, dtype=bool)
    for values, found in zip(runs.outputs.T, junk.T, strict=True):
        if not np.isnan(values).all():
            found |= _markers(values, gap)
            found |= _junk(np.where(found, np.nan, values), gap)
    return junk


def require_transformable(screened: Screened, transforms: Transforms, names: Names | None) -> None:
    for kind, wrong, expected in (
        ("log", transforms.log & (screened.outputs <= 0), "positive"),
        ("sqrt", transforms.sqrt & (screened.outputs < 0), "zero or more"),
    ):
        for run, column in np.argwhere(wrong)[:1].tolist():
            others = np.setdiff1d(np.flatnonzero(wrong.any(axis=0)), column)
            also = f" So it is with {listed_columns(others, names)}." if len(others) else ""
            raise InputError(
                f"Observable {listed_columns([column], names)} is {screened.outputs[run, column]:.6g} in "
                f'{listed_runs(screened.rows[[run]])}, but for the transform "{kind}" it must be {expected}.{also} '
                'Mark a failed output as NaN, or give the observable the transform "none".'
            )


def listed_runs(rows: Integers, most: int = 12) -> str:
    more = f" and {len(rows) - most} more" if len(rows) > most else ""
    return f"run{'s' * (len(rows) > 1)} {', '.join(map(str, np.sort(rows)[:most]))}{more} (counting from 0)"


def listed_columns(columns: Iterable[int], names: Names | None) -> str:
    return quoted(names[column] if names else f"column {column}" for column in columns)


def _clustering(theta: Floats) -> float:
    """1 for an even design. Where most runs crowd together, the outputs of the rest may rightly lie far off."""
    distances = (np.abs(theta - np.median(theta, axis=0)) / (np.ptp(theta, axis=0) + 1e-300)).max(axis=1)
    return float(np.clip(0.2 / (np.median(distances) + 1e-300), 1.0, 1e4))


def _markers(values: Floats, gap: float) -> Booleans:
    """One large value that stands for a failure, such as -999, in however many runs."""
    known = values[~np.isnan(values)]
    marker = known[np.abs(known).argmax()]
    rest = known[known != marker]
    # A lone value may be the end of a long tail, and one of a few a step.
    stands_out = len(known) - len(rest) >= 2 and len(np.unique(rest)) >= LEAST_RUNS
    if not len(rest) or not (stands_out or NINES.fullmatch(str(marker))):
        return np.zeros(len(values), dtype=bool)
    centre = np.median(rest)
    spread = np.abs(rest - centre).max() or abs(centre)
    marked: Booleans = (values == marker) & (abs(marker - centre) > gap * spread)
    return marked


def _junk(values: Floats, gap: float) -> Booleans:
    """A minority of values that a wide gap parts from an otherwise regular spread."""
    deviations = np.abs(values - np.nanmedian(values))
    ordered = np.sort(deviations[~np.isnan(deviations)])
    typical, top = ordered[len(ordered) // 2], ordered[3 * len(ordered) // 4 :]
    below, above = top[:-1], top[1:]
    gaps = (above / gap > below) & (below <= REGULAR_SPREAD * typical)
    if not gaps.any() or typical <= ROUNDING * abs(np.nanmedian(values)):
        return np.zeros(len(values), dtype=bool)
    wild: Booleans = deviations > below[gaps][0]
    return wild


def _repeats(table: Floats) -> Booleans:
    first: dict[bytes, int] = {}
    return np.array([first.setdefault(row.tobytes(), index) != index for index, row in enumerate(table)])


def _varies(table: Floats) -> Booleans:
    low, high = np.nanmin(table, axis=0), np.nanmax(table, axis=0)
    varies: Booleans = high - low > ROUNDING * np.maximum(np.abs(low), np.abs(high))
    return varies


def _require_enough(theta: Floats, varied_parameters: Booleans, varied_outputs: Booleans) -> None:
    points, least = len(np.unique(theta, axis=0)), max(int(varied_parameters.sum()) + 2, LEAST_RUNS)
    if points < least:
        raise InputError(
            f"There are usable runs at {points} distinct points, but an emulator of {theta.shape[1]} parameters "
            f"needs at least {least}, and about ten a parameter to be of use. Is there a row a run?"
        )
    if not varied_outputs.any():
        raise InputError("Every run has the same outputs, so there is nothing to emulate.")
