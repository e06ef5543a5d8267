"""MPI inside a program that has started it, and will end it, itself."""

from importlib.util import find_spec

import mpi4py

from bandhpc.parallel.launch import Communicator


def bindings_file() -> str:
    """The compiled part of mpi4py. It is not imported, since that can crash a host of another MPI."""
    spec = find_spec("mpi4py.MPI")
    if spec is None or spec.origin is None:
        raise ImportError("mpi4py has no build for the MPI library that it found.")
    return spec.origin


def host_communicator(fortran_handle: int) -> Communicator:
    """The host's communicator, which stays the host's to free."""
    mpi4py.rc.initialize = mpi4py.rc.finalize = False
    mpi4py.rc.errors = "default"  # or the import would replace the error handler of the host's COMM_WORLD
    from mpi4py import MPI

    return MPI.Comm.f2py(fortran_handle)
