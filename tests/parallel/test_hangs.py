"""Whole jobs under plain python: a failure ends them, and silence does not."""

import textwrap

from launch import run_script

PREAMBLE = """
import sys, time
from mpi4py import MPI
from bandhpc.parallel import shutdown
from bandhpc.parallel.team import open_team

shutdown.GRACE_SECONDS = 0.3
comm = MPI.COMM_WORLD
"""


def run_job(source, tmp_path, ranks=2):
    return run_script(ranks, PREAMBLE + textwrap.dedent(source), tmp_path, timeout=40)


def test_a_rank_that_never_stops_is_aborted_with_the_reason(tmp_path):
    source = """
        with open_team(comm.Split(comm.rank // 2)) as team:
            if team.rank == 1:
                raise ValueError("the first fault")
            time.sleep(600)
    """
    job = run_job(source, tmp_path, ranks=3)
    assert job.returncode != 0
    assert "ValueError: the first fault" in job.stderr
    assert "rank 1 failed" in job.stderr and "did not stop within" in job.stderr


def test_silence_never_aborts_and_long_calls_on_any_rank_lengthen_the_grace(tmp_path):
    source = """
        try:
            with open_team(comm) as team:
                team.on_root(lambda: time.sleep(1))
                if team.rank == 1:
                    raise ValueError("survivable")
                time.sleep(1)
        except ValueError as error:
            sys.stdout.write(f"{error}\\n")
    """
    job = run_job(source, tmp_path)
    assert (job.returncode, job.stdout, job.stderr) == (0, "rank 1: survivable\n" * 2, "")


def test_an_uncaught_exception_outside_a_team_ends_the_job(tmp_path):
    source = """
        if comm.rank == 1:
            raise ValueError("bad data on one rank")
        with open_team(comm):
            pass
    """
    job = run_job(source, tmp_path)
    assert job.returncode != 0
    assert "bad data on one rank" in job.stderr


def test_an_exception_that_was_only_recorded_does_not_hurry_the_job(tmp_path):
    source = """
        def record_as_pytest_does():
            try:
                raise ValueError
            except ValueError as error:
                sys.last_value, sys.last_traceback = error, error.__traceback__

        record_as_pytest_does()
        time.sleep(1.5 * comm.rank)
    """
    assert run_job(source, tmp_path).returncode == 0
