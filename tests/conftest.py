import os
from importlib.util import find_spec
from pathlib import Path

import pytest

SIMS = Path(os.environ.get("BANDHPC_DATA", "")) / "sims"


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips", action="store_true", help="fail a test that is skipped for want of software"
    )


def pytest_collection_modifyitems(config, items):
    def left_out(item):
        if not config.getoption("--no-skips"):
            return item.get_closest_marker("full") and "full" not in config.getoption("markexpr")
        return (
            "sims_folder" in item.fixturenames and not SIMS.is_dir()
        )  # the real tables are in no environment

    config.hook.pytest_deselected(items=list(filter(left_out, items)))
    items[:] = [item for item in items if not left_out(item)]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"skipped in the full environment: {report.longrepr}"
    return report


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
def qhat_folder(sims_folder):
    """JETSCAPE's jet-quenching example, beside those tables."""
    if not (folder := sims_folder.with_name("qhat")).is_dir():
        pytest.skip("needs input/Example of JETSCAPE/STAT in $BANDHPC_DATA/qhat")
    return folder


@pytest.fixture(scope="session")
def sims_folder():
    """The JETSCAPE Pb+Pb tables."""
    if not SIMS.is_dir():
        pytest.skip(
            "needs the JETSCAPE tables in $BANDHPC_DATA/sims; docs/performance.md says where to get them"
        )
    return SIMS
