"""Each error reaches every rank as one code and one message, and the host goes on."""

import shutil
import sys
from pathlib import Path

import pytest
from launch import run_ranks

import bandhpc
from bandhpc.cli.exit_codes import Exit

BAD_INPUT = {
    "before MPI_Init": "between MPI_Init and MPI_Finalize",
    "null communicator": "found MPI_COMM_NULL",
    "no calibration": "bandhpc_create must succeed first",
    "no simulator": "Call bandhpc_set_simulator before",
    "no result": "There is no result",
    "at once": 'Did you mean "seed"?',
    "one rank's data": "rank 1: bandhpc_set_data was refused: sd",
    "other data": "must be the same on every rank",
    "one rank's budget": "budget must be the same on every rank",
    "null array": "y: expected an array, but found a null pointer",
    "negative size": "y: expected shape (n,)",
    "null simulator": "expected a function, but found a null pointer",
    "family": 'Did you mean "uniform"?',
    "range": "c.uniform.max is 0.0, but it must be above 1",
    "keys": "c, keys: expected 1 names, but found 2",
    "twice": '"offset" appears 2 times',
    "latin-1": "expected UTF-8 text",
    "parameters": "takes 2 parameters, but the prior has 3",
    "outputs": "The data have 3 values, but there are 4",
    "setter": "is set with bandhpc_set_integer",
    "value": "ess is 0",
    "no budget": '"initial" has no meaning without "budget"',
    "changed": "What has changed: the model's code",
    "no study": "missing.toml",
    "study without a simulator": "calls bandhpc_set_simulator",
    "study and options": '"data", "seed" must not be set beside it',
    "unused simulator": 'no model says simulator = "host"',
    "study's key": '"takes_seed" has no meaning beside simulator = "host"',
}
FAILURES = {
    "raised": "returned the status 7 at theta = [η/s=",
    "unset outputs": "returned nan as output 0",
    "one rank fails": 'rank 1: Model "model" returned the status 9',
    "one member fails": "returned the status 9",
    "reentry": f"returned the status {10 + Exit.BAD_INPUT}",
}


def assert_refused(record, words, status=Exit.BAD_INPUT):
    assert words in record["message"]
    assert record["status"] == status
    assert "theta" not in record  # not even the result before


@pytest.mark.parametrize("label", BAD_INPUT)
def test_bad_input(played, label):
    assert_refused(played[label], BAD_INPUT[label])


@pytest.mark.parametrize("label", FAILURES)
def test_failing_simulator(played, label):
    assert_refused(played[label], FAILURES[label], Exit.FAILURE)


def test_stored_calls_are_refused_after_the_simulator_changes(built, play, tmp_path):
    first = play(tmp_path, "stored", ranks=1)
    assert first["plain"]["status"] == first["versioned"]["status"] == Exit.SUCCESS
    assert first["again"] == first["plain"]
    assert_refused(first["other function"], "code")
    assert_refused(first["other version"], "version")

    rebuilt = tmp_path / "libline.so"
    rebuilt.write_bytes((built / "hosts" / rebuilt.name).read_bytes() + b"\0")
    second = play(tmp_path, "stored", ranks=1, launcher=["env", f"LD_PRELOAD={rebuilt}"])
    assert_refused(second["plain"], "code")
    assert second["versioned"] == first["versioned"]


def test_member_that_leaves_its_team_stuck_ends_the_job(built, tmp_path):
    shorter_grace = "import bandhpc.parallel.shutdown as shutdown\n\nshutdown.GRACE_SECONDS = 0.5\n"
    (tmp_path / "sitecustomize.py").write_text(shorter_grace)
    options = {"cwd": tmp_path, "env": {"PYTHONPATH": str(tmp_path)}, "timeout": 60}
    done = run_ranks(2, built / "hosts" / "scenarios", "desertion", **options)
    assert done.returncode != 0
    assert "returned the status 3" in done.stderr
    assert "Aborting the job" in done.stderr


def test_program_with_two_mpi_libraries_is_refused(built, play, tmp_path):
    found = play(tmp_path, "create", launcher=["env", f"LD_PRELOAD={built / 'hosts' / 'libother_mpi.so'}"])
    assert_refused(found["create"], "two MPI libraries, Other MPI v9 (")


def test_mpi4py_of_another_mpi_is_refused(built, play, tmp_path):
    (tmp_path / "mpi4py").mkdir()
    (tmp_path / "mpi4py" / "__init__.py").touch()
    shutil.copy(built / "hosts" / "libother_mpi.so", tmp_path / "mpi4py" / "MPI.so")
    found = play(tmp_path, "create", env={"PYTHONPATH": str(tmp_path)})
    assert_refused(found["create"], "but mpi4py was built for Other MPI v9 (")


def test_python_that_one_rank_lacks_is_reported_on_all(built, play, tmp_path):
    first_rank = [built / "hosts" / "scenarios", "create"]
    launcher = [*first_rank, ":", "-n", 1, "env", f"BANDHPC_PYTHON={tmp_path / 'python'}"]
    found = play(tmp_path, "create", ranks=1, launcher=launcher)
    assert len(found.by_rank) == 2
    assert_refused(found["create"], "rank 1: There is no Python at")


def test_python_without_the_package_is_reported(play, tmp_path):
    run_ranks(None, sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare")
    found = play(tmp_path, "create", env={"BANDHPC_PYTHON": str(tmp_path / "bare" / "bin" / "python")})
    assert_refused(found["create"], "No module named 'bandhpc'", Exit.FAILURE)


def test_command_refuses_a_study_for_a_host(tmp_path):
    for name in ("line.toml", "line.csv"):
        shutil.copy(Path(bandhpc.__file__).parent / "examples" / "hosts" / name, tmp_path)
    done = run_ranks(None, sys.executable, "-m", "bandhpc", "run", tmp_path / "line.toml")
    assert done.returncode == Exit.BAD_INPUT
    assert "needs a C or Fortran program" in done.stderr
