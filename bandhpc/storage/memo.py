"""Slow results, kept on disk under a digest of their inputs.

Every phase is deterministic, so a run that was stopped between checkpoints replays from the last one, and finds
here whatever was slow to compute. A lost or damaged record costs time, and never changes a result.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from bandhpc.core.arrays import Floats, digest
from bandhpc.parallel.team import Team, current_team
from bandhpc.storage.journal import Journal, decoded, encoded, read_journal

WORTH_KEEPING_SECONDS = 1e-3
FLUSH_SECONDS = 2.0

logger = logging.getLogger(__name__)
fits: ContextVar[Memo | None] = ContextVar("fits", default=None)
likelihoods: ContextVar[Memo | None] = ContextVar("likelihoods", default=None)


class Memo:
    """Each rank appends to a file of its own. All read every file at the start, so they agree on what is known."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._journal = folder, Journal(folder, {})
        self._known: dict[str, str] = {}
        self._new: dict[str, str] = {}
        self.witnesses: list[Any] = []  # a few notes of stored results, by which a caller can check them
        self._witness: Any = None
        self._flushed_at, self._complained = time.monotonic(), False

    def read(self, team: Team) -> None:
        """Collective."""
        for record in team.on_root(
            lambda: [each for _, records in read_journal(self.folder) for each in records]
        ):
            self._known |= record["values"]
            self.witnesses += [record["witness"]] if record["witness"] else []

    def recall(
        self,
        inputs: tuple[object, ...],
        compute: Callable[[], Floats],
        witness: Callable[[Floats], Any] | None,
    ) -> Floats:
        """`compute()`, a flat array that depends on `inputs` alone."""
        if self._known and (text := self._known.get(digest(*inputs))) is not None:
            return decoded(text)
        began = time.monotonic()
        values = compute()
        now, team = time.monotonic(), current_team()
        if now - began > WORTH_KEEPING_SECONDS and (team is None or team.group.leads):
            if witness and not self._new:
                self._witness = witness(values)
            self._new[digest(*inputs)] = encoded(values)
            if now - self._flushed_at > FLUSH_SECONDS:
                self.flush()
        return values

    def flush(self) -> None:
        record = {"values": self._new, "witness": self._witness}
        self._new, self._flushed_at = {}, time.monotonic()
        try:
            if record["values"]:
                self._journal.append(record, sync=False)
        except OSError as error:
            self._journal.close()  # since the line may be torn
            if not self._complained:
                logger.warning("Cannot write in %s (%s). The run goes on.", self.folder, error.strerror)
            self._complained = True

    def discard(self) -> None:
        """What was read is of no use."""
        self._known, self.witnesses = {}, []

    def forget(self) -> None:
        """What this rank has found so far is covered by a checkpoint, whose writer removes the files."""
        self._new = {}
        self._journal.close()

    def close(self) -> None:
        self.flush()
        self._journal.close()


def remembered_fit(inputs: tuple[object, ...], compute: Callable[[], Floats]) -> Floats:
    """`compute()`, which runs no user code."""
    memo = fits.get()
    return compute() if memo is None else memo.recall(inputs, compute, None)


@contextmanager
def using(kind: ContextVar[Memo | None], memo: Memo) -> Iterator[None]:
    with closing(memo), kind.set(memo):
        yield
