"""Imports the function that a study names. Each rank does so itself: user code is never pickled."""

import pkgutil
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from bandhpc.cli.keys.simulators import HOST, StudySimulator, UserFunction
from bandhpc.core.errors import InputError, ModelError
from bandhpc.core.names import suggestion
from bandhpc.simulation.base import BaseSimulator
from bandhpc.simulation.executable import Executable
from bandhpc.simulation.simulator import Simulator

HostFactory = Callable[[dict[str, Any]], BaseSimulator]  # takes the model's options for its simulator

_host: ContextVar[HostFactory | None] = ContextVar("host", default=None)
_folders: dict[str, Path] = {}  # of each module that was imported from beside a study's Python file


def hosting(factory: HostFactory | None) -> AbstractContextManager[object]:
    """Within the block, `factory` makes the simulator of a model that says simulator = "host"."""
    return _host.set(factory)


def load_simulator(source: StudySimulator) -> BaseSimulator:
    if source.function == HOST:
        if (factory := _host.get()) is None:
            raise InputError(
                'simulator = "host" needs a C or Fortran program that calls bandhpc_set_simulator, and then '
                "bandhpc_calibrate_study."
            )
        return factory(source.options)
    if source.command:
        return Executable(
            source.command,
            reader=load_function(source.function) if source.function else None,
            **source.options,
        )
    assert source.function is not None
    found = load_function(source.function)
    if not isinstance(found, BaseSimulator):
        return Simulator(found, **source.options)
    if source.options:
        raise InputError(
            f'{source.function.file}: "{source.function.name}" is a simulator with options of its own, so '
            f"{' and '.join(source.options)} would have no effect."
        )
    return found


def load_function(function: UserFunction) -> Any:
    module = _import(function.file)
    found = getattr(module, function.name, None)
    if not callable(found) and not isinstance(found, BaseSimulator):
        functions = [name for name, value in vars(module).items() if callable(value)]
        raise InputError(
            f'{function.file}: expected a function "{function.name}", but found '
            f"{'none' if found is None else f'a value of type {type(found).__name__}'}."
            + suggestion(function.name, functions)
        )
    return found


@cache
def _import(file: Path) -> ModuleType:
    if not file.is_file():
        raise InputError(f"{file}: there is no such file.")
    folder = file.absolute().parent
    siblings = {each.name for each in pkgutil.iter_modules([folder])}
    _forget_namesakes(folder, siblings)
    before = set(sys.modules)
    # Under its own name, so that a sibling which imports it gets this copy; but never in another's place.
    name = f"bandhpc_study_{file.stem}" if file.stem in before else file.stem
    spec = spec_from_file_location(name, file.absolute())
    assert spec and spec.loader, "read_function takes only .py"
    module = sys.modules[name] = module_from_spec(spec)
    sys.path.insert(0, str(folder))
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise ModelError(f"{file}: importing it raised {type(error).__name__}: {error}") from error
    finally:
        _folders.update({each: folder for each in set(sys.modules) - before if _top(each) in siblings})
    return module


def _forget_namesakes(folder: Path, siblings: set[str]) -> None:
    """Models in two folders may each have a physics.py, and the second must not be handed the first one's."""
    for name in [name for name, own in _folders.items() if own != folder and _top(name) in siblings]:
        del _folders[name]
        sys.modules.pop(name, None)


def _top(module: str) -> str:
    return module.partition(".")[0]
