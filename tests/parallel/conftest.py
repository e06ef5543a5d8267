import os

import pytest

from bandhpc.parallel import launch, log_switch
from bandhpc.parallel.log import process_log
from bandhpc.parallel.log_settings import LogSettings


@pytest.fixture(autouse=True)
def unconfigured_log(monkeypatch):
    for name in os.environ:
        if name.startswith("BANDHPC_LOG"):
            monkeypatch.delenv(name)
    yield
    process_log.apply(LogSettings())
    process_log.__init__()


@pytest.fixture
def no_launcher(monkeypatch):
    for name in launch.SIZE_VARIABLES + launch.RANK_VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def prompt_switch(monkeypatch):
    monkeypatch.setattr(log_switch, "LOOK_SECONDS", 0)
    monkeypatch.setattr("bandhpc.parallel.team.CHECK_SECONDS", 0)
