"""`bandhpc submit` and its script, as far as they need no Slurm."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from launch import run_ranks

import bandhpc as bh
from bandhpc.cli.main import main
from bandhpc.cli.slurm import batch_script
from bandhpc.cli.slurm.mpi_launcher import default_launcher, launcher_of
from bandhpc.cli.slurm.wall_time import seconds_to_work
from bandhpc.cli.study.inputs import read_inputs
from bandhpc.cli.study.study_file import read_study

TABLES = 'design = "design.csv"\noutputs = "outputs.csv"'


@pytest.fixture
def submit(folder, capsys, monkeypatch):
    """Returns the exit status and standard error. It never finds an sbatch."""
    monkeypatch.setattr(batch_script, "default_launcher", lambda: "mpiexec")

    def call(*flags, slurm="", study="study.toml"):
        with (folder / study).open("a") as file:
            file.write(slurm and f"[slurm]\n{slurm}\n")
        with monkeypatch.context() as patch:
            patch.setenv("PATH", str(folder))
            patch.setattr(sys, "path", list(sys.path))
            return main(["submit", str(folder / study), *flags]), capsys.readouterr().err

    return call


def program(file, code):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"#!/bin/bash\n{code}\n")
    file.chmod(0o755)


def test_flags_override_the_table(folder, submit):
    table = 'ranks = 8\nnodes = 2\ntime = "1-12"\nmemory = "4G"\naccount = "a b"\noptions = ["--exclusive"]'
    assert submit("--write-only", "--ranks=4", "--partition=p", "--option=--qos=long", slurm=table) == (0, "")
    lines = (folder / "study.slurm.sh").read_text().splitlines()
    assert [line.removeprefix("#SBATCH ") for line in lines if line.startswith("#SBATCH")] == [
        *("--job-name=study", "--ntasks=4", "--nodes=2", "--time=1-12", "--partition=p", '--account="a b"'),
        *("--mem=4G", "--exclusive", "--qos=long", f"--output={folder}/study.slurm.log"),
        *("--open-mode=append", "--requeue"),
    ]


def test_only_an_unedited_script_is_replaced_unasked(folder, edit, submit):
    script = folder / "study.slurm.sh"
    submit("--write-only")
    assert submit("--write-only", "--requeues=3")[0] == 0
    edit(script.name, "requeues=3", "requeues=5")
    status, message = submit("--write-only")
    assert (status, "--overwrite" in message, "requeues=5" in script.read_text()) == (2, True, True)
    assert submit("--write-only", "--overwrite")[0] == 0
    assert "requeues=10" in script.read_text()


def test_an_output_of_other_data_is_refused(folder, edit, submit):
    data = read_inputs(read_study(folder / "study.toml")).data
    model = bh.Model(bh.Fixed(data.y), {})
    bh.calibrate(model, data, output=folder / "study.nc")
    assert submit("--write-only") == (0, "")
    edit("data.csv", "0.05", "0.06")
    status, message = submit("--write-only")
    assert (status, "What has changed: the data" in message) == (2, True)


def test_an_output_of_another_problems_data_is_refused(folder, edit, submit):
    (folder / "own_problem.py").write_text(
        "import bandhpc as bh\nfrom scipy import stats\n"
        "def make(*, sd):\n    return bh.Model(lambda theta: theta, {'a': stats.norm()}), bh.Data([1.0], sd=sd)\n"
    )
    (folder / "study.toml").write_text('[[model]]\nproblem = { use = "own_problem.py:make", sd = 0.1 }\n')
    bh.calibrate(bh.Model(bh.Fixed([1.0]), {}), bh.Data([1.0], sd=0.1), output=folder / "study.nc")
    assert submit("--write-only") == (0, "")
    edit("study.toml", "0.1", "0.2")
    status, message = submit("--write-only")
    assert (status, "What has changed: the data" in message) == (2, True)


def test_the_users_variables_override_no_option_and_hide_no_job(folder, submit, monkeypatch):
    program(folder / "sbatch", 'echo "$* tasks=$SLURM_NTASKS conf=$SLURM_CONF" >&2; echo 7')
    program(folder / "squeue", "")
    for name in ("SQUEUE_PARTITION", "SLURM_NTASKS", "SLURM_CONF"):
        monkeypatch.setenv(name, "5")
    status, said = submit("--partition=mine")
    assert (status, " --partition=mine " in said, said.endswith("tasks= conf=5\n")) == (0, True, True)
    program(folder / "squeue", f"[[ $SQUEUE_PARTITION || $* != *--all* ]] || echo 7 {folder}/study.slurm.sh")
    assert "job 7 of this study has not ended" in submit()[1]


@pytest.mark.parametrize(("launcher", "cores"), [("srun", "4"), ("mpiexec", "")])
def test_what_the_launcher_inherits(folder, submit, launcher, cores):
    program(folder / launcher, 'echo "[$SRUN_CPUS_PER_TASK,$SLURM_EXPORT_ENV,$SQUEUE_STATES]"')
    submit("--write-only", f"--launcher={folder / launcher}")
    variables = {"SLURM_CPUS_PER_TASK": "4", "SLURM_EXPORT_ENV": "NONE", "SQUEUE_STATES": "PD"}
    assert f"[{cores},ALL,]" in run_ranks(None, "bash", folder / "study.slurm.sh", env=variables).stdout


def test_without_sbatch_it_says_what_to_do(submit):
    status, message = submit()
    assert status == 2
    assert "sbatch was not found" in message


@pytest.mark.parametrize(
    ("model", "slurm", "message"),
    [
        (TABLES, "rank = 2", "slurm.rank: unknown key"),
        (TABLES, "ranks = 2\nnodes = 3", "at most the number of ranks"),
        (TABLES, 'time = "2h"', '"12:00:00"'),
        (TABLES, 'account = "a\\ntouch b"', "one line"),
        (TABLES, 'options = ["--qos=a\\ntouch b"]', "one line"),
        (TABLES, 'options = ["--array=1-3"]', "one output"),
        (TABLES, 'launcher = "srun \'"', "quotes are closed"),
        (TABLES.replace("outputs.csv", "absent.csv"), "", "absent.csv"),
        ('simulator = "absent.py:f"', 'setup = ["module load x"]', "no such file"),
        ('simulator = "needs_module.py:f"', "", "not_installed"),
        ('command = ["hydro", "{{a}}", "{{b}}"]', "", '"hydro" was not found'),
        ('simulator = "needs_module.py:f"\nranks = 4', "ranks = 2", "more ranks"),
    ],
)
def test_a_bad_study_gets_no_script(folder, edit, submit, model, slurm, message):
    (folder / "needs_module.py").write_text("import not_installed")
    edit("study.toml", TABLES, model)
    status, said = submit("--write-only", slurm=slurm)
    assert status == 2
    assert message in said
    assert not (folder / "study.slurm.sh").exists()


def test_a_method_that_is_not_installed_is_found_before_the_queue(edit, submit):
    edit("study.toml", "seed = 1", 'method = "laplase"')
    status, message = submit("--write-only")
    assert status == 2 and 'offers the method "laplase"' in message


def test_a_program_may_come_from_the_setup_lines(edit, submit):
    edit("study.toml", TABLES, 'command = ["hydro", "{{a}}", "{{b}}"]')
    status, message = submit("--write-only", "--setup=module load hydro")
    assert status == 0
    assert '"hydro" was not found' in message


@pytest.mark.parametrize(
    ("run", "state", "restarts", "setup", "requeued"),
    [
        *((f"exit {status}", "RUNNING None", 0, "true", status == 4) for status in (0, 1, 2, 3, 4, 139)),
        ("exit 4", "RUNNING None", 10, "true", False),
        ("exit 4", "RUNNING None", 0, "false", False),
        ("exit 4", "RUNNING None", 0, "false && true", False),
        ("[ -f study.toml ] && exit 4", "RUNNING None", 0, "cd /", True),
        ("kill -TERM $PPID; exec sleep 5", "COMPLETING None", 0, "true", False),
        ("kill -TERM $PPID; exec sleep 5", "COMPLETING TimeLimit", 0, "true", True),
        ("kill -USR1 $PPID; exec sleep 5", "RUNNING None", 0, "true", True),
    ],
)
def test_what_the_script_requeues(folder, submit, run, state, restarts, setup, requeued):
    program(folder / "bin/launcher", f"sleep 0.05; {run}")
    program(folder / "bin/squeue", f"echo {state}")
    program(folder / "bin/scontrol", 'echo "scontrol $*"')
    submit("--write-only", "--launcher=launcher", f"--setup={setup}")
    variables = {"SLURM_JOB_ID": "7", "SLURM_RESTART_COUNT": str(restarts)}
    variables["PATH"] = f"{folder}/bin:{os.environ['PATH']}"
    job = run_ranks(None, "bash", folder / "study.slurm.sh", env=variables)
    assert job.stdout.count("scontrol requeue 7") == requeued


@pytest.mark.parametrize("word", ["a b", "'\"\\", "$(false) `false` *", "-η\r\n'\\1", os.fsdecode(b"\xff")])
def test_bash_reads_a_word_back(word):
    quoted = batch_script.shell_word(word)
    assert quoted.isprintable()
    assert subprocess.check_output(["bash", "-c", f"printf %s {quoted}"]) == os.fsencode(word)


def test_the_default_launcher_makes_one_world():
    launcher = default_launcher()
    assert Path(launcher).is_absolute()
    size = "from mpi4py import MPI; print(MPI.COMM_WORLD.size)"
    assert run_ranks(None, launcher, "-n", 2, sys.executable, "-c", size).stdout.count("2") == 2


def test_the_launcher_is_that_of_the_library(tmp_path):
    assert launcher_of(tmp_path / "lib/libmpi_cray.so.12") == "srun"
    for name in ("mpiexec", "mpiexec.mpich"):
        program(tmp_path / "bin" / name, "")
    assert launcher_of(tmp_path / "lib/x86_64-linux-gnu/libmpich.so.12") == f"{tmp_path}/bin/mpiexec.mpich"
    assert launcher_of(tmp_path / "lib/release/libmpi.so.12") == f"{tmp_path}/bin/mpiexec"


@pytest.mark.parametrize(
    ("left", "seconds"), [("0:40", 20), ("10:00", 570), ("1-00:00:00", 86100), ("UNLIMITED", None)]
)
def test_the_margin_before_the_time_limit(tmp_path, monkeypatch, left, seconds):
    program(tmp_path / "squeue", f"[[ $SQUEUE_STATES ]] || echo 7 {left}")
    monkeypatch.setenv("SQUEUE_STATES", "PENDING")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    assert seconds_to_work() == seconds
