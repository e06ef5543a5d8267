"""The study file: what it may say, checked without opening the files that it names."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from bandhpc.cli.log_options import LogOptions, study_log_options
from bandhpc.cli.priors import read_inline_prior
from bandhpc.cli.section import Section
from bandhpc.cli.simulators import FUNCTION_KEYS, PROGRAM_KEYS, StudySimulator, read_simulator
from bandhpc.core.errors import InputError
from bandhpc.core.prior import Prior

# The least value of each option of `calibrate`. Their defaults are left to it.
_SAMPLER_OPTIONS = {"seed": 0, "ess": 1, "chains": 2, "max_calls": 1, "tiles": 1, "matrix_ranks": 1}
_TOP_LEVEL = (*_SAMPLER_OPTIONS, "output")
_MODEL_KEYS = ("name", "prior", "discrepancy")
# Each way to give a model's predictions, and the keys that go with it.
_SOURCES = {
    "design": ("design", "outputs", "outputs_sd", "components"),
    "emulator": ("emulator",),
    "simulator": FUNCTION_KEYS,
    "command": PROGRAM_KEYS,
}


@dataclass(frozen=True)
class RunTables:
    design: Path
    outputs: Path
    outputs_sd: Path | None
    components: int | None


@dataclass(frozen=True)
class SavedEmulator:
    file: Path


@dataclass(frozen=True)
class StudyModel:
    name: str
    prior: Prior | Path
    source: RunTables | SavedEmulator | StudySimulator
    discrepancy: Section | None


@dataclass(frozen=True)
class Study:
    file: Path
    output: Path
    sampler_options: dict[str, Any]  # for calibrate
    data: Section | None
    model: StudyModel
    log: LogOptions

    @property
    def log_switch(self) -> Path:
        return self.output.with_name(f"{self.output.name}.log-switch")


def read_study(file: Path, *, needs_data: bool = True) -> Study:
    study = Section.read(file)
    study.allow((*_TOP_LEVEL, "data", "model", "log"))
    data = study.section("data") if needs_data or "data" in study else Section(file, {})
    data.allow(("file", "covariance", "x", "errors", "groups"), top_level=_TOP_LEVEL)
    models = study.sections("model")
    if len(models) != 1:
        raise InputError(
            f"{file}: expected one [[model]] table, but found {len(models)}. "
            "Averaging over models is not supported yet: give each a study of its own."
        )
    for owner, key in ((study, "matrix_ranks"), (models[0], "discrepancy")):
        if key in owner and "budget" in models[0]:
            raise InputError(
                f'{owner.place(key)}: refinement does not take this key. Use "runs" in place of "budget".'
            )
    output = study.path("output") if "output" in study else file.with_suffix(".nc")
    if output.is_dir():
        raise InputError(f"{study.place('output')}: expected a file's name, but {output} is a folder.")
    return Study(
        file=file,
        output=output.absolute(),  # a simulator may change directory
        sampler_options={
            key: study.whole(key, least=n) for key, n in _SAMPLER_OPTIONS.items() if key in study
        },
        data=data if "data" in study else None,
        model=_read_model(models[0]),
        log=study_log_options(study.section("log"), _TOP_LEVEL) if "log" in study else {},
    )


def _read_model(model: Section) -> StudyModel:
    if "command" in model and "output" in model:
        raise InputError(
            f"{model.place('output')}: the program's is \"output_file\", and the result's belongs at the top."
        )
    model.allow(dict.fromkeys(chain(_MODEL_KEYS, *_SOURCES.values())), top_level=_TOP_LEVEL)
    inline = isinstance(model.value("prior"), dict)
    return StudyModel(
        name=model.text("name") if "name" in model else "model",
        prior=read_inline_prior(model.section("prior")) if inline else model.path("prior"),
        source=_read_source(model),
        discrepancy=model.section("discrepancy") if "discrepancy" in model else None,
    )


def _read_source(model: Section) -> RunTables | SavedEmulator | StudySimulator:
    kind = next((kind for kind in _SOURCES if kind in model), None)
    if kind is None:
        raise InputError(
            f'{model.file}, model: expected "design" and "outputs", or "emulator", "simulator" or "command", '
            "but found none of them."
        )
    for key in model.entries:
        if key not in (*_MODEL_KEYS, *_SOURCES[kind]):
            raise InputError(
                f'{model.place(key)}: this key has no meaning beside "{kind}". Remove one of them.'
            )
    if kind == "emulator":
        return SavedEmulator(model.path("emulator"))
    if kind != "design":
        return read_simulator(model)
    return RunTables(
        design=model.path("design"),
        outputs=model.path("outputs"),
        outputs_sd=model.path("outputs_sd") if "outputs_sd" in model else None,
        components=model.whole("components", least=1) if "components" in model else None,
    )
