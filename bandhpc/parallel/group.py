"""The ranks that make one simulator call, or factor one matrix, together."""

import pickle
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from typing import TYPE_CHECKING

from bandhpc.core.errors import InputError, Stopped
from bandhpc.parallel.launch import Communicator, self_comm
from bandhpc.parallel.stopping import pending_stop

if TYPE_CHECKING:
    from bandhpc.parallel.link import Link


class Group:
    """Consecutive ranks of a team. They all run the same code on the same numbers, and the first speaks for them.

    Ranks left over at the end of the team belong to no group, and wait.
    """

    def __init__(self, team_link: Link | None, size: int | None) -> None:
        """Collective over the team, unless `size` is None: then each rank is a group with no communicator."""
        rank, ranks = (team_link.rank, team_link.size) if team_link else (0, 1)
        self.size = size or 1
        if self.size > ranks:
            raise InputError(
                f"ranks or matrix_ranks is {size}, but there {'are' if ranks > 1 else 'is'} only "
                f"{ranks}. Start the job with mpiexec -n {size} or a multiple of that, and in Python pass comm=."
            )
        self.count = ranks // self.size
        self.index = rank // self.size
        self.works = self.index < self.count
        self.leads = self.works and rank % self.size == 0
        self._team_link = team_link
        self._comm = team_link.split(self.index) if team_link and size else None
        self._link = type(team_link)(self._comm) if team_link and self._comm and self.size > 1 else None
        self._cleanup = ExitStack()
        self._noticed, self._stop = False, None

    @property
    def comm(self) -> Communicator:
        """For user code. None of our own messages travel on it."""
        return self_comm() if self._comm is None else self._comm

    def private_comm(self) -> Communicator:
        """A copy of that for a library, which lasts as long as the group. Collective."""
        copy = self.comm.Dup()
        self.on_free(copy.Free)
        return copy

    def on_free(self, function: Callable[..., object], *arguments: object) -> None:
        """Have this called when the group ends, before whatever was asked for earlier."""
        self._cleanup.callback(function, *arguments)

    def together[Value](self, function: Callable[[], Value]) -> Value:
        """Each member's own value. If one fails, all do, so that none goes on alone to a collective."""
        try:
            value = function()
        except BaseException as error:
            self.share(str(error) if isinstance(error, InputError) else None)
            raise
        for complaint in self.share(""):
            if complaint is None and self._team_link:
                self._team_link.stop()
            if complaint:
                raise InputError(complaint)
        return value

    def share[Value](
        self,
        value: Value,
        *,
        failure: BaseException | None = None,
        last_words: Callable[[], object] | None = None,
    ) -> list[Value]:
        """Each member's value. This is also where a group agrees to halt at its next safe point, as one.

        A member whose own call ended in `failure` may have left the others stuck in that call. So it waits
        only for the grace time, and then calls `last_words` and aborts the job.
        """
        if self._link is None or self._team_link is None:
            return [value]
        self.halt_if_agreed()
        stop = pending_stop()
        payload = pickle.dumps(
            (value, self._team_link.noticed(), stop and str(stop)), pickle.HIGHEST_PROTOCOL
        )
        with self._link.impatient(failure, last_words) if failure else nullcontext():
            values, noticed, stops = zip(*map(pickle.loads, self._link.exchange(payload)), strict=True)
        self._noticed, self._stop = any(noticed), next(filter(None, stops), None)
        return list(values)

    def halt_if_agreed(self) -> None:
        if self._noticed and self._team_link:
            self._team_link.stop()
        if self._stop:
            raise Stopped(self._stop)

    def free(self) -> None:
        self._cleanup.close()
        if self._link:
            self._link.free()
        if self._comm is not None:
            self._comm.Free()
