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
            yield _dispatched(comm, link, group, tasks, working=group.count - (not spare_rank))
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


def _dispatched(comm: MPI.Comm, link: Link, group: Group, tasks: int, *, working: int) -> NextTask:
    dispatcher, task, status = link.size - 1, np.zeros(1, dtype=np.int64), MPI.Status()
    logger.info(
        "The ranks span several hosts, so rank %d dispatches the calls to %d groups", dispatcher, working
    )

    def message_came() -> bool:
        wait_until(lambda: comm.Iprobe(status=status) or link.noticed())
        return not link.noticed()

    def next_task() -> int | None:
        if link.rank == dispatcher:
            for task[0] in range(tasks + working):  # each group is told once that there are no more
                if not message_came():
                    break
                comm.Recv(bytearray(), status.Get_source())
                comm.Send(task, status.Get_source())
        elif group.leads and group.index < working:
            comm.Send(b"", dispatcher)
            if message_came():
                comm.Recv(task, dispatcher)
                return int(task[0]) if task[0] < tasks else None
        return None

    return next_task
