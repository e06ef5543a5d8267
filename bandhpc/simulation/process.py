"""Starts an external program under the supervisor, in an environment that lets it be an MPI program itself."""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from math import inf
from pathlib import Path

from bandhpc.core.errors import InputError
from bandhpc.parallel.stopping import SIGNALS

# A program that inherits these takes itself for one of our ranks.
LAUNCHER_VARIABLES = (
    *("PMI_", "PMIX_", "HYDRA_", "HYDI_", "OMPI_", "OPAL_", "ORTE_", "PRTE_", "MPI_LOCAL", "I_MPI_HYDRA"),
    *("MPIR_CVAR_CH3_INTERFACE_HOSTNAME", "SLURM_STEP", "SLURM_PROCID", "SLURM_PMI", "SLURM_MPI_TYPE"),
    # By these an mpiexec would start its processes on the job's first hosts, and not on this one. srun needs none.
    *("SLURM_NODELIST", "SLURM_JOB_NODELIST", "SLURM_JOBID"),
)
USERS_OWN_VARIABLES = ("OMPI_ALLOW_RUN_AS_ROOT", "OPAL_PREFIX")
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
LOOK_SECONDS = 0.2
JOB_END_SECONDS = 2.0
_SUPERVISOR = str(Path(__file__).with_name("supervisor.py"))


def clean_environment(extra: Mapping[str, str]) -> dict[str, str]:
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(LAUNCHER_VARIABLES) or name.startswith(USERS_OWN_VARIABLES)
    } | dict(extra)
    # There is a call running for every rank, so threads would only compete, unless the user asks for them.
    return kept if kept.keys() & THREAD_VARIABLES else kept | dict.fromkeys(THREAD_VARIABLES, "1")


def run_process(
    command: Sequence[str],
    *,
    folder: Path,
    log: str,
    output: str,
    environment: Mapping[str, str],
    time_limit: float | None,
    should_stop: Callable[[], bool],
) -> str | None:
    """None if the program succeeded, or else what it did. No process of it is left either way."""
    with subprocess.Popen(
        [sys.executable, "-I", "-S", _SUPERVISOR, str(time_limit or inf), log, output, *command],
        cwd=folder,
        env={**environment, "PWD": str(folder)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # so that it outlives a signal to our process group, and can clean up
    ) as supervisor:
        assert supervisor.stdout is not None
        done = select.poll()
        done.register(supervisor.stdout)
        while not done.poll(1000 * LOOK_SECONDS) and not should_stop():
            pass
        ending, _, detail = supervisor.communicate()[0].decode().partition(" ")
    if ending == "unstartable":
        raise InputError(f"{command[0]} cannot be started: {detail}.")
    if ending == "timeout":
        return f"ran past its time limit of {time_limit:g} s"
    code = int(detail) if ending == "exit" else -signal.SIGTERM
    if -code in (*SIGNALS, signal.SIGKILL, signal.SIGINT, signal.SIGHUP) and not should_stop():
        # A scheduler that ends the job signals every process. That is no failure of this call, so give it
        # the time to end this rank too before anything is recorded.
        time.sleep(JOB_END_SECONDS)
    if code < 0:
        return f"was killed by signal {-code} ({signal.strsignal(-code)})"
    return f"exited with status {code}" if code else None
