"""Requests to stop at the next safe point: from a signal, from the clock, or from the program itself."""

import math
import signal
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from bandhpc.core.errors import InputError, Stopped

SIGNALS = (signal.SIGTERM, signal.SIGUSR1)


@dataclass
class _Process:
    reason: str | None = None
    deadline: float = math.inf
    deferred: bool = False


_process = _Process()


def request_stop(reason: str = "a request") -> None:
    """Have the running call, or the next, save its work and raise `Stopped` on every rank. One rank may ask."""
    _process.reason = reason


def take_signals(signals: Iterable[int] = SIGNALS) -> dict[int, Any]:
    """From now on each requests a stop. Returns the handlers that they had."""
    return {
        each: signal.signal(each, lambda caught, _: request_stop(signal.Signals(caught).name))
        for each in signals
    }


@contextmanager
def stop_on(*, signals: Iterable[int] = SIGNALS, seconds: float | None = None) -> Iterator[None]:
    """Within the block these signals request a stop, and so does the end of `seconds`.

    The handlers that were there before are put back afterwards. Taking a signal needs the main thread.
    """
    if seconds is not None and not (isinstance(seconds, int | float) and seconds >= 0):
        raise InputError(f"seconds is {seconds!r}, but it must be a number that is not negative.")
    with ExitStack() as cleanup:
        for number, before in take_signals(signals).items():
            cleanup.callback(signal.signal, number, signal.SIG_DFL if before is None else before)
        cleanup.callback(setattr, _process, "deadline", _process.deadline)
        if seconds is not None:
            _process.deadline = min(_process.deadline, time.monotonic() + seconds)
        yield


def pending_stop() -> Stopped | None:
    """What to raise, if this process has been asked to stop."""
    reason = _process.reason or ("the time limit" if time.monotonic() > _process.deadline else None)
    return None if reason is None or _process.deferred else Stopped(f"Stopped by {reason}.")


@contextmanager
def spending_stops() -> Iterator[None]:
    """A request that stops the block has been obeyed, and must not stop the next call too."""
    try:
        yield
    except Stopped:
        _process.reason = None
        raise


@contextmanager
def deferring_stops() -> Iterator[None]:
    """For work that must not be stopped, such as the work of stopping."""
    outer, _process.deferred = _process.deferred, True
    try:
        yield
    finally:
        _process.deferred = outer
