"""Keeps ranks from competing for cores, and results from depending on the number of threads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import scipy.linalg  # noqa: F401 (SciPy has a BLAS of its own, and only a loaded library can be limited)
from threadpoolctl import ThreadpoolController


@contextmanager
def single_threaded() -> Iterator[None]:
    """One BLAS thread, and one OpenMP thread unless the user has set OMP_NUM_THREADS."""
    pools = ThreadpoolController()
    if os.environ.get("OMP_NUM_THREADS"):
        # A BLAS that is built on OpenMP has no count of its own: limiting it would limit the user's code too.
        pools = pools.select(filepath=[each["filepath"] for each in pools.info() if _has_own_threads(each)])
    with pools.limit(limits=1):
        yield


def _has_own_threads(library: dict[str, object]) -> bool:
    on_openmp = library["internal_api"] == "openblas" and library.get("threading_layer") == "openmp"
    return library["user_api"] == "blas" and not on_openmp
