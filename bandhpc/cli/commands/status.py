"""`bandhpc status`: how a run stands, from its files alone."""

import os
import socket
import time
from collections.abc import Iterator
from pathlib import Path

from bandhpc.calibration.result_file import load
from bandhpc.core.errors import InputError
from bandhpc.parallel.progress import duration
from bandhpc.simulation.store import Store
from bandhpc.storage.status import Status
from bandhpc.storage.workspace import Workspace

RESUME = "The same command resumes it."


def describe(output: Path) -> str:
    if output.is_dir():
        raise InputError(f"{output}: expected a run's output or its study file, but this is a folder.")
    status = Status.read(Workspace(output).status_file)
    lines = [*(_of_job(status) if status else ()), *_of_output(output, status), *_of_runs(output)]
    if not lines:
        raise InputError(f"{output}: there is no such output, and no run of it has left any work.")
    return "\n".join(lines)


def _of_job(status: Status) -> Iterator[str]:
    job = f", Slurm job {status.slurm_job}" if status.slurm_job else ""
    where, alive = f"{status.ranks} rank{'s' * (status.ranks > 1)}, from {status.host}{job}", _alive(status)
    if status.ending:
        yield f"State: {status.ending.splitlines()[0]}" + f" {RESUME}" * status.ending.startswith("Stopped")
    elif alive is None:
        yield f"State: running on {where}, unless it has been killed since its last report."
    else:
        yield f"State: running on {where}." if alive else f"State: killed. {RESUME}"
    yield f"Last report: {duration(max(time.time() - status.updated, 0))} ago"
    yield f"Phase: {status.phase}" + (f", {status.progress}" if status.progress else "")
    yield from status.diagnostics
    if status.seconds_left is None:
        yield "Time left in all: not known until tuning is over, and a round after it"
    else:
        spent = (time.time() if alive and not status.ending else status.updated) - status.estimated
        yield f"Time left in all: about {duration(max(status.seconds_left - spent, 0))}"


def _alive(status: Status) -> bool | None:
    """Known only on the run's own host."""
    if status.host != socket.gethostname():
        return None
    try:
        os.kill(status.process, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def _of_output(output: Path, status: Status | None) -> Iterator[str]:
    if not output.is_file():
        return
    try:
        result = load(output)
    except InputError as error:
        if status is None:
            raise
        yield f"Last save: {error}"
        return
    if not result.settings["finished"]:
        yield f"Last save: {duration(max(time.time() - output.stat().st_mtime, 0))} ago, after {result.calls} calls"
        yield from (f"Short of its targets: {each}" for each in result.warnings[1:4] if status is None)
    else:
        verdict = "converged" if result.converged else "NOT converged"
        yield f"{'Last save' if status else 'State'}: finished and {verdict}, after {result.calls} calls."
        yield f"ln Z = {result.log_evidence:.3f} +- {result.log_evidence_error:.3f}. `bandhpc summary` has the rest."


def _of_runs(output: Path) -> Iterator[str]:
    names = (each.name.removesuffix(".journal") for each in output.absolute().parent.glob("*.runs.h5*"))
    for name in sorted(
        {name for name in names if name.startswith(f"{output.stem}.") and name.endswith(".h5")}
    ):
        calls = Store(output.with_name(name)).read()[1].values()
        yield f"Simulator calls in {name}: {len(calls)}, of which {sum(bool(each.reason) for each in calls)} failed"
