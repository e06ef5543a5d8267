"""Builds the library once, as a user would, and plays the scenarios of hosts/scenarios.c."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from launch import run_ranks

REPOSITORY = Path(__file__).parents[2]
EXAMPLES = REPOSITORY / "bandhpc" / "examples" / "hosts"
TOOLS = Path(sys.executable).parent


@dataclass
class Played:
    by_rank: list[dict]
    stdout: str
    stderr: str
    folder: Path

    def __getitem__(self, label):
        """What every rank was told."""
        first, *others = (records[label] for records in self.by_rank)
        assert all(other == first for other in others)
        return first


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Makes a folder with `fill`, in whichever of pytest's processes first asks for it."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def folder(name, fill):
        path = base / f"capi-{name}"
        path.mkdir(exist_ok=True)
        with (path / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (path / "done").exists():
                fill(path)
                (path / "done").touch()
        return path

    return folder


@pytest.fixture(scope="session")
def cmake():
    """Runs CMake or ctest. The tools must be in Python's own environment, to match its mpi4py."""
    for tool in ("mpifort", "cmake", "make", "cc", "c++", "gfortran"):
        if not (TOOLS / tool).exists():
            pytest.skip(f"needs {tool} beside Python: scripts/test-full builds an environment with it")

    def run(*arguments, program="cmake"):
        path = {"PATH": f"{TOOLS}{os.pathsep}{os.environ['PATH']}"}
        done = run_ranks(None, TOOLS / program, *arguments, env=path, stderr=subprocess.STDOUT)
        assert done.returncode == 0, done.stdout
        return done.stdout

    return run


@pytest.fixture(scope="session")
def built(cmake, once):
    """A folder with the library's build, the prefix that it is installed in, and hosts built against that."""

    def build(folder):
        library, prefix, hosts = (folder / name for name in ("library", "prefix", "hosts"))
        strict = "-DCMAKE_C_FLAGS=-Wall -Wextra -Werror"
        cmake("-S", REPOSITORY, "-B", library, f"-DPython_EXECUTABLE={sys.executable}", strict)
        cmake("--build", library, "--parallel", 2)
        cmake("--install", library, "--prefix", prefix)
        cmake("-S", Path(__file__).parent / "hosts", "-B", hosts, f"-DCMAKE_PREFIX_PATH={prefix}")
        cmake("--build", hosts, "--parallel", 2)

    return once("build", build)


@pytest.fixture(scope="session")
def play(built):
    def run(folder, *scenarios, ranks=2, env=None, launcher=()):
        done = run_ranks(ranks, *launcher, built / "hosts" / "scenarios", *scenarios, cwd=folder, env=env)
        assert done.returncode == 0, done.stdout + done.stderr
        (folder / "streams.json").write_text(json.dumps([done.stdout, done.stderr]))
        return _read(folder)

    return run


@pytest.fixture(scope="session")
def played(play, once):
    """The scenarios that can share one job."""

    def run(folder):
        shutil.copy(EXAMPLES / "line.csv", folder)
        study = (EXAMPLES / "line.toml").read_text()
        (folder / "line.toml").write_text(study)
        (folder / "hurried.toml").write_text(f"wall_time = 1e-6\n{study}")
        table = '[[model]]\nname = "table"\nprediction = [1.0, 3.3, 5.0, 9.3]\n'
        (folder / "average.toml").write_text(f'{study}name = "line"\n{table}')
        (folder / "seeded.toml").write_text(study + "takes_seed = true\n")
        (folder / "program.toml").write_text(
            study.replace('simulator = "host"', 'command = ["echo", "{{slope}}"]')
        )
        # A locale that Python would adopt, if it were allowed to.
        play(folder, "answers", "refusals", "leaks", env={"LC_ALL": "C.UTF-8"})

    return _read(once("scenarios", run))


def _read(folder):
    files = sorted(folder.glob("*.jsonl"))
    by_rank = [dict(map(json.loads, file.read_text(encoding="utf-8").splitlines())) for file in files]
    return Played(by_rank, *json.loads((folder / "streams.json").read_text()), folder)
