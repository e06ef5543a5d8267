"""External programs: what reaches them, what is read back, and what is left behind."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from launch import run_script
from problems import unit_prior
from scipy import stats

import bandhpc as bh

POINTS = np.array([[0.25], [2.0]])


@pytest.fixture
def program(tmp_path):
    """A shell script that is given the parameter as $1."""

    def make(body, *arguments, **options):
        (tmp_path / "model").write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / "model").chmod(0o755)
        return bh.Executable(["./model", "{{a}}", *arguments], base=tmp_path, **options)

    return make


@pytest.fixture
def second_fails(program, tmp_path):
    """The runs of a program that does this at the second point only."""

    def run(body, **options):
        simulator = program(
            f'if [ "$1" = 0.25 ]; then echo 1 2 > out; else {body}; fi', output="out", **options
        )
        runs = bh.simulate(simulator, POINTS, parameters=["a"], output=tmp_path / "runs.h5")
        assert np.array_equal(runs.outputs, [[1, 2], [np.nan, np.nan]], equal_nan=True)
        return runs.failures[1]

    return run


def test_template_files_and_names_in_another_order(program, tmp_path):
    (tmp_path / "deck.template").write_text("{{ η/s }} {{a}}\n")
    (tmp_path / "table").write_text("1.5D2 1.0-100 # from Fortran\n")
    simulator = program("cat deck table", template="deck.template", files=["table"])
    points = bh.design(unit_prior("η/s", "a"), 3)
    assert bh.simulate(simulator, points).outputs.tolist() == [
        [*point, 150, 1e-100] for point in points.tolist()
    ]


@pytest.mark.parametrize(
    "options",
    [
        {"output": "out", "column": 1},
        {"output": "out", "column": "y"},
        {"reader": lambda folder: np.loadtxt(folder / "out")[:, 1]},
    ],
)
def test_ways_to_read_the_output(program, options):
    simulator = program('printf "# x y\\n1 $1\\n2 7\\n" > out', **options)
    assert bh.simulate(simulator, POINTS, parameters=["a"]).outputs.tolist() == [[0.25, 7], [2, 7]]


def test_an_empty_cell_shifts_no_column(program):
    simulator = program('printf "1, $1, 5,\\n2,,6,\\n"', column=1)
    outputs = bh.simulate(simulator, POINTS[:1], parameters=["a"]).outputs
    assert np.array_equal(outputs, [[0.25, np.nan]], equal_nan=True)


def test_an_mpiexec_is_not_told_of_the_jobs_other_hosts(program, monkeypatch):
    for name in ("SLURM_NODELIST", "SLURM_JOB_NODELIST", "SLURM_JOBID", "SLURM_JOB_ID"):
        monkeypatch.setenv(name, "7")
    simulator = program("echo $SLURM_NODELIST $SLURM_JOB_NODELIST $SLURM_JOBID 0 $SLURM_JOB_ID")
    assert bh.simulate(simulator, POINTS[:1], parameters=["a"]).outputs.tolist() == [[0, 7]]


def test_arguments_stay_text_and_seeds_differ(program, tmp_path):
    text = f"$(touch {tmp_path}/made); a b *"
    simulator = program("echo ${#2} $3", text, "{{seed}}")
    outputs = bh.simulate(simulator, POINTS, parameters=["a"]).outputs
    assert outputs[:, 0].tolist() == [len(text)] * 2
    assert outputs[0, 1] != outputs[1, 1]
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("echo 3 4 > out; kill -SEGV $$", "killed by signal 11"),
        ("echo 3 4 > out; exit 7", "exited with status 7"),
        ("true", "cannot be read"),  # the first call's output must not be found
        ("echo 3 > out", "gave 1 outputs, where 2 are expected"),
        ("echo 3 '*****' > out", "cannot be read"),
        ("echo NaN NaN > out", "for every output"),
    ],
)
def test_bad_call_is_a_failure_and_never_a_number(second_fails, body, reason):
    assert reason in second_fails(f"echo lattice too small >&2; {body}").reason


def test_failed_call_keeps_its_log_and_folder_and_a_good_one_leaves_none(second_fails, tmp_path):
    assert "lattice too small" in second_fails("echo lattice too small >&2; exit 1").log
    (folder,) = (tmp_path / "runs.h5.failed").iterdir()
    assert folder.name.startswith("run-1-")
    assert (folder / "bandhpc.log").read_text() == "lattice too small\n"


@pytest.mark.skipif(not shutil.which("setsid"), reason="needs setsid")
def test_hang_with_a_grandchild_that_ignores_sigterm_and_leaves_the_group(second_fails, tmp_path):
    grandchild = f"""setsid sh -c 'trap "" TERM; echo $$ > {tmp_path}/pid; while :; do sleep 1; done'"""
    assert "time limit of 1 s" in second_fails(f"{grandchild} & sleep 600", time_limit=1).reason
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_program_serves_as_a_predictor(program):
    model = bh.Model(
        program('[ "$1" != 2.0 ] && echo $1 || { echo diverged >&2; exit 1; }'), {"a": stats.norm()}
    )
    posterior = bh.Posterior(model, bh.Data([0], sd=1))
    assert posterior.log_likelihood([[0.5]]) == pytest.approx(stats.norm.logpdf([0.5]))
    with pytest.raises(bh.ModelError, match=r"(?s)exited with status 1 at theta = \[a=2.0\].*diverged"):
        posterior.log_likelihood([[2.0]])


def test_changed_program_is_refused(program, tmp_path):
    bh.simulate(program("echo 1"), POINTS, parameters=["a"], output=tmp_path / "runs.h5")
    with pytest.raises(bh.InputError, match="changed: the program"):
        bh.simulate(program("echo 2"), POINTS, parameters=["a"], output=tmp_path / "runs.h5")


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("echo {{a}}", {}, "No shell"),
        (["./lost", "{{a}}"], {}, "was not found"),
        (["echo"], {}, "no parameter reaches"),
        (["echo", "{{a}}"], {"output": "../out"}, "inside the folder"),
        (["echo", "{{a}}"], {"time_limit": 0}, "positive"),
        (["echo", "{{A}}"], {}, 'Did you mean "A"'),
    ],
)
def test_refusals(command, options, message):
    with pytest.raises(bh.InputError, match=message):
        bh.simulate(bh.Executable(command, **options), POINTS, parameters=["a"])


def test_program_may_itself_be_an_mpi_job(tmp_path):
    (tmp_path / "inner.py").write_text(
        "import sys\nfrom mpi4py.MPI import COMM_WORLD as world\ntotal = world.allreduce(float(sys.argv[1]))\n"
        "if world.rank == 0: print(total, world.size)"
    )
    source = """
        import sys
        from mpi4py import MPI
        import bandhpc as bh

        for launcher, size in (([], 1), ([sys.argv[1], "-n", "3"], 3)):
            command = [*launcher, sys.executable, "inner.py", "{{a}}"]
            crowded = {"PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe"}  # for Open MPI on few cores
            program = bh.Executable(command, time_limit=60, environment=crowded)
            runs = bh.simulate(program, [[1.0], [2.0]], parameters=["a"], comm=MPI.COMM_WORLD)
            assert runs.outputs.tolist() == [[size, size], [2 * size, size]], runs.failures
    """
    job = run_script(
        2, source, tmp_path, shutil.which("mpiexec", path=Path(sys.executable).parent) or "mpiexec"
    )
    assert job.returncode == 0, job.stderr
