"""The ranks that work on one call, and the few collectives that the layers above need."""

import logging
import pickle
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING

import bandhpc.parallel.shutdown  # noqa: F401 (installs its exit hook)
from bandhpc.core.errors import InputError
from bandhpc.parallel.group import Group
from bandhpc.parallel.launch import Communicator
from bandhpc.parallel.ledger import Spending, open_ledger
from bandhpc.parallel.log import logging_as, poll_switch
from bandhpc.parallel.progress import Progress
from bandhpc.parallel.stopping import pending_stop, spending_stops
from bandhpc.parallel.threads import single_threaded

if TYPE_CHECKING:
    from bandhpc.parallel.link import Link

CHECK_SECONDS = 2e-3

logger = logging.getLogger(__name__)
_current: ContextVar[Team | None] = ContextVar("team", default=None)


class Team:
    """Made by `open_team`. All ranks call the same methods in the same order, except `safe_point`.

    An error that a method raises under MPI ends the team: if it is caught, it is raised again.
    """

    def __init__(self, link: Link | None) -> None:
        self._link = link
        self.rank = link.rank if link else 0
        self.size = link.size if link else 1
        self._next_check = 0.0
        self._outer: Team | None = None
        self.group = Group(link, None)
        self._groups: dict[int | None, Group] = {None: self.group}

    def allgather[Value](self, value: Value) -> list[Value]:
        """A copy of every rank's value, by rank. Values are plain data and arrays, never user code."""
        with self._sharing_errors():
            # A process alone copies too: that may change an array's layout, and with it how BLAS rounds.
            payload = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
            with Spending("waiting"):
                payloads = self._link.exchange(payload) if self._link else [memoryview(payload)]
            poll_switch()
            return [pickle.loads(each) for each in payloads]

    @contextmanager
    def in_groups(self, size: int | None) -> Iterator[None]:
        """Within the block, work goes to groups of `size` ranks, and not to single ranks. Collective."""
        if size not in self._groups:
            self.require_same({"ranks": size})
            self._groups[size] = Group(self._link, size)
            if idle := self.size % self._groups[size].size:
                logger.warning("%d of the %d ranks are idle: a call takes %d", idle, self.size, size)
        outer, self.group = self.group, self._groups[size]
        try:
            yield
        finally:
            self.group = outer

    def map[Item, Value](
        self, function: Callable[[Item], Value], items: Iterable[Item], *, label: str | None = None
    ) -> list[Value]:
        """`function` of each item, in order. Items are dealt to the groups in turn; `label` shows progress."""
        group = self.group
        with self._sharing_errors():
            every_item = list(items)
            share = every_item[group.index :: group.count] if group.works else []
            results = []
            with nullcontext() if label is None else Progress(self, label, len(share)) as progress:
                for item in share:
                    self.safe_point()
                    results.append(function(item))
                    if progress:
                        progress.advance()
        shares = self.allgather(results if group.leads else [])[:: group.size]
        return [shares[index % group.count][index // group.count] for index in range(len(every_item))]

    def farm[Value](self, function: Callable[[int], Value], tasks: int, *, label: str) -> list[Value]:
        """`function` of each of range(tasks), in order. Each task goes to the next group that falls idle."""
        group, results = self.group, {}
        with ExitStack() as cleanup, self._sharing_errors():
            if self._link and group.count > 1:
                from bandhpc.parallel.queue import open_queue

                next_task = cleanup.enter_context(open_queue(self._link, group, tasks))
            else:
                next_task = partial(next, iter(range(tasks) if group.works else ()), None)
            with Progress(self, label, tasks, shared=True) as progress:
                while (task := group.share(next_task())[0]) is not None:
                    self.safe_point()
                    progress.reach(max(task - group.count + 1, 0))
                    results[task] = function(task)
            shares = self.allgather(results if group.leads else {})
        results = {task: result for share in shares for task, result in share.items()}
        return [results[task] for task in range(tasks)]

    def alone(self) -> Team:
        """This rank as a team by itself, for a task that it has been dealt. It still stops when the others do."""
        single = Team(None)
        single._outer = self
        return single

    def on_root[Value](self, function: Callable[[], Value]) -> Value:
        """Call `function` on rank 0 only, and return its value on every rank."""
        with self.in_groups(None):
            return self.map(lambda _: function(), [None])[0]

    def require_same(self, values: Mapping[str, object]) -> None:
        """Refuse ranks that were given different input. Values are compared by ==, so digest arrays."""
        by_rank = self.allgather(dict(values))
        for key in dict.fromkeys(key for given in by_rank for key in given):
            found = [given.get(key) for given in by_rank]
            if differing := [rank for rank in range(1, self.size) if found[rank] != found[0]]:
                raise InputError(_disagreement(key, found, differing))

    def safe_point(self, *, at_once: bool = False) -> None:
        """Raise if another rank has failed or a stop is asked for, and obey the log's switch.

        It is cheap enough for an inner loop, since it looks only now and then, unless `at_once`.
        """
        now = time.monotonic()
        if self._outer:
            self._outer.safe_point()
        self.group.halt_if_agreed()
        if at_once or now >= self._next_check:
            # One rank of a group must not stop alone, while the others go into their next call.
            if self.group.size == 1:
                if stop := pending_stop():
                    raise stop
                if self._link:
                    self._link.check()
            poll_switch()
            self._next_check = now + CHECK_SECONDS

    def should_stop(self) -> bool:
        """Whether the work is ending, for code that must tidy up before the next safe point raises."""
        poll_switch()
        return pending_stop() is not None or (self._link is not None and self._link.noticed())

    def _free_groups(self) -> None:
        for group in self._groups.values():
            group.free()

    @contextmanager
    def _sharing_errors(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if self._link:
                self._link.fail(error)
            raise


def current_team() -> Team | None:
    """The team of the innermost call that is running, through which a simulator finds its group."""
    return _current.get()


@contextmanager
def open_team(comm: Communicator | None) -> Iterator[Team]:
    """A team of the ranks of `comm`, or of this process alone. Collective.

    An exception on any rank inside the block is raised on every rank.
    """
    with ExitStack() as cleanup:
        if current_team() is None:
            open_ledger()
        cleanup.enter_context(spending_stops())
        link = None if comm is None else _connect(comm)
        if link:
            cleanup.callback(link.free)
        team = Team(link)
        cleanup.callback(team._free_groups)
        cleanup.enter_context(_current.set(team))
        with team._sharing_errors():
            cleanup.enter_context(logging_as(team.rank))
            cleanup.enter_context(single_threaded())
            yield team
            if link:
                link.leave()


def _connect(comm: Communicator) -> Link:
    if found := _why_unusable(comm):
        raise InputError(
            f"comm: expected an mpi4py intracommunicator such as MPI.COMM_WORLD, or None, but found {found}."
        )
    from bandhpc.parallel.link import Link

    return Link(comm, heeds_stops=True)


def _why_unusable(comm: object) -> str | None:
    mpi = sys.modules.get("mpi4py.MPI")  # Whoever has a communicator has imported it.
    if mpi is None or not isinstance(comm, mpi.Comm):
        return f"{comm!r} of type {type(comm).__name__}"
    if not mpi.Is_initialized() or mpi.Is_finalized():
        return "a communicator while MPI is not initialised, or already finalised"
    if comm == mpi.COMM_NULL:
        return "MPI.COMM_NULL or a freed communicator"
    return "an intercommunicator" if comm.Is_inter() else None


def _disagreement(key: str, found: list[object], differing: list[int]) -> str:
    first, *others = differing
    message = f"{key} must be the same on every rank, but rank 0 has {found[0]!r} and rank {first} has "
    listed = ", ".join(map(str, others[:8])) + (", ..." if others[8:] else "")
    return message + repr(found[first]) + (f" (ranks that also differ: {listed})." if others else ".")
