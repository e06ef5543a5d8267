"""Runs one command, and leaves none of its processes behind. It is run as a script, on the standard library alone.

    supervisor.py SECONDS LOG OUTPUT COMMAND...

It ends the command's whole tree when the command exits, when the time is up, or when its own standard input
closes, as it does even if the rank that started it is killed outright. It prints how the command ended.
"""

import ctypes
import os
import select
import signal
import sys
import time

TERM_SECONDS = 1.0
PR_SET_CHILD_SUBREAPER = 36


def supervise(seconds: float, log: str, output: str, command: list[str]) -> str:
    # Orphans come to this process and not to init, even those that have left the process group.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    wakeups, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)

    append = os.O_WRONLY | os.O_CREAT | os.O_APPEND
    streams = [(0, os.devnull, os.O_RDONLY), (1, output, append), (2, log, append)]
    try:
        child = os.posix_spawn(
            command[0],
            command,
            os.environ,
            file_actions=[(os.POSIX_SPAWN_OPEN, *stream, 0o666) for stream in streams],
            setpgroup=0,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
        )
    except OSError as error:
        return f"unstartable {error.strerror}"
    try:
        return _wait(child, time.monotonic() + seconds, wakeups)
    finally:
        _end_all(child)


def _wait(child: int, deadline: float, wakeups: int) -> str:
    while (left := deadline - time.monotonic()) > 0:
        ready = select.select([0, wakeups], [], [], min(left, 3600.0))[0]
        if 0 in ready or (ready and signal.SIGTERM in os.read(wakeups, 4096)):
            return "cancelled"
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            return f"exit {os.waitstatus_to_exitcode(status)}"
    return "timeout"


def _end_all(group: int) -> None:
    """Ask, and after a moment insist, until no child is left."""
    _send(group, signal.SIGTERM)
    patience = time.monotonic() + TERM_SECONDS
    try:
        while time.monotonic() < patience + 10:  # a process that is stuck in the kernel cannot be helped
            if not os.waitpid(-1, os.WNOHANG)[0]:
                time.sleep(0.005)
                if time.monotonic() > patience:
                    _send(group, signal.SIGKILL)
    except ChildProcessError:
        _send(group, signal.SIGKILL, scan=False)


def _send(group: int, number: int, *, scan: bool = True) -> None:
    for target in (-group, *(_children() if scan else ())):
        try:  # noqa: SIM105 (contextlib would add to the start of every call)
            os.kill(target, number)
        except OSError:
            pass


def _children() -> list[int]:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        entries = filter(str.isdigit, os.listdir("/proc"))  # noqa: PTH208 (as would pathlib)
    except OSError:
        return []
    return [int(entry) for entry in entries if _parent(entry) == os.getpid()]


def _parent(process: str) -> int | None:
    try:
        with open(f"/proc/{process}/stat", "rb") as stat:  # noqa: PTH123
            return int(stat.read().rpartition(b")")[2].split()[1])
    except OSError, IndexError:
        return None


if __name__ == "__main__":
    ending = supervise(float(sys.argv[1]), sys.argv[2], sys.argv[3], sys.argv[4:])
    os.write(1, ending.encode())
