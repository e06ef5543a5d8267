"""`bandhpc info` and `bandhpc selftest`, on this installation and on broken ones."""

import json
import sys
from importlib import metadata

import pytest
from launch import run_ranks, run_script

import bandhpc as bh
from bandhpc.cli.commands.dependencies import dependencies

NO_MPI = 'import sys; sys.modules["mpi4py.MPI"] = None'


@pytest.fixture
def command(tmp_path):
    """Runs the command after a planted fault, and checks that it leaves nothing behind."""

    def run(ranks, *argv, fault="", **options):
        source = f"import os\n{fault}\nfrom bandhpc.cli.main import main\nraise SystemExit(main())"
        job = run_script(ranks, source, tmp_path, *argv, **options)
        assert [path.name for path in tmp_path.iterdir()] == ["script.py"]
        return job

    return run


def test_help_loads_no_numerical_library():
    job = run_ranks(None, sys.executable, "-X", "importtime", "-m", "bandhpc", "--help")
    assert "selftest" in job.stdout
    assert not {"numpy", "scipy", "mpi4py", "h5py"} & set(job.stderr.split())


def test_dependencies_come_after_what_they_need():
    found = {each.name: each for each in dependencies()}
    order = list(found)
    assert order.index("numpy") < min(map(order.index, ("scipy", "h5py", "h5netcdf")))
    assert (found["scipy"].version, found["scipy"].extra) == (metadata.version("scipy"), None)
    assert found["mpich"].extra == "mpich"
    assert "pytest" not in found


def test_info_speaks_once_under_mpiexec(command):
    job = command(2, "info", "--json")
    facts = json.loads(job.stdout)
    assert (job.returncode, facts["errors"], facts["bandhpc"]["version"]) == (0, {}, bh.__version__)
    assert facts["mpi"]["name"] in ("MPICH", "Open MPI")
    assert facts["blas"][0]["version"]


def test_info_names_the_petsc_in_use(command, petsc):
    assert "(float64, ScaLAPACK: True)" in command(None, "info").stdout


def test_info_describes_an_installation_with_no_mpi_and_a_broken_scipy(command):
    job = command(None, "info", fault=f'{NO_MPI}; sys.modules["scipy"] = None')
    assert job.returncode == 0, job.stderr
    assert "MPI      none (ModuleNotFoundError" in job.stdout
    assert "BLAS     none (ModuleNotFoundError" in job.stdout


def test_selftest_passes_on_two_ranks(command):
    job = command(2, "selftest")
    assert (job.returncode, job.stderr) == (0, "")
    assert (
        job.stdout.count("ok       ranks: 2 in one world") == job.stdout.count("The installation works") == 1
    )
    assert job.stdout.count("ok  ") == 5 + ("petsc4py is not installed" not in job.stdout)


@pytest.mark.full
def test_selftest_passes_with_no_mpi(command):
    job = command(None, "selftest", fault=NO_MPI)
    assert job.returncode == 0, job.stderr
    assert "skipped  ranks: there is no MPI library" in job.stdout


def test_selftest_passes_where_no_call_is_slow_enough_to_be_stored(command):
    job = command(
        None, "selftest", fault="from bandhpc.storage import memo\nmemo.WORTH_KEEPING_SECONDS = 1e9"
    )
    assert job.returncode == 0, job.stderr


def test_selftest_finds_a_variance_taken_for_an_sd(command):
    fault = "import bandhpc as bh\nright = bh.Data\nbh.Data = lambda y, sd: right(y, sd=sd**2)"
    job = command(None, "selftest", fault=fault)
    assert job.returncode == 1
    assert "FAILED   calibration: " in job.stderr
    assert "but it should be" in job.stderr
    assert "works" not in job.stdout


def test_selftest_finds_a_package_that_one_rank_lacks(command):
    fault = (
        "import sys\nfrom bandhpc.parallel.launch import launched_rank\n"
        "if launched_rank(): sys.modules['h5netcdf'] = None"
    )
    job = command(2, "selftest", fault=fault)
    assert job.returncode == 1
    assert job.stderr.count("FAILED   packages: ") == 1
    assert "rank 1: import of h5netcdf" in job.stderr


@pytest.mark.full
@pytest.mark.parametrize(
    ("fault", "argv", "cause"),
    [
        ("os.environ['SLURM_STEP_NUM_TASKS'] = '2'", [], "launch: The launcher started 2 tasks"),
        ("", ["--folder", "missing"], "folder: cannot write in missing"),
        ("import bandhpc as bh; bh.request_stop = lambda: None", [], "output: a run that was asked to stop"),
    ],
    ids=["separate worlds", "no folder", "no stop"],
)
def test_selftest_names_the_cause(command, fault, argv, cause):
    job = command(None, "selftest", *argv, fault=fault)
    assert job.returncode == 1
    assert f"FAILED   {cause}" in job.stderr
