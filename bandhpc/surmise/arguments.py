"""surmise's dictionaries of arguments, and how a script hears of what it should know."""

import inspect
import logging
import warnings
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from bandhpc.core.errors import InputError
from bandhpc.core.names import quoted, suggestion

Args = Mapping[str, Any] | None

logger = logging.getLogger(__name__)


class SurmiseWarning(UserWarning):
    """An argument without effect, or a finding about a fit. A script in surmise's style looks for neither."""


class NotConvergedError(RuntimeError):
    """The draws of a calibration that did not converge were asked for."""


def as_args(args: Args, what: str = "args") -> dict[str, Any]:
    if not isinstance(args, Mapping | None) or not all(isinstance(key, str) for key in args or ()):
        raise InputError(f"{what}: expected a dictionary with names for keys, but found {args!r}.")
    return dict(args or {})


def unused(args: Args, meaningful: Collection[str], place: str, reason: str = "") -> list[str]:
    """A notice of the arguments that have no effect, if there are any."""
    if not (idle := [key for key in as_args(args) if key not in meaningful and key != "warnings"]):
        return []
    hints = "".join(dict.fromkeys(suggestion(key, set(meaningful) - set(args or ())) for key in idle))
    verb = "has" if len(idle) == 1 else "have"
    return [f"{place}: {quoted(idle, len(idle))} {verb} no effect in bandhpc.{reason}{hints}"]


def takes_none(args: Args, place: str) -> None:
    report(unused(args, (), place), args)


def report(notices: Iterable[str], args: Args = None) -> None:
    """As warnings at the script's own line, unless `args` has surmise's switch "warnings" off."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    for notice in notices:
        logger.info("%s", notice)
        if (args or {}).get("warnings", True):
            warnings.warn(notice, SurmiseWarning, stacklevel=level)


def one_of(name: object, known: Collection[str], what: str) -> str:
    """In any letter case."""
    for each in known:
        if isinstance(name, str) and name.casefold() == each.casefold():
            return each
    raise InputError(
        f"{what} is {name!r}, but bandhpc has {quoted(known, len(known))}.{suggestion(str(name), known)}"
    )


def switch(value: Any, what: str) -> bool:
    if isinstance(value, str) or value not in (True, False):
        raise InputError(f"{what} is {value!r}, but it must be True or False.")
    return bool(value)
