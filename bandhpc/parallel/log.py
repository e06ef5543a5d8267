"""The per-rank log: connects the "bandhpc" logger to a file or to standard error, on the chosen ranks."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from bandhpc.core.errors import InputError
from bandhpc.core.paths import PathLike
from bandhpc.parallel.launch import launched_rank
from bandhpc.parallel.log_handler import RankHandler
from bandhpc.parallel.log_settings import (
    LogSettings,
    Ranks,
    parse_settings,
    settings_from_environment,
)
from bandhpc.parallel.log_switch import Switch, write_switch
from bandhpc.parallel.terminal import stderr_reaches_terminal

__all__ = [
    "configure_logging",
    "logging_as",
    "poll_switch",
    "process_log",
    "quiet",
    "watch_switch",
    "write_switch",
]

PROGRESS_STYLES = ("auto", "bar", "lines")

logger = logging.getLogger("bandhpc")
logger.addHandler(logging.NullHandler())


class ProcessLog:
    """This process's logging choices, and the handler that follows from them."""

    def __init__(self) -> None:
        self.chosen: LogSettings | None = None  # None leaves the choice to the environment
        self.progress = "auto"
        self.switch: Switch | None = None
        self.team_rank: int | None = None
        self.handler: RankHandler | None = None
        self.draws_bar = False
        self._undo = ExitStack()

    def apply(self, settings: LogSettings) -> None:
        """Replace the handler. On a rank that does not log, the logger is left as the host set it."""
        self._undo.close()
        self.handler, self.draws_bar = None, False
        job_rank = launched_rank()
        rank = (job_rank or 0) if self.team_rank is None else self.team_rank
        if not settings.includes(rank):
            return
        terminal = self.progress == "bar" or (
            self.progress == "auto" and settings.file is None and stderr_reaches_terminal()
        )
        # Each part of a split communicator has a rank 0; their ranks in the job keep their files apart.
        label = str(rank) if job_rank in (None, rank) else f"{rank}@{job_rank}"
        self.handler = RankHandler(label, settings.file, terminal=terminal)
        self.draws_bar = terminal and rank == settings.lowest_rank()
        self._take_over_logger(self.handler, settings.level)

    def choose(self, settings: LogSettings) -> None:
        self.chosen = settings
        self.apply(settings)

    def _take_over_logger(self, handler: RankHandler, level: int) -> None:
        self._undo.callback(handler.close)
        self._undo.callback(logger.removeHandler, handler)
        self._undo.callback(logger.setLevel, logger.level)
        self._undo.callback(setattr, logger, "propagate", logger.propagate)
        logger.addHandler(handler)
        logger.setLevel(level)
        logger.propagate = False  # The host's handlers would repeat each line, at our level.


process_log = ProcessLog()


def configure_logging(
    *,
    ranks: Ranks = 0,
    level: str | int = "info",
    file: PathLike | None = None,
    progress: str = "auto",
    switch: PathLike | None = None,
) -> None:
    """Choose what this process logs. Not collective; each call, before or during a run, replaces the last.

    ranks: "off", "all", a rank, a list of ranks or text such as "0,2-5", in the running call's communicator.
    level: "debug", "info", "warning" or "error". Progress is shown at "info" and "debug".
    file: a path to append to, with "{rank}" added before the suffix if missing. None is standard error.
    progress: "bar", "lines", or "auto" for a bar on a terminal and lines elsewhere.
    switch: a file to watch, through which `write_switch` changes ranks, level and file from outside.
    """
    settings = parse_settings(ranks, level, file)
    if progress not in PROGRESS_STYLES:
        raise InputError(f"progress is {progress!r}, but it must be one of {', '.join(PROGRESS_STYLES)}.")
    watch_switch(switch)
    process_log.progress = progress
    process_log.choose(settings)


def watch_switch(path: PathLike | None) -> None:
    """Obey what is written to `path` from now on, and leave the other settings as they are."""
    process_log.switch = None if path is None else Switch(path)


def poll_switch() -> None:
    if (switch := process_log.switch) is None:
        return
    try:
        settings = switch.news()
    except Exception as error:  # Whatever the file holds, the run matters more.
        logger.warning("Ignoring the log switch %s: %s", switch.path, error)
        return
    if settings is not None:
        process_log.choose(settings)


@contextmanager
def quiet(*names: str) -> Iterator[None]:
    """Leave out the routine lines of these loggers, except in a log at the level "debug"."""
    with ExitStack() as undo:
        for each in map(logging.getLogger, () if logger.isEnabledFor(logging.DEBUG) else names):
            undo.callback(each.setLevel, each.level)
            each.setLevel(max(logging.WARNING, each.getEffectiveLevel()))
        yield


@contextmanager
def logging_as(rank: int) -> Iterator[None]:
    """Log as `rank` of a team. A call made inside another keeps the outer one's rank."""
    if process_log.team_rank is not None:
        yield
        return
    settings = process_log.chosen or settings_from_environment()
    process_log.team_rank = rank
    try:
        process_log.apply(settings)
        yield
    finally:
        process_log.team_rank = None
        process_log.apply(process_log.chosen or LogSettings())
