"""What other packages add to bandhpc, found by their entry points."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import entry_points
from typing import Any, Literal

from bandhpc.core.errors import InputError, ModelError
from bandhpc.core.names import quoted, suggestion

Kind = Literal["emulator", "likelihood", "method", "move", "problem"]

_ARGUMENTS: dict[str, tuple[tuple[str, ...] | None, tuple[str, ...]]] = {
    "emulator": (("runs",), ("data", "comm")),
    "method": (("posterior",), ("comm", "seed", "ess")),
    "move": (("theta", "rng"), ()),
    "problem": ((), ()),
}


def installed(kind: Kind) -> list[str]:
    return sorted(entry_points(group=f"bandhpc.{kind}s").names)


def as_plugin(kind: Kind, given: object, options: Mapping[str, object] | None = None) -> Callable[..., Any]:
    """A function, or the one that is installed under this name, with these options. Its arguments are checked now."""
    found = _load(kind, given) if isinstance(given, str) else given
    if not callable(found):
        raise InputError(f"{kind}: expected a function or the name of a plug-in, but found {found!r}.")
    found = with_options(found, options or {}, name_of(found))
    positional, keywords = _ARGUMENTS.get(kind, (None, ()))
    try:
        if positional is not None:
            inspect.signature(found).bind(*positional, **dict.fromkeys(keywords))
    except TypeError as error:
        listed = ", ".join([*(positional or ()), *(f"{each}=" for each in keywords)])
        raise InputError(
            f'The {kind} "{name_of(found)}" is called with ({listed}), which fails: {error}.'
        ) from None
    return found


def with_options(
    function: Callable[..., Any], options: Mapping[str, object], name: str
) -> Callable[..., Any]:
    """An option that the function does not take is refused now, and not after hours of simulation."""
    parameters = inspect.signature(function).parameters.values() if options else ()
    known = [
        each.name for each in parameters if each.kind is each.KEYWORD_ONLY or each.default is not each.empty
    ]
    for key in () if any(each.kind is each.VAR_KEYWORD for each in parameters) else options:
        if key not in known:
            raise InputError(f'"{name}" has no option "{key}".{suggestion(key, known)}')
    return partial(function, **options) if options else function


def name_of(function: Callable[..., Any]) -> str:
    inner = function.func if isinstance(function, partial) else function
    return str(getattr(inner, "__name__", type(inner).__name__))


def _load(kind: Kind, name: str) -> object:
    offers = {each.value: each for each in entry_points(group=f"bandhpc.{kind}s", name=name)}
    if not offers:
        others = installed(kind)
        hint = suggestion(name, others) or (f" There are {quoted(others)}." if others else "")
        raise InputError(f'No installed package offers the {kind} "{name}".{hint}')
    if len(offers) > 1:
        raise InputError(
            f'The {kind} "{name}" is offered as each of {quoted(sorted(offers))}. Uninstall one.'
        )
    ((place, offer),) = offers.items()
    try:
        return offer.load()
    except Exception as error:
        raise ModelError(f'Importing the {kind} "{name}" from {place} raised {error!r}.') from error
