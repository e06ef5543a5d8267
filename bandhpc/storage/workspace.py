"""The folder beside an output, which holds the work in progress and is removed when that is done."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any

from bandhpc.core.errors import Stopped
from bandhpc.parallel.launch import Communicator
from bandhpc.parallel.progress import reporting_to
from bandhpc.parallel.stopping import deferring_stops
from bandhpc.parallel.team import Team, open_team
from bandhpc.storage import memo
from bandhpc.storage.files import replacing
from bandhpc.storage.status import Status

_current: ContextVar[Workspace | None] = ContextVar("workspace", default=None)


class Workspace:
    """Only rank 0 writes here, but for the memos."""

    def __init__(self, output: Path) -> None:
        self.output, self.folder = output, Path(f"{output}.resume")
        self.previous, self.status_file = self.folder / "previous.nc", self.folder / "status.json"
        self.fits, self.likelihoods = memo.Memo(self.folder / "fits"), memo.Memo(self.folder / "likelihoods")
        self.status = Status()
        self.on_stop: Callable[[], object] | None = None  # saves what it can, on rank 0 alone
        self.claimed = self.finished = self.damaged = False

    def header(self) -> dict[str, Any] | None:
        """Which problem the stored likelihoods are of."""
        try:
            found: dict[str, Any] = json.loads((self.folder / "problem.json").read_text())
        except OSError, ValueError:
            return None
        return found

    def write_header(self, header: dict[str, Any]) -> None:
        with replacing(self.folder / "problem.json") as scratch:
            scratch.write_text(json.dumps(header))

    def drop_likelihoods(self) -> None:
        shutil.rmtree(self.likelihoods.folder, ignore_errors=True)

    def report(self, phase: str, progress: str) -> None:
        self.status.phase, self.status.progress = phase, progress
        self.status.write(self.status_file)

    def end(self, error: BaseException | None) -> None:
        """Tidy up after the work, or else record how it ended."""
        if error is None and self.finished:
            shutil.rmtree(self.folder, ignore_errors=True)
        elif error is None:
            with suppress(OSError):
                self.status_file.unlink(missing_ok=True)
                self.folder.rmdir()
        elif isinstance(error, Stopped | KeyboardInterrupt):
            if self.on_stop:
                self.on_stop()
            self.status.ending = str(error).rpartition(": ")[2] or "Stopped by Ctrl-C."
            self.status.write(self.status_file, now=True)
        elif self.claimed:
            self.status.ending = f"Failed: {error}"
            self.status.write(self.status_file, now=True)
            with suppress(OSError):
                self.write_header((self.header() or {}) | {"failed": True})


@contextmanager
def resumable(
    comm: Communicator | None, output: Callable[[], Path | None]
) -> Iterator[tuple[Team, Workspace | None]]:
    """A team, and the workspace of the output if there is one. Collective.

    `output` is called on the team, so that a refusal reaches every rank. A call within another of the same output
    shares its workspace.
    """
    own = None
    try:
        with ExitStack() as cleanup, open_team(comm) as team:
            path, workspace = output(), _current.get()
            team.require_same({"output": path and path.name})
            if path and not (workspace and workspace.output == path):
                workspace = own = Workspace(path)
                own.status.ranks = team.size
                own.fits.read(team)
                cleanup.enter_context(_current.set(own))
                cleanup.enter_context(memo.using(memo.fits, own.fits))
                cleanup.enter_context(reporting_to(own.report if team.rank == 0 else None))
            yield team, workspace if path else None
            if own:
                own.fits.close()
                team.allgather(None)  # so that no rank writes to a folder that is being removed
                team.on_root(lambda: own.end(None))
    except (Stopped, KeyboardInterrupt) as error:
        # That team has ended. The others wait in a new one, or a launcher could kill rank 0 as it writes.
        if _current.get() is None:
            with deferring_stops(), open_team(comm) as after:
                after.on_root(partial(own.end, error) if own else lambda: None)
        raise
    except Exception as error:
        if own and team.rank == 0:
            own.end(error)
        raise
