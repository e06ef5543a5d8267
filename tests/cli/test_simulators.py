"""Studies whose model is a simulator."""

import numpy as np
import pytest

import bandhpc as bh
from bandhpc.cli.study.study_file import read_study

TABLES = 'design = "design.csv"\noutputs = "outputs.csv"'
PROGRAM = 'command = ["awk", "-f", "waves.awk", "deck"]\ntemplate = "deck.template"\ntime_limit = 30\n'
AWK = """{
    if ($1 > 0.85) { print "unstable" > "/dev/stderr"; exit 3 }
    for (i = 0; i < 4; i++) printf "%.12g\\n", sin(2 * $1 + i) + $2 * $2 * i / 3
}"""
COLLECTIVE = """
import numpy as np
def f(theta, comm):
    x = np.linspace(0, 1, 4)
    return comm.allreduce(theta[1] ** 2 * x if comm.rank else np.sin(2 * theta[0] + 3 * x))
"""


@pytest.fixture(autouse=True)
def simulators(folder):
    for name, text in {"waves.awk": AWK, "deck.template": "{{a}} {{b}}\n", "my_model.py": COLLECTIVE}.items():
        (folder / name).write_text(text)


def test_simulate_without_data_and_then_run_on_the_same_calls(folder, edit, bandhpc):
    edit("study.toml", TABLES, PROGRAM + "runs = 40")
    edit("study.toml", '[data]\nfile = "data.csv"', "# no data yet")
    job = bandhpc(3, "simulate", "study.toml")
    runs = bh.load_runs(folder / "study.runs.h5")
    assert job.returncode == 0, job.stderr
    assert job.stdout.startswith(f"40 runs, of which {(runs.theta[:, 0] > 0.85).sum()} failed")
    assert "exited with status 3" in job.stdout

    edit("study.toml", "# no data yet", '[data]\nfile = "data.csv"')
    assert bandhpc(None, "run", "study.toml").returncode == 0
    assert np.array_equal(bh.load_runs(folder / "study.runs.h5").seconds, runs.seconds)
    assert bh.load(folder / "study.nc").theta.mean(axis=0) == pytest.approx([0.4, 0.6], abs=0.02)

    edit("study.toml", "runs = 40", "runs = 50")
    assert "Remove or rename it" in bandhpc(None, "run", "study.toml").stderr
    assert len(bh.load_runs(folder / "study.runs.h5")) == 40


@pytest.mark.parametrize(
    ("ranks", "keys"), [(None, PROGRAM), (3, 'simulator = "my_model.py:f"\nranks = 2\n')]
)
def test_budget_refines(folder, edit, bandhpc, ranks, keys):
    edit("study.toml", TABLES, keys + "budget = 50")
    job = bandhpc(ranks, "run", "study.toml")
    assert job.returncode == 0, job.stdout + job.stderr
    assert "Check with" in job.stdout
    assert bh.load(folder / "study.nc").theta.mean(axis=0) == pytest.approx([0.4, 0.6], abs=0.02)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('command = "./model {{a}}"', "list of texts"),
        (PROGRAM + "runs = 9\nbudget = 9", "not both"),
        (PROGRAM + "batch = 9", 'without "budget"'),
        (PROGRAM + 'output = "out"', '"output_file"'),
        (PROGRAM + "takes_x = true", 'no meaning beside "command"'),
    ],
)
def test_refusals(folder, edit, keys, message):
    edit("study.toml", TABLES, keys)
    with pytest.raises(bh.InputError, match=message):
        read_study(folder / "study.toml")


def test_stochastic_function_is_handed_a_seed_for_each_run(folder, edit, bandhpc):
    (folder / "noisy.py").write_text("def f(theta, seed):\n    return [*theta, seed, 0]\n")
    edit("study.toml", TABLES, 'simulator = "noisy.py:f"\ntakes_seed = true\nruns = 8')
    assert bandhpc(None, "simulate", "study.toml").returncode == 0
    assert len(set(bh.load_runs(folder / "study.runs.h5").outputs[:, 2])) == 8
