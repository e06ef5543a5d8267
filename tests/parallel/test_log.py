"""Which ranks log where, and changing that during a run."""

import logging
from pathlib import Path

import numpy as np
import pytest

from bandhpc.core.errors import InputError
from bandhpc.parallel.log import configure_logging, logging_as, watch_switch, write_switch
from bandhpc.parallel.team import open_team

logger = logging.getLogger("bandhpc.test")


@pytest.fixture
def folder(tmp_path, monkeypatch, no_launcher):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def messages(text):
    return [line.split(" ", 2)[2] for line in text.splitlines()]


def logs_in(folder):
    return {path.name: messages(path.read_text()) for path in folder.glob("*.log")}


def test_by_default_records_reach_only_the_hosts_logging(folder, caplog, capsys):
    with caplog.at_level(logging.INFO), open_team(None):
        logger.info("hello")
    assert caplog.messages == ["hello"]
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("ranks", "expected"),
    [
        ("off", []),
        ([], []),
        ("ALL", [0, 1, 2, 3, 4, 5]),
        (2, [2]),
        ([4, 1], [1, 4]),
        (np.arange(2), [0, 1]),
        ("0, 2-4", [0, 2, 3, 4]),
    ],
)
def test_only_the_chosen_ranks_make_a_file(folder, capsys, ranks, expected):
    configure_logging(ranks=ranks, file="run.log")
    for rank in range(6):
        with logging_as(rank):
            logger.error("hello")
    assert logs_in(folder) == {f"run.{rank}.log": [f"[rank {rank}] ERROR hello"] for rank in expected}
    assert capsys.readouterr() == ("", "")


def test_a_file_is_opened_late_appended_to_and_stays_put(folder, monkeypatch):
    configure_logging(file=Path("{logs}/r{rank}.log"))
    logger.debug("too fine")
    assert not list(folder.iterdir())
    monkeypatch.chdir(folder.parent)
    for word in ("first", "η/s"):
        with open_team(None):
            logger.info(word)
    assert logs_in(folder / "{logs}") == {"r0.log": ["[rank 0] INFO first", "[rank 0] INFO η/s"]}


def test_settings_change_during_a_run_without_repeating_lines(folder, capsys):
    with open_team(None):
        for ranks, level in [(0, "debug"), (0, "debug"), ("off", "debug"), (0, "info")]:
            configure_logging(ranks=ranks, level=level)
            logger.debug("fine")
    assert messages(capsys.readouterr().err) == ["[rank 0] DEBUG fine"] * 2


def test_off_gives_the_logger_back_as_it_was(folder, caplog):
    caplog.set_level(logging.ERROR, "bandhpc")
    root = logging.getLogger("bandhpc")
    before = (root.level, root.propagate, list(root.handlers))
    configure_logging()
    assert (root.level, root.propagate) == (logging.INFO, False)
    configure_logging(ranks="off")
    assert (root.level, root.propagate, root.handlers) == before


def test_a_call_inside_another_keeps_the_outer_rank(folder, capsys):
    configure_logging(ranks="all")
    with logging_as(3), open_team(None):
        logger.info("inner")
    assert messages(capsys.readouterr().err) == ["[rank 3] INFO inner"]


def test_a_file_that_cannot_be_written_falls_back_to_stderr(folder, capsys):
    (folder / "taken").touch()
    configure_logging(file="taken/run.log")
    logger.info("one")
    logger.info("two")
    notice, first, second = capsys.readouterr().err.splitlines()
    assert "cannot write" in notice and first.endswith("one") and second.endswith("two")


@pytest.mark.parametrize(
    "options",
    [{"ranks": ranks} for ranks in ("some", "", "3-1", -1, True, None, [0, "a"], 1.5)]
    + [{"level": "loud"}, {"level": None}, {"file": 3}, {"file": "."}, {"progress": "x"}, {"switch": 1}],
)
def test_bad_values_are_refused_and_change_nothing(folder, capsys, options):
    configure_logging()
    with pytest.raises(InputError, match="but it must be"):
        configure_logging(**{"ranks": "off", **options})
    logger.info("still on")
    assert "still on" in capsys.readouterr().err


def test_the_environment_applies_until_logging_is_configured(folder, monkeypatch):
    monkeypatch.setenv("BANDHPC_LOG", "all")
    monkeypatch.setenv("BANDHPC_LOG_LEVEL", "debug")
    monkeypatch.setenv("BANDHPC_LOG_FILE", "env.log")
    with logging_as(1):
        logger.debug("from the environment")
    configure_logging(ranks="off")
    with logging_as(1):
        logger.error("overruled")
    assert logs_in(folder) == {"env.1.log": ["[rank 1] DEBUG from the environment"]}


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("BANDHPC_LOG", "yes")
    with pytest.raises(InputError, match="BANDHPC_LOG=yes"), open_team(None):
        pass


def test_the_switch_turns_a_running_job_on_and_off(folder, prompt_switch):
    write_switch("switch", ranks="all", file="stale.log")
    configure_logging(ranks="off", switch="switch")
    with open_team(None) as team:
        team.safe_point()
        logger.error("before")
        write_switch("switch", ranks=np.arange(2), level="debug", file="live.log")
        team.safe_point()
        logger.debug("during")
        write_switch("switch", ranks="off")
        team.safe_point()
        logger.error("after")
    assert logs_in(folder) == {"live.0.log": ["[rank 0] DEBUG during"]}
    assert len(list(folder.iterdir())) == 2


def test_the_switch_is_looked_at_only_now_and_then(folder, monkeypatch, capsys):
    monkeypatch.setattr("bandhpc.parallel.log_switch.LOOK_SECONDS", 600)
    watch_switch("switch")
    with open_team(None) as team:
        team.safe_point()
        write_switch("switch")
        team.allgather(0)
        logger.info("too soon")
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("content", [b"", b"\xff", b"[1]", b'{"ranks": "x", "level": "info", "file": null}'])
def test_a_broken_switch_is_reported_once_and_ignored(folder, prompt_switch, capsys, content):
    configure_logging(switch="switch")
    with open_team(None) as team:
        (folder / "switch").write_bytes(content)
        team.safe_point()
        team.safe_point()
        logger.info("still on")
    warning, last = messages(capsys.readouterr().err)
    assert "Ignoring the log switch" in warning and "still on" in last


def test_a_bad_switch_is_not_written(folder):
    with pytest.raises(InputError, match="level"):
        write_switch("switch", level="loud")
    with pytest.raises(InputError, match="cannot write"):
        write_switch("missing/switch")
    assert not list(folder.iterdir())


@pytest.mark.mpi
def test_halves_of_a_communicator_log_to_separate_files(comm, tmp_path):
    folder = comm.bcast(tmp_path)
    half = comm.Split(comm.rank % 2)
    configure_logging(ranks=0, file=folder / "run.log")
    with open_team(half):
        logger.info("half %d", comm.rank % 2)
    half.Free()
    comm.Barrier()
    assert logs_in(folder) == {
        "run.0.log": ["[rank 0] INFO half 0"],
        "run.0@1.log": ["[rank 0@1] INFO half 1"],
    }
