"""The choice between a rank a matrix and a group a matrix."""

import numpy as np
import pytest
from scipy import stats

import bandhpc as bh
from bandhpc.solvers.sharing import ranks_a_matrix


def choose(size, ranks, gigabytes, wanted=None, has_petsc=True):
    return ranks_a_matrix(size, ranks, gigabytes * 1e9, wanted=wanted, has_petsc=has_petsc, varies=True)


def test_matrices_are_shared_only_for_memory_or_for_spare_ranks():
    assert choose(6000, 8, 2) == 1
    assert choose(20_000, 8, 2) == 4
    assert choose(8000, 64, 4) == 4
    assert choose(1000, 64, 4) == choose(8000, 64, 4, has_petsc=False) == 1
    assert choose(100, 4, 2, wanted=2) == 2


def test_refusal_names_a_number_of_ranks_that_would_do():
    with pytest.raises(bh.InputError, match="It needs 3 ranks"):
        choose(20_000, 2, 2)
    assert choose(20_000, 3, 2) == 3
    with pytest.raises(bh.InputError, match="conda install -c conda-forge petsc4py"):
        choose(20_000, 3, 2, has_petsc=False)


def test_no_share_outgrows_the_indices_of_scalapack():
    """80,000 rows take 51 GB, which two such ranks could hold."""
    assert choose(80_000, 8, 40) == 4
    assert choose(80_000, 8, 100) == 1
    with pytest.raises(bh.InputError, match="needs 4 ranks or more"):
        choose(80_000, 8, 40, wanted=2)


def test_problem_too_large_is_refused_before_any_matrix_is_built():
    x = np.arange(300_000.0)
    model = bh.Model(lambda theta: theta * x, {"a": stats.norm()}, discrepancy=bh.GPDiscrepancy())
    with pytest.raises(bh.InputError, match="300000 observables takes 720 GB"):
        bh.calibrate(model, bh.Data(x, sd=1, x=x))
