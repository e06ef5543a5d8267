"""The memory that each rank can count on."""

import os
import socket
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from bandhpc.core.errors import InputError
from bandhpc.parallel.team import Team

VARIABLE = "BANDHPC_HOST_GB"
CONTROL_GROUPS = Path("/sys/fs/cgroup")
LIMIT_FILES = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}  # in versions 2 and 1


def bytes_a_rank(team: Team) -> float:
    """The least share of any rank in its host's memory. Collective."""
    hosts = team.allgather((socket.gethostname(), _host_bytes()))
    ranks_on = Counter(name for name, _ in hosts)
    return min(size / ranks_on[name] for name, size in hosts)


def _host_bytes() -> float:
    """All that the host has, or that a scheduler or a container allows. Not what is free, so that plans repeat."""
    if text := os.environ.get(VARIABLE):
        try:
            return float(text) * 1e9
        except ValueError:
            raise InputError(f'{VARIABLE} is "{text}", but it must be a number of gigabytes.') from None
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers in LIMIT_FILES:
                limits += _limits_above(Path(group), *LIMIT_FILES[controllers])
    return float(min(limits))


def _limits_above(group: Path, hierarchy: str, name: str) -> Iterator[int]:
    """Of this control group and of each that holds it."""
    for folder in (group, *group.parents):
        with suppress(OSError, ValueError):  # it is not mounted, or says "max"
            yield int((CONTROL_GROUPS / hierarchy / folder.relative_to("/") / name).read_text())
