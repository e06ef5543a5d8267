import errno
import logging
import os
import signal
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from launch import run_ranks, run_script
from problems import Linear, unit_prior, wave_runs, waves
from scipy import stats

import bandhpc as bh
from bandhpc.cli.commands.status import describe
from bandhpc.emulation import process
from bandhpc.parallel.team import open_team
from bandhpc.storage import memo

LINE = Linear.random(0)


class Counted:
    """The linear simulator, which asks for a stop once it has made so many calls."""

    def __init__(self, stop_after=np.inf, factor=1.0):
        self.calls, self._stop_after, self._factor = 0, stop_after, factor

    def __call__(self, theta):
        self.calls += len(theta)
        if self.calls > self._stop_after:
            self._stop_after = np.inf
            bh.request_stop()
        return self._factor * LINE(theta)


def run(output, simulator=None, *, several=False, prior=LINE.prior, data=LINE.data, **options):
    model = bh.Model(bh.Simulator(simulator or Counted(), vectorized=True), prior)
    models = [model, bh.Model(LINE.y + 0.1, name="table")] if several else model
    return bh.calibrate(models, data, output=output, **{"seed": 1, "ess": 3000, **options})


def stopped(output, calls, **options):
    with pytest.raises(bh.Stopped):
        run(output, Counted(calls), **options)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def output(tmp_path, monkeypatch):
    monkeypatch.setattr(memo, "WORTH_KEEPING_SECONDS", 0.0)  # as if the simulator were slow
    return tmp_path / "run.nc"


@pytest.mark.parametrize("several", [False, True])
def test_many_stops_give_the_bits_of_an_unbroken_run_and_repeat_little(output, several):
    whole, calls, stops, result = run(None, several=several), 0, 0, None
    while result is None:
        simulator = Counted(1500)
        try:
            result = run(output, simulator, several=several)
        except bh.Stopped:
            stops += 1
        calls += simulator.calls
    assert stops >= 5
    assert result.summary() == whole.summary()
    assert np.array_equal(result.predictions.draws, whole.predictions.draws)
    assert calls < whole.calls + 550 + 100 * stops  # the predictions, and the checks of the stored points
    assert list(output.parent.iterdir()) == [output]


def test_a_drawn_seed_outlives_a_stop_before_the_first_save(output):
    stopped(output, 2000, seed=None)
    assert not output.exists()
    simulator = Counted()
    result = run(output, simulator, seed=None)
    assert simulator.calls < result.calls - 1000
    assert np.array_equal(result.theta, run(None, seed=result.seed).theta)


@pytest.mark.parametrize("calls", [2000, 18_000])
@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"data": bh.Data(LINE.y, sd=1)}, "the data"),
        ({"prior": dict.fromkeys(LINE.prior, stats.norm(0, 2))}, "the prior"),
        ({"prior": dict(reversed(LINE.prior.items()))}, "the order of the parameters"),
        ({"simulator": Counted(factor=1.001)}, "the model's code"),
    ],
)
def test_resuming_another_problem_is_refused_and_changes_no_byte(output, calls, change, words):
    stopped(output, calls)
    before = contents(output.parent)
    with pytest.raises(bh.InputError, match=f"What has changed: {words}"):
        run(output, **change)
    assert contents(output.parent) == before


def test_a_run_that_failed_or_whose_output_was_removed_does_not_block_the_next(output):
    def broken(theta):
        return LINE(theta) * np.where(np.abs(theta[:, :1]) > 3, np.nan, 1.0)

    with pytest.raises(bh.ModelError):
        run(output, broken)
    assert "State: Failed" in describe(output)
    stopped(output, 18_000, data=bh.Data(LINE.y, sd=1))
    output.unlink()
    assert np.array_equal(run(output).theta, run(None).theta)


def test_a_save_that_is_cut_short_gives_way_to_the_one_before(output, monkeypatch, caplog):
    monkeypatch.setenv("BANDHPC_SAVE_SECONDS", "0")
    stopped(output, 28_000, ess=10_000)
    output.write_bytes(output.read_bytes()[:5000])
    simulator = Counted()
    with caplog.at_level(logging.WARNING):
        result = run(output, simulator, ess=10_000)
    assert "resumes from the save before it" in caplog.text
    assert simulator.calls < result.calls - 10_000
    assert np.array_equal(result.theta, run(None, ess=10_000).theta)


def test_a_full_disk_leaves_the_last_save_standing(output, monkeypatch, caplog):
    monkeypatch.setenv("BANDHPC_SAVE_SECONDS", "0")
    stopped(output, 18_000, ess=10_000)
    saved, write = bh.load(output).calls, Path.write_bytes

    def half(path, data):
        write(path, data[: len(data) // 2])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with (
        monkeypatch.context() as full,
        caplog.at_level(logging.WARNING),
        pytest.raises(OSError, match="No space"),
    ):
        full.setattr(Path, "write_bytes", half)
        run(output, ess=10_000)
    assert "The last save stands" in caplog.text
    assert bh.load(output).calls == saved
    assert np.array_equal(run(output, ess=10_000).theta, run(None, ess=10_000).theta)


def test_a_reader_meets_a_whole_file_at_any_moment(output, monkeypatch):
    monkeypatch.setenv("BANDHPC_SAVE_SECONDS", "0")
    held, seen = [], set()

    def watching(theta):
        if output.exists() and output.stat().st_ino not in seen:
            seen.add(output.stat().st_ino)
            held.append((h5py.File(output), bh.load(output).calls))  # with HDF5's own lock, and kept open
        return LINE(theta)

    assert run(output, watching, ess=10_000).converged
    assert len({calls for _, calls in held}) >= 3
    for file, _ in held:
        assert np.isfinite(file["posterior/p0"][()]).all()
        file.close()


def test_status_of_a_stopped_run_and_of_a_finished_one(output):
    stopped(output, 25_000, ess=30_000)
    text = describe(output)
    for words in ("Stopped by a request", "Phase: Round", "R-hat", "Time left in all: about", "Last save"):
        assert words in text
    run(output, ess=30_000)
    assert "finished and converged" in describe(output)
    with pytest.raises(bh.InputError, match="no such output"):
        describe(output.with_name("other.nc"))


def test_an_emulator_fit_resumes(output, monkeypatch):
    runs, climbs, climb = bh.Runs(*wave_runs(40)), [], process._climb
    whole = bh.emulate(runs)

    def counted(*arguments):
        climbs.append(1)
        if len(climbs) == 12:
            bh.request_stop()
            time.sleep(0.01)
        return climb(*arguments)

    monkeypatch.setattr(process, "_climb", counted)
    with pytest.raises(bh.Stopped):
        bh.emulate(runs, output=output)
    assert np.array_equal(bh.emulate(runs, output=output).fit.hyperparameters, whole.fit.hyperparameters)
    in_pieces = len(climbs)
    bh.emulate(runs, output=output)
    bh.emulate(runs)
    assert len(climbs) == 2 * in_pieces
    with pytest.raises(bh.InputError, match="other runs"):
        bh.emulate(bh.Runs(*wave_runs(30)), output=output)


def test_refinement_resumes_without_repeating_a_call(output):
    data, made = bh.Data(waves(np.array([[0.4, 0.6]]))[0], sd=0.05), []

    def simulator(theta):
        made.append(tuple(theta))
        if len(made) in (5, 13):
            bh.request_stop()
        return waves(theta[None])[0]

    def refine(path):
        return bh.refine(simulator, unit_prior("a", "b"), data, budget=30, seed=1, ess=200, output=path)

    for _ in range(2):
        with pytest.raises(bh.Stopped):
            refine(output)
    resumed = refine(output)
    assert len(set(made)) == len(made)
    assert np.array_equal(resumed.theta, refine(None).theta)


def test_signals_are_taken_only_when_asked_for(output):
    def host_handler(*_):
        pytest.fail("the signal reached the host")

    def signalling(theta):
        assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
        if signal.getsignal(signal.SIGUSR1) is not host_handler:
            os.kill(os.getpid(), signal.SIGUSR1)
        return LINE(theta)

    before = signal.signal(signal.SIGUSR1, host_handler)
    try:
        with bh.stop_on(signals=[signal.SIGUSR1]), pytest.raises(bh.Stopped, match="SIGUSR1"):
            run(output, signalling)
        with bh.stop_on(signals=[], seconds=0), pytest.raises(bh.Stopped, match="time limit"):
            run(output)
        assert run(output, signalling).converged
    finally:
        signal.signal(signal.SIGUSR1, before)


@pytest.mark.mpi
@pytest.mark.parametrize(("ranks", "asker"), [(None, 1), (2, 1), (2, 2)])
def test_one_rank_stops_them_all(comm, tmp_path, ranks, asker):
    """With groups of two, rank 2 is idle, and hears of the stop while it waits."""
    output, own = comm.bcast(tmp_path / "run.nc"), Counted()
    model = bh.Model(bh.Simulator(lambda theta, *_: own(theta), vectorized=True, ranks=ranks), LINE.prior)
    options = {"seed": 1, "ess": 10_000, "comm": comm}
    with bh.stop_on(signals=[], seconds=0.1 if comm.rank == asker else None), pytest.raises(bh.Stopped):
        bh.calibrate(model, LINE.data, output=output, **options)
    resumed = bh.calibrate(model, LINE.data, output=output, **options)
    assert np.array_equal(resumed.theta, run(None, ess=10_000).theta)


@pytest.mark.mpi
def test_a_rank_that_hears_of_a_stop_while_it_waits_does_not_strand_its_group(comm):
    def work():
        with open_team(comm) as team, team.in_groups(2):
            with bh.stop_on(signals=[], seconds=0.1 if comm.rank == 1 else None):
                time.sleep(0.4 * (comm.rank == 0))
                team.allgather(None)
            team.map(team.group.share, range(2))

    with pytest.raises(bh.Stopped):
        work()


@pytest.mark.full
def test_random_kills_on_random_ranks():
    script = Path(__file__).parents[2] / "scripts" / "kills.py"
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    job = run_ranks(None, sys.executable, script, 4, env=path, timeout=400)
    assert job.returncode == 0, job.stdout + job.stderr
    assert "'average: identical': 3, 'refine: identical': 1" in job.stdout


def test_a_request_stops_one_call_and_not_the_next():
    result, model = run(None), bh.Model(bh.Simulator(LINE, vectorized=True), LINE.prior)
    bh.request_stop()
    with pytest.raises(bh.Stopped):
        bh.predict(result, model, LINE.data)
    assert bh.predict(result, model, LINE.data).mean.shape == LINE.y.shape


@pytest.mark.full
def test_memory_and_open_files_stay_flat(tmp_path):
    job = run_script(
        None,
        """
        import os, resource, bandhpc as bh
        from scipy import stats

        marks, calls = {}, 0

        def log_likelihood(theta):
            global calls
            calls += len(theta)
            if calls // 500_000 not in marks:
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
                marks[calls // 500_000] = peak, len(os.listdir("/proc/self/fd"))
            return -(theta**2).sum(axis=1)

        # A target that it never meets
        from bandhpc.sampling import verdict
        verdict.MOST_EVIDENCE_ERROR = 1e-9
        prior = dict.fromkeys("abcd", stats.norm())
        result = bh.sample(log_likelihood, prior, seed=0, tiles=1, chains=64, max_calls=4_500_000, output="run.nc")
        print(result.log_likelihood.size, *marks[2], *marks[8])
        """,
        tmp_path,
        env={"BANDHPC_SAVE_SECONDS": "0"},
    )
    draws, early_kb, early_files, late_kb, late_files = map(int, job.stdout.split())
    assert draws <= 2**16
    assert late_kb - early_kb < 60_000  # every draw of those calls would take 100 MB
    assert late_files <= early_files + 1
