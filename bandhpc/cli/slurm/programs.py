"""Runs Slurm's commands, clear of the variables that would change what they mean."""

import os
import subprocess

INHERITED = (
    "SQUEUE_",  # a user's standing filters could hide the job
    "SBATCH_ARRAY_INX",
    # A job that is submitted from within another would take over these, wherever it sets none of its own.
    *("SLURM_RESTART_COUNT", "SLURM_NTASKS", "SLURM_NPROCS", "SLURM_STEP", "SLURM_MEM_PER_"),
    *("SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_CPU_BIND"),
)


def run_slurm(*command: str, timeout: float | None = None) -> subprocess.CompletedProcess[str]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(INHERITED)}
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, errors="surrogateescape", timeout=timeout
    )
