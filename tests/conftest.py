import os
from importlib.util import find_spec
from pathlib import Path

import pytest


@pytest.fixture
def comm():
    """A private copy of the world. Only tests marked `mpi` may ask for it."""
    from mpi4py import MPI

    if MPI.COMM_WORLD.size < 2:
        pytest.skip("needs at least 2 ranks")
    copy = MPI.COMM_WORLD.Dup()
    yield copy
    copy.Free()


@pytest.fixture
def petsc():
    """Looked for and not imported, since importing it on some ranks alone would hang."""
    if find_spec("petsc4py") is None:
        pytest.skip("needs petsc4py: scripts/test-full builds an environment with it")


@pytest.fixture(scope="session")
def sims_folder():
    """The JETSCAPE Pb+Pb tables."""
    folder = Path(os.environ.get("BANDHPC_DATA", "")) / "sims"
    if not (folder / "PbPb2760_design").is_file():
        pytest.skip(
            "needs the JETSCAPE tables in $BANDHPC_DATA/sims; docs/performance.md says where to get them"
        )
    return folder
