"""Three published calibrations, from the folders `sims`, `qhat` and `fayans` under $BANDHPC_DATA."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from emulators_problems import FAYANS_PRIOR, fayans
from scipy import stats
from sims_data import Sims

import bandhpc as bh
from bandhpc.cli.study.inputs import read_inputs
from bandhpc.cli.study.study_file import read_study

QHAT_STUDY = """\
[data]
format = "jetscape"
file = "qhat/Data_*.dat"
errors.stat = { kind = "statistical", sd = "stat" }
errors.sys = { kind = "correlated", sd = "sys", length = 0.2 }

[[model]]
format = "jetscape"
design = "qhat/Design.dat"
outputs = "qhat/Prediction_*.dat"
prior."A+C" = { uniform = { min = 0, max = 1.5 } }
prior."A/(A+C)" = { uniform = { min = 0, max = 1 } }
prior.B = { uniform = { min = 0, max = 20 } }
prior.D = { uniform = { min = 0, max = 20 } }
prior.Q = { uniform = { min = 1, max = 4 } }
"""
FAYANS_DESIGN_SD = 0.1  # of every parameter, about 0.5


@dataclass(frozen=True)
class Tables:
    """The outputs' columns are in the order of the data."""

    runs: bh.Runs
    prior: dict[str, Any]
    data: bh.Data

    def model(self, comm: Any = None) -> bh.Model:
        return bh.Model(bh.emulate(self.runs, data=self.data, comm=comm), self.prior)


def _sims() -> Tables:
    sims = Sims.read()
    return Tables(bh.Runs(sims.theta, sims.outputs), sims.prior, sims.data)


def _qhat() -> Tables:
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "qhat").symlink_to(Path(os.environ["BANDHPC_DATA"], "qhat").absolute())
        (study := Path(name) / "study.toml").write_text(QHAT_STUDY)
        inputs = read_inputs(read_study(study))
    runs, data = inputs.models[0].source.runs, inputs.data
    columns = data.columns_in(runs.observables, len(data), "the runs")
    return Tables(bh.Runs(runs.theta, runs.outputs[:, columns]), dict(inputs.models[0].prior.items()), data)


def _fayans() -> Tables:
    """The 500 runs that its authors fitted, under a prior as wide as their design.

    The runs fill a ball that holds a tiny share of the authors' Beta(2, 2) prior. Outside it no emulator can rule
    anything out, so under that prior the posterior lies far from every run.
    """
    problem = fayans()
    assert np.allclose(problem.fitted.theta.std(axis=0), FAYANS_DESIGN_SD, rtol=0.2)
    return Tables(
        problem.fitted, dict.fromkeys(FAYANS_PRIOR, stats.norm(0.5, FAYANS_DESIGN_SD)), problem.data
    )


TABLES = {"sims": _sims, "qhat": _qhat, "fayans": _fayans}


def emulated(name: str) -> tuple[bh.Model, bh.Data]:
    """The model, with its emulator fitted by default settings, and the data."""
    tables = TABLES[name]()
    return tables.model(), tables.data
