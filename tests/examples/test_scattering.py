import sys

import numpy as np
import pytest
from launch import run_ranks

import bandhpc as bh
from bandhpc.examples.scattering.problem import TRUTH


@pytest.mark.full
@pytest.mark.parametrize("flags", [[], ["--executable"]])
def test_example_recovers_the_truth_behind_its_synthetic_data(tmp_path, flags):
    job = run_ranks(
        2,
        sys.executable,
        "-m",
        "bandhpc.examples.scattering",
        "--output",
        "run.nc",
        *flags,
        cwd=tmp_path,
        timeout=900,  # each call of the program starts Python, which takes seconds on a slow, busy machine
    )
    assert job.returncode == 0, job.stderr
    assert "synthetic" in job.stdout
    theta = bh.load(tmp_path / "run.nc").theta
    assert np.all(np.abs(theta.mean(axis=0) - TRUTH) < 3.5 * theta.std(axis=0))
