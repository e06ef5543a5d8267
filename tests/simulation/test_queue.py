"""Calls across ranks and groups of ranks."""

import os
import time

import numpy as np
import pytest
from launch import run_script
from problems import Linear

import bandhpc as bh

HEAD = """
    import os, signal, sys, time
    import numpy as np
    from mpi4py import MPI
    import bandhpc as bh

    world, points = MPI.COMM_WORLD, np.arange(40.0)[:, None]
"""


def script(body):
    return HEAD + "".join(line.removeprefix("    ") + "\n" for line in body.splitlines())


@pytest.mark.mpi
@pytest.mark.parametrize("slow_rank", [0, 1])
def test_no_rank_waits_for_one_that_is_busy(comm, tmp_path, slow_rank):
    """One rank stays in its first call until the last call is done."""
    done = comm.bcast(tmp_path) / "done"

    def simulator(theta):
        patience = time.monotonic() + 30
        while comm.rank == slow_rank and not done.exists() and time.monotonic() < patience:
            time.sleep(0.01)
        time.sleep(0.002)
        if theta[0] == 49:
            done.touch()
        return [theta[0], comm.rank]

    runs = bh.simulate(simulator, np.arange(50.0)[:, None], comm=comm)
    assert runs.outputs[:, 0].tolist() == list(range(50))
    assert (runs.outputs[:, 1] == slow_rank).sum() <= 1
    assert runs.seconds.max() < 30


@pytest.mark.mpi
def test_results_depend_on_neither_ranks_nor_order_of_finishing(comm):
    def noisy(theta, seed):
        time.sleep(np.random.default_rng().uniform(0, 0.01))
        return np.random.default_rng(seed).normal(theta)

    simulator, points = bh.Simulator(noisy, takes_seed=True), np.arange(30.0)[:, None]
    assert (
        bh.simulate(simulator, points, comm=comm).fingerprint()
        == bh.simulate(simulator, points).fingerprint()
    )


@pytest.mark.mpi
@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_collective_function_in_every_place(comm, ranks):
    line = Linear.random(0)

    def collective(theta, group):
        assert group.size == ranks
        return group.reduce(line(theta) * (group.rank == ranks - 1))

    simulator, points = bh.Simulator(collective, ranks=ranks, vectorized=True), bh.design(line.prior, 7)
    assert bh.simulate(simulator, points, comm=comm).outputs == pytest.approx(line(points))
    model, alone = bh.Model(simulator, line.prior), bh.calibrate(line.model(), line.data, seed=1, ess=100)
    result = bh.calibrate(model, line.data, comm=comm, seed=1, ess=100)
    assert np.array_equal(result.theta, alone.theta)
    assert bh.predict(result, model, line.data, comm=comm).mean == pytest.approx(
        alone.predictions.mean, abs=0.05
    )
    expected = bh.Posterior(line.model(), line.data).log_likelihood(points)
    assert bh.Posterior(model, line.data, comm=comm).log_likelihood(points) == pytest.approx(expected)


@pytest.mark.mpi
def test_failure_of_any_member_is_the_calls(comm):
    def collective(theta, group):
        total = group.allreduce(theta)
        if theta[0] > 1 and group.rank == 1:
            raise MemoryError("no room for the lattice")
        return total

    simulator = bh.Simulator(collective, ranks=2)
    runs = bh.simulate(simulator, [[0.5], [2.0], [1.0]], comm=comm)
    assert np.array_equal(runs.outputs[:, 0], [1, np.nan, 2], equal_nan=True)
    assert "no room" in runs.failures[1].log
    with pytest.raises(bh.ModelError, match="no room"):
        bh.calibrate(bh.Model(simulator, Linear.random(0, 1).prior), bh.Data([0], sd=1), comm=comm)
    with pytest.raises(bh.InputError, match="ranks is 99"):
        bh.simulate(bh.Simulator(collective, ranks=99), [[1.0]], comm=comm)


def test_kill_9_repeats_only_the_calls_that_were_running(tmp_path):
    source = script("""
        def simulator(theta, seed):
            with open("started", "a") as log:
                log.write(f"{theta[0]}\\n")
            time.sleep(0.02)
            if theta[0] == int(sys.argv[1]):
                os.kill(os.getpid(), signal.SIGKILL)
            if theta[0] > int(sys.argv[1]) >= 0:  # Open MPI lets the other ranks go on for a second.
                time.sleep(60)
            return [theta[0], seed]

        bh.simulate(bh.Simulator(simulator, takes_seed=True), points, comm=world, output=sys.argv[2])
    """)
    assert run_script(3, source, tmp_path, 10, "runs.h5").returncode
    assert run_script(2, source, tmp_path, 25, "runs.h5").returncode
    assert run_script(5, source, tmp_path, -1, "runs.h5").returncode == 0
    assert 42 <= len((tmp_path / "started").read_text().split()) <= 45
    run_script(1, source, tmp_path, -1, "unbroken.h5")
    assert (
        bh.load_runs(tmp_path / "runs.h5").fingerprint()
        == bh.load_runs(tmp_path / "unbroken.h5").fingerprint()
    )


def test_program_ends_with_the_rank_that_is_killed(tmp_path):
    source = script("""
        body = f"echo $$ > {os.getcwd()}/pid; kill -9 {os.getpid()}; sleep 600"
        bh.simulate(bh.Executable(["sh", "-c", body, "{{a}}"]), [[1.0]], parameters=["a"], output="runs.h5")
    """)
    assert run_script(None, source, tmp_path).returncode == -9
    with pytest.raises(ProcessLookupError):
        for _ in range(200):
            os.kill(int((tmp_path / "pid").read_text()), 0)
            time.sleep(0.05)


def test_member_that_leaves_its_group_stuck_ends_the_job_and_is_not_tried_again(tmp_path):
    source = script("""
        bh.parallel.shutdown.GRACE_SECONDS = 1.0

        def simulator(theta, group):
            if theta[0] == 3 and group.rank == 1:
                raise ValueError("negative pressure")
            return group.allreduce(theta)

        bh.simulate(bh.Simulator(simulator, ranks=2), points, comm=world, output="runs.h5")
    """)
    job = run_script(4, source, tmp_path)
    assert job.returncode
    assert "negative pressure" in job.stderr
    assert run_script(2, source, tmp_path).returncode == 0
    assert list(bh.load_runs(tmp_path / "runs.h5").failures) == [3]


@pytest.mark.parametrize(
    ("ranks", "group"), [(4, 1), (5, 2), (16, 1)], ids=["dealt", "spare rank", "dispatcher"]
)
@pytest.mark.full
def test_several_hosts(tmp_path, ranks, group):
    """MPICH takes each clique of ranks for a host."""
    source = script(f"""
        simulator = bh.Simulator(lambda theta, group: time.sleep(0.01) or group.allreduce(theta), ranks={group})
        assert np.array_equal(bh.simulate(simulator, points, comm=world).outputs, {group} * points)
        try:
            bh.simulate(lambda theta: sys.exit(9) if theta[0] == 20 else theta, points, comm=world)
        except SystemExit as stop:
            assert stop.code == 9
        else:
            raise AssertionError
        assert world.Split_type(MPI.COMM_TYPE_SHARED).size < world.size or MPI.get_vendor()[0] != "MPICH"
    """)
    job = run_script(ranks, source, tmp_path, env={"MPIR_CVAR_NUM_CLIQUES": "2"})
    assert job.returncode == 0, job.stderr


def test_a_dispatcher_that_is_interrupted_leaves_no_message_for_the_next(tmp_path):
    """A message that is never received can reach a later communicator, which MPICH gives the same id."""
    source = script("""
        from bandhpc.parallel import queue
        from bandhpc.parallel.team import open_team

        queue.GROUPS_FOR_A_DISPATCHER = 2
        try:
            with open_team(world) as team:
                if world.rank == 2:  # it fails as the others' requests arrive
                    wait_until, queue.wait_until = queue.wait_until, lambda _: time.sleep(0.2) or sys.exit(9)
                team.farm(abs, 5, label="")
        except SystemExit:
            if world.rank == 2:
                queue.wait_until = wait_until
        with open_team(world) as team:
            assert team.farm(abs, 20, label="") == list(range(20))
    """)
    job = run_script(3, source, tmp_path, env={"MPIR_CVAR_NUM_CLIQUES": "2"})
    assert job.returncode == 0, job.stderr
