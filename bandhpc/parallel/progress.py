"""Progress with the time left: a bar on a terminal, and occasional lines in any other log."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from time import monotonic
from typing import TYPE_CHECKING, Self

from bandhpc.parallel.log import process_log

if TYPE_CHECKING:
    from bandhpc.parallel.team import Team

FIRST_BAR_SECONDS = 0.3
REDRAW_SECONDS = 0.1
LINE_SECONDS = 10.0
BAR_WIDTH = 20

Listener = Callable[[str, str], None]  # of the phase, and of the progress through it

logger = logging.getLogger(__name__)
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


class Progress:
    """Counts `total` units of work, this rank's unless `shared`, and sends no message. Use it in a `with` statement."""

    def __init__(self, team: Team, label: str, total: float, *, shared: bool = False) -> None:
        self._label = label
        self._total = total
        self._scope = " on this rank" if team.size > 1 and not shared else ""
        self._done: float = 0
        self._start = monotonic()
        self._next_look = self._start + FIRST_BAR_SECONDS
        self._next_line = self._start + LINE_SECONDS

    def __enter__(self) -> Self:
        report(self._label)
        return self

    def __exit__(self, *exception: object) -> None:
        if process_log.handler:
            process_log.handler.show_bar("")

    def reach(self, units: float) -> None:
        self.advance(units - self._done)

    def advance(self, units: float = 1) -> None:
        self._done += units
        now = monotonic()
        if now >= self._next_look:
            self._next_look = now + REDRAW_SECONDS
            self._show(now)

    def _show(self, now: float) -> None:
        # The log is consulted each time, since it can be switched during the work.
        if min(self._done, self._total) <= 0:
            return
        fraction = min(self._done / self._total, 1.0)
        left = duration((now - self._start) * (1 - fraction) / fraction)
        status = f"{int(100 * fraction)}% ({self._done:.0f}/{self._total:.0f}{self._scope}), {left} left"
        report(self._label, status)
        if not logger.isEnabledFor(logging.INFO):
            return
        handler = process_log.handler
        if handler and handler.terminal:
            if process_log.draws_bar:
                filled = "#" * int(BAR_WIDTH * fraction)
                handler.show_bar(f"{self._label} [{filled:-<{BAR_WIDTH}}] {status}")
        elif now >= self._next_line:
            self._next_line = now + LINE_SECONDS
            logger.info("%s: %s", self._label, status)


def report(phase: str, progress: str = "") -> None:
    if listener := _listener.get():
        listener(phase, progress)


def reporting_to(listener: Listener | None) -> AbstractContextManager[object]:
    return _listener.set(listener)


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
