"""A small file through which the log of a running job is changed from outside."""

import json
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress

from bandhpc.core.errors import InputError
from bandhpc.core.paths import PathLike
from bandhpc.parallel.log_settings import LogSettings, Ranks, absolute_path, parse_settings

LOOK_SECONDS = 1.0


def write_switch(
    path: PathLike, *, ranks: Ranks = 0, level: str | int = "info", file: PathLike | None = None
) -> None:
    """Give new settings, as in `configure_logging`, to the job that watches `path`."""
    if isinstance(ranks, Iterable) and not isinstance(ranks, str):
        ranks = list(ranks)
    settings = parse_settings(ranks, level, file)
    text = json.dumps({"ranks": ranks, "level": level, "file": settings.file}, default=int)
    target = absolute_path(path, "switch")
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    try:
        draft.write_text(text + "\n", encoding="utf-8")
        draft.replace(target)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise InputError(f"{target}: cannot write the log switch ({error.strerror}).") from None


class Switch:
    """Watches for writes. It compares the file with its last look, as hosts' clocks may disagree."""

    def __init__(self, path: PathLike) -> None:
        self.path = absolute_path(path, "switch")
        self._version = self._current_version()
        self._next_look = 0.0

    def news(self) -> LogSettings | None:
        """The settings, if written since the last look. A broken file raises, once."""
        now = time.monotonic()
        if now < self._next_look:
            return None
        self._next_look = now + LOOK_SECONDS
        version = self._current_version()
        if version in (None, self._version):
            return None
        self._version = version
        return parse_settings(**json.loads(self.path.read_text(encoding="utf-8")))

    def _current_version(self) -> tuple[int, int, int] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size
