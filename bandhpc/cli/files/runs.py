"""The simulator runs of a study, from its tables of design points and outputs."""

import logging
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bandhpc.cli.files.run_axes import Wanted, a_row_a_run, by_run, wanted_columns
from bandhpc.cli.keys.emulator import EMULATOR_KEYS, read_emulator_options
from bandhpc.cli.keys.section import Section, located
from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, positions, quoted
from bandhpc.simulation.runs import Runs
from bandhpc.storage.tables import Table, jetscape, read_names, read_table
from bandhpc.storage.tables.address import file_and_member
from bandhpc.storage.tables.groups import group_of

_TABLE_KEYS = ("design", "outputs", "outputs_sd")
_NAME_KEYS = ("parameters", "observables")
RUN_KEYS = (*_TABLE_KEYS, *_NAME_KEYS, "runs_in", "format", *EMULATOR_KEYS)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunTables:
    """Each list has a file for each batch of runs. JETSCAPE's one design has a file of outputs for each group."""

    design: list[Path]
    outputs: list[Path]
    outputs_sd: list[Path]
    emulator_options: dict[str, Any]
    jetscape: bool
    parameters: Names | Path | None  # the names of the tables' columns, where the study gives them
    observables: Names | Path | None
    runs_in: dict[str, str]  # "rows" or "columns", for the tables of which the study says so
    place: str  # of the model's keys

    @classmethod
    def read(cls, model: Section) -> RunTables:
        is_jetscape = "format" in model and model.choice("format", ("table", "jetscape")) == "jetscape"
        design, outputs, outputs_sd = _jetscape_files(model) if is_jetscape else _batch_files(model)
        parameters, observables = (model.names(key) if key in model else None for key in _NAME_KEYS)
        return cls(
            design,
            outputs,
            outputs_sd,
            read_emulator_options(model),
            is_jetscape,
            parameters,
            observables,
            _read_runs_in(model),
            model.place(""),
        )

    def table(self, key: str, batch: int, wanted: Wanted | None, design: Table | None = None) -> Table:
        """A row a run, under the names that the study or the file gives."""
        names_key = "parameters" if key == "design" else "observables"
        stated = getattr(self, names_key)
        stated = read_names(stated) if isinstance(stated, Path) else stated
        names = (*(stated or ()), *(wanted.names if wanted else ()))
        path = getattr(self, key)[batch]
        if self.jetscape:
            table = (
                jetscape.read_design(path)
                if design is None
                else jetscape.read_predictions(self.outputs, design.path)
            )
        else:
            table = read_table(path, numeric=names, allow_missing=key != "design", allow_nameless=True)
        table = a_row_a_run(table, key, self.runs_in.get(key), names, design.labels if design else None)
        if stated is None or set(stated) == set(table.columns):
            return table
        return table.with_columns(stated, f"{self.place}{names_key}")


def read_runs(tables: RunTables, *, parameters: Wanted, observables: Wanted | None) -> Runs:
    """Columns come back in the wanted order, and runs in the design's, whatever the files' own."""
    first = _read_batch(tables, 0, parameters, observables)
    if first.observables:
        observables = observables or Wanted(first.observables, str(tables.outputs[0]))
    batches = [
        first,
        *(_read_batch(tables, i, parameters, observables) for i in range(1, len(tables.design))),
    ]
    if len(batches) == 1:
        return first
    for batch, path in zip(batches, tables.outputs, strict=True):
        if (width := batch.outputs.shape[1]) != first.outputs.shape[1]:
            raise InputError(
                f"{path}: expected {first.outputs.shape[1]} outputs, as in {tables.outputs[0]}, but found {width}."
            )
    theta, outputs = (np.vstack([getattr(each, name) for each in batches]) for name in ("theta", "outputs"))
    sd = np.vstack([each.sd for each in batches if each.sd is not None]) if tables.outputs_sd else None
    return Runs(theta, outputs, parameters=parameters.names, observables=first.observables, sd=sd)


def _jetscape_files(model: Section) -> tuple[list[Path], list[Path], list[Path]]:
    model.forbid(("outputs_sd", "runs_in", *_NAME_KEYS), "this key has no meaning in JETSCAPE's format.")
    design, outputs = model.paths("design"), model.paths("outputs")
    if len(design) > 1:
        raise model.refusal("design", "one file in JETSCAPE's format")
    return design, outputs, []


def _batch_files(model: Section) -> tuple[list[Path], list[Path], list[Path]]:
    design = model.paths("design")
    outputs = _in_designs_order(model, "outputs", design)
    return design, outputs, _in_designs_order(model, "outputs_sd", design) if "outputs_sd" in model else []


def _in_designs_order(model: Section, key: str, design: list[Path]) -> list[Path]:
    """Batches that * has found are paired by what it stands for, since a file that is lost would shift the rest."""
    if len(files := model.paths(key)) != len(design):
        raise InputError(
            f"{model.place(key)}: expected {len(design)} files, as for design, but found {len(files)}."
        )
    ours, theirs = _batch_names(model, key, files), _batch_names(model, "design", design)
    if ours is None or theirs is None or ours == theirs:
        return files
    if sorted(ours) != sorted(theirs) or len(set(ours)) < len(ours):
        lone = next(
            (path for path, name in zip(design, theirs, strict=True) if ours.count(name) != 1), design[0]
        )
        raise InputError(
            f"{model.place(key)}: expected one file for {lone}, with the same text in place of *. To pair other "
            "names, list the files in order."
        )
    return [files[ours.index(name)] for name in theirs]


def _batch_names(model: Section, key: str, files: list[Path]) -> list[str] | None:
    """What * stands for in each name, less punctuation and leading zeros."""
    if len(files) < 2 or not isinstance(pattern := model.value(key), str):
        return None
    wildcards = "(.*)".join(map(re.escape, file_and_member(Path(pattern))[0].name.split("*")))
    found = (re.fullmatch(wildcards, file_and_member(path)[0].name) for path in files)
    parts = (re.findall(r"\d+|[^\W\d_]+", " ".join(each.groups())) if each else [] for each in found)
    return [" ".join(str(int(part)) if part.isdigit() else part for part in each) for each in parts]


def _read_runs_in(model: Section) -> dict[str, str]:
    ways = ("rows", "columns")
    if not isinstance(model.entries.get("runs_in", {}), dict):
        return dict.fromkeys(_TABLE_KEYS, model.choice("runs_in", ways))
    keys = model.optional_section("runs_in")
    keys.allow(_TABLE_KEYS)
    return {key: keys.choice(key, ways) for key in keys.entries}


def _read_batch(tables: RunTables, batch: int, parameters: Wanted, observables: Wanted | None) -> Runs:
    path = tables.design[batch]
    design = tables.table("design", batch, parameters)
    theta = wanted_columns(design, "design", parameters)
    positions(design.columns, parameters.names, wanted_by=str(path), offered_by=parameters.source)

    outputs = tables.table("outputs", batch, observables, design)
    if outputs.columns:
        observables = observables or Wanted(outputs.columns, str(outputs.path))
    values = by_run(outputs, "outputs", observables, design)
    names = observables.names if observables else None
    if unused := sorted(set(outputs.columns) - set(names or ()), key=outputs.columns.index):
        # JETSCAPE's bins are named by their rows, so a row that one side has lost would shift all below it.
        groups = set(map(group_of, names or ())) if tables.jetscape else set()
        if surplus := [name for name in unused if group_of(name) in groups]:
            raise InputError(
                f'{outputs.path}: there is a prediction "{surplus[0]}", but that data file has fewer rows.'
            )
        logger.info("%s: left out, as there are no data for them: %s", outputs.path, quoted(unused))

    sd = None
    if tables.outputs_sd:
        sd = _sd(tables.table("outputs_sd", batch, observables, design), observables, outputs, design)
    with located(", ".join(map(str, (path, outputs.path, *tables.outputs_sd[batch : batch + 1])))):
        return Runs(theta, values, parameters=parameters.names, observables=names, sd=sd)


def _sd(errors: Table, observables: Wanted | None, outputs: Table, design: Table) -> Floats:
    for row, column in np.argwhere(errors.values < 0)[:1].tolist():
        raise InputError(
            f"{errors.place(row, column)}: the sd is {errors.values[row, column]:g}, but it must not be negative."
        )
    if errors.labels != outputs.labels and outputs.labels and errors.labels and not design.labels:
        raise InputError(
            f"{outputs.path} and {errors.path} label their runs differently, and {design.path} has no labels to "
            "say which order is its own. Label the design's runs too."
        )
    # Where it has no names it lies as the outputs do, which need not be as the data or the design do.
    if not errors.columns and errors.values.shape == outputs.values.shape:
        errors = replace(errors, columns=outputs.columns, labels=errors.labels or outputs.labels)
    elif not errors.columns:
        raise InputError(
            f"{errors.path}: it has no names, so expected the shape {outputs.values.shape} of {outputs.path}, but "
            f"found {errors.values.shape}."
        )
    return by_run(errors, "outputs_sd", observables, design)
