import re
from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import block_diag

import bandhpc as bh
from bandhpc.cli.commands.check import check
from bandhpc.cli.files.data import DataFiles
from bandhpc.cli.keys.section import Section
from bandhpc.cli.study.inputs import read_inputs
from bandhpc.cli.study.study_file import read_study

FILES = {
    "Design.dat": "# Version 1.0\n# Parameter b a/c\n1 2\n3 4\n5 6\n",
    "Data_one.dat": "# Label x y stat,low stat,high sys,low sys,high\n 0.1E+01 10 1 3 -2 2\n\n3 20 1 1 4 4\n",
    "Data_two.dat": "# Version 1.0\r\n# Label xmin xmax y stat,low stat,high\r\n4\t6\t30\t5\t5\r\n",
    "Prediction_a.dat": "# Data Data_two.dat\n# Design Design.dat\n31 32 nan\n",
    "Prediction_b.dat": "# Data Data_one.dat\n# Design Design.dat\n11 12 13\n21 22 23\n",
    "study.toml": """\
[data]
format = "jetscape"
file = "Data_*.dat"
errors.stat = { kind = "statistical", sd = "stat" }
errors.sys = { kind = "correlated", sd = "sys" }
[[model]]
format = "jetscape"
design = "Design.dat"
outputs = "Prediction_*.dat"
prior."a/c" = { uniform = { min = 0, max = 9 } }
prior.b = { uniform = { min = 0, max = 9 } }
""",
}


def read(tmp_path, name=None, old="", new=""):
    (folder := tmp_path / "a[1]").mkdir()
    for each, text in FILES.items():
        (folder / each).write_text(text.replace(old, new) if each == name else text)
    return read_inputs(read_study(folder / "study.toml"))


def test_files_are_matched_by_what_they_say(tmp_path):
    inputs = read(tmp_path)
    data, runs = inputs.data, inputs.models[0].source.runs
    assert (data.y.tolist(), data.x.tolist(), data.groups) == ([10, 20, 30], [1, 3, 5], ("one", "one", "two"))
    assert data.cov.tolist() == [[4 + 4, 8, 0], [8, 1 + 16, 0], [0, 0, 25]]
    assert runs.theta.tolist() == [[2, 1], [4, 3], [6, 5]]
    assert np.array_equal(runs.outputs, [[11, 21, 31], [12, 22, 32], [13, 23, np.nan]], equal_nan=True)


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("study.toml", "errors.sys", "# ", 'an error "sys". Say how it is correlated'),
        ("study.toml", "Data_*", "Date_*", "no file matches"),
        ("Design.dat", "# Parameter", "#", 'expected a line "# Parameter'),
        ("Design.dat", "3 4", "3", "line 4: expected 2 numbers"),
        ("Design.dat", "3 4", "3,5 4", "line 4.*decimal mark"),
        ("Data_one.dat", "3 20 1 1 4 4", "", "that data file has fewer rows"),
        ("Prediction_b.dat", "21 22 23", "", r'"one\[1\]": found in'),
        ("Prediction_a.dat", " nan", "", "expected 2 runs"),
        ("Prediction_a.dat", "Design.dat", "Other.dat", 'its runs are of "Other.dat"'),
        ("Prediction_a.dat", "two", "one", '"one" appears 2 times'),
    ],
)
def test_refusals(tmp_path, name, old, new, words):
    with pytest.raises(bh.InputError, match=words):
        read(tmp_path, name, old, new)


def with_covariances(tmp_path, errors="", **blocks):
    for name, text in FILES.items():
        text = re.sub(r"errors.*\nerrors.*\n", f'covariance = "Covariance_*.dat"\n{errors}\n', text)
        (tmp_path / name).write_text(text)
    for name, rows in blocks.items():
        first, second = name.split("_")
        heading = f"# Version 1.0\n# Data1 Data_{first}.dat\n# Data2 Data_{second}.dat\n"
        (tmp_path / f"Covariance_{name}.dat").write_text(heading + rows)
    return read_inputs(read_study(tmp_path / "study.toml")).data


@pytest.mark.parametrize("mirror", [{}, {"one_two": "2\n3"}])
def test_covariances_are_blocks_between_data_files(tmp_path, mirror):
    data = with_covariances(tmp_path, one_one="8 1\n1 17", two_two="2.5D+01", two_one="2 3", **mirror)
    assert data.cov.tolist() == [[8, 1, 2], [1, 17, 3], [2, 3, 25]]


def test_a_covariance_may_hold_some_errors_of_some_groups(tmp_path):
    data = with_covariances(
        tmp_path, 'errors.stat = { kind = "statistical", sd = "stat" }', one_one="4 1\n1 16"
    )
    assert data.cov.tolist() == [[8, 1, 0], [1, 17, 0], [0, 0, 25]]


def test_an_error_that_a_group_loses_is_said(tmp_path, caplog):
    read(tmp_path, "study.toml", 'sd = "sys"', 'sd = "sys", groups = ["two"]')
    assert 'The error "sys" is left out in "one"' in caplog.text


def test_an_error_is_not_counted_twice_in_one_group(tmp_path):
    errors = 'errors.stat = { kind = "statistical", sd = "stat" }'
    with pytest.raises(bh.InputError, match='the whole error of "two"'):
        with_covariances(tmp_path, errors, one_one="4 1\n1 16", two_two="25")


@pytest.mark.parametrize(
    ("blocks", "words"),
    [
        ({"one_one": "8 1\n1 17"}, 'an error "stat"'),
        ({"one_one": "8 1\n1 17", "two_two": "5"}, r'gives "two\[0]" the sd 2.24'),
        ({"one_one": "8 1"}, "expected 2 rows of 2 numbers"),
        ({"one_three": "1"}, 'it is of "three"'),
        ({"one_one": "8 1\n2 17", "two_two": "25"}, "must be symmetric"),
    ],
)
def test_refusals_of_covariances(tmp_path, blocks, words):
    with pytest.raises(bh.InputError, match=words):
        with_covariances(tmp_path, **blocks)


def test_the_published_covariances_of_jet_quenching(qhat_folder):
    keys = {"format": "jetscape", "file": "Data_*.dat", "covariance": "Covariance_*.dat"}
    data = DataFiles(Section(qhat_folder / "study.toml", keys), []).data()
    assert np.array_equal(data.cov, block_diag(*map(np.loadtxt, sorted(qhat_folder.glob("Covariance_*")))))


def test_the_manuals_study_of_jet_quenching(qhat_folder, folder, bandhpc):
    manual = (Path(__file__).parents[2] / "docs" / "tables.md").read_text()
    study = re.search(r'```toml\n(\[data]\nformat = "jetscape".*?)```', manual, re.DOTALL)[1]
    for file in qhat_folder.glob("*.dat"):
        (folder / file.name).symlink_to(file)
    (folder / "study.toml").write_text(f"seed = 1\n{study}")
    assert "66 values, with correlated errors" in check(folder / "study.toml")
    assert bandhpc(None, "run", "study.toml").returncode == 0
    draws = bh.load(folder / "study.nc").draws["A+C"]
    assert 0.15 < draws.mean() < 0.4
    assert draws.std() < 0.15
