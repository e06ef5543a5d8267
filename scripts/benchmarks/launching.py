"""Runs a benchmark's jobs under mpiexec, each by starting the same script again."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from typing import Any


def launch(job: str, ranks: int) -> Any:
    """What the job returns on rank 0."""
    # MPICH's ranks otherwise spin while they wait, which starves the others where there are more than cores.
    yielding = {"MPIR_CVAR_ENABLE_HEAVY_YIELD": str(int(ranks > (os.cpu_count() or 1)))}
    with tempfile.TemporaryDirectory() as folder:
        command = ["mpiexec", "-n", str(ranks), sys.executable, sys.argv[0], "--rank", job, folder]
        return json.loads(
            subprocess.run(command, check=True, stdout=subprocess.PIPE, env=os.environ | yielding).stdout
        )


def best(job: str, ranks: int) -> float:
    return float(min(launch(job, ranks) for _ in range(3)))


def serve(jobs: Mapping[str, Callable[[str], Any]]) -> None:
    """If this process is a rank, do its job, which is given a scratch folder, and exit."""
    if sys.argv[1:2] == ["--rank"]:
        from mpi4py import MPI

        value = jobs[sys.argv[2]](sys.argv[3])
        if MPI.COMM_WORLD.rank == 0:
            print(json.dumps(value))
        raise SystemExit
