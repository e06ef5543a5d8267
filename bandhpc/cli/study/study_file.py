"""The study file: what it may say, checked without opening the files that it names."""

from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import quote

from bandhpc.cli.files.data import DATA_KEYS
from bandhpc.cli.files.fixed import FIXED_KEYS, StudyPrediction
from bandhpc.cli.files.runs import RUN_KEYS, RunTables
from bandhpc.cli.keys.analysis import StudyAnalysis, read_analysis
from bandhpc.cli.keys.emulator import EMULATOR_KEYS
from bandhpc.cli.keys.log import LogOptions, study_log_options
from bandhpc.cli.keys.plugins import StudyPlugin, read_moves
from bandhpc.cli.keys.priors import JOINT_KEYS, read_inline_prior
from bandhpc.cli.keys.section import Section
from bandhpc.cli.keys.simulators import (
    FUNCTION_KEYS,
    PROBLEM_KEYS,
    PROGRAM_KEYS,
    StudySimulator,
    names_function,
    python_files,
    read_simulator,
)
from bandhpc.cli.study.mixes import StudyMix, needed_for, read_averaged, read_mixes
from bandhpc.core.errors import InputError
from bandhpc.core.prior import Prior
from bandhpc.simulation.store import runs_beside
from bandhpc.storage.tables.address import file_and_member

# The least value of each option of `calibrate`. Their defaults are left to it.
SAMPLER_OPTIONS = {"seed": 0, "ess": 1, "chains": 2, "max_calls": 1, "tiles": 1, "matrix_ranks": 1}
_TOP_LEVEL = (*SAMPLER_OPTIONS, "output", "average", "wall_time", "method", "moves")
_MODEL_KEYS = ("name", "weight", "prior", "discrepancy", "likelihood", "emulate", *JOINT_KEYS)
# Each way to give a model's predictions, and the keys that go with it.
_SOURCES = {
    "design": RUN_KEYS,
    "emulator": ("emulator",),
    "simulator": FUNCTION_KEYS,
    "command": PROGRAM_KEYS,
    "prediction": FIXED_KEYS,
    "problem": PROBLEM_KEYS,
}


@dataclass(frozen=True)
class SavedEmulator:
    file: Path


ModelSource = RunTables | SavedEmulator | StudySimulator | StudyPrediction


@dataclass(frozen=True)
class StudyModel:
    name: str
    key: str  # of its table, for a message
    weight: float
    prior: Prior | Path
    source: ModelSource
    discrepancy: Section | None
    keys: Section
    usable: bool  # whether a classifier of its runs multiplies the prior
    likelihood: StudyPlugin | None
    emulate: StudyPlugin | None

    def files(self) -> list[Path]:
        """All but those of Python functions."""
        named: list[object] = [self.prior]
        for value in vars(self.source).values():
            named += value if isinstance(value, list) else [value]
        for keys, key in ((self.keys, "template"), (self.discrepancy, "cov")):
            if keys and key in keys and not names_function(keys.value(key)):
                named.append(keys.path(key))
        return [each for each in named if isinstance(each, Path)]


@dataclass(frozen=True)
class Study:
    file: Path
    keys: Section
    output: Path
    sampler_options: dict[str, Any]  # for calibrate
    data: Section | None
    models: list[StudyModel]
    needed: list[StudyModel]  # of those, for what is averaged
    mixes: list[StudyMix]
    averaged: list[str]  # names of models and mixes
    log: LogOptions
    wall_time: float | None  # seconds
    slurm: Section  # for `bandhpc submit`
    analysis: StudyAnalysis
    method: StudyPlugin | None
    moves: dict[str, list[StudyPlugin]]  # by model

    @property
    def log_switch(self) -> Path:
        return self.output.with_name(f"{self.output.name}.log-switch")

    def runs_file(self, model: StudyModel) -> Path:
        if len(self.models) == 1:
            return runs_beside(self.output)
        return self.output.with_suffix(f".{quote(model.name, safe='')}.runs.h5")

    def input_files(self) -> list[Path]:
        """The tables, the Python files and the programs' templates that it names."""
        named: list[object] = [
            *python_files(self.keys),
            *(file for each in self.models for file in each.files()),
        ]
        if data := self.data:
            named += [
                path
                for key in ("file", "covariance", "correlation")
                if key in data
                for path in data.paths(key)
            ]
            named += [data.names("names")] if "names" in data else []
        return list(dict.fromkeys(file_and_member(each)[0] for each in named if isinstance(each, Path)))


def read_study(file: Path, *, needs_data: bool = True) -> Study:
    study = Section.read(file)
    study.allow((*_TOP_LEVEL, "data", "model", "mix", "checks", "derived", "log", "slurm"))
    data = _data_keys(study, needed=needs_data)
    models = [_read_model(keys) for keys in _model_tables(study)]
    names = [each.name for each in models]
    mixes = read_mixes(study, names, _TOP_LEVEL)
    averaged = read_averaged(study, names, mixes)
    needed = needed_for(averaged, mixes)
    analysis = read_analysis(study, _TOP_LEVEL)
    _refuse_impossible_checks(study, analysis, [each for each in models if each.name in averaged])
    return Study(
        analysis=analysis,
        method=StudyPlugin.if_given(study, "method", "method"),
        moves=read_moves(study, averaged),
        file=file,
        keys=study,
        output=_output(study),
        sampler_options={
            key: study.whole(key, least=n) for key, n in SAMPLER_OPTIONS.items() if key in study
        },
        data=data,
        models=models,
        needed=[each for each in models if each.name in needed],
        mixes=[each for each in mixes if each.name in needed],
        averaged=averaged,
        wall_time=study.number("wall_time", above=0) if "wall_time" in study else None,
        slurm=study.optional_section("slurm"),
        log=study_log_options(study.optional_section("log"), _TOP_LEVEL),
    )


def _data_keys(study: Section, *, needed: bool) -> Section | None:
    """A plug-in's problem brings data of its own, but a discrepancy is read against the study's."""
    brought = "model" in study and all(
        "problem" in each and "discrepancy" not in each for each in study.sections("model")
    )
    if "data" not in study and (brought or not needed):
        return None
    data = study.section("data")
    data.allow(DATA_KEYS, top_level=_TOP_LEVEL)
    return data


def _output(study: Section) -> Path:
    output = study.path("output") if "output" in study else study.file.with_suffix(".nc")
    if output.is_dir():
        raise InputError(f"{study.place('output')}: expected a file's name, but {output} is a folder.")
    return output.absolute()  # a simulator may change directory


def _refuse_impossible_checks(study: Section, analysis: StudyAnalysis, averaged: list[StudyModel]) -> None:
    if "closure" in analysis.checks:
        place = study.place("checks.closure")
        if not any(_has_runs(each.keys) for each in averaged):
            raise InputError(
                f'{place}: these tests hold out some of a "design" or of "runs", but no model that is calibrated by '
                "itself has either."
            )
        if others := [each.name for each in averaged if each.emulate or each.likelihood]:
            raise InputError(
                f'{place}: these tests use the built-in emulator and Gaussian errors, but "{others[0]}" does not.'
            )
    if "sensitivity" in analysis.checks and any("budget" in each.keys for each in averaged):
        raise InputError(
            f'{study.place("checks.sensitivity")}: it is taken over the whole prior, but a "budget" makes an emulator '
            'that is accurate only near the posterior. Use "runs".'
        )


def _has_runs(model: Section) -> bool:
    return "design" in model or "runs" in model


def _model_tables(study: Section) -> list[Section]:
    """Where there are several, each needs a name, by which messages then know it."""
    tables = study.sections("model")
    if not tables:
        raise study.refusal("model", "one or more [[model]] tables")
    if len(tables) > 1:
        numbered = (replace(keys, prefix=f"model {number}.") for number, keys in enumerate(tables, 1))
        tables = [replace(keys, prefix=f'model "{keys.text("name")}".') for keys in numbered]
    for keys in tables:
        if len(tables) > 1 or "mix" in study:
            keys.forbid(["budget"], 'refinement takes one model. Use "runs" in its place.')
        if "budget" in keys:
            reason = 'refinement does not take this key. Use "runs" in place of "budget".'
            study.forbid(("matrix_ranks", "method", "moves"), reason)
            keys.forbid(("discrepancy", "likelihood"), reason)
    return tables


def _read_model(model: Section) -> StudyModel:
    if "command" in model:
        model.forbid(["output"], "the program's is \"output_file\", and the result's belongs at the top.")
    model.allow(dict.fromkeys(chain(_MODEL_KEYS, *_SOURCES.values())), top_level=_TOP_LEVEL)
    prior: Prior | Path = Prior({})
    if "prior" in model or not ("prediction" in model or "problem" in model):
        inline = isinstance(model.value("prior"), dict)
        prior = read_inline_prior(model.section("prior")) if inline else model.path("prior")
    usable = "usable" in model and model.flag("usable")
    if usable and not _has_runs(model):
        raise InputError(
            f'{model.place("usable")}: the classifier is fitted to a "design" or to "runs", but there is neither.'
        )
    if not _has_runs(model):
        model.forbid(["emulate"], 'it is fitted to a "design" or to "runs", but there is neither.')
    if "emulate" in model:
        model.forbid(EMULATOR_KEYS, 'this is for the built-in emulator. Put options within "emulate".')
    return StudyModel(
        name=model.text("name") if "name" in model else "model",
        key=model.name,
        weight=model.number("weight", above=0) if "weight" in model else 1.0,
        prior=prior,
        source=_read_source(model),
        discrepancy=model.section("discrepancy") if "discrepancy" in model else None,
        keys=model,
        usable=usable,
        likelihood=StudyPlugin.if_given(model, "likelihood", "likelihood", ("prior",)),
        emulate=StudyPlugin.if_given(model, "emulate", "emulator"),
    )


def _read_source(model: Section) -> ModelSource:
    kind = next((kind for kind in _SOURCES if kind in model), None)
    if kind is None:
        raise InputError(
            f'{model.own_place}: expected "design" and "outputs", or "emulator", "simulator", "command", '
            '"prediction" or "problem", but found none of them.'
        )
    for key in model.entries:
        if key not in (*_MODEL_KEYS, *_SOURCES[kind]):
            raise InputError(
                f'{model.place(key)}: this key has no meaning beside "{kind}". Remove one of them.'
            )
    if kind == "emulator":
        return SavedEmulator(model.path("emulator"))
    if kind == "prediction":
        return StudyPrediction.read(model)
    if kind != "design":
        return read_simulator(model)
    return RunTables.read(model)
