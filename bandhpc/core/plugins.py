"""What other packages add to bandhpc, found by their entry points."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.metadata import entry_points
from typing import Any, Literal

from bandhpc.core.errors import InputError, ModelError
from bandhpc.core.names import quoted, suggestion
from bandhpc.core.signatures import call_mismatch, parameters_of

Kind = Literal["emulator", "likelihood", "method", "move", "problem"]

# What each kind is called with: by position, and by keyword.
_ARGUMENTS: dict[Kind, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "emulator": (("runs",), ("data", "comm")),
    "likelihood": (("data", "prediction"), ()),
    "method": (("posterior",), ("comm", "seed", "ess")),
    "move": (("theta", "rng"), ()),
    "problem": ((), ()),
}


def installed(kind: Kind) -> list[str]:
    return sorted(entry_points(group=f"bandhpc.{kind}s").names)


def as_plugin(
    kind: Kind,
    given: object,
    options: Mapping[str, object] | None = None,
    *,
    sampled: Sequence[str] = (),
    built_in: Mapping[str, object] | None = None,
) -> Callable[..., Any]:
    """A function, or the one of this name, with these options. Its arguments are checked now, and not after hours.

    It must also take the `sampled` parameters by keyword. A name that is `built_in` comes before an installed one.
    """
    found = _named(kind, given, built_in or {}) if isinstance(given, str) else given
    if not callable(found):
        raise InputError(f"{kind}: expected a function or the name of a plug-in, but found {found!r}.")
    function = _with_options(found, options) if options else found
    positional, keywords = _ARGUMENTS[kind]
    keywords = (*keywords, *sampled)
    if signature := call_mismatch(function, positional, keywords):
        listed = ", ".join([*positional, *(f"{each}=" for each in keywords)])
        raise InputError(
            f'The {kind} "{name_of(function)}" is called with ({listed}), but takes {signature}.'
        )
    for key in options or ():
        if key in keywords:
            raise InputError(
                f'"{key}" is no option of the {kind} "{name_of(function)}", since bandhpc sets it.'
            )
    return function


def name_of(function: Callable[..., Any]) -> str:
    inner = function.func if isinstance(function, partial) else function
    return str(getattr(inner, "__name__", type(inner).__name__))


def _with_options(function: Callable[..., Any], options: Mapping[str, object]) -> Callable[..., Any]:
    parameters = parameters_of(function).values()
    known = [
        each.name for each in parameters if each.kind is each.KEYWORD_ONLY or each.default is not each.empty
    ]
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
    for key in options:
        if key not in known and not takes_any:
            raise InputError(f'"{name_of(function)}" has no option "{key}".{suggestion(key, known)}')
    return partial(function, **options)


def _named(kind: Kind, name: str, built_in: Mapping[str, object]) -> object:
    if name in built_in:
        return built_in[name]
    offers = {each.value: each for each in entry_points(group=f"bandhpc.{kind}s", name=name)}
    if not offers:
        others = [*built_in, *installed(kind)]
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
