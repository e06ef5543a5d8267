"""The host's process is left as it was."""

import shutil
from pathlib import Path

import bandhpc

STOPS_AFTER_A_FACTORISATION = """
import sys
import numpy

def cov(theta, x):
    if "petsc4py.PETSc" in sys.modules:
        raise RuntimeError("PETSc has been used")
    return numpy.eye(4) + 1
"""


def test_signals_traps_locale_streams_and_error_handler_are_unchanged(played):
    for records in played.by_rank:
        before, after = records["process"]
        assert after == before


def test_messages_in_flight_are_left_for_the_host(played):
    assert [records["message in flight"] for records in played.by_rank] == [41, 40]


def test_only_a_study_logs(played):
    assert played.stdout == ""
    logged, _, later = played.stderr.partition("after the study\n")
    assert logged
    assert later.replace("after the study\n", "") == ""


def test_nothing_leaks(played):
    assert (played["communicators in use"], played["communicators left"]) == (1, 0)
    for records in played.by_rank:
        assert records["files left"] == 0
        assert records["bytes left"] < 300_000  # the rounds held 4 MB


def test_petsc_loads_and_lets_the_host_end(play, petsc, tmp_path):
    examples = Path(bandhpc.__file__).parent / "examples" / "hosts"
    shutil.copy(examples / "line.csv", tmp_path)
    (tmp_path / "error.py").write_text(STOPS_AFTER_A_FACTORISATION)
    study = (examples / "line.toml").read_text()
    (tmp_path / "matrix.toml").write_text(f'matrix_ranks = 2\n{study}discrepancy.cov = "error.py:cov"\n')
    assert "PETSc has been used" in play(tmp_path, "shared_matrix")["shared matrix"]["message"]
