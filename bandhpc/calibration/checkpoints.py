"""Saves a run between rounds, and finds the latest save that is whole."""

import logging
import os
import shutil
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from bandhpc.calibration.result_file import Stored, read_stored, write_stored
from bandhpc.core.errors import InputError
from bandhpc.parallel.launch import Communicator, refuse_split_launch
from bandhpc.parallel.team import Team
from bandhpc.storage.files import as_output, check_writable, replacing
from bandhpc.storage.workspace import Workspace, resumable

SAVE_SECONDS = 60.0
RUN_PER_SAVE = 100  # times as long as a save takes
VARIABLE = "BANDHPC_SAVE_SECONDS"

logger = logging.getLogger(__name__)


def open_run(
    comm: Communicator | None, output: object
) -> AbstractContextManager[tuple[Team, Workspace | None]]:
    """A team, and the workspace of the user's `output=` if there is one. Collective."""

    def path() -> Path | None:
        if output is not None:
            refuse_split_launch(comm)
        return as_output(output)

    return resumable(comm, path)


def stored_run(workspace: Workspace | None, team: Team) -> Stored | None:
    """The run that the output holds, if any. Collective."""
    return team.on_root(lambda: _read(workspace)) if workspace else None


def _read(workspace: Workspace) -> Stored | None:
    output = workspace.output
    if not output.is_file():
        check_writable(output)
        return None
    try:
        return read_stored(output)
    except InputError as error:
        if not (workspace.header() or {}).get("saved"):
            raise InputError(f"{error} It is left as it is: remove it, or choose another output.") from None
    try:
        earlier = read_stored(workspace.previous)
    except InputError:
        earlier = None
    logger.warning(
        "%s is damaged, so the run resumes from %s", output, "the save before it" if earlier else "its start"
    )
    workspace.damaged = True
    return earlier


class Saver:
    """Only rank 0's clock is asked, and only rank 0 writes."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._saved_at = workspace, time.monotonic()
        try:
            self._chosen = float(os.environ[VARIABLE]) if VARIABLE in os.environ else None
        except ValueError:
            raise InputError(f"{VARIABLE} is {os.environ[VARIABLE]!r}, but it must be a number.") from None
        self._interval = SAVE_SECONDS if self._chosen is None else self._chosen

    def due(self) -> bool:
        return time.monotonic() - self._saved_at >= self._interval

    def checkpoint(self, stored: Callable[[], Stored]) -> bool:
        """A save that fails leaves the last one in place, and is no reason to end the run."""
        began, workspace = time.monotonic(), self._workspace
        try:
            if workspace.output.exists() and not workspace.damaged:
                with replacing(workspace.previous) as scratch:
                    shutil.copyfile(workspace.output, scratch)
            self.write(stored())
            workspace.write_header((workspace.header() or {}) | {"saved": True})
            saved = True
        except OSError as error:
            logger.warning("Cannot save %s (%s). The last save stands.", workspace.output, error.strerror)
            saved = False
        self._saved_at = time.monotonic()
        logger.debug("Saving took %.3g s", self._saved_at - began)
        if self._chosen is None:
            self._interval = max(SAVE_SECONDS, RUN_PER_SAVE * (self._saved_at - began))
        return saved

    def write(self, stored: Stored) -> None:
        output = self._workspace.output
        if self._workspace.damaged:  # kept, in case it was no save of ours after all
            shutil.copyfile(output, Path(f"{output}.damaged"))
        write_stored(output, stored)
        self._workspace.damaged = False
