"""Gives the log back to the program that ran a study."""

from collections.abc import Iterator
from contextlib import contextmanager

from bandhpc.parallel.log import process_log
from bandhpc.parallel.log_settings import LogSettings


@contextmanager
def keeping_log_choices() -> Iterator[None]:
    """A study sets up the log of the whole process, which may outlive it."""
    before = process_log.chosen, process_log.progress, process_log.switch
    try:
        yield
    finally:
        process_log.chosen, process_log.progress, process_log.switch = before
        process_log.apply(process_log.chosen or LogSettings())
