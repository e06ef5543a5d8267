"""Kills jobs at random moments, resumes each on a random number of ranks, and compares it with an unbroken run.

python scripts/kills.py [KILLS]
"""

import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import bandhpc as bh
from bandhpc.core.arrays import digest

SIMULATORS = """\
import time
import numpy as np

def slow(theta):
    time.sleep(0.03)
    return quick(theta[None])[0]

def quick(theta):
    if len(theta) > 1 and theta[0, 0] % 0.1 < 0.01:  # so that some batches are worth storing
        time.sleep(0.001)
    return theta[:, :1] * np.arange(3) + np.sin(theta[:, 1:] + np.arange(3))
"""
HEAD = 'seed = 1\ness = 300\ntiles = 4\n[data]\nfile = "data.csv"\n'
PRIOR = "prior.a = { uniform = { min = 0, max = 1 } }\nprior.b = { uniform = { min = 0, max = 1 } }\n"
DIRECT = f'[[model]]\nname = "direct"\nsimulator = "models.py:quick"\nvectorized = true\n{PRIOR}'
SLOW = f'[[model]]\nname = "emulated"\nsimulator = "models.py:slow"\n{PRIOR}'
# Between them: simulation, the emulator's fit, the start, tuning, sampling, jumps and refinement.
STUDIES = {"average": f"{HEAD}{DIRECT}{SLOW}runs = 16\n", "refine": f"{HEAD}{SLOW}budget = 20\n"}
ENVIRONMENT = os.environ | {"BANDHPC_SAVE_SECONDS": "0.2", "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1"}


def start(folder: Path, ranks: int) -> subprocess.Popen[str]:
    command = [
        "mpiexec",
        "-n",
        str(ranks),
        sys.executable,
        "-m",
        "bandhpc",
        "run",
        "study.toml",
        "--log-level=debug",
    ]
    return subprocess.Popen(
        command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )


def family(process: int) -> list[int]:
    """The process and all that descend from it."""
    with suppress(OSError):
        children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
        return [process, *(each for child in children for each in family(int(child)))]
    return []


def finish(folder: Path, ranks: int) -> list[str]:
    """The lines that the job logged."""
    job = start(folder, ranks)
    log = job.communicate(timeout=300)[1]
    if job.returncode not in (0, 3):
        raise SystemExit(f"A job in {folder} exited with {job.returncode}:\n{log[-3000:]}")
    return log.splitlines()


def kill(folder: Path, ranks: int, lines: int, delay: float) -> str | None:
    """After so many lines of the log, which spreads kills over the phases on a machine of any speed.

    Returns the last of them, or None if the job was done by then.
    """
    with start(folder, ranks) as job:
        assert job.stderr is not None
        seen = [job.stderr.readline() for _ in range(lines)]
        time.sleep(delay)
        going = job.poll() is None and bool(seen[-1])
        for process in reversed(family(job.pid)):
            with suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)
    return seen[-1] if going else None


def bits(folder: Path) -> str:
    result = bh.load(folder / "study.nc")
    parts = list(result.models.values()) if isinstance(result, bh.Average) else [result]
    return digest(
        result.summary(), *(array for each in parts for array in (each.theta, each.predictions.draws))
    )


def prepared(folder: Path, study: str) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "study.toml").write_text(STUDIES[study])
    (folder / "models.py").write_text(SIMULATORS)
    (folder / "data.csv").write_text("mean,sd\n0.5,0.1\n1.4,0.1\n1.4,0.1\n")
    return folder


def main(kills: int, scratch: Path) -> int:
    rng, unbroken, lines, found = random.Random(0), {}, {}, Counter[str]()
    for study in STUDIES:
        lines[study] = len(finish(prepared(scratch / "job", study), 1))
        unbroken[study] = bits(scratch / "job")
    while found.total() < kills:
        study = list(STUDIES)[found.total() % 4 == 1]
        folder = prepared(scratch / "job", study)
        if kill(folder, rng.randint(1, 3), rng.randint(1, lines[study]), rng.uniform(0, 0.15)):
            finish(folder, rng.randint(1, 3))
            found[f"{study}: {'identical' if bits(folder) == unbroken[study] else 'DIFFERENT'}"] += 1
            print(dict(found), flush=True)
    return int(any("DIFFERENT" in each for each in found))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        raise SystemExit(main(int(sys.argv[1]) if sys.argv[1:] else 200, Path(name)))
