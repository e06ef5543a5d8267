"""Starts MPI jobs from tests."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

# A job that inherits these takes itself for a part of the job that started it, or logs unasked.
INHERITED = ("PMI_", "PMIX_", "HYDRA_", "HYDI_", "OMPI_", "PRTE_", "MPI_LOCAL", "SLURM_", "BANDHPC_LOG")
OVERSUBSCRIBED = {
    "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


def run_ranks(
    ranks: int | None,
    *argv: object,
    timeout: float = 120,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stderr: int = subprocess.PIPE,
) -> subprocess.CompletedProcess[str]:
    """Run `mpiexec -n ranks argv...`, or with `ranks=None` the bare command. `env` adds variables."""
    launcher = [] if ranks is None else [_mpiexec(), "-n", str(ranks)]
    command = [*launcher, *map(str, argv)]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(INHERITED)}
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
        env={**inherited, **OVERSUBSCRIBED, **(env or {})},
        cwd=cwd,
        start_new_session=True,
    ) as job:
        try:
            output, errors = job.communicate(timeout=timeout)
        except BaseException:
            _end(job)
            raise
    return subprocess.CompletedProcess(command, job.returncode, output, errors)


def run_script(
    ranks: int | None, source: str, tmp_path: Path, *argv: object, **options
) -> subprocess.CompletedProcess[str]:
    """Run `source`, dedented, under plain python in `tmp_path`. Options are those of `run_ranks`."""
    script = tmp_path / "script.py"
    script.write_text(textwrap.dedent(source), encoding="utf-8")
    return run_ranks(ranks, sys.executable, script, *argv, **{"cwd": tmp_path, **options})


def _mpiexec() -> str:
    found = shutil.which("mpiexec", path=Path(sys.executable).parent) or shutil.which("mpiexec")
    if found is None:
        raise FileNotFoundError('These tests need mpiexec: pip install "bandhpc[mpich]"')
    return found


def _end(job: subprocess.Popen[str]) -> None:
    # SIGTERM first: the ranks have process groups of their own, and only mpiexec can pass it on.
    for ending in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(job.pid, ending)
            job.wait(timeout=3)
