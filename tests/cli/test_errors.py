"""Sources of error and discrepancies in a study."""

import numpy as np
import pytest
from scipy import stats

import bandhpc as bh
from bandhpc.cli.study.inputs import read_inputs
from bandhpc.cli.study.study_file import read_study

DATA = "name,mean,Stat,sys,Z,N\nw,1,.1,.2,0,5\nx1,2,.1,-.2,1,6\ny,3,.2,.3,2,9\nz,4,.2,.1,3,7\n"
ERRORS = """file = "data.csv"
x = ["Z", "N"]
groups = { low = ["w", "x*"], high = ["y", "z"] }
errors.stat = { kind = "statistical", sd = "stat", scale = { lognormal = { median = 1, log_sd = 0.5 } } }
errors.sys = { kind = "correlated", sd = "sys", length = 2, across = true }
errors.lumi = { kind = "normalisation", fraction = 0.03, groups = ["high"] }
"""


@pytest.fixture(autouse=True)
def with_errors(folder, edit):
    (folder / "data.csv").write_text(DATA)
    (folder / "cov.csv").write_text("z,y,x1,w\n4,1,0,0\n1,3,0,0\n0,0,2,0\n0,0,0,1\n")
    (folder / "wrong.py").write_text("def sd(theta, x):\n    return theta[0] * x[:, 0]\n")
    edit("study.toml", 'file = "data.csv"\n', ERRORS)


def python_data():
    errors = {
        "stat": bh.Statistical([0.1, 0.1, 0.2, 0.2], scale=stats.lognorm(0.5)),
        "sys": bh.Correlated([0.2, -0.2, 0.3, 0.1], length=2, across=True),
        "lumi": bh.Normalisation(0.03, groups=["high"]),
    }
    return bh.Data(
        [1, 2, 3, 4], errors=errors, x=[[0, 5], [1, 6], [2, 9], [3, 7]], groups=["low", "low", "high", "high"]
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sd = 0.3", bh.Discrepancy(sd=0.3)),
        ('sd = "N"', bh.Discrepancy(sd=[5, 6, 9, 7])),
        ('sd = "wrong.py:sd"', bh.Discrepancy(sd=lambda theta, x: theta[0] * x[:, 0])),
        ('cov = "cov.csv"', bh.Discrepancy(cov=[[1, 0, 0, 0], [0, 2, 0, 0], [0, 0, 3, 1], [0, 0, 1, 4]])),
        ("gp = {}", bh.GPDiscrepancy()),
        (
            'gp = { length = [2, { gamma = { shape = 2, scale = 1 } }], kernel = "matern32", orthogonal = true }',
            bh.GPDiscrepancy(length=[2, stats.gamma(2)], kernel="matern32", orthogonal=True),
        ),
    ],
)
def test_study_is_the_same_posterior_as_in_python(folder, edit, text, expected):
    edit("study.toml", 'name = "waves"', f"discrepancy.{text}")
    inputs = read_inputs(read_study(folder / "study.toml"))
    read, written = (
        bh.Posterior(
            bh.Model(lambda theta: np.tile(theta, 2), inputs.models[0].prior, discrepancy=discrepancy), data
        )
        for discrepancy, data in (
            (inputs.models[0].discrepancy.make(), inputs.data),
            (expected, python_data()),
        )
    )
    points = np.random.default_rng(0).uniform(size=(3, len(written.parameters)))
    assert read.parameters == written.parameters
    assert read.log_prior(points) == pytest.approx(written.log_prior(points))
    assert read.log_likelihood(points) == pytest.approx(written.log_likelihood(points))


def test_command_samples_the_errors_parameters(folder, edit, bandhpc):
    edit("study.toml", 'name = "waves"', "discrepancy.gp = { length = 2 }")
    job = bandhpc(3, "run", "study.toml")
    assert job.returncode == 0, job.stdout + job.stderr
    assert bh.load(folder / "study.nc").parameters == ("a", "b", "stat.scale", "discrepancy.amplitude")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('sd = "sys"', "sd = 0.1", 'found "sys", but expected one of'),
        ('"y", "z"', '"y"', 'no group has "z"'),
        ('"x*"', '"*"', 'in the group "low" too'),
        ('"correlated"', '"systematic"', "kind is 'systematic'"),
        ("length = 2", "fraction = 2", "unknown key"),
    ],
)
def test_refusals(folder, edit, old, new, message):
    edit("study.toml", old, new)
    with pytest.raises(bh.InputError, match=message):
        read_inputs(read_study(folder / "study.toml"))
