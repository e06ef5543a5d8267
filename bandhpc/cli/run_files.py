"""The simulator runs of a study, from its tables of design points and outputs."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bandhpc.cli.emulator_options import EMULATOR_KEYS, read_emulator_options
from bandhpc.cli.section import Section, located
from bandhpc.core.arrays import Floats, Integers
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, as_names, positions, quoted
from bandhpc.simulation.runs import Runs
from bandhpc.storage.jetscape import read_design, read_predictions
from bandhpc.storage.tables import Table, read_table

RUN_KEYS = ("design", "outputs", "outputs_sd", "format", *EMULATOR_KEYS)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunTables:
    """Each list has a file for each batch of runs. JETSCAPE's one design has a file of outputs for each group."""

    design: list[Path]
    outputs: list[Path]
    outputs_sd: list[Path]
    emulator_options: dict[str, Any]
    jetscape: bool

    @classmethod
    def read(cls, model: Section) -> "RunTables":
        if model.is_jetscape() and "outputs_sd" in model:
            raise InputError(f"{model.place('outputs_sd')}: JETSCAPE's format has no errors of the runs.")
        design, outputs, outputs_sd = (model.paths(key) if key in model else [] for key in RUN_KEYS[:3])
        model.value("outputs")  # is required
        if model.is_jetscape() and len(design) > 1:
            raise model.refusal("design", "one file in JETSCAPE's format")
        for key, files in (("outputs", outputs), ("outputs_sd", outputs_sd)):
            if files and len(files) != len(design) and not model.is_jetscape():
                raise InputError(
                    f"{model.place(key)}: expected {len(design)} files, as for design, but found {len(files)}."
                )
        return cls(design, outputs, outputs_sd, read_emulator_options(model), model.is_jetscape())


@dataclass(frozen=True)
class Wanted:
    """The names that a table must have, and the file that says so."""

    names: Names
    source: str


def read_runs(tables: RunTables, *, parameters: Wanted, observables: Wanted | None) -> Runs:
    """Columns come back in the wanted order, and runs in the design's, whatever the files' own."""
    batches = [_read_batch(tables, 0, parameters, observables)]
    observables = observables or Wanted(batches[0].observables or (), str(tables.outputs[0]))
    batches += [_read_batch(tables, batch, parameters, observables) for batch in range(1, len(tables.design))]
    theta, outputs = (np.vstack([getattr(each, name) for each in batches]) for name in ("theta", "outputs"))
    sd = np.vstack([each.sd for each in batches if each.sd is not None]) if tables.outputs_sd else None
    return Runs(theta, outputs, parameters=parameters.names, observables=observables.names, sd=sd)


def _read_batch(tables: RunTables, batch: int, parameters: Wanted, observables: Wanted | None) -> Runs:
    design, outputs_sd = tables.design[batch], tables.outputs_sd[batch] if tables.outputs_sd else None
    points = read_design(design) if tables.jetscape else read_table(design, numeric=parameters.names)
    theta = points.values[:, _columns(points, parameters)]
    positions(points.columns, parameters.names, wanted_by=str(design), offered_by=parameters.source)

    if tables.jetscape:
        results = read_predictions(tables.outputs, design)
    else:
        results = read_table(
            tables.outputs[batch], numeric=observables.names if observables else (), allow_missing=True
        )
    outputs = results.path
    observables = observables or Wanted(results.columns, str(outputs))
    values = _by_run(results, observables, points)
    if unused := sorted(set(results.columns) - set(observables.names), key=results.columns.index):
        # JETSCAPE's bins are named by their rows, so a row that one side has lost would shift all below it.
        groups = {name.rpartition("[")[0] for name in observables.names} if tables.jetscape else set()
        for name in (name for name in unused if name.rpartition("[")[0] in groups):
            raise InputError(f'{outputs}: there is a prediction "{name}", but that data file has fewer rows.')
        logger.info("%s: left out, as there are no data for them: %s", outputs, quoted(unused))

    sd = None
    if outputs_sd is not None:
        errors = read_table(outputs_sd, numeric=observables.names, allow_missing=True)
        for row, column in np.argwhere(errors.values < 0)[:1]:
            raise InputError(
                f"{errors.place(row, column)}: the sd is {errors.values[row, column]:g}, "
                "but it must not be negative."
            )
        if errors.labels != results.labels and results.labels and errors.labels and not points.labels:
            raise InputError(
                f"{outputs} and {outputs_sd} label their runs differently, and {design} has no labels to "
                "say which order is its own. Label the design's runs too."
            )
        sd = _by_run(errors, observables, points)
    with located(", ".join(str(path) for path in (design, outputs, outputs_sd) if path)):
        return Runs(theta, values, parameters=parameters.names, observables=observables.names, sd=sd)


def _columns(table: Table, wanted: Wanted) -> Integers:
    if set(wanted.names).isdisjoint(table.columns) and not set(wanted.names).isdisjoint(table.labels or ()):
        raise InputError(
            f"{table.path}: expected a row a run, with {quoted(wanted.names, most=3)} in the header, "
            "but found those names in the first column. Transpose the table."
        )
    return positions(wanted.names, table.columns, wanted_by=wanted.source, offered_by=str(table.path))


def _by_run(table: Table, wanted: Wanted, design: Table) -> Floats:
    """The wanted columns, with a row for each row of the design."""
    values = table.values[:, _columns(table, wanted)]
    if table.labels and design.labels and table.labels != design.labels:
        ours, theirs = (
            as_names(t.labels or (), len(t.lines), f"{t.path}, run labels") for t in (table, design)
        )
        our_place, their_place = f"the run labels of {table.path}", f"the run labels of {design.path}"
        positions(ours, theirs, wanted_by=our_place, offered_by=their_place)
        return values[positions(theirs, ours, wanted_by=their_place, offered_by=our_place)]

    runs = len(design.lines)
    if len(values) == runs:
        return values
    # pandas writes a run that failed altogether as a row of bare separators.
    lines = sorted(table.lines + table.empty_lines)
    if len(lines) != runs:
        raise InputError(
            f"{table.path}: expected {runs} rows, one for each run of {design.path}, but found "
            f"{len(values)}. A failed run needs a row of NaN."
        )
    logger.info("%s: %d empty rows are taken as failed runs", table.path, len(table.empty_lines))
    filled = np.full((runs, values.shape[1]), np.nan)
    filled[np.searchsorted(lines, table.lines)] = values
    return filled
