"""Reading a study and its files."""

import numpy as np
import pytest
from scipy import stats

import bandhpc as bh
from bandhpc.cli.commands.check import check
from bandhpc.cli.study.inputs import read_inputs
from bandhpc.cli.study.study_file import read_study


def read(folder):
    return read_inputs(read_study(folder / "study.toml"))


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("study.toml", "ess", "esss", 'esss: unknown key. Did you mean "ess"'),
        ("study.toml", '"outputs.csv"', '"outputs.csv"\nchains = 4', "belongs at the top"),
        ("study.toml", "200", '"many"', "ess is 'many'"),
        ("study.toml", '"waves"', "waves", "not valid TOML.*line 8"),
        ("study.toml", "design.csv", "lost.csv", "lost.csv"),
        ("study.toml", "seed = 1", 'output = "data.csv"', "one of the study's inputs"),
        ("study.toml", 'name = "waves"', 'simulator = "m.py:f"', "no meaning beside"),
        ("study.toml", '"prior.csv"', "{ a = { uniform = { min = 1, max = 0 } } }", "max is 0.*above 1"),
        ("data.csv", ",0.05\ny", ",-0.05\ny", r"data.csv, line 3.*the sd is -0.05"),
        ("data.csv", "sd", "err", 'found "err"'),
        ("data.csv", "x1", "x2", '"x2": found in .*data.csv, but not in .*outputs.csv'),
        ("prior.csv", "b,0,1", "b,1,0", r"prior.csv, line 3.*above the min"),
        ("prior.csv", "b,0,1\n", "", '"b": found in .*design.csv, but not in .*prior.csv'),
        ("outputs.csv", "z\n", "z\n1,2,3,4\n", "expected 40 rows.*found 41"),
    ],
)
def test_refusal_names_the_place_and_the_cause(folder, edit, file, old, new, message):
    edit(file, old, new)
    with pytest.raises(bh.InputError, match=message):
        read(folder)


def test_layout_and_order_of_the_tables_do_not_matter(folder):
    before = read(folder)
    for name in ("design.csv", "outputs.csv"):
        lines = (folder / name).read_text().splitlines()
        (folder / name).write_text("\n".join("\t".join(line.split(",")[::-1]) for line in lines))
    (folder / "prior.csv").write_text(",a,b\nMax,1,1\nMin,0,0\n")
    (folder / "data.csv").write_text(
        f",w,x1,y,z\nmean,{','.join(map(str, before.data.y))}\nvariance{',0.0025' * 4}"
    )
    after = read(folder)
    assert after.models[0].source.runs.fingerprint() == before.models[0].source.runs.fingerprint()
    assert after.models[0].prior.fingerprint() == before.models[0].prior.fingerprint()
    assert np.array_equal(after.data.y, before.data.y)
    assert after.data.sd == pytest.approx(before.data.sd)


def test_covariance_is_matched_by_name_and_checked_against_the_sd(folder, edit):
    edit("study.toml", '"data.csv"', '"data.csv"\ncovariance = "cov.csv"')
    (folder / "cov.csv").write_text("z,y,x1,w\n.0025,.001,0,0\n.001,.0025,0,0\n0,0,.0025,0\n0,0,0,.0025\n")
    assert read(folder).data.cov[2:, 2:].tolist() == [[0.0025, 0.001], [0.001, 0.0025]]
    edit("data.csv", "0.05", "0.1")
    with pytest.raises(bh.InputError, match="agree with the diagonal"):
        read(folder)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("uniform = { min = 1, max = 6 }", stats.uniform(1, 5)),
        ("loguniform = { min = 1, max = 6 }", stats.loguniform(1, 6)),
        ("normal = { mean = 1, sd = 2 }", stats.norm(1, 2)),
        ("lognormal = { median = 3, log_sd = 0.5 }", stats.lognorm(0.5, scale=3)),
        ("truncated_normal = { mean = 1, sd = 2, min = 1 }", stats.halfnorm(1, 2)),
        ("beta = { alpha = 2, beta = 3, min = 1, max = 3 }", stats.beta(2, 3, 1, 2)),
        ("gamma = { shape = 1, scale = 2 }", stats.expon(scale=2)),
    ],
)
def test_inline_priors(folder, edit, text, expected):
    edit("study.toml", 'prior = "prior.csv"', f"prior.a = {{ {text} }}")
    z = np.linspace(-2, 2, 5)
    found = read_study(folder / "study.toml").models[0].prior.theta(z[:, None])[:, 0]
    assert found == pytest.approx(expected.ppf(stats.norm.cdf(z)))


def test_runs_in_batches_and_errors_in_percent(folder, edit):
    before = read(folder)
    for name in ("design", "outputs"):
        header, *rows = (line.split(",") for line in (folder / f"{name}.csv").read_text().splitlines())
        for batch, (own, step) in enumerate(((rows[:15], 1), (rows[15:], -1))):
            (folder / f"{name}-{batch}").write_text(
                "\n".join(",".join(row[::step]) for row in (header, *own))
            )
    edit("study.toml", '"design.csv"', '["design-0", "design-1"]')
    with pytest.raises(bh.InputError, match="expected 2 files"):
        read(folder)
    edit("study.toml", '"outputs.csv"', '"outputs-*"')
    edit("data.csv", "sd", "percent")
    after = read(folder)
    assert after.models[0].source.runs.fingerprint() == before.models[0].source.runs.fingerprint()
    assert after.data.sd == pytest.approx(np.abs(before.data.y) * 0.0005)


def test_check_repeats_the_warnings_of_the_readers(folder, edit):
    edit("outputs.csv", "x1", "X1")
    assert "Warning:" in check(folder / "study.toml").splitlines()[0]
