"""CPU time on one thread, with or without a cap."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


class OutOfTime(BaseException):
    """No Exception, so that the code that it interrupts does not catch it."""


def timed[Value](work: Callable[[], Value]) -> tuple[Value, float]:
    """The result and its CPU seconds, on one thread."""
    with threadpool_limits(1):
        start = time.process_time()
        return work(), time.process_time() - start


@contextmanager
def capped(seconds: float) -> Iterator[None]:
    """Raises OutOfTime once the block has taken this much CPU time."""

    def stop(*_: object) -> None:
        raise OutOfTime

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, max(seconds, 1e-3))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
