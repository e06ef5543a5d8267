"""`bandhpc submit` against a real Slurm."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from launch import run_ranks
from slurm import one_node_slurm, wait_for

import bandhpc as bh

pytestmark = pytest.mark.full

BANDHPC = (sys.executable, "-m", "bandhpc")
STUDY = """\
seed = 1
ess = 200
{top}
[data]
file = "data.csv"

[[model]]
simulator = "line.py:f"
vectorized = true
prior.slope = {{ uniform = {{ min = 0, max = 5 }} }}

[slurm]
setup = ["export BANDHPC_SAVE_SECONDS=0", '[ -z "$SLURM_RESTART_COUNT" ] || rm -f hold']
"""
# While the file "hold" exists, calls after the first save sleep for the seconds that it holds.
MODEL = """\
import time
from pathlib import Path

def f(theta):
    if Path("hold").exists() and Path("study.nc").exists():
        Path("held").touch()
        time.sleep(float(Path("hold").read_text()))
    if Path("fail").exists():
        raise ValueError("no such slope")
    return theta * [1, 2, 3]
"""


@dataclass
class Study:
    file: Path

    @classmethod
    def write(cls, file, *, top="", hold=None):
        file.parent.mkdir(exist_ok=True)
        file.write_text(STUDY.format(top=top))
        file.with_name("line.py").write_text(MODEL)
        file.with_name("data.csv").write_text("mean,sd\n2.1,0.2\n3.9,0.2\n6.2,0.2\n")
        if hold:
            file.with_name("hold").write_text(str(hold))
        return cls(file)

    def submit(self, slurm, *flags):
        answer = slurm.run(*BANDHPC, "submit", self.file, *flags, cwd=self.file.parents[1])
        assert answer.returncode == 0, answer.stderr
        self.job = re.match(r"Submitted job (\d+)\.", answer.stdout)[1]
        return self

    def wait_until_held(self):
        wait_for(self.file.with_name("held").exists)

    @property
    def log(self):
        return self.file.with_suffix(".slurm.log").read_text()


@pytest.fixture(scope="module")
def slurm():
    with one_node_slurm() as cluster:
        yield cluster


@pytest.fixture(scope="module", autouse=True)
def limited(slurm, tmp_path_factory):
    """Slurm's shortest limit is a minute, so these jobs sleep through it while the other tests run."""
    return {
        name: Study.write(tmp_path_factory.mktemp(name) / "study.toml", hold=hold).submit(
            slurm, "--time=1", *flags
        )
        for name, hold, flags in (("punctual", 1, ["--requeues=0"]), ("stuck", 1000, []))
    }


def test_a_signalled_job_requeues_and_gives_the_bits_of_an_unbroken_run(slurm, tmp_path):
    study = Study.write(tmp_path / "broken" / "study.toml", hold=0.2).submit(slurm, "--ranks=2")
    study.wait_until_held()
    slurm.run("scancel", "--batch", "--signal=USR1", study.job)
    unbroken = Study.write(tmp_path / "unbroken" / "study.toml")
    assert run_ranks(None, *BANDHPC, "run", unbroken.file, cwd=unbroken.file.parent).returncode == 0

    assert slurm.ending(study.job) == ("COMPLETED", 0, 1), study.log
    assert re.search(r"after 0 of.*Stopped by SIGUSR1.*status 4.*after 1 of.*status 0", study.log, re.DOTALL)
    assert "over 2 ranks" in study.log
    assert study.log.count("Round 1 ") == 1
    resumed, whole = (bh.load(each.file.with_suffix(".nc")) for each in (study, unbroken))
    assert np.array_equal(resumed.theta, whole.theta)
    assert (resumed.log_evidence, resumed.calls) == (whole.log_evidence, whole.calls)


def test_requeues_are_bounded(slurm, tmp_path):
    study = Study.write(tmp_path / "study.toml", top="wall_time = 0.001")
    study.submit(slurm, "--requeues=1", "--ranks=2", "--launcher=srun --mpi=pmi2")
    assert slurm.ending(study.job) == ("FAILED", 4, 1), study.log
    assert study.log.count("Stopped by the time limit") == 2
    assert "no requeue is left" in study.log


def test_a_study_has_one_job_and_scancel_ends_it(slurm, tmp_path):
    standing = ("env", "SQUEUE_PARTITION=absent")
    study = Study.write(tmp_path / "study.toml", hold=0.2).submit(slurm, "--ranks=2")
    second = slurm.run(*standing, *BANDHPC, "submit", study.file)
    assert second.returncode == 2
    assert f"scancel {study.job}" in second.stderr
    study.wait_until_held()
    slurm.run("scancel", study.job)
    state, _, restarts = slurm.ending(study.job)
    assert (state, restarts) == ("CANCELLED", 0), study.log
    assert "requeuing" not in study.log


def test_the_submitters_variables_do_not_shape_the_job(slurm, tmp_path):
    study, standing = Study.write(tmp_path / "study.toml"), ("SBATCH_PARTITION=absent", "SLURM_NTASKS=3")
    answer = slurm.run("env", *standing, *BANDHPC, "submit", study.file, "--partition=main")
    assert answer.returncode == 0, answer.stderr
    assert slurm.ending(re.search(r"\d+", answer.stdout)[0]) == ("COMPLETED", 0, 0), study.log
    assert "over 3 ranks" not in study.log


def test_a_failure_is_not_requeued(slurm, tmp_path):
    (tmp_path / "fail").touch()
    study = Study.write(tmp_path / "study.toml").submit(slurm, "--ranks=2")
    assert slurm.ending(study.job) == ("FAILED", 1, 0), study.log
    assert "no such slope" in study.log


def test_separate_worlds_are_refused_with_the_fix(slurm, tmp_path):
    study = Study.write(tmp_path / "study.toml").submit(slurm, "--ranks=2", "--launcher=srun --mpi=none")
    assert slurm.ending(study.job) == ("FAILED", 2, 0), study.log
    assert study.log.count("--mpi=pmi2") == 1
    assert not (tmp_path / "study.nc").exists()


@pytest.mark.parametrize("more", ["", "\\ \r\n#SBATCH --hold\n"], ids=["one line", "several lines"])
def test_names_stay_text(slurm, tmp_path, more):
    name = f"""-a 'b' "c" $(touch ran) `touch ran`; %j %% #η{more}"""
    study = Study.write(tmp_path / name / f"{name}.toml").submit(slurm, f"--option=--comment={name[:20]}\\")
    assert slurm.ending(study.job) == ("COMPLETED", 0, 0), study.log
    assert slurm.field(study.job, "j") == re.sub("[\r\n]", " ", name)
    assert slurm.field(study.job, "k") == f"{name[:20]}\\"
    assert "status 0" in study.log
    assert study.file.with_suffix(".nc").exists()
    assert list(tmp_path.iterdir()) == [study.file.parent]
    assert not list(tmp_path.rglob("ran"))


def test_a_refusal_by_sbatch_is_passed_on(slurm, tmp_path):
    answer = slurm.run(*BANDHPC, "submit", Study.write(tmp_path / "study.toml").file, "--partition=absent")
    assert answer.returncode == 1
    assert "invalid partition" in answer.stderr


def test_a_run_stops_before_the_time_limit(slurm, limited):
    study = limited["punctual"]
    assert slurm.ending(study.job) == ("FAILED", 4, 0), study.log
    assert "Stopped by the time limit" in study.log
    assert re.fullmatch(r"0:[2-5]\d", slurm.field(study.job, "M"))


def test_a_job_that_is_killed_at_the_time_limit_is_requeued(slurm, limited):
    study = limited["stuck"]
    assert slurm.ending(study.job, 180) == ("COMPLETED", 0, 1), study.log
    assert "DUE TO TIME LIMIT" in study.log
