"""Hands out task numbers to groups as they fall idle. Importing this module initialises MPI.

No rank waits for one that is busy in user code. On a host, groups draw numbers from a counter in shared memory.
Between hosts that would need the counter's owner to answer, so a large job gives up its last group to a
dispatcher, and a small one deals each host its share of the tasks beforehand.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
from mpi4py import MPI

from bandhpc.parallel.group import Group
from bandhpc.parallel.link import Link, wait_until

GROUPS_FOR_A_DISPATCHER = 16

NextTask = Callable[[], int | None]

logger = logging.getLogger(__name__)


@contextmanager
def open_queue(link: Link, group: Group, tasks: int) -> Iterator[NextTask]:
    """Collective. Yields the function by which a rank gets its group's next task, or None when there is none.

    Every leader must call it until then, and every other rank once. Errors must be shared inside the block,
    since leaving it is collective too.
    """
    with ExitStack() as cleanup:
        comm = link.split(0)
        cleanup.callback(comm.Free)
        host = comm.Split_type(MPI.COMM_TYPE_SHARED)
        cleanup.callback(host.Free)
        spare_rank = group.count * group.size < link.size
        if host.Get_size() < link.size and (spare_rank or group.count >= GROUPS_FOR_A_DISPATCHER):
            dispatch = _Dispatch(comm, link, group, tasks, working=group.count - (not spare_rank))
            cleanup.callback(dispatch.settle)
            yield dispatch.next_task
        else:
            yield _counted(host, group, tasks, cleanup)


def _counted(host: MPI.Comm, group: Group, tasks: int, cleanup: ExitStack) -> NextTask:
    here = [index for index in host.allgather(group.index if group.leads else None) if index is not None]
    owns = host.Get_rank() == 0
    window = MPI.Win.Allocate_shared(8 * owns, 8, comm=host)  # type: ignore[arg-type]
    cleanup.callback(window.Free)
    window.Lock_all()
    cleanup.callback(window.Unlock_all)
    one, drawn = np.ones(1, dtype=np.int64), np.zeros(1, dtype=np.int64)
    if owns:
        window.Put(drawn, 0)
        window.Flush(0)
    host.Barrier()

    def next_task() -> int | None:
        if not group.leads:
            return None
        window.Fetch_and_op(one, drawn, 0)
        window.Flush(0)
        turn, place = divmod(int(drawn[0]), len(here))
        task = turn * group.count + here[place]
        return task if task < tasks else None

    return next_task


class _Dispatch:
    """The last rank answers the requests of the first `working` groups."""

    def __init__(self, comm: MPI.Comm, link: Link, group: Group, tasks: int, *, working: int) -> None:
        self._comm, self._link, self._tasks, self._working = comm, link, tasks, working
        self._dispatcher, self._asks = link.size - 1, group.leads and group.index < working
        self._task = np.zeros(1, dtype=np.int64)
        self._pending: list[MPI.Request] = []
        self._unanswered = 0  # as a sum over the ranks
        logger.info(
            "The ranks span several hosts, so rank %d dispatches the calls to %d groups",
            self._dispatcher,
            working,
        )

    def next_task(self) -> int | None:
        if self._link.rank == self._dispatcher:
            for task in range(self._tasks + self._working):  # each group is told once that there are no more
                if not self._comes(self._comm.Iprobe):
                    break
                self._answer(task)
        elif self._asks:
            self._pending = [
                self._comm.Irecv(self._task, self._dispatcher),
                self._comm.Isend(b"", self._dispatcher),
            ]
            self._unanswered += 1
            if self._comes(lambda: MPI.Request.Testall(self._pending)) and self._task[0] < self._tasks:
                return int(self._task[0])
        return None

    def settle(self) -> None:
        """Complete the exchanges that a failure has cut short, or a later communicator could be handed them."""
        unanswered = self._comm.allreduce(self._unanswered)
        for _ in range(unanswered if self._link.rank == self._dispatcher else 0):
            self._answer(self._tasks)
        MPI.Request.Waitall(self._pending)

    def _comes(self, message: Callable[[], bool]) -> bool:
        wait_until(lambda: message() or self._link.noticed())
        return not self._link.noticed()

    def _answer(self, task: int) -> None:
        status, self._task[0] = MPI.Status(), task
        # A receive from any source can hang in MPICH, if messages wait both from this host and from another.
        self._comm.Probe(status=status)
        self._comm.Recv(bytearray(), status.Get_source())
        self._unanswered -= 1
        self._comm.Send(self._task, status.Get_source())
