"""An error on any rank is raised on all of them."""

import signal
import time
import traceback

import numpy as np
import pytest

from bandhpc.core.errors import InputError, ModelError
from bandhpc.parallel.failure import describe, shared_error
from bandhpc.parallel.team import open_team


class UsersError(Exception):
    pass


class TwoPartError(ArithmeticError):
    def __init__(self, first, second):
        super().__init__(f"{first} {second}")


class UnprintableError(Exception):
    def __str__(self):
        raise TypeError


def stop_at_safe_point(team):
    deadline = time.monotonic() + 5
    while time.monotonic() < deadline:
        team.safe_point()
        time.sleep(1e-3)
    return "never stopped"


@pytest.mark.parametrize(
    ("error", "kind", "text"),
    [
        (InputError("bad y"), InputError, "bad y"),
        (ModelError("bad theta"), ModelError, "bad theta"),
        (KeyError("a"), KeyError, "a"),
        (FileNotFoundError(2, "No such file", "y.csv"), FileNotFoundError, "y.csv"),
        (np.linalg.LinAlgError("singular"), np.linalg.LinAlgError, "singular"),
        (KeyboardInterrupt(), KeyboardInterrupt, "KeyboardInterrupt"),
        (UsersError("mine"), UsersError, "mine"),
        (TwoPartError("a", "b"), ArithmeticError, "a b"),
        (UnicodeDecodeError("utf-8", b"\xff", 0, 1, "bad byte"), UnicodeError, "bad byte"),
        (StopIteration(), Exception, "StopIteration"),
    ],
)
@pytest.mark.parametrize("rank", [0, 1])
def test_every_rank_gets_the_nearest_type_with_the_message_and_rank(error, kind, text, rank):
    shared = shared_error([None, describe(error)], rank, error if rank == 1 else None)
    assert type(shared) is kind
    assert "rank 1: " in str(shared) and text in str(shared)


def test_an_exit_keeps_its_code():
    assert shared_error([None, describe(SystemExit(3))], 0, None).code == 3


def test_an_unprintable_error_is_still_described():
    assert describe(UnprintableError()).message == "UnprintableError"


@pytest.mark.mpi
@pytest.mark.parametrize("meanwhile", [lambda team: None, lambda team: team.allgather(1), stop_at_safe_point])
@pytest.mark.parametrize("kind", [InputError, ModelError, KeyboardInterrupt, SystemExit])
@pytest.mark.parametrize("culprit", [0, 1])
def test_an_error_reaches_ranks_wherever_they_are(comm, culprit, kind, meanwhile):
    outcome = None
    with pytest.raises(kind) as caught, open_team(comm) as team:
        if team.rank == culprit:
            raise kind("broken")
        outcome = meanwhile(team)
    assert str(caught.value) == f"rank {culprit}: broken"
    assert outcome is None


@pytest.mark.mpi
def test_map_stops_between_items(comm):
    done = []

    def work(item):
        if item == 1:
            raise ValueError("item 1")
        time.sleep(0.01)
        done.append(item)

    with pytest.raises(ValueError, match="rank 1: item 1"), open_team(comm) as team:
        team.map(work, range(500 * comm.size))
    assert len(done) < 250


@pytest.mark.mpi
def test_the_lowest_failing_rank_wins(comm):
    with pytest.raises(OSError, match=r"^rank 0: late"), open_team(comm) as team:
        if team.rank > 0:
            raise ValueError("early")
        time.sleep(0.05)
        raise OSError("late")


@pytest.mark.mpi
@pytest.mark.parametrize(("kind", "text"), [(InputError, "same"), (ModelError, "rank 0: same")])
def test_a_common_error_names_a_rank_only_for_a_model(comm, kind, text):
    with pytest.raises(kind) as caught, open_team(comm):
        raise kind("same")
    assert str(caught.value) == text


@pytest.mark.mpi
def test_nested_teams_name_the_rank_once(comm):
    with pytest.raises(ModelError) as caught, open_team(comm), open_team(comm) as inner:
        if inner.rank == 1:
            raise ModelError("deep")
    assert str(caught.value) == "rank 1: deep"


@pytest.mark.mpi
def test_the_failing_rank_keeps_its_cause_and_the_others_see_its_traceback(comm):
    cause = ZeroDivisionError("inside the model")

    def crashing_model():
        raise ModelError("crashed") from cause

    with pytest.raises(ModelError) as caught, open_team(comm) as team:
        team.on_root(crashing_model)
    printed = "".join(traceback.format_exception(caught.value))
    assert "in crashing_model" in printed and "inside the model" in printed
    assert (caught.value.__cause__ is cause) == (comm.rank == 0)


@pytest.mark.mpi
def test_a_value_that_cannot_be_sent_fails_everywhere(comm):
    with pytest.raises(TypeError, match="rank 1: cannot pickle"), open_team(comm) as team:
        team.allgather((item for item in ()) if team.rank == 1 else 0)


@pytest.mark.mpi
def test_a_caught_error_is_raised_again(comm):
    with pytest.raises(ZeroDivisionError), open_team(comm) as team, pytest.raises(ZeroDivisionError):
        team.on_root(lambda: 1 / 0)


@pytest.mark.mpi
def test_a_rank_that_leaves_early_is_an_error_and_no_hang(comm):
    with pytest.raises(RuntimeError, match=r"out of step: \[1\]"), open_team(comm) as team:
        if team.rank != 1:
            team.allgather(0)


@pytest.mark.mpi
@pytest.mark.parametrize("wait", [lambda team: None, lambda team: team.allgather(0)])
def test_an_interrupt_of_a_waiting_rank_stops_the_working_ones(comm, wait):
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    outcome = None
    with pytest.raises(KeyboardInterrupt, match="rank 1"), open_team(comm) as team:
        if team.rank == 1:
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            wait(team)
        else:
            outcome = stop_at_safe_point(team)
    signal.signal(signal.SIGALRM, previous)
    assert outcome is None
