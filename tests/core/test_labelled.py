import numpy as np
import pandas as pd
import pytest
import xarray as xr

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
