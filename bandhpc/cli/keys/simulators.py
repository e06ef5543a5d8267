"""The keys of a study that describe a simulator, and how many calls it may take."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bandhpc.cli.keys.emulator import EMULATOR_KEYS, read_emulator_options
from bandhpc.cli.keys.plugins import StudyPlugin
from bandhpc.cli.keys.section import Section

REFINE_OPTIONS = {"budget": 1, "initial": 1, "batch": 1, "check": 2}  # the least value of each
_SHARED_KEYS = ("ranks", "on_failure", "observables", "version", "runs", *EMULATOR_KEYS, *REFINE_OPTIONS)
_FLAGS = ("vectorized", "takes_x", "takes_seed")
FUNCTION_KEYS = ("simulator", *_FLAGS, *_SHARED_KEYS)
_PROGRAM_FILES = ("template", "input", "files", "output_file", "column", "reader")
PROBLEM_KEYS = ("problem", "runs", *EMULATOR_KEYS, *REFINE_OPTIONS)
PROGRAM_KEYS = ("command", *_PROGRAM_FILES, "time_limit", "environment", "work", *_SHARED_KEYS)


@dataclass(frozen=True)
class UserFunction:
    file: Path
    name: str


HOST = UserFunction(Path(), "host")  # the function of the C or Fortran program that runs the study


@dataclass(frozen=True)
class StudySimulator:
    """With neither `runs` nor `refinement`, the sampler calls it directly."""

    command: list[str] | None
    function: UserFunction | None  # the simulator itself, or the reader of a command's output
    options: dict[str, Any]  # for Simulator or Executable
    runs: int | None  # in a design that is made once, and emulated
    emulator_options: dict[str, Any]
    refinement: dict[str, Any]  # for refine
    problem: StudyPlugin | None  # that brings the simulator, a prior and data


def read_simulator(model: Section) -> StudySimulator:
    options: dict[str, Any] = {key: model.flag(key) for key in _FLAGS if key in model}
    options |= {key: model.text(key) for key in ("version", "template", "input", "work") if key in model}
    options |= {key: model.texts(key) for key in ("observables", "files") if key in model}
    if "ranks" in model:
        options["ranks"] = model.whole("ranks", least=1)
    if "on_failure" in model:
        options["on_failure"] = model.choice("on_failure", ("raise", "reject"))
    if "command" in model:
        options |= _program_options(model)

    _refuse_idle_keys(model)
    function_key = "reader" if "command" in model else "simulator"
    return StudySimulator(
        command=model.texts("command") if "command" in model else None,
        function=read_function(model, function_key) if function_key in model else None,
        options=options,
        runs=model.whole("runs", least=1) if "runs" in model else None,
        emulator_options=read_emulator_options(model),
        refinement={
            key: model.whole(key, least=least) for key, least in REFINE_OPTIONS.items() if key in model
        },
        problem=StudyPlugin.if_given(model, "problem", "problem"),
    )


def _refuse_idle_keys(model: Section) -> None:
    for needed, keys in (("runs", EMULATOR_KEYS), ("budget", REFINE_OPTIONS)):
        if needed not in model:
            model.forbid(keys, f'this key has no meaning without "{needed}".')
    if "budget" in model:
        model.forbid(["runs"], 'give "runs" for one design or "budget" to refine, not both.')
    if "runs" in model or "budget" in model:
        model.forbid(["on_failure"], "an emulator always leaves failed runs out. Remove this key.")


def _program_options(model: Section) -> dict[str, Any]:
    options: dict[str, Any] = {"base": model.file.absolute().parent}
    if "output_file" in model:
        options["output"] = model.text("output_file")
    if "column" in model:
        named = isinstance(model.value("column"), str)
        options["column"] = model.text("column") if named else model.whole("column", least=0)
    if "time_limit" in model:
        options["time_limit"] = model.number("time_limit", above=0)
    if "environment" in model:
        variables = model.section("environment")
        options["environment"] = {name: variables.text(name) for name in variables.entries}
    return options


def names_function(value: object) -> bool:
    """Whether it is meant as "file.py:function", and not as a name or a number."""
    return isinstance(value, str) and ".py:" in value


def python_files(keys: Section) -> list[Path]:
    """Of the functions that are named anywhere within this table."""

    def within(value: object) -> Iterator[Path]:
        if isinstance(value, dict | list):
            for each in value.values() if isinstance(value, dict) else value:
                yield from within(each)
        elif isinstance(value, str) and (function := _parsed(keys, value)):
            yield function.file

    return list(within(keys.entries))


def read_function(model: Section, key: str) -> UserFunction:
    if key == "simulator" and model.text(key) == HOST.name:
        return HOST
    if (function := _parsed(model, model.text(key))) is None:
        raise model.refusal(key, 'a Python file and a function in it, as in "my_model.py:f"')
    return function


def _parsed(keys: Section, text: str) -> UserFunction | None:
    file, _, name = (part.strip() for part in text.rpartition(":"))
    return UserFunction(keys.resolve(file), name) if file.endswith(".py") and name.isidentifier() else None
