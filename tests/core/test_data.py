import numpy as np
import pytest

import bandhpc as bh

NAMES = ["a", "v22[0 5]"]


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1, np.nan], {"sd": 1}, r'y\[1\] \("v22\[0 5\]"\) is nan'),
        (np.ma.array([1.0, 2.0], mask=[0, 1]), {"sd": 1}, r"y\[1\].* is nan"),
        ([1, 2], {"sd": [1, -1e-6]}, r'sd\[1\] \("v22\[0 5\]"\) is -1e-06'),
        ([1, 2], {"sd": [1, 2, 3]}, r"shape \(2,\), but found \(3,\)"),
        ([1, 2], {}, "exactly one of"),
        ([1, 2], {"sd": 1, "cov": np.eye(2)}, "exactly one of"),
        ([1, 2], {"cov": [1, 1]}, "use sd="),
        ([1, 2], {"cov": [[1, 0.5], [0.2, 1]]}, r"cov\[0, 1\].* must be symmetric"),
        ([1, 2], {"cov": [[1e-18, 5e-19], [2e-19, 1e-18]]}, "must be symmetric"),
        ([1, 2], {"cov": [[1, 2], [2, 1]]}, r'not positive definite: row 1 \("v22'),
        ([1, 2], {"cov": [[0.1, 0.3], [0.3, 0.9]]}, "not positive definite"),
        ([1, 2], {"sd": 1, "x": [1, 2, 3]}, "x: expected 2 rows"),
        ([1, 2j], {"sd": 1}, "complex"),
    ],
)
def test_bad_data_are_refused_with_the_entry(y, options, message):
    with pytest.raises(bh.InputError, match=message):
        bh.Data(y, names=NAMES, **options)


def test_data_keep_their_own_copy():
    y = np.array([1.0, 2.0])
    data = bh.Data(y, sd=0.5)
    y[0] = 7
    assert data.y.tolist() == [1, 2]
    assert data.cov.tolist() == [[0.25, 0], [0, 0.25]]


def test_a_covariance_of_some_values_keeps_its_correlations():
    """It has as many entries as a diagonal one."""
    cov = np.pad([[4.0, 1.0], [1.0, 9.0]], (0, 2))
    data = bh.Data(np.zeros(4), cov=cov, errors={"stat": bh.Statistical(1.0)})
    assert np.array_equal(data.cov, cov + np.eye(4))
