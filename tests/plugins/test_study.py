"""Plug-ins of a separate package, named in a study. The line's posterior and evidence have closed forms."""

import json
import os
import sys

import numpy as np
import pytest
from launch import run_ranks
from scipy import stats
from studies import run_study

import bandhpc as bh
from bandhpc.cli.commands.info import info

Y, DESIGN = np.array([1.1, 2.9, 5.2]), np.array([[0, 1.0], [1, 1], [2, 1]])
PRIOR = np.diag([9.0, 4.0])
LINE = '[[model]]\nproblem = "line"\n'


def assert_exact(result, sd=0.2):
    covariance = np.linalg.inv(np.linalg.inv(PRIOR) + DESIGN.T @ DESIGN / sd**2)
    mean, sds = covariance @ DESIGN.T @ Y / sd**2, np.sqrt(np.diag(covariance))
    assert result.converged, result.warnings
    np.testing.assert_allclose((result.theta.mean(axis=0) - mean) / sds, 0, atol=0.15)
    np.testing.assert_allclose(result.theta.std(axis=0), sds, rtol=0.1)
    exact = stats.multivariate_normal(cov=DESIGN @ PRIOR @ DESIGN.T + sd**2 * np.eye(3)).logpdf(Y)
    assert abs(result.log_evidence - exact) < 4.5 * result.log_evidence_error + 1e-3


@pytest.fixture
def run(installed, tmp_path):
    def run(text):
        (tmp_path / "study.toml").write_text(f"seed = 1\n{text}")
        return run_study(tmp_path)

    return run


def test_a_problem_brings_its_simulator_prior_and_data(run):
    assert_exact(run('[[model]]\nproblem = { use = "line", sd = 0.5 }'), sd=0.5)


def test_the_studys_data_take_the_place_of_the_problems(run, tmp_path):
    (tmp_path / "data.csv").write_text("mean,sd\n" + "".join(f"{each},0.4\n" for each in Y))
    assert_exact(run(f'[data]\nfile = "data.csv"\n{LINE}'), sd=0.4)


def test_data_in_another_order_are_refused(run, tmp_path):
    (tmp_path / "data.csv").write_text("x,mean,sd\n" + "".join(f"{x},{Y[x]},0.4\n" for x in (2, 1, 0)))
    with pytest.raises(bh.InputError, match="expected their x"):
        run(f'[data]\nfile = "data.csv"\n{LINE}')


def test_an_emulator_is_fitted_to_runs_that_are_too_few_for_ours(run):
    assert_exact(run(LINE + 'runs = 3\nemulate = { use = "polynomial", degree = 1 }'))


def test_an_emulator_that_predicts_nan_is_named(run, tmp_path):
    (tmp_path / "own.py").write_text(
        "def blank(runs, *, data, comm):\n    return lambda theta: [float('nan')] * 3\n"
    )
    with pytest.raises(bh.ModelError, match=r'The emulator "own.py:blank" of model "model" returned nan'):
        run(LINE + 'runs = 3\nemulate = "own.py:blank"')


def test_a_method_is_judged_stored_reported_and_made_again_for_a_higher_ess(run, tmp_path):
    method = 'method = { use = "laplace", chains = 3 }\n'
    result = run(method + LINE)
    assert_exact(result)
    assert result.draws["slope"].shape == (3, 1000)
    assert 'the method "laplace"' in result.summary()
    np.testing.assert_array_equal(bh.load(tmp_path / "study.nc").theta, result.theta)
    bh.report(result, tmp_path / "page.html")
    assert "ladder of temperatures" not in (tmp_path / "page.html").read_text()
    assert run(f"ess = 4000\n{method}{LINE}").draws["slope"].shape == (3, 4000)
    for other in ("", 'method = "laplace"\n'):
        with pytest.raises(bh.InputError, match="What has changed: the method"):
            run(other + LINE)


@pytest.mark.full
def test_all_kinds_give_the_same_bits_on_three_ranks(site, tmp_path):
    studies = {
        "moved": 'moves = ["mirror", { use = "mirror", name = "offset", model = "b" }]\n'
        f'{LINE}name = "a"\nlikelihood = "exponential"\n{LINE}name = "b"\nruns = 8\nemulate = "polynomial"\n',
        "laplace": f'method = "laplace"\n{LINE}',
    }
    path = {"PYTHONPATH": os.pathsep.join([str(site), *filter(None, [os.environ.get("PYTHONPATH")])])}
    for name, text in studies.items():
        printed = []
        for ranks in (None, 3):
            (study := tmp_path / f"{name}{ranks}.toml").write_text(f"seed = 1\ness = 300\n{text}")
            done = run_ranks(ranks, sys.executable, "-m", "bandhpc", "run", study, env=path)
            assert done.returncode == 0, done.stderr
            printed.append(done.stdout)
        assert printed[0] == printed[1]


def test_info_lists_them(installed):
    assert json.loads(info(as_json=True))["plugins"]["method"] == ["laplace"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            '[[model]]\nproblem = "lines"',
            'No installed package offers the problem "lines". Did you mean "line"',
        ),
        ('[[model]]\nproblem = { use = "line", sdd = 1 }', 'no option "sdd". Did you mean "sd"'),
        ("[[model]]\nproblem = { sd = 1 }", "problem.use: this key is required"),
        (LINE + 'emulate = "polynomial"', 'fitted to a "design" or to "runs"'),
        (LINE + 'runs = 9\nemulate = "polynomial"\ncomponents = 2', "for the built-in emulator"),
        (LINE + "prior.offset = { normal = { mean = 0, sd = 1 } }", "the problem's parameters"),
        (f'moves = [{{ use = "mirror", model = "other" }}]\n{LINE}', 'must be one of "model"'),
        (f'method = "laplace"\nchains = 8\n{LINE}', "none of moves, chains"),
        (f'method = "laplace"\n{LINE}budget = 30', "refinement does not take this key"),
        (f'{LINE}name = "a"\n[[model]]\nname = "b"\nproblem = {{ use = "line", sd = 1 }}', "different data"),
    ],
)
def test_refusals(run, text, words):
    with pytest.raises(bh.InputError, match=words):
        run(text)
