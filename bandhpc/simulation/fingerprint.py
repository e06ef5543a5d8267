"""Tells whether a simulator that is too dear to call again is still the one that made the stored runs."""

import ast
import hashlib
import inspect
import textwrap
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from bandhpc.core.arrays import digest


def file_digest(path: Path) -> str | None:
    """None for a folder, whose contents are not looked at."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def function_fingerprint(function: Any, *, values: bool) -> dict[str, str]:
    """The code of a function and of those that it calls in its own module, less comments and layout.

    With `values`, also each float and array of floats that they refer to. Other things, such as counters,
    paths and handles, may well differ between two launches of one simulator.
    """
    code: list[str] = []
    found: dict[str, str] = {}
    pending, seen = [function], set()
    while pending:
        current = pending.pop(0)
        if id(current) in seen:
            continue
        seen.add(id(current))
        code.append(_source(current))
        for name, value in _referents(current):
            own = getattr(value, "__module__", None) == getattr(current, "__module__", "")
            if not name or (isinstance(value, FunctionType) and own):
                pending.append(value)
            elif values and (
                isinstance(value, float) or (isinstance(value, np.ndarray) and value.dtype.kind == "f")
            ):
                found[f"value of {name}"] = digest(found.get(f"value of {name}"), np.asarray(value))
    return {"code": digest(code), **found}


def _referents(function: Any) -> Iterator[tuple[str, Any]]:
    """Names and values. A callable that this one wraps has no name."""
    if isinstance(function, partial):
        yield from (("", function.func), *((f"argument {i}", each) for i, each in enumerate(function.args)))
        yield from function.keywords.items()
    elif inspect.ismethod(function):
        yield "", function.__func__
        yield from getattr(function.__self__, "__dict__", {}).items()
    elif isinstance(function, FunctionType):
        code = function.__code__
        yield from ((name, function.__globals__.get(name)) for name in _names(code))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            try:
                yield "" if isinstance(cell.cell_contents, FunctionType) else name, cell.cell_contents
            except ValueError:  # not yet assigned
                continue
        yield from zip(
            code.co_varnames[: code.co_argcount][::-1], (function.__defaults__ or ())[::-1], strict=False
        )
        yield from (function.__kwdefaults__ or {}).items()
    elif hasattr(function, "__wrapped__"):
        yield "", function.__wrapped__
    elif isinstance(type(function).__call__, FunctionType):
        yield "", type(function).__call__
        yield from getattr(function, "__dict__", {}).items()


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _source(function: Any) -> str:
    if isinstance(function, partial):
        return repr(
            [each for each in (*function.args, *function.keywords.values()) if isinstance(each, int | str)]
        )
    if not isinstance(function, FunctionType):
        return str(getattr(function, "__name__", type(function).__name__))
    # A lambda's source is its whole line, and a function typed at a prompt has none.
    if function.__code__.co_name != "<lambda>":
        try:
            return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function.__code__))))
        except OSError, SyntaxError:
            pass
    return _compiled(function.__code__)


def _compiled(code: CodeType) -> str:
    return repr((code.co_code, code.co_names, list(map(_repeatable, code.co_consts))))


def _repeatable(constant: object) -> object:
    """The repr of code holds its address, and that of a set depends on the process's hash seed."""
    if isinstance(constant, CodeType):
        return _compiled(constant)
    return sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant
