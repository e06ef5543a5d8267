"""Which MPI library mpi4py loads."""


def mpi_library() -> dict[str, str]:
    """For a process that will not use MPI. That is left unstarted, since many a login node cannot start it."""
    import mpi4py

    mpi4py.rc.initialize = False
    from mpi4py import MPI

    vendor, release = MPI.get_vendor()
    return {
        "name": vendor,
        "version": ".".join(map(str, release)),
        "standard": ".".join(map(str, MPI.Get_version())),
    }
