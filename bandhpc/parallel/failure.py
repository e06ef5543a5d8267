"""Turns the exceptions of some ranks into one exception for all, without pickling any."""

import re
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce

from bandhpc.core.errors import InputError, ModelError, Stopped


@dataclass(frozen=True)
class ErrorReport:
    """An exception as plain values."""

    ancestry: tuple[tuple[str, str], ...]  # module and name of its type, then of each base
    message: str
    traceback: str
    exit_code: int | None


def describe(error: BaseException) -> ErrorReport:
    try:
        message = str(error)
    except Exception:  # A user's broken __str__ must not keep this rank from reporting.
        message = ""
    exit_code = (error.code or 0) if isinstance(error, SystemExit) else None
    return ErrorReport(
        ancestry=tuple(
            (kind.__module__, kind.__qualname__)
            for kind in type(error).__mro__
            # Python would replace a StopIteration on its way through a context manager.
            if issubclass(kind, BaseException) and not issubclass(kind, StopIteration)
        ),
        message=message or type(error).__name__,
        traceback="".join(traceback.format_exception(error)),
        exit_code=exit_code if isinstance(exit_code, int) else None,
    )


def shared_error(
    failures: Sequence[ErrorReport | None], rank: int, own: BaseException | None
) -> BaseException:
    """What `rank` raises, given every rank's failure and its `own` exception. The lowest rank's wins."""
    culprit, first = next((index, failure) for index, failure in enumerate(failures) if failure)
    unanimous = all(
        failure and (failure.ancestry, failure.message) == (first.ancestry, first.message)
        for failure in failures
    )
    named_by_inner_team = re.match(r"rank \d+: ", first.message)
    if own is not None and unanimous and (named_by_inner_team or not isinstance(own, ModelError)):
        return own

    error = _rebuild(first, f"rank {culprit}: {first.message}")
    if own is not None and rank == culprit:
        error.__cause__ = own.__cause__ or own
        return error.with_traceback(own.__traceback__)
    if not isinstance(error, InputError | Stopped):
        error.add_note(f"On rank {culprit}:\n{first.traceback.rstrip()}")
    return error


def _rebuild(failure: ErrorReport, message: str) -> BaseException:
    """An exception of the nearest type that is already imported here and can be made from a message."""
    error = BaseException(message)
    for module, name in failure.ancestry:
        with suppress(Exception):
            kind: object = reduce(getattr, name.split("."), sys.modules[module])
            if isinstance(kind, type) and (candidate := kind(message)).args == (message,):
                error = candidate
                break
    if isinstance(error, SystemExit) and failure.exit_code is not None:
        error.code = failure.exit_code
    return error
