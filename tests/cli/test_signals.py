"""Signals and `wall_time` stop the command with its work saved."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from signal import SIGTERM, SIGUSR1

import pytest
from launch import run_ranks

import bandhpc as bh
from bandhpc.simulation.store import Store

TABLES = 'design = "design.csv"\noutputs = "outputs.csv"'
# Each leaves a file "busy.*" once there is work to save. The program's calls hang from the fourth on.
PROGRAM = """\
cd "$(dirname "$0")"
echo >> calls
if [ "$(wc -l < calls)" -gt 3 ]; then touch "busy.$$"; exec sleep 100; fi
echo "$1 $2 $1 $2"
"""
FUNCTION = """\
import itertools, os, pathlib

calls = itertools.count()

def f(theta):
    if next(calls) == 300:
        pathlib.Path(f"busy.{os.getpid()}").touch()
    return theta[:, [0, 1, 0, 1]]
"""


def parent(process):
    return int(Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[1])


def run_and_signal(folder, number, target):
    noting_pid = ("sh", "-c", 'echo $$ >> ranks; exec "$@"', "sh")
    command = (*noting_pid, sys.executable, "-m", "bandhpc", "run", "study.toml")
    with ThreadPoolExecutor() as pool:
        job = pool.submit(run_ranks, 2, *command, cwd=folder, timeout=60)
        while len(list(folder.glob("busy.*"))) < 2:
            assert not job.done(), job.result().stderr
            time.sleep(0.02)
        ranks = list(map(int, (folder / "ranks").read_text().split()))
        mpiexec = ranks[0]
        while parent(mpiexec) != os.getpid():
            mpiexec = parent(mpiexec)
        if target == "every process":  # as Slurm does, in no fixed order
            for program in folder.glob("busy.*"):
                os.kill(int(program.suffix[1:]), number)
            time.sleep(0.2)
            target = "all ranks"
        for process in {"one rank": ranks[-1:], "all ranks": ranks, "mpiexec": [mpiexec]}[target]:
            os.kill(process, number)
        return job.result()


@pytest.fixture
def program(folder, edit):
    (folder / "model.sh").write_text(PROGRAM)
    edit("study.toml", TABLES, 'command = ["sh", "model.sh", "{{a}}", "{{b}}"]\nruns = 20')


def assert_only_the_finished_calls_are_kept(folder):
    started, hung = len((folder / "calls").read_text()), [each.suffix[1:] for each in folder.glob("busy.*")]
    calls = Store(folder / "study.runs.h5").read()[1].values()
    assert [call.reason for call in calls] == [""] * (started - len(hung))
    assert calls
    assert not any(Path("/proc", each).exists() for each in hung)


@pytest.mark.parametrize("number", [SIGTERM, SIGUSR1], ids=lambda number: number.name)
@pytest.mark.parametrize("target", ["one rank", "all ranks", "mpiexec"])
def test_a_signal_ends_a_program_whose_call_has_not_failed(folder, program, number, target):
    job = run_and_signal(folder, number, target)
    assert job.returncode == 4, job.stdout + job.stderr
    assert f"Stopped by {number.name}" in job.stderr
    assert_only_the_finished_calls_are_kept(folder)


def test_a_signal_saves_the_sampler(folder, edit):
    (folder / "model.py").write_text(FUNCTION)
    edit("study.toml", TABLES, 'simulator = "model.py:f"\nvectorized = true')
    edit("study.toml", "ess = 200", "ess = 1_000_000")
    job = run_and_signal(folder, SIGTERM, "one rank")
    assert job.returncode == 4, job.stdout + job.stderr
    assert not bh.load(folder / "study.nc").settings["finished"]


def test_a_program_that_gets_the_signal_before_the_ranks_has_not_failed(folder, program):
    assert run_and_signal(folder, SIGUSR1, "every process").returncode == 4
    assert_only_the_finished_calls_are_kept(folder)


def test_wall_time_ends_a_program_too(folder, edit, program, bandhpc):
    edit("study.toml", "seed = 1", "seed = 1\nwall_time = 0.7")
    job = bandhpc(2, "run", "study.toml")
    assert job.returncode == 4, job.stderr
    assert "Stopped by the time limit" in job.stderr
    assert not any(call.reason for call in Store(folder / "study.runs.h5").read()[1].values())


def test_an_illegal_instruction_does_not_pass_for_a_stop(folder, edit, bandhpc):
    (folder / "model.py").write_text("import signal\nsignal.raise_signal(signal.SIGILL)")
    edit("study.toml", TABLES, 'simulator = "model.py:f"')
    job = bandhpc(1, "run", "study.toml")
    assert job.returncode not in (0, 4)
    assert "Illegal instruction" in job.stderr
