import numpy as np
import pytest
from problems import two_lines
from scipy import stats
from studies import run_study

import bandhpc as bh

LINES = """\
def rising(t, x):
    return 0.5 * (x + t) - 2
def falling(t, x):
    return -0.5 * (x - t) + 3.7
"""
MODELS = "".join(
    f'[[model]]\nname = "{name}"\nsimulator = "lines.py:{name}"\nvectorized = true\ntakes_x = true\n'
    f"prior.{parameter} = {{ uniform = {{ min = {low}, max = {low + 5} }} }}\ndiscrepancy.sd = 0.3\n"
    for name, parameter, low in (("rising", "t1", 1), ("falling", "t2", -2))
)
MIX = """\
[[mix]]
weights = "probit"
of = "densities"
prior.b0 = { normal = { mean = 0, sd = 1 } }
prior.b1 = { normal = { mean = 0, sd = 1 } }
"""


@pytest.fixture
def study(tmp_path):
    def run(tables, top="", **files):
        data = two_lines()[1]
        rows = "".join(f"{x!r},{y!r},0.3\n" for x, y in zip(data.x.tolist(), data.y.tolist(), strict=True))
        for name, text in ({"data": f"x,mean,sd\n{rows}"} | files).items():
            (tmp_path / f"{name}.csv").write_text(text)
        (tmp_path / "lines.py").write_text(LINES)
        (tmp_path / "study.toml").write_text(f'seed = 1\n{top}\n[data]\nfile = "data.csv"\n{tables}')
        return run_study(tmp_path)

    return run


def test_an_average_of_a_model_and_a_mix_is_the_one_from_python(study):
    models, data = two_lines()
    weights = bh.Weights("probit", {"b0": stats.norm(), "b1": stats.norm()})
    expected = bh.calibrate(
        [models[1], bh.mix(models, weights=weights, of="densities", weight=3)], data, seed=1
    )
    assert (
        study(
            MODELS + MIX + "weight = 3\n[checks]\ntension = false", 'average = ["falling", "mixture"]'
        ).summary()
        == expected.summary()
    )


def test_mixed_tables_are_matched_by_x_and_may_have_infinite_errors(study):
    tables = '[[model]]\nname = "a"\nprediction = "a.csv"\n[[model]]\nname = "b"\nprediction = "all.csv"\n'
    result = study(
        tables + 'column = "B"\ndiscrepancy.sd = "of b"\n[[mix]]',
        data="x,mean,sd,of b\n1,1,1,inf\n2,2,1,1\n",
        a="x,mean,sd\n3,9,9\n2,4,1\n1,0,2\n",
        all="x,A,B\n1,,7\n2,5,0\n",
    )
    assert result.log_evidence == pytest.approx(stats.norm([0, 2], np.sqrt([5, 1.5])).logpdf([1, 2]).sum())


def test_command_averages_an_emulator_a_simulated_design_and_a_list(folder, bandhpc):
    (folder / "code.py").write_text("def f(t):\n    return [t[0], 1 + t[1], t[0] * t[1], -1]\n")
    with (folder / "study.toml").open("a") as file:
        file.write('[[model]]\nname = "a/b"\nprior = "prior.csv"\nsimulator = "code.py:f"\nruns = 20\n')
        file.write('[[model]]\nname = "zeros"\nprediction = [0, 0, 0, 0]\nweight = 2\n')
    job = bandhpc(2, "run", "study.toml")
    assert job.returncode == 0, job.stdout + job.stderr
    assert bh.load(folder / "study.nc").model_probabilities["waves"] > 0.99
    assert len(bh.load_runs(folder / "study.a%2Fb.runs.h5")) == 20
    assert bandhpc(None, "summary", "study.nc").stdout == job.stdout


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        (MODELS.replace('name = "falling"', ""), r"model 2\.name: this key is required"),
        (MODELS.replace('"falling"', '"rising"'), '"rising" appears 2 times'),
        (MODELS + "budget = 50", r'model "falling"\.budget: refinement takes one model'),
        (MODELS + '[[mix]]\nmodels = ["rising", "faling"]', 'Did you mean "falling"'),
        ('[[model]]\nprediction = "e.csv"', 'expected "x", by which to match'),
        ('[[model]]\nprediction = "s.csv"\ncolumn = "B"', 'not clear that "sd" belongs'),
        (
            MODELS + "[[mix]]\n" + 2 * '[[mix.cross]]\nmodels = ["rising", "falling"]\ncorrelation = 0.1\n',
            "twice",
        ),
        (MODELS + "[[mix]]\nknots = 3", 'needs "weights"'),
        (MODELS.replace("t2", "t1") + "[[mix]]", '"t1" has one prior'),
        ('[[model]]\nprediction = "a.csv"', r"no row at x = \[-1.0\]"),
    ],
)
def test_refusals(study, tables, words):
    with pytest.raises(bh.InputError, match=words):
        study(tables, a="x,mean\n0,1\n", e="E,mean\n2,1\n1,1\n0,1\n", s="x,A,B,sd\n0,1,1,1\n")


def test_models_in_two_folders_each_import_their_own_neighbour(study, tmp_path):
    tables = ""
    for name, level in (("low", 1.0), ("high", 2.0)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "physics.py").write_text(f"LEVEL = {level}\n")
        (tmp_path / name / "flat.py").write_text(
            "import physics\ndef f(theta, x):\n    return physics.LEVEL + 0 * x\n"
        )
        tables += (
            f'[[model]]\nname = "{name}"\nsimulator = "{name}/flat.py:f"\ntakes_x = true\nprior = {{}}\n'
        )
    assert [each.predictions.mean[0] for each in study(tables).models.values()] == [1.0, 2.0]
