"""A team's collectives, and what it leaves behind."""

import time
from contextlib import nullcontext

import numpy as np
import pytest
from launch import run_script

from bandhpc.core.errors import InputError, ModelError
from bandhpc.parallel.team import open_team


def test_a_process_alone_is_a_team_of_one():
    with open_team(None) as team:
        assert (team.rank, team.size) == (0, 1)
        assert team.allgather("a") == ["a"]
        assert team.map(abs, iter([-1, -2]), label="signs") == [1, 2]
        assert team.on_root(lambda: 7) == 7


def test_a_process_alone_gets_copies_as_ranks_do():
    array = np.zeros(3)
    with open_team(None) as team:
        team.allgather(array)[0][:] = 1
    assert not array.any()


def test_a_process_alone_keeps_its_own_exception():
    error = ModelError("bad theta")
    with pytest.raises(ModelError) as caught, open_team(None):
        raise error
    assert caught.value is error


def test_a_process_alone_never_imports_mpi_and_prints_nothing(tmp_path):
    source = """
        import logging, sys
        from bandhpc.parallel.launch import refuse_split_launch
        from bandhpc.parallel.launch import Communicator
        from bandhpc.parallel.team import open_team

        def call(comm: Communicator | None):
            refuse_split_launch(comm)
            with open_team(comm) as team:
                team.map(abs, [1], label="work")
                logging.getLogger("bandhpc.test").error("unasked")

        call(None)
        assert "mpi4py.MPI" not in sys.modules
    """
    job = run_script(None, source, tmp_path, env={"PMI_SIZE": "2"})
    assert (job.returncode, job.stdout, job.stderr) == (0, "", "")


@pytest.mark.parametrize("wrong", [0, "world", object()])
def test_what_is_no_communicator_is_refused(wrong):
    with pytest.raises(InputError, match=f"intracommunicator.*type {type(wrong).__name__}"), open_team(wrong):
        pass


@pytest.mark.mpi
def test_null_freed_and_inter_communicators_are_refused(comm):
    from mpi4py import MPI

    freed = comm.Dup()
    freed.Free()
    side = comm.Split(min(comm.rank, 1))
    inter = side.Create_intercomm(0, comm, 1 if comm.rank == 0 else 0)
    for wrong, found in [(MPI.COMM_NULL, "COMM_NULL"), (freed, "freed"), (inter, "an intercommunicator")]:
        with pytest.raises(InputError, match=found), open_team(wrong):
            pass
    inter.Free()
    side.Free()


@pytest.mark.mpi
@pytest.mark.parametrize("most_bytes", [2**30, 100_001], ids=["at once", "in pieces"])
def test_allgather_orders_values_of_any_size_by_rank(comm, monkeypatch, most_bytes):
    monkeypatch.setattr("bandhpc.parallel.link.MOST_BYTES", most_bytes)
    with open_team(comm) as team:
        arrays = team.allgather(np.full(300_000 * team.rank, float(team.rank)))
    assert [(array.size, array.sum()) for array in arrays] == [
        (300_000 * rank, 300_000 * rank**2) for rank in range(comm.size)
    ]
    assert all(array.flags.writeable and array.flags.aligned for array in arrays)


@pytest.mark.mpi
@pytest.mark.parametrize("count", [0, 1, 7])
def test_map_deals_items_in_turn_and_returns_them_in_order(comm, count):
    with open_team(comm) as team:
        results = team.map(lambda item: (item, comm.rank), range(count))
    assert results == [(item, item % comm.size) for item in range(count)]


@pytest.mark.mpi
def test_on_root_runs_only_there(comm):
    calls = []
    with open_team(comm) as team:
        assert team.on_root(lambda: calls.append(1) or comm.rank) == 0
    assert len(calls) == (comm.rank == 0)


@pytest.mark.mpi
def test_require_same_names_the_key_and_the_rank(comm):
    last = comm.size - 1
    with pytest.raises(InputError) as caught, open_team(comm) as team:
        team.require_same({"data": "abc", "seed": 1})
        team.require_same({"data": "abc", "seed": 2 if team.rank == last else 1})
    assert (
        str(caught.value) == f"seed must be the same on every rank, but rank 0 has 1 and rank {last} has 2."
    )


@pytest.mark.mpi
def test_require_same_sees_a_key_that_rank_0_lacks(comm):
    with pytest.raises(InputError, match=r"^ess must"), open_team(comm) as team:
        team.require_same({"ess": 5} if team.rank else {})


@pytest.mark.mpi
def test_halves_work_and_fail_apart_without_the_world(comm, monkeypatch):
    half = comm.Split(comm.rank % 2)
    monkeypatch.delattr("mpi4py.MPI.COMM_WORLD")
    if comm.rank % 2:
        with pytest.raises(KeyError), open_team(half) as team:
            team.on_root(lambda: {}["missing"])
    else:
        with open_team(half) as team:
            assert team.allgather(comm.rank) == list(range(0, comm.size, 2))
    half.Free()


@pytest.mark.mpi
def test_the_hosts_messages_and_settings_are_left_alone(comm):
    from mpi4py import MPI

    comm.Set_errhandler(MPI.ERRORS_ARE_FATAL)
    sent = comm.isend("host", (comm.rank + 1) % comm.size)
    with pytest.raises(ZeroDivisionError), open_team(comm) as team:
        team.map(lambda item: 1 / item, [1, 0])
    assert comm.recv() == "host"
    sent.wait()
    assert not comm.Iprobe()
    assert comm.Get_errhandler() == MPI.ERRORS_ARE_FATAL


@pytest.mark.mpi
def test_thousands_of_teams_leak_no_communicator_or_notice(comm, monkeypatch):
    monkeypatch.setattr("bandhpc.parallel.team.single_threaded", nullcontext)  # for speed
    for turn in range(2100):  # MPICH has 2048 communicators, and reuses their ids.
        with pytest.raises(OSError, match="full"), open_team(comm) as team:
            if team.rank == turn % team.size:
                raise OSError("full")
    for _ in range(2100):
        with open_team(comm) as team:
            team.safe_point()


@pytest.mark.mpi
def test_a_waiting_rank_leaves_its_core_to_others(comm):
    with open_team(comm) as team:
        before = time.thread_time()
        team.on_root(lambda: time.sleep(0.6))
        assert time.thread_time() - before < 0.3
