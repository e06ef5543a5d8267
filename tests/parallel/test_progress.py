"""The bar on a terminal, and lines elsewhere."""

import logging
import os
import pty
import sys
import textwrap
from contextlib import suppress
from types import SimpleNamespace

import pytest
from launch import run_ranks

from bandhpc.parallel.log import configure_logging, logging_as
from bandhpc.parallel.log_handler import ERASE_LINE, WRAP_OFF, WRAP_ON
from bandhpc.parallel.progress import Progress
from bandhpc.parallel.team import open_team

ALONE = SimpleNamespace(size=1)


@pytest.fixture
def work(monkeypatch, no_launcher):
    """Does units of work that each take `seconds` on a pretended clock."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr("bandhpc.parallel.progress.monotonic", lambda: clock.now)

    def do(units, seconds):
        with Progress(ALONE, "sampling", units) as bar:
            for _ in range(units):
                clock.now += seconds
                bar.advance()

    return do


def screen(output):
    """The lines that a terminal shows in the end."""
    return [line.rpartition(ERASE_LINE)[2] for line in output.replace("\r\n", "\n").split("\n")]


def test_a_batch_log_gets_a_line_with_the_time_left_every_ten_seconds(work, capsys):
    configure_logging()
    work(100, seconds=1)
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == 10
    assert lines[0].endswith("INFO sampling: 10% (10/100), 1 min 30 s left")
    assert lines[-2].endswith("10 s left")


def test_a_file_gets_lines_even_at_a_terminal(work, tmp_path, monkeypatch):
    monkeypatch.setattr("bandhpc.parallel.log.stderr_reaches_terminal", lambda: True)
    configure_logging(file=tmp_path / "run.log")
    work(2, seconds=4000)
    assert "50% (1/2), 1 h 6 min left" in (tmp_path / "run.0.log").read_text()


@pytest.mark.parametrize("progress", ["bar", "lines"])
@pytest.mark.parametrize("options", [{"ranks": "off"}, {"ranks": 1}, {"level": "warning"}])
def test_nothing_shows_unless_this_rank_logs_at_info(work, capsys, options, progress):
    configure_logging(progress=progress, **options)
    work(100, seconds=1)
    assert capsys.readouterr().err == ""


def test_short_work_shows_no_bar(work, capsys):
    configure_logging(progress="bar")
    work(20, seconds=0.01)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(("rank", "draws"), [(1, True), (2, False)])
def test_only_the_lowest_logging_rank_draws_and_it_clears_up(work, capsys, rank, draws):
    configure_logging(ranks=[2, 1], progress="bar")
    with logging_as(rank):
        work(4, seconds=20)
        output = capsys.readouterr().err
    assert ("sampling [#####---------------] 25% (1/4), 1 min 0 s left" in output) == draws
    assert screen(output) == [""]


def test_map_shows_its_label_and_log_lines_go_above_the_bar(no_launcher, monkeypatch, capsys):
    monkeypatch.setattr("bandhpc.parallel.progress.FIRST_BAR_SECONDS", 0)
    configure_logging(progress="bar")
    with open_team(None) as team:
        team.map(logging.getLogger("bandhpc.test").info, ["one", "two"], label="fitting")
    output = capsys.readouterr().err
    assert f"two\n{WRAP_OFF}fitting [" in output
    assert [line[20:] for line in screen(output)] == ["[rank 0] INFO one", "[rank 0] INFO two", ""]


JOB = """
    import logging, time
    from bandhpc.parallel.launch import world
    from bandhpc.parallel.log import configure_logging
    from bandhpc.parallel.team import open_team

    def work(item):
        time.sleep(0.12)
        logging.getLogger("bandhpc.test").info("done")

    configure_logging(ranks="all")
    with open_team(world()) as team:
        team.map(work, range(4 * team.size), label="fitting")
"""
COMMAND = (sys.executable, "-c", textwrap.dedent(JOB))
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="finds mpiexec's terminal through /proc")


def run_at_terminal(ranks, *argv):
    reader, terminal = pty.openpty()
    job = run_ranks(ranks, *argv, stderr=terminal, env={"TERM": "xterm"})
    os.close(terminal)
    output = b""
    with suppress(OSError):  # Linux ends a terminal's output with EIO.
        while chunk := os.read(reader, 4096):
            output += chunk
    os.close(reader)
    assert job.returncode == 0, output
    return job.stdout, output.decode()


@pytest.mark.parametrize("ranks", [None, pytest.param(2, marks=needs_proc)])
def test_a_terminal_gets_a_bar_and_is_left_with_whole_lines(ranks):
    _, output = run_at_terminal(ranks, *COMMAND)
    assert "fitting [###" in output and f"left{WRAP_ON}" in output
    assert sorted(line[20:] for line in screen(output)) == [
        "",
        *(f"[rank {rank}] INFO done" for rank in range(ranks or 1) for _ in range(4)),
    ]


def test_a_launcher_that_writes_to_a_pipe_gets_no_bar():
    output = run_ranks(2, *COMMAND).stderr
    assert output.count("done") == 8 and "\x1b" not in output


def test_a_rank_redirected_away_from_the_terminal_gets_no_bar():
    piped, _ = run_at_terminal(1, "sh", "-c", '"$@" 2>&1 | cat', "sh", *COMMAND)
    assert piped.count("done") == 4 and "\x1b" not in piped
