"""What the launcher (mpiexec, srun) says it started, and whether MPI agrees."""

import os
from typing import TYPE_CHECKING

from bandhpc.core.errors import InputError

if TYPE_CHECKING:
    from mpi4py import MPI

type Communicator = MPI.Comm  # not evaluated, since importing mpi4py.MPI would initialise MPI

# Slurm comes last: an mpiexec inside an allocation inherits Slurm's variables, which then count its daemons.
SIZE_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")
RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID")


def world() -> Communicator | None:
    """COMM_WORLD, or None for a process started by hand on a machine without MPI."""
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        launched = _first_number(SIZE_VARIABLES)
        if launched is None:
            return None
        variable, tasks = launched
        raise InputError(
            f"A launcher started this process ({variable}={tasks}), but mpi4py could not load an MPI "
            'library. Load the cluster\'s MPI module, or run: pip install "bandhpc[mpich]"'
        ) from error
    return MPI.COMM_WORLD


def self_comm() -> Communicator:
    from mpi4py import MPI

    return MPI.COMM_SELF


def refuse_split_launch(comm: Communicator | None) -> None:
    """Refuse a launch of several tasks that MPI sees as separate jobs, which would all write one file."""
    launched = _first_number(SIZE_VARIABLES)
    if comm is None or launched is None:
        return
    from mpi4py import MPI

    variable, tasks = launched
    if tasks > 1 and comm.Get_size() == 1 and MPI.COMM_WORLD.Get_size() == 1:
        raise InputError(
            f"The launcher started {tasks} tasks ({variable}={tasks}), but MPI sees each as a job of 1 rank, "
            f"so all would write the same output. The launcher does not match mpi4py's MPI library "
            f"({MPI.get_vendor()[0]}). Use that library's own mpiexec, or give srun --mpi=pmi2 or --mpi=pmix."
        )


def launched_rank() -> int | None:
    """This process's rank in the whole job, known without MPI. None when no launcher started it."""
    found = _first_number(RANK_VARIABLES)
    return None if found is None else found[1]


def _first_number(variables: tuple[str, ...]) -> tuple[str, int] | None:
    for variable in variables:
        if (value := os.environ.get(variable, "")).isdecimal():
            return variable, int(value)
    return None
