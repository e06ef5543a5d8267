"""`bandhpc run` and `bandhpc simulate`: from a study file to a summary and an exit status."""

import sys
import traceback
from collections.abc import Callable
from pathlib import Path

from bandhpc.cli.commands.illegal_instruction import abort_on_illegal_instruction
from bandhpc.cli.exit_codes import Exit
from bandhpc.cli.keys.log import LogOptions
from bandhpc.cli.running.log_choices import keeping_log_choices
from bandhpc.cli.running.pipeline import Pipeline
from bandhpc.cli.slurm.wall_time import seconds_to_work
from bandhpc.core.errors import InputError, ModelError, Stopped
from bandhpc.parallel.launch import Communicator, launched_rank, refuse_split_launch, world
from bandhpc.parallel.stopping import deferring_stops, stop_on
from bandhpc.parallel.team import open_team

FAILURES_SHOWN = 10


def run(study_file: Path, log_flags: LogOptions, progress: str) -> Exit:
    def work(comm: Communicator | None) -> tuple[str, Exit]:
        result = Pipeline.open(study_file, log_flags, progress, comm, needs_data=True).calibrate()
        return result.summary(), Exit.SUCCESS if result.converged else Exit.NOT_CONVERGED

    return _as_job(work)


def simulate(study_file: Path, log_flags: LogOptions, progress: str, *, retry_failed: bool) -> Exit:
    def work(comm: Communicator | None) -> tuple[str, Exit]:
        pipeline = Pipeline.open(study_file, log_flags, progress, comm, needs_data=False)
        lines = []
        for file, runs in pipeline.simulate(retry_failed=retry_failed):
            lines.append(f"{len(runs)} runs, of which {len(runs.failures)} failed, are in {file}")
            shown = list(runs.failures.items())[:FAILURES_SHOWN]
            lines += [f"run {run}: the simulator {failure.reason}" for run, failure in shown]
        return "\n".join(lines), Exit.SUCCESS

    return _as_job(work)


@keeping_log_choices()
def _as_job(work: Callable[[Communicator | None], tuple[str, Exit]]) -> Exit:
    """Collective over the whole job. Every rank returns the same status, and one of them prints."""
    comm = None
    try:
        comm = world()
        refuse_split_launch(comm)
        abort_on_illegal_instruction()
        with deferring_stops(), open_team(comm) as team:
            seconds = team.on_root(seconds_to_work)
        # Again, since MPI may have taken SIGUSR1 as it started.
        with stop_on(seconds=seconds):
            summary, status = work(comm)
    except InputError as error:
        # That rank 0 does the reading is of no interest to someone who mistyped a name.
        status, message = Exit.BAD_INPUT, str(error).replace("rank 0: ", "", 1)
    except ModelError as error:
        status, message = Exit.FAILURE, f"{error}\n{_user_traceback(error, comm)}"
    except (Stopped, KeyboardInterrupt) as stop:
        status = Exit.STOPPED
        message = f"{stop if isinstance(stop, Stopped) else 'Stopped.'} The same command resumes."
    except (Exception, SystemExit) as error:  # a simulator's sys.exit(0) must not pass for convergence
        status, message = Exit.FAILURE, "the run failed.\n" + "".join(traceback.format_exception(error))
    else:
        if _speaks(comm):
            print(summary, flush=True)
        return status
    if _speaks(comm):
        print(f"bandhpc: {message.rstrip()}", file=sys.stderr, flush=True)
    return status


def _user_traceback(error: ModelError, comm: Communicator | None) -> str:
    """The traceback of the exception in user code, which only the ranks that met it hold."""
    cause = error.__cause__
    own = "" if cause is None or isinstance(cause, ModelError) else "".join(traceback.format_exception(cause))
    with deferring_stops(), open_team(comm) as team:
        return next(filter(None, team.allgather(own)), "")


def _speaks(comm: Communicator | None) -> bool:
    """In a split launch every process is MPI's rank 0, and only the launcher can tell them apart."""
    return not launched_rank() and (comm is None or comm.Get_rank() == 0)
