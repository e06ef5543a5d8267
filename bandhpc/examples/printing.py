"""Output from one rank."""

from bandhpc.parallel.launch import Communicator


def print_once(comm: Communicator | None, *lines: str) -> None:
    if comm is None or comm.Get_rank() == 0:
        print("\n".join(lines))
