"""The memory that each rank can count on."""

import os
import socket
from collections import Counter
from contextlib import suppress
from pathlib import Path

from bandhpc.core.errors import InputError
from bandhpc.parallel.team import Team

VARIABLE = "BANDHPC_HOST_GB"
CONTROL_GROUPS = Path("/sys/fs/cgroup")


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
            root, name = (
                (CONTROL_GROUPS / "memory", "memory.limit_in_bytes")
                if controllers
                else (CONTROL_GROUPS, "memory.max")
            )
            for folder in (Path(group), *Path(group).parents) if controllers in ("", "memory") else ():
                with suppress(OSError, ValueError):
                    limits.append(int((root / folder.relative_to("/") / name).read_text()))
    return float(min(limits))
