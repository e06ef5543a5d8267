"""A study reads the same problem from arrays, bare numbers and turned tables as from its clean files."""

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bandhpc as bh
from bandhpc.cli.study.inputs import read_inputs
from bandhpc.cli.study.study_file import read_study

RANDOM = np.random.default_rng(0)
RUNS = [f"r{number}" for number in range(5)]
THETA = pd.DataFrame(RANDOM.uniform(size=(5, 2)), index=RUNS, columns=["a", "b"])
OUTPUTS = pd.DataFrame(RANDOM.uniform(size=(5, 3)), index=RUNS, columns=["u", "v", "w"])
Y, COV = np.array([1.5, 2, 3]), np.array([[4, 1, 0], [1, 9, -2], [0, -2, 1.0]])
PRIOR = "prior = { a = { normal = { mean = 0, sd = 1 } }, b = { normal = { mean = 0, sd = 1 } } }"
DATA, TABLES = 'file = "data.csv"', 'design = "theta.csv"\noutputs = "outputs.csv"'


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arrays")
    mixed = OUTPUTS.iloc[[3, 0, 4, 1, 2], [2, 0, 1]]
    for name, table in {
        "data": pd.DataFrame({"mean": Y, "sd": [2, 3, 1]}, index=OUTPUTS.columns),
        "theta": THETA,
        "outputs": OUTPUTS,
        "mixed": mixed,
        "theta_t": THETA.T[::-1],
        "outputs_t": mixed.T,
        "upper": mixed.rename(columns=str.upper, index=str.upper),
        "twins": OUTPUTS.assign(V=0.5).rename(columns={"u": "U"}),
        "theta_counted": THETA.reset_index(drop=True).assign(run=[1, 2, 3, 4, 5]),
        "outputs_counted": mixed.set_axis(["004", "1.0", "5", "2", "3"]),
    }.items():
        table.to_csv(folder / f"{name}.csv", index=name != "theta_counted")
    OUTPUTS.T.to_csv(folder / "outputs_headless.csv", header=False)
    np.savetxt(folder / "theta.txt", THETA, header="made on Monday")
    np.savetxt(folder / "data.txt", np.column_stack([[2, 3, 1], Y]))
    np.savetxt(folder / "cov.txt", COV)
    np.savetxt(folder / "percent.txt", 100 * COV / np.outer([2, 3, 1], [2, 3, 1]))
    np.save(folder / "y.npy", Y)
    np.save(folder / "wide.npy", OUTPUTS.assign(z=0))
    np.savez(folder / "data.npz", mean=Y, names=["u", "v", "w"], cov=COV)
    arrays = {
        "theta": THETA,
        "outputs": OUTPUTS,
        "theta_t": THETA.T,
        "outputs_t": OUTPUTS.T,
        "mixed_sd": mixed / 10,
    }
    arrays |= {"swapped": THETA[["b", "a"]], "wide": OUTPUTS.assign(z=0).iloc[:, ::-1], "names": list("zwvu")}
    np.savez(folder / "runs.npz", **arrays, square=THETA[:2], two=OUTPUTS[:2])
    np.savez(folder / "named.npz", theta=THETA[["b", "a"]], names=["b", "a"], notes=["new", "old"])
    with h5py.File(folder / "named.h5", "w") as file:
        file["theta"], file["names"] = THETA[["b", "a"]].T, ["b", "a"]
    np.savetxt(folder / "remarked.txt", THETA[["b", "a"]], header="b a\nmade on Monday")
    for theirs, ours, lost, rows in (("02", "2", "2", slice(3)), ("10", "10", "3", slice(3, None))):
        THETA[rows].to_csv(folder / f"d_{theirs}.csv", index=False)
        OUTPUTS[rows].to_csv(folder / f"o_{ours}.csv", index=False)
        OUTPUTS[rows].to_csv(folder / f"lost_{lost}.csv", index=False)
    for batch, rows in enumerate((slice(3), slice(3, None))):
        with h5py.File(folder / f"batch-{batch}.h5", "w") as file:
            file.create_dataset("in/theta", data=THETA[rows][["b", "a"]]).attrs["columns"] = ["b", "a"]
            file.create_dataset("out", data=OUTPUTS[rows].T).attrs["rows"] = ["u", "v", "w"]

    def read(model=TABLES, data=DATA):
        prior = PRIOR * ("prediction" not in model)
        (folder / "study.toml").write_text(f"[data]\n{data}\n[[model]]\n{prior}\n{model}\n")
        return read_inputs(read_study(folder / "study.toml"))

    return read


def tables(design, outputs, more=""):
    return f'design = "{design}"\noutputs = "{outputs}"\n{more}'


@pytest.mark.parametrize(
    "model",
    [
        tables("theta_t.csv", "mixed.csv"),
        tables("theta.csv", "outputs_t.csv"),
        tables("theta.csv", "upper.csv"),
        tables("theta.csv", "twins.csv"),
        tables("theta_counted.csv", "outputs_counted.csv"),
        tables("theta.txt", "outputs_headless.csv"),
        tables("runs.npz:theta", "runs.npz:outputs"),
        tables("runs.npz:theta_t", "runs.npz:outputs_t", 'runs_in = "columns"'),
        tables("runs.npz:theta_t", "outputs.csv", 'runs_in.design = "columns"'),
        tables(
            "runs.npz:swapped", "runs.npz:wide", 'parameters = ["b", "a"]\nobservables = "runs.npz:names"'
        ),
        tables("batch-*.h5:/in/theta", "batch-*.h5:out"),
        tables("named.npz:theta", "outputs.csv"),
        tables("named.h5:theta", "outputs.csv"),
        tables("remarked.txt", "outputs.csv"),
        tables("d_*.csv", "o_*.csv"),
    ],
)
def test_the_same_runs(read, model):
    runs = read(model).models[0].source.runs
    assert (runs.parameters, runs.observables) == (("a", "b"), ("u", "v", "w"))
    assert_array_equal(runs.theta, THETA)
    assert_array_equal(runs.outputs, OUTPUTS)


def test_batches_whose_numbers_differ_are_not_paired(read):
    with pytest.raises(bh.InputError, match=r"one file for .*d_10.csv"):
        read(tables("d_*.csv", "lost_*.csv"))


def test_a_change_of_letter_case_is_said(read, caplog):
    read(tables("theta.csv", "twins.csv"))
    assert 'twins.csv: "U" taken as "u"' in caplog.text


def test_errors_without_names_lie_as_the_outputs_do(read):
    runs = read(tables("theta.csv", "mixed.csv", 'outputs_sd = "runs.npz:mixed_sd"')).models[0].source.runs
    assert_array_equal(runs.sd, OUTPUTS / 10)


def test_the_designs_labels_turn_outputs_where_the_data_have_no_names(read):
    runs = (
        read(tables("theta.csv", "outputs_t.csv"), 'file = "y.npy"\ncovariance = "cov.txt"')
        .models[0]
        .source.runs
    )
    assert_array_equal(runs.outputs, OUTPUTS[["w", "u", "v"]])


def test_a_square_table_without_names_must_say_where_its_runs_are(read):
    with pytest.raises(bh.InputError, match=r"square.*runs_in.design"):
        read(tables("runs.npz:square", "runs.npz:two"))
    for way, expected in (("rows", THETA[:2]), ("columns", THETA[:2].T)):
        inputs = read(tables("runs.npz:square", "runs.npz:two", f'runs_in.design = "{way}"'))
        assert_array_equal(inputs.models[0].source.runs.theta, expected)


@pytest.mark.parametrize(
    "data",
    [
        'file = "data.npz"\ncovariance = "data.npz:cov"',
        'file = "y.npy"\nnames = ["u", "v", "w"]\ncovariance = "cov.txt"',
        'file = "data.txt"\ncolumns = ["sd", "mean"]\nnames = "data.npz:names"\ncorrelation = "percent.txt"',
        'file = "data.csv"\ncolumns = ["mean", "old"]\nignore = ["old"]\ncovariance = "cov.txt"',
    ],
)
def test_the_same_data(read, data):
    found = read(data=data).data
    assert (found.names, found.y.tolist()) == (("u", "v", "w"), Y.tolist())
    assert_allclose(found.cov, COV)


def test_a_prediction_and_its_discrepancy_as_arrays(read):
    (model,) = read('prediction = "y.npy"\ndiscrepancy.cov = "data.npz:cov"').models
    assert_array_equal(model.source, Y)
    assert_array_equal(model.discrepancy.options["cov"], COV)


@pytest.mark.parametrize(
    ("model", "data", "words"),
    [
        (
            tables("runs.npz:theta_t", "outputs.csv"),
            DATA,
            'expected 2 numbers a run.*runs_in.design = "columns"',
        ),
        (tables("theta.csv", "wide.npy"), DATA, "found 4. Name its columns with observables"),
        (tables("theta.csv", "runs.npz:two"), DATA, "expected 5 rows"),
        (f'{TABLES}\noutputs_sd = "wide.npy"', DATA, r"expected the shape \(5, 3\)"),
        (f'{TABLES}\nobservables = ["v", "u", "q"]', DATA, '"v" is name 1 there, but 2 in'),
        (f'{TABLES}\nparameters = ["a"]', DATA, "parameters: found 1 names, but .* needs 2"),
        (f'{TABLES}\nruns_in.output = "rows"', DATA, 'Did you mean "outputs"'),
        (TABLES, f'{DATA}\ncolumns = ["sd", "mean"]', '"sd" is name 1 there, but 2 in'),
        (TABLES, 'file = "data.txt"', "found no names.*columns = "),
        (TABLES, f'{DATA}\ncovariance = "runs.npz:square"', "expected 3 rows"),
        (TABLES, 'file = "y.npy"\ncorrelation = "cov.txt"', "expected errors in .* to correlate"),
        (TABLES, f'{DATA}\ncovariance = "cov.txt"\ncorrelation = "cov.txt"', "found both"),
    ],
)
def test_refusals(read, model, data, words):
    with pytest.raises(bh.InputError, match=words):
        read(model, data)
