import sys

import numpy as np
import pytest
from launch import run_ranks
from problems import wave_runs, waves

STUDY = """\
seed = 1
ess = 200

[data]
file = "data.csv"

[[model]]
name = "waves"
prior = "prior.csv"
design = "design.csv"
outputs = "outputs.csv"
"""


@pytest.fixture
def folder(tmp_path):
    """A study of an emulated model whose data were made at a = 0.4, b = 0.6."""
    theta, outputs = wave_runs(40, observables=4)
    y = waves(np.array([[0.4, 0.6]]), 4)[0]
    np.savetxt(tmp_path / "design.csv", theta, delimiter=",", header="a,b", comments="")
    np.savetxt(tmp_path / "outputs.csv", outputs, delimiter=",", header="w,x1,y,z", comments="")
    rows = (f"{name},{value},0.05\n" for name, value in zip(["w", "x1", "y", "z"], y, strict=True))
    (tmp_path / "data.csv").write_text("name,mean,sd\n" + "".join(rows))
    (tmp_path / "prior.csv").write_text("name,min,max\na,0,1\nb,0,1\n")
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path


@pytest.fixture
def edit(folder):
    def replace(name, old, new):
        text = (folder / name).read_text()
        assert old in text
        (folder / name).write_text(text.replace(old, new))

    return replace


@pytest.fixture
def bandhpc(folder):
    return lambda ranks, *argv: run_ranks(ranks, sys.executable, "-m", "bandhpc", *argv, cwd=folder)
