"""Thread pools inside and after a team."""

import ctypes

import pytest
from launch import run_script
from threadpoolctl import threadpool_info, threadpool_limits

from bandhpc.parallel.team import open_team


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_blas_has_one_thread_inside_and_its_own_again_after_an_error():
    with threadpool_limits(2):
        with pytest.raises(KeyError), open_team(None):
            inside = blas_threads()
            raise KeyError
        assert (inside, blas_threads()) == ({1}, {2})


def test_scipys_blas_is_limited_even_when_imported_later(tmp_path):
    source = """
        from threadpoolctl import threadpool_info
        from bandhpc.parallel.team import open_team

        with open_team(None):
            import scipy.linalg
            print({pool["num_threads"] for pool in threadpool_info()})
    """
    assert run_script(None, source, tmp_path, env={"OPENBLAS_NUM_THREADS": "2"}).stdout == "{1}\n"


@pytest.mark.parametrize(("variable", "expected"), [("", 1), ("4", 4)])
def test_openmp_has_one_thread_unless_the_user_chose(monkeypatch, variable, expected):
    try:
        openmp = ctypes.CDLL("libgomp.so.1")
    except OSError:
        pytest.skip("needs GNU OpenMP")
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    with threadpool_limits(4, user_api="openmp"):
        with open_team(None):
            assert openmp.omp_get_max_threads() == expected
        assert openmp.omp_get_max_threads() == 4
