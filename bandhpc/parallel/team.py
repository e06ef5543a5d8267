"""The ranks that work on one call, and the few collectives that the layers above need."""

import pickle
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from typing import TYPE_CHECKING, TypeVar

import bandhpc.parallel.shutdown  # noqa: F401 (installs its exit hook)
from bandhpc.core.errors import InputError
from bandhpc.parallel.launch import Communicator
from bandhpc.parallel.log import logging_as, poll_switch
from bandhpc.parallel.progress import Progress
from bandhpc.parallel.threads import single_threaded

if TYPE_CHECKING:
    from bandhpc.parallel.link import Link

__all__ = ["Communicator", "Team", "open_team"]

Item = TypeVar("Item")
Value = TypeVar("Value")

CHECK_SECONDS = 2e-3


class Team:
    """Made by `open_team`. All ranks call the same methods in the same order, except `safe_point`.

    An error that a method raises under MPI ends the team: if it is caught, it is raised again.
    """

    def __init__(self, link: "Link | None") -> None:
        self._link = link
        self.rank = link.rank if link else 0
        self.size = link.size if link else 1
        self._next_check = 0.0

    def allgather(self, value: Value) -> list[Value]:
        """A copy of every rank's value, by rank. Values are plain data and arrays, never user code."""
        with self._sharing_errors():
            # A process alone copies too: that may change an array's layout, and with it how BLAS rounds.
            payload = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
            payloads = self._link.exchange(payload) if self._link else [memoryview(payload)]
            poll_switch()
            return [pickle.loads(each) for each in payloads]

    def map(
        self, function: Callable[[Item], Value], items: Iterable[Item], *, label: str | None = None
    ) -> list[Value]:
        """`function` of each item, in order. Item i is computed on rank i % size; `label` shows progress."""
        with self._sharing_errors():
            every_item = list(items)
            share = every_item[self.rank :: self.size]
            results = []
            with nullcontext() if label is None else Progress(self, label, len(share)) as progress:
                for item in share:
                    self.safe_point()
                    results.append(function(item))
                    if progress:
                        progress.advance()
        shares = self.allgather(results)
        return [shares[index % self.size][index // self.size] for index in range(len(every_item))]

    def on_root(self, function: Callable[[], Value]) -> Value:
        """Call `function` on rank 0 only, and return its value on every rank."""
        return self.map(lambda _: function(), [None])[0]

    def require_same(self, values: Mapping[str, object]) -> None:
        """Refuse ranks that were given different input. Values are compared by ==, so digest arrays."""
        by_rank = self.allgather(dict(values))
        for key in dict.fromkeys(key for given in by_rank for key in given):
            found = [given.get(key) for given in by_rank]
            if differing := [rank for rank in range(1, self.size) if found[rank] != found[0]]:
                raise InputError(_disagreement(key, found, differing))

    def safe_point(self) -> None:
        """Raise if another rank has failed, and obey the log's switch. Cheap enough for an inner loop."""
        now = time.monotonic()
        if now >= self._next_check:
            if self._link:
                self._link.check()
            poll_switch()
            self._next_check = now + CHECK_SECONDS

    @contextmanager
    def _sharing_errors(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if self._link:
                self._link.fail(error)
            raise


@contextmanager
def open_team(comm: Communicator | None) -> Iterator[Team]:
    """A team of the ranks of `comm`, or of this process alone. Collective.

    An exception on any rank inside the block is raised on every rank.
    """
    with ExitStack() as cleanup:
        link = None if comm is None else _connect(comm)
        if link:
            cleanup.callback(link.free)
        team = Team(link)
        with team._sharing_errors():
            cleanup.enter_context(logging_as(team.rank))
            cleanup.enter_context(single_threaded())
            yield team
            if link:
                link.leave()


def _connect(comm: Communicator) -> "Link":
    if found := _why_unusable(comm):
        raise InputError(
            f"comm: expected an mpi4py intracommunicator such as MPI.COMM_WORLD, or None, but found {found}."
        )
    from bandhpc.parallel.link import Link

    return Link(comm)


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
