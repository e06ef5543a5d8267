"""A study on four hosts that share only a file system and a switch."""

import os
import sys
import time
from collections import Counter

import numpy as np
import pytest
from hosts import four_nodes, why_impossible
from launch import run_ranks
from problems import waves

import bandhpc as bh

pytestmark = pytest.mark.full

RUNS = 40
RUN_STUDY = (sys.executable, "-m", "bandhpc", "run", "study.toml")
STUDY = f"""
seed = 1
ess = 20000

[data]
file = "data.csv"

[[model]]
prior.a = {{ uniform = {{ min = 0, max = 1 }} }}
prior.b = {{ uniform = {{ min = 0, max = 1 }} }}
runs = {RUNS}
"""
MODEL = """
import socket, time
from pathlib import Path
import numpy as np

FOLDER = Path(__file__).parent

def waves(theta):
    x = np.linspace(0, 1, 4)
    return np.sin(2 * theta[0] + 3 * x) + theta[1] ** 2 * x

def alone(theta):
    with open(FOLDER / "calls", "a") as calls:
        print(socket.gethostname(), file=calls)
    while (FOLDER / "hold").exists() and len((FOLDER / "calls").read_text().split()) > 20:
        time.sleep(0.05)
    return waves(theta)

def in_pairs(theta, comm):
    return comm.bcast(alone(theta) if comm.rank else None, root=1)
"""


def write_study(folder, keys):
    (folder / "study.toml").write_text(STUDY + keys)
    (folder / "model.py").write_text(MODEL)
    rows = (f"{value},0.05\n" for value in waves(np.array([[0.4, 0.6]]), 4)[0])
    (folder / "data.csv").write_text("mean,sd\n" + "".join(rows))


def calls_in(folder):
    return (folder / "calls").read_text().split() if (folder / "calls").exists() else []


def bits_in(folder):
    result = bh.load(folder / "study.nc")
    arrays = (bh.load_runs(folder / "study.runs.h5").outputs, result.theta, result.predictions.draws)
    return [each.tobytes() for each in arrays], result.log_evidence, result.calls


def wait_for(condition, job, folder):
    deadline = time.monotonic() + 120
    while not condition():
        assert job.poll() is None and time.monotonic() < deadline, (folder / "job.log").read_text()
        time.sleep(0.01)


@pytest.fixture(scope="module")
def one_host(tmp_path_factory):
    if reason := why_impossible():
        pytest.skip(reason)
    folder = tmp_path_factory.mktemp("one_host")
    write_study(folder, 'simulator = "model.py:alone"')
    job = run_ranks(2, *RUN_STUDY, cwd=folder)
    assert job.returncode == 0, job.stderr
    return bits_in(folder)


def test_four_hosts_over_tcp_give_the_bits_of_one(one_host, tmp_path):
    write_study(tmp_path, 'simulator = "model.py:alone"')
    (tmp_path / "hold").touch()
    with four_nodes(tmp_path) as cluster:
        names = {node.name for node in cluster.nodes}
        job = cluster.start([2, 2, 2, 2], *RUN_STUDY, cwd=tmp_path, env={})
        wait_for(lambda: len(calls_in(tmp_path)) > 20, job, tmp_path)
        for node in cluster.nodes:
            assert len(node.tcp_peers() & names) >= 2
            assert node.processes().count(os.path.realpath(sys.executable)) == 2
        (tmp_path / "hold").unlink()
        assert job.wait(120) == 0, (tmp_path / "job.log").read_text()

        # Three quarters of the draws were made on other hosts, and did not come by way of mpiexec.
        foreign = 0.75 * bh.load(tmp_path / "study.nc").theta.nbytes
        assert min(node.bytes_received() for node in cluster.nodes) > foreign > cluster.login.bytes_received()
    assert Counter(calls_in(tmp_path)) == dict.fromkeys(names, RUNS // 4)
    assert bits_in(tmp_path) == one_host


def test_a_killed_host_ends_the_job_and_it_resumes(one_host, tmp_path):
    """Five ranks make two pairs that span hosts, and one is left to dispatch their calls."""
    write_study(tmp_path, 'simulator = "model.py:in_pairs"\nranks = 2')
    ranks, env = [1, 1, 1, 2], {"BANDHPC_SAVE_SECONDS": "0"}

    def kill_when(condition, victim):
        with four_nodes(tmp_path) as cluster:
            job = cluster.start(ranks, *RUN_STUDY, cwd=tmp_path, env=env)
            wait_for(condition, job, tmp_path)
            cluster.nodes.pop(victim).kill()
            assert job.wait(30) != 0
            deadline = time.monotonic() + 10
            while left := [each for node in cluster.nodes for each in node.processes()]:
                assert time.monotonic() < deadline, left
                time.sleep(0.05)

    (tmp_path / "hold").touch()
    kill_when(lambda: len(calls_in(tmp_path)) == 22, victim=2)
    assert "rank 4 dispatches" in (tmp_path / "job.log").read_text()
    assert len(bh.load_runs(tmp_path / "study.runs.h5")) == 20
    (tmp_path / "hold").unlink()

    kill_when((tmp_path / "study.nc.resume" / "previous.nc").exists, victim=0)  # the host that writes
    saved = bh.load(tmp_path / "study.nc")
    assert not saved.settings["finished"]

    with four_nodes(tmp_path) as cluster:
        job = cluster.start(ranks, *RUN_STUDY, cwd=tmp_path, env=env)
        assert job.wait(120) == 0, (tmp_path / "job.log").read_text()
    assert f"from {saved.calls} calls" in (tmp_path / "job.log").read_text()
    assert len(calls_in(tmp_path)) == RUNS + 2  # Only the two that were under way are made again.
    assert bits_in(tmp_path) == one_host
