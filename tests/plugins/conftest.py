import sys
from pathlib import Path

import pytest
from launch import run_ranks


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A folder into which pip has installed the separate package."""
    folder, package = tmp_path_factory.mktemp("site"), Path(__file__).parent / "package"
    options = ("--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", folder)
    done = run_ranks(None, sys.executable, "-m", "pip", "install", *options, package)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture
def installed(site, monkeypatch):
    monkeypatch.syspath_prepend(site)
