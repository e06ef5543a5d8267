"""Writes one rank's log lines, to its file or to standard error, and keeps the progress bar below them."""

import logging
import sys
from contextlib import suppress
from io import FileIO
from pathlib import Path

ERASE_LINE = "\r\x1b[K"
# A bar that wrapped in a narrow window could not be erased.
WRAP_OFF, WRAP_ON = "\x1b[?7l", "\x1b[?7h"


class RankHandler(logging.Handler):
    """Each line is one write, so that lines from ranks which share a stream stay whole."""

    def __init__(self, rank_label: str, file: str | None, *, terminal: bool) -> None:
        super().__init__()
        layout = f"%(asctime)s [rank {rank_label}] %(levelname)s %(message)s"
        self.setFormatter(logging.Formatter(layout, "%Y-%m-%d %H:%M:%S"))
        self.terminal = terminal
        self._path = None if file is None else Path(file.replace("{rank}", rank_label))
        self._file: FileIO | None = None
        self._bar = ""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            self._write(self.format(record) + "\n")
        except Exception:
            self.handleError(record)

    def show_bar(self, text: str) -> None:
        """Draw `text` over the last bar. Empty text clears it."""
        if text or self._bar:
            self._bar = text and WRAP_OFF + text + WRAP_ON
            self._write_stderr("")

    def close(self) -> None:
        self.show_bar("")
        if self._file is not None:
            with suppress(OSError):
                self._file.close()
        super().close()

    def _write(self, line: str) -> None:
        if self._path is not None:
            try:
                self._append(self._path, line)
                return
            except OSError as error:  # A full disk or a bad path is no reason to lose the run.
                line = f"bandhpc: cannot write {self._path} ({error.strerror}), so logging here.\n{line}"
                self._path = None
        self._write_stderr(line)

    def _append(self, path: Path, line: str) -> None:
        if self._file is None:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = FileIO(path, "a")
        self._file.write(line.encode(errors="backslashreplace"))

    def _write_stderr(self, line: str) -> None:
        with suppress(AttributeError, OSError, ValueError):  # stderr is absent, broken or closed
            # Every rank erases, since the bar on the line may be another rank's.
            sys.stderr.write(ERASE_LINE + line + self._bar if self.terminal else line)
            sys.stderr.flush()
