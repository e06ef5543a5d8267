"""Which ranks log, how much and where: the options, checked."""

import logging
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from bandhpc.core.arrays import whole_number
from bandhpc.core.errors import InputError
from bandhpc.core.paths import PathLike

type Ranks = str | int | Iterable[int]

LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}
EVERY_RANK = range(2**31)  # A rank is a C int.


@dataclass(frozen=True)
class LogSettings:
    ranks: tuple[range, ...] = ()
    level: int = logging.INFO
    file: str | None = None  # absolute, and holds "{rank}"

    def includes(self, rank: int) -> bool:
        return any(rank in span for span in self.ranks)

    def lowest_rank(self) -> int | None:
        return min((span.start for span in self.ranks), default=None)


def parse_settings(ranks: Ranks, level: str | int, file: PathLike | None) -> LogSettings:
    return LogSettings(_parse_ranks(ranks), _parse_level(level), None if file is None else _pattern(file))


def settings_from_environment() -> LogSettings:
    """Off unless one of the variables is set; the others then have the defaults of `configure_logging`."""
    given = {
        name: value
        for name in ("BANDHPC_LOG", "BANDHPC_LOG_LEVEL", "BANDHPC_LOG_FILE")
        if (value := os.environ.get(name))
    }
    if not given:
        return LogSettings()
    try:
        return parse_settings(
            given.get("BANDHPC_LOG", 0), given.get("BANDHPC_LOG_LEVEL", "info"), given.get("BANDHPC_LOG_FILE")
        )
    except InputError as error:
        variables = " ".join(f"{name}={value}" for name, value in given.items())
        raise InputError(f"In the environment ({variables}): {error}") from None


def absolute_path(path: object, what: str) -> Path:
    """Absolute, so that a simulator which changes directory does not move the file."""
    if not isinstance(path, str | os.PathLike) or not Path(path).name or Path(path).is_dir():
        raise InputError(f"{what} is {path!r}, but it must be the path of a file.")
    return Path(path).absolute()


def _parse_ranks(ranks: Ranks) -> tuple[range, ...]:
    if isinstance(ranks, str):
        words = {"off": (), "all": (EVERY_RANK,)}
        text = ranks.strip().lower()
        return words[text] if text in words else tuple(_parse_span(part, ranks) for part in text.split(","))
    listed = ranks if isinstance(ranks, Iterable) else [ranks]
    numbers = [whole_number(rank, "A rank to log", least=0) for rank in listed]
    return tuple(range(rank, rank + 1) for rank in numbers)


def _parse_span(part: str, ranks: str) -> range:
    match = re.fullmatch(r"(\d+)(?:-(\d+))?", part.strip())
    if match and (span := range(int(match[1]), int(match[2] or match[1]) + 1)):
        return span
    raise InputError(f'ranks is {ranks!r}, but it must be "off", "all" or ranks such as "0,2-5".')


def _parse_level(level: str | int) -> int:
    number = LEVELS.get(level.lower()) if isinstance(level, str) else level
    if isinstance(number, int) and number in LEVELS.values():
        return number
    raise InputError(f"level is {level!r}, but it must be one of {', '.join(LEVELS)}.")


def _pattern(file: PathLike) -> str:
    path = absolute_path(file, "file")
    return str(path if "{rank}" in str(path) else path.with_name(f"{path.stem}.{{rank}}{path.suffix}"))
