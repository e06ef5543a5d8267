"""`bandhpc run`: from a study file to a stored result, a summary and an exit status."""

import logging
import sys
import traceback
from pathlib import Path

from bandhpc.calibration.calibrate import calibrate
from bandhpc.calibration.result import Result
from bandhpc.cli.exit_codes import Exit
from bandhpc.cli.inputs import EmulatorFit, read_inputs
from bandhpc.cli.log_options import LogOptions, overriding_log_options
from bandhpc.cli.section import located
from bandhpc.cli.study import UserFunction, read_study
from bandhpc.cli.user_code import load_simulator
from bandhpc.core.errors import InputError, ModelError
from bandhpc.emulation.fit import emulate
from bandhpc.models.model import Model
from bandhpc.parallel.launch import Communicator, launched_rank, refuse_split_launch, world
from bandhpc.parallel.log import configure_logging
from bandhpc.parallel.team import open_team

logger = logging.getLogger(__name__)


def run(study_file: Path, log_flags: LogOptions, progress: str) -> Exit:
    """Collective over the whole job. Every rank returns the same status, and one of them prints."""
    comm = None
    try:
        comm = world()
        refuse_split_launch(comm)
        result = _calibrate(study_file, log_flags, progress, comm)
    except InputError as error:
        # That rank 0 does the reading is of no interest to someone who mistyped a name.
        status, message = Exit.BAD_INPUT, str(error).removeprefix("rank 0: ")
    except ModelError as error:
        status, message = Exit.FAILURE, f"{error}\n{_user_traceback(error, comm)}"
    except KeyboardInterrupt:
        logger.warning("Stopped. The same command will resume from whatever was saved.")
        return Exit.STOPPED
    except (Exception, SystemExit) as error:  # a simulator's sys.exit(0) must not pass for convergence
        status, message = Exit.FAILURE, "the run failed.\n" + "".join(traceback.format_exception(error))
    else:
        if _speaks(comm):
            print(result.summary(), flush=True)
        return Exit.SUCCESS if result.converged else Exit.NOT_CONVERGED
    if _speaks(comm):
        print(f"bandhpc: {message.rstrip()}", file=sys.stderr, flush=True)
    return status


def _calibrate(study_file: Path, log_flags: LogOptions, progress: str, comm: Communicator | None) -> Result:
    configure_logging(ranks="off")  # until the study has said where the log goes
    with open_team(comm) as team:
        study = team.on_root(lambda: read_study(study_file))
        log_options = study.log | overriding_log_options(log_flags)
        configure_logging(**log_options, progress=progress, switch=study.log_switch)
        inputs = team.on_root(lambda: read_inputs(study))
        source = inputs.source
        predictor = load_simulator(source) if isinstance(source, UserFunction) else source

    with located(study_file):
        if isinstance(predictor, EmulatorFit):
            predictor = emulate(predictor.runs, data=inputs.data, components=predictor.components, comm=comm)
        model = Model(predictor, inputs.prior, name=study.model.name)
        return calibrate(model, inputs.data, comm=comm, output=study.output, **study.sampler_options)


def _user_traceback(error: ModelError, comm: Communicator | None) -> str:
    """The traceback of the exception in user code, which only the ranks that met it hold."""
    cause = error.__cause__
    own = "" if cause is None or isinstance(cause, ModelError) else "".join(traceback.format_exception(cause))
    with open_team(comm) as team:
        return next(filter(None, team.allgather(own)), "")


def _speaks(comm: Communicator | None) -> bool:
    """In a split launch every process is MPI's rank 0, and only the launcher can tell them apart."""
    return not launched_rank() and (comm is None or comm.Get_rank() == 0)
