"""The messages between the ranks of a team. Importing this module initialises MPI.

Every collective starts with a roll call, in which each rank says what it came for. A failed rank can
therefore join whichever collective the others reach next, and tell them there. It also sends each a
notice, which brings those that are still computing to the roll call early.
"""

import math
import os
import sys
import time
from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from itertools import accumulate
from typing import NamedTuple, NoReturn

from mpi4py import MPI

from bandhpc.core.errors import Stopped
from bandhpc.parallel import shutdown
from bandhpc.parallel.failure import describe, shared_error
from bandhpc.parallel.stopping import pending_stop

SPIN_SECONDS = 2e-4
NAP_SECONDS = 1e-4
LONGEST_NAP_SECONDS = 1e-2
GRACE_IN_GAPS = 3
MOST_BYTES = 2**30  # in one call: before MPI 4, counts and displacements are C ints


class Purpose(IntEnum):
    EXCHANGE = 0
    LEAVE = 1
    STOP = 2


class Link:
    """A private duplicate of a communicator, on which an error anywhere is raised everywhere."""

    def __init__(self, comm: MPI.Comm, *, heeds_stops: bool = False) -> None:
        self._heeds_stops = heeds_stops
        self.rank, self.size = comm.Get_rank(), comm.Get_size()
        self._own_error: BaseException | None = None
        self._shared_error: BaseException | None = None
        self._notices: list[MPI.Request] = []
        self._deadline: _Deadline | None = None
        self._longest_gap = 0.0  # between the safe points of any rank, as far as this one has heard
        self._comm, duplicated = comm.Idup()
        self._poll(duplicated, SPIN_SECONDS)
        self._last_safe_point = time.monotonic()

    def exchange(self, payload: bytes) -> list[memoryview]:
        """Every rank's payload, by rank."""
        lengths = self._meet(Purpose.EXCHANGE, len(payload))
        ends = list(accumulate(lengths))
        received = memoryview(bytearray(ends[-1]))
        payloads = [received[end - length : end] for end, length in zip(ends, lengths, strict=True)]
        # All ranks are here now, and a long message moves only while it is polled: no naps.
        if len(received) <= MOST_BYTES:
            self._wait(self._comm.Iallgatherv(payload, (received, lengths)), math.inf)
        else:
            payloads[self.rank][:] = payload
            for rank, each in enumerate(payloads):
                for start in range(0, len(each), MOST_BYTES):
                    self._wait(self._comm.Ibcast(each[start : start + MOST_BYTES], rank), math.inf)
        # A stop that was heard while waiting is left for the next safe point, since this rank's group is going on.
        if not isinstance(self._own_error, Stopped):
            self._stop_if_failed()
        return payloads

    def check(self) -> None:
        """Raise if any rank is known to have failed."""
        if self.noticed():
            self.stop()

    def noticed(self) -> bool:
        """Whether any rank is known to have failed. A rank that asks must be able to stop soon."""
        self._end_gap()
        # Some libraries only fetch a message in one probe, and report it in the next.
        return self._has_failed() or self._comm.Iprobe() or self._comm.Iprobe()

    def split(self, colour: int) -> MPI.Comm:
        """A new communicator of the ranks that give this colour. Collective."""
        self._meet(Purpose.EXCHANGE)  # so that all are known to be here for a call that blocks
        return self._comm.Split(colour, self.rank)

    @contextmanager
    def impatient(self, error: BaseException, last_words: Callable[[], object] | None) -> Iterator[None]:
        """Abort the job on account of `error` if the block waits for the others beyond the grace time."""
        self._end_gap()
        self._deadline = _Deadline(time.monotonic() + self._grace(), error, last_words)
        try:
            yield
        finally:
            self._deadline = None

    def fail(self, error: BaseException) -> NoReturn:
        """Stop all ranks, and raise what they all raise."""
        self._announce(error)
        self.stop()

    def leave(self) -> None:
        """Wait until all ranks have finished without error."""
        # Twice, so that a rank which was interrupted while it waited in the first can still say so.
        self._meet(Purpose.LEAVE)
        self._meet(Purpose.LEAVE)
        self._stop_if_failed()

    def free(self) -> None:
        self._comm.Free()

    def _has_failed(self) -> bool:
        return self._own_error is not None or self._shared_error is not None

    def _stop_if_failed(self) -> None:
        if self._has_failed():
            self.stop()

    def _end_gap(self) -> None:
        now = time.monotonic()
        self._longest_gap = max(self._longest_gap, now - self._last_safe_point)
        self._last_safe_point = now

    def _meet(self, purpose: Purpose, length: int = 0) -> list[int]:
        """The length of every rank's payload, provided that all came for the same purpose."""
        self._stop_if_failed()
        purposes, lengths = self._roll_call(purpose, length)
        if Purpose.STOP in purposes:
            self._share_errors()
        if purposes.count(purpose) < self.size:
            early = [rank for rank, each in enumerate(purposes) if each == Purpose.LEAVE]
            self.fail(RuntimeError(f"The ranks are out of step: {early} finished while the others went on."))
        return lengths

    def _roll_call(self, purpose: Purpose, length: int = 0) -> tuple[list[int], list[int]]:
        self._end_gap()
        # Not NumPy's array, whose calls would cost more.
        answer = array("q", (purpose, length, round(1e3 * self._longest_gap)))
        answers = answer * self.size
        heed = self._heeds_stops and purpose == Purpose.EXCHANGE
        self._wait(self._comm.Iallgather(answer, answers), SPIN_SECONDS, heed_stops=heed)
        purposes, lengths, gaps = (answers[field :: len(answer)].tolist() for field in range(len(answer)))
        self._longest_gap = max(gaps) / 1e3
        self._last_safe_point = time.monotonic()  # Waiting is no gap: this rank could have stopped.
        return purposes, lengths

    def _announce(self, error: BaseException) -> None:
        if self._has_failed():
            return
        self._own_error = error
        self._end_gap()
        if not isinstance(error, Stopped):  # which waits for calls that are under way, however long
            self._deadline = _Deadline(time.monotonic() + self._grace(), error, None)
        self._notices = [self._comm.Isend(b"", rank) for rank in range(self.size) if rank != self.rank]

    def _grace(self) -> float:
        return max(shutdown.GRACE_SECONDS, GRACE_IN_GAPS * self._longest_gap)

    def stop(self) -> NoReturn:
        """Join the ranks that are stopping for a failure, and raise it."""
        if self._shared_error is not None:
            raise self._shared_error
        self._roll_call(Purpose.STOP)
        self._share_errors()

    def _share_errors(self) -> NoReturn:
        """Reached by all ranks together, straight after a roll call, so blocking calls are safe."""
        failures = self._comm.allgather(None if self._own_error is None else describe(self._own_error))
        for rank, failure in enumerate(failures):
            if failure and rank != self.rank:
                self._comm.Recv(bytearray(), rank)
        MPI.Request.Waitall(self._notices)
        self._shared_error = shared_error(failures, self.rank, self._own_error)
        raise self._shared_error

    def _wait(self, request: MPI.Request, spin_seconds: float, *, heed_stops: bool = False) -> None:
        """A collective cannot be cancelled, so an interrupt is announced now and raised afterwards."""
        while True:
            try:
                return self._poll(request, spin_seconds, heed_stops=heed_stops)
            except MPI.Exception:
                raise
            except BaseException as interrupt:
                self._announce(interrupt)

    def _poll(self, request: MPI.Request, spin_seconds: float, *, heed_stops: bool = False) -> None:
        def done() -> bool:
            if heed_stops and (stop := pending_stop()):
                self._announce(stop)
            if self._deadline and time.monotonic() > self._deadline.time:
                self._abort(self._deadline)
            return request.Test()

        wait_until(done, spin_seconds)

    def _abort(self, deadline: _Deadline) -> None:
        try:
            if deadline.last_words:
                deadline.last_words()
            sys.stderr.write(
                f"\n{describe(deadline.error).traceback}bandhpc: rank {self.rank} failed with the error "
                f"above, and the other ranks did not stop within {self._grace():.3g} s. Aborting the job.\n"
            )
            sys.stderr.flush()
            time.sleep(0.2)  # Launchers drop output that they have not forwarded by the abort.
        finally:
            self._comm.Abort(1)


class _Deadline(NamedTuple):
    time: float
    error: BaseException
    last_words: Callable[[], object] | None


def wait_until(done: Callable[[], bool], spin_seconds: float = SPIN_SECONDS) -> None:
    """MPI's own Wait would spin on a core that a working rank may need, and has no time limit.

    Naps grow with the wait, so a long one costs next to no CPU, and is overslept by a few percent at most.
    """
    start = time.monotonic()
    while not done():
        waited = time.monotonic() - start
        if waited < spin_seconds:
            os.sched_yield()
        else:
            time.sleep(min(NAP_SECONDS + waited / 200, LONGEST_NAP_SECONDS))
