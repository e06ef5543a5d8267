"""The command, as users start it."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import arviz
import numpy as np
import pytest
from launch import run_ranks, run_script
from problems import unit_prior, wave_runs, waves

import bandhpc as bh

TABLES = 'design = "design.csv"\noutputs = "outputs.csv"'
WAVES = "np.sin(2 * theta[0] + 3 * x) + theta[1] ** 2 * x"


@pytest.fixture
def simulator(folder, edit):
    def write(body):
        edit("study.toml", TABLES, 'simulator = "my_model.py:f"')
        head = "import os, sys, time\nimport numpy as np\nx = np.linspace(0, 1, 4)\ndef f(theta):\n"
        (folder / "my_model.py").write_text(head + "".join(f"    {line}\n" for line in body))

    return write


@pytest.mark.parametrize("ranks", [None, 3])
def test_study_gives_the_bits_of_the_same_calls_from_python(folder, bandhpc, ranks):
    job = bandhpc(ranks, "run", "study.toml")
    data = bh.Data(waves(np.array([[0.4, 0.6]]), 4)[0], sd=0.05)
    emulator = bh.emulate(bh.Runs(*wave_runs(40, observables=4)), data=data)
    model = bh.Model(emulator, unit_prior("a", "b"), name="waves")
    expected = bh.calibrate(model, data, seed=1, ess=200)
    expected = bh.with_checks(expected, bh.tension(expected, model, data))
    assert (job.returncode, job.stdout) == (0, expected.summary() + "\n")
    assert "Plan:" in job.stderr
    assert np.array_equal(bh.load(folder / "study.nc").theta, expected.theta)
    assert bandhpc(None, "summary", "study.nc").stdout == job.stdout


def test_saved_emulator_with_the_log_off(folder, edit, bandhpc):
    bh.emulate(bh.Runs(*wave_runs(40, observables=4))).save(folder / "emulator.h5")
    edit("study.toml", TABLES, 'emulator = "emulator.h5"')
    job = bandhpc(2, "run", "study.toml", "--log-ranks", "off", "--log-file", "run.log")
    assert (job.returncode, job.stderr) == (0, "")
    assert not list(folder.glob("*.log"))
    assert bh.load(folder / "study.nc").theta.mean(axis=0) == pytest.approx([0.4, 0.6], abs=0.02)


def test_bad_input_is_said_once_with_status_2(edit, bandhpc):
    edit("data.csv", "0.05", "0")
    job = bandhpc(3, "run", "study.toml")
    assert (job.returncode, job.stdout, job.stderr.count("\n")) == (2, "", 1)


def test_unconverged_run_has_status_3(edit, bandhpc):
    edit("study.toml", "ess = 200", "ess = 100000\nmax_calls = 1000")
    job = bandhpc(2, "run", "study.toml")
    assert job.returncode == 3
    assert "NOT CONVERGED" in job.stdout


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("1 / 0", 1, 'my_model.py", line 5'),
        ("sys.exit(0)", 1, "SystemExit"),
        ("raise KeyboardInterrupt", 4, "resume"),
    ],
)
def test_simulator_that_ends_on_one_rank(simulator, bandhpc, line, status, words):
    simulator(
        [f"if os.environ.get('PMI_RANK', os.environ.get('PMIX_RANK')) == '1': {line}", f"return {WAVES}"]
    )
    job = bandhpc(3, "run", "study.toml")
    assert (job.returncode, job.stdout) == (status, "")
    assert words in job.stderr


def test_log_is_switched_on_while_the_job_runs(folder, simulator, bandhpc):
    simulator(
        [
            "if not os.path.exists('started'): open('started', 'w').close()",
            "while not os.path.exists('study.nc.log-switch'): time.sleep(1.1)",
            f"return {WAVES}",
        ]
    )
    with ThreadPoolExecutor() as pool:
        job = pool.submit(bandhpc, 2, "run", "study.toml", "--log-ranks", "off")
        while not (folder / "started").exists() and not job.done():
            time.sleep(0.05)
        assert bandhpc(None, "log", "study.toml", "--ranks", "1", "--file", "late.log").returncode == 0
    assert (job.result().returncode, job.result().stderr) == (0, "")
    assert [path.name for path in folder.glob("*.log")] == ["late.1.log"]


def test_split_launch_is_refused(folder):
    job = run_ranks(
        None,
        sys.executable,
        "-m",
        "bandhpc",
        "run",
        "study.toml",
        cwd=folder,
        env={"SLURM_STEP_NUM_TASKS": "4"},
    )
    assert job.returncode == 2
    assert "started 4 tasks" in job.stderr


def test_real_heavy_ion_study(folder, bandhpc, sims_folder):
    files = {key: sims_folder / f"PbPb2760_{key}" for key in ("experiment", "prior", "design", "simulation")}
    study = "seed = 1\n[data]\nfile = '{experiment}'\n[[model]]\nprior = '{prior}'\ndesign = '{design}'\n"
    (folder / "study.toml").write_text((study + "outputs = '{simulation}'").format(**files))
    job = bandhpc(2, "run", "study.toml")
    assert job.returncode == 0, job.stdout + job.stderr
    stored = arviz.from_netcdf(folder / "study.nc")
    assert len(stored.posterior.data_vars) == 17
    assert arviz.rhat(stored).dataset.to_dataarray().max() < 1.01
    assert arviz.ess(stored).dataset.to_dataarray().min() > 1000


def test_a_command_called_from_python_gives_the_log_back(folder, edit):
    edit("data.csv", "0.05", "-1")  # refused once the study has set up its log
    source = """
        import logging
        from bandhpc.cli.main import main

        logger = logging.getLogger("bandhpc")
        logger.setLevel(logging.ERROR)
        assert main(["run", "study.toml"]) == 2
        assert (logger.level, logger.propagate) == (logging.ERROR, True)
        assert all(isinstance(each, logging.NullHandler) for each in logger.handlers)
    """
    job = run_script(None, source, folder)
    assert job.returncode == 0, job.stderr
