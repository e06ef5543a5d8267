"""Whether a person is watching this process's standard error."""

import os
import sys
from functools import cache
from pathlib import Path

LAUNCHERS = ("mpiexec", "mpirun", "prterun", "orterun")
LAUNCHER_HELPERS = ("hydra_pmi_proxy",)


def stderr_reaches_terminal() -> bool:
    if os.environ.get("TERM") == "dumb":
        return False
    try:
        return sys.stderr.isatty() or (sys.stderr.fileno() == 2 and _launcher_has_terminal())
    except AttributeError, OSError, ValueError:  # no real stderr, or no /proc
        return False


@cache
def _launcher_has_terminal() -> bool:
    """A rank's stderr is a pipe to mpiexec, so look at mpiexec's own. Works on Linux, on its host."""
    task, ancestor = os.getpid(), os.getppid()
    while ancestor > 0:
        name, parent = _name_and_parent(ancestor)
        if name.startswith(LAUNCHERS):
            redirected_by_wrapper = _stderr_of(task) != _stderr_of(os.getpid())
            return not redirected_by_wrapper and _stderr_of(ancestor).startswith(("/dev/pts/", "/dev/tty"))
        if name not in LAUNCHER_HELPERS:
            task = ancestor
        ancestor = parent
    return False


def _name_and_parent(pid: int) -> tuple[str, int]:
    before, _, after = Path(f"/proc/{pid}/stat").read_text().rpartition(")")
    return before.partition("(")[2], int(after.split()[1])


def _stderr_of(pid: int) -> str:
    return str(Path(f"/proc/{pid}/fd/2").readlink())
