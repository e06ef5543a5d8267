"""Keeps ranks from competing for cores, and results from depending on the number of threads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import scipy.linalg  # noqa: F401 (SciPy has a BLAS of its own, and only a loaded library can be limited)
from threadpoolctl import threadpool_limits


@contextmanager
def single_threaded() -> Iterator[None]:
    """One BLAS thread, and one OpenMP thread unless the user has set OMP_NUM_THREADS."""
    with threadpool_limits(limits=1, user_api="blas" if os.environ.get("OMP_NUM_THREADS") else None):
        yield
