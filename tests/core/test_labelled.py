import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import bandhpc as bh

COV = pd.DataFrame([[4, 1], [1, 9]], index=["b", "a"], columns=["b", "a"])


@pytest.mark.parametrize("kind", [lambda table: table, xr.DataArray])
def test_labels_name_and_order_the_data(kind):
    y, x = pd.Series({"a": 1, "b": 2}), pd.Series({"b": 20, "a": 10})
    data = bh.Data(kind(y), cov=kind(COV), x=kind(x))
    assert (data.names, data.x.tolist(), data.cov.tolist()) == (("a", "b"), [10, 20], [[9, 1], [1, 4]])
    assert bh.Data(kind(y), sd=kind(x)).sd.tolist() == [10, 20]
    assert bh.Data(kind(y), sd=kind(pd.Series([3, 4]))).sd.tolist() == [3, 4]
    with pytest.raises(bh.InputError, match='"a": found in the labels to match, but not in sd'):
        bh.Data(kind(y), sd=kind(pd.Series({"b": 1, "c": 1})))


@pytest.mark.parametrize("kind", [lambda table: table, xr.DataArray])
def test_runs_are_matched_by_their_labels(kind):
    theta, outputs = pd.DataFrame({"q": [1, 2, 3]}), pd.DataFrame({"u": [10, 20, 30], "v": [1, 2, 3]})
    runs = bh.Runs(kind(theta), kind(outputs.iloc[[2, 0, 1]]), sd=kind(outputs.iloc[::-1, ::-1] / 10))
    assert (runs.parameters, runs.observables) == (("q",), ("u", "v"))
    assert np.array_equal(runs.outputs, outputs)
    assert np.array_equal(runs.sd, outputs / 10)


@pytest.mark.parametrize("kind", [lambda table: table, xr.DataArray])
@pytest.mark.parametrize("seed", range(8))
def test_the_names_given_pick_columns_in_any_order_and_either_way_up(kind, seed):
    random = np.random.default_rng(seed)
    theta, outputs = (
        pd.DataFrame(random.uniform(size=(3, 3)), columns=list(names)) for names in ("abc", "uvw")
    )

    def scrambled(table):
        table = table.assign(unused=0.0).sample(frac=1, axis=1, random_state=random)
        return kind(table.T if random.integers(2) else table)

    shuffled = [outputs.iloc[random.permutation(3)] for _ in range(2)]
    runs = bh.Runs(
        scrambled(theta),
        scrambled(shuffled[0]),
        sd=scrambled(shuffled[1] / 10),
        parameters=["a", "b", "c"],
        observables=["u", "v", "w"],
    )
    for found, expected in ((runs.theta, theta), (runs.outputs, outputs), (runs.sd, outputs / 10)):
        assert np.array_equal(found, expected)


def test_names_may_replace_labels_but_never_swap_them():
    theta = pd.DataFrame({"b": [1, 2], "A": [3, 4]})
    assert bh.Runs(theta, [5, 6], parameters=["p", "q"]).theta.tolist() == [[1, 3], [2, 4]]
    with pytest.raises(bh.InputError, match='"a" is name 1 there, but 2 in theta'):
        bh.Runs(theta, [5, 6], parameters=["a", "b"])
    with pytest.raises(bh.InputError, match=r'Did you mean "A"\? Letter case counts'):
        bh.Runs(theta.assign(c=0), [5, 6], parameters=["a", "b"])


def test_datasets_named_axes_and_pandas_own_missing_value():
    theta = xr.Dataset({"a": ("run", [1, 2]), "b": ("run", [3, 4])})
    runs = bh.Runs(theta, xr.DataArray([[5, 6], [7, 8]], dims=["bin", "run"]))
    assert (runs.parameters, runs.theta.tolist()) == (("a", "b"), [[1, 3], [2, 4]])
    assert runs.outputs.tolist() == [[5, 7], [6, 8]]
    outputs = pd.DataFrame({"u": [1, None], "v": [2.5, 3]}).convert_dtypes()
    assert np.array_equal(bh.Runs(theta, outputs).outputs, [[1, 2.5], [np.nan, 3]], equal_nan=True)


def test_a_covariance_may_have_more_observables_than_the_data():
    assert bh.Data(pd.Series({"a": 1}), cov=COV).cov.tolist() == [[9]]


@pytest.mark.parametrize("kind", [lambda table: table, xr.DataArray])
@pytest.mark.parametrize("y", [[1, 2], pd.Series({"b": 2, "a": 1})])
def test_the_names_given_order_everything_that_has_labels(kind, y):
    sd, groups = pd.Series({"b": 2, "a": 1}), pd.Series({"b": "late", "a": "early"})
    errors = {"stat": bh.Statistical(kind(sd))}
    data = bh.Data(y, names=["a", "b"], cov=kind(COV), x=kind(sd), groups=kind(groups), errors=errors)
    assert (data.y.tolist(), data.x.tolist(), data.groups) == ([1, 2], [1, 2], ("early", "late"))
    assert data.cov.tolist() == [[10, 1], [1, 8]]
    model = bh.Model([0, 0], {}, discrepancy=bh.Discrepancy(cov=kind(COV)))
    expected = stats.multivariate_normal(cov=[[19, 2], [2, 12]]).logpdf([1, 2])
    assert bh.Posterior(model, data).log_likelihood(np.zeros((1, 0))) == pytest.approx([expected])


def test_sources_of_error_follow_the_labels_of_y():
    errors = {"stat": bh.Statistical(pd.Series({7: 2, 5: 1}))}
    assert bh.Data(pd.Series({5: 0, 7: 0}), errors=errors).sd.tolist() == [1, 2]
