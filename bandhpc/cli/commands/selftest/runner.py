"""Runs the checks in turn on the whole job, and says how each went."""

import os
import shutil
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bandhpc.cli.commands.selftest.checks import CHECKS, Fault, Job, NotApplicable
from bandhpc.cli.exit_codes import Exit
from bandhpc.core.errors import InputError, Stopped
from bandhpc.parallel.launch import Communicator, launched_rank, refuse_split_launch, world
from bandhpc.parallel.stopping import deferring_stops, stop_on
from bandhpc.parallel.team import open_team


def selftest(parent: Path | None) -> Exit:
    """Collective over the whole job. It ends at the first fault, since the later checks rest on the earlier."""
    step, speaks = "launch", not launched_rank()
    try:
        comm = world()
        refuse_split_launch(comm)
        step, speaks = "folder", comm is None or comm.Get_rank() == 0
        with stop_on(), _scratch_folder(parent, comm) as folder:
            for step, check in CHECKS.items():
                with open_team(comm) as team:
                    try:
                        line = f"ok       {step}: {check(Job(comm, team, folder))}"
                    except NotApplicable as reason:
                        line = f"skipped  {step}: {reason}"
                if speaks:
                    print(line, flush=True)
    except Stopped, KeyboardInterrupt:
        status, verdict = Exit.STOPPED, "The self-test was stopped."
    except Exception as error:
        explained = isinstance(error, Fault | InputError)
        cause = str(error) if explained else "".join(traceback.format_exception(error)).rstrip()
        status, verdict = Exit.FAILURE, f"FAILED   {step}: {cause}"
    else:
        status, verdict = Exit.SUCCESS, "The installation works."
    if speaks:
        print(verdict, file=sys.stderr if status else sys.stdout, flush=True)
    return status


@contextmanager
def _scratch_folder(parent: Path | None, comm: Communicator | None) -> Iterator[Path]:
    """By default in the current folder, since each host of a cluster has a temporary folder of its own."""

    def make() -> Path:
        within = parent or (Path() if os.access(".", os.W_OK) else Path(tempfile.gettempdir()))
        try:
            return Path(tempfile.mkdtemp(prefix="bandhpc-selftest-", dir=within)).absolute()
        except OSError as error:
            raise InputError(
                f"cannot write in {within}: {error.strerror}. Name another with --folder."
            ) from None

    with deferring_stops(), open_team(comm) as team:
        folder = team.on_root(make)
    try:
        yield folder
    finally:
        # On every rank, so that none leaves first and has the launcher kill the one that is tidying up.
        shutil.rmtree(folder, ignore_errors=True)
