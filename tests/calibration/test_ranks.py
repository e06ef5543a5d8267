"""Whole calibrations on communicators."""

import numpy as np
import pytest
from launch import run_script
from problems import Linear, unit_prior, wave_runs

import bandhpc as bh

LINE = Linear.random(0)


def test_same_bits_on_any_number_of_ranks(tmp_path):
    source = """
        import sys
        import numpy as np
        from scipy import stats
        import bandhpc as bh
        from bandhpc.core.arrays import digest

        comm = None
        if sys.argv[1] != "None":
            from mpi4py.MPI import COMM_WORLD as comm

        def simulate(theta):
            return np.sin(theta @ np.arange(21.0).reshape(3, 7) / 10)

        theta = np.random.default_rng(0).uniform(size=(70, 3))
        data, prior = bh.Data(simulate(theta[0]), sd=0.05), dict.fromkeys("abc", stats.uniform())
        parts = []
        for predictor in (bh.emulate(bh.Runs(theta, simulate(theta)), data=data, comm=comm), simulate):
            result = bh.calibrate(bh.Model(predictor, prior), data, comm=comm, seed=1, ess=200)
            parts += [result.theta, result.log_evidence, result.predictions.draws]
        sys.stdout.write(digest(*parts) + "\\n")
    """
    printed = []
    for ranks in (None, 1, 2, 3, 5):
        job = run_script(ranks, source, tmp_path, ranks)
        assert job.returncode == 0, job.stderr
        printed += job.stdout.split()
    assert len(printed) == 12
    assert len(set(printed)) == 1


@pytest.mark.mpi
def test_halves_calibrate_at_once_and_twice_amid_the_hosts_messages(comm):
    from mpi4py import MPI

    half = comm.Split(comm.rank % 2)
    waiting = half.irecv(source=MPI.ANY_SOURCE, tag=MPI.ANY_TAG)
    for seed in (comm.rank % 2, 5):
        result = bh.calibrate(LINE.model(), LINE.data, comm=half, seed=seed, ess=200)
        assert np.array_equal(result.theta, bh.calibrate(LINE.model(), LINE.data, seed=seed, ess=200).theta)
    half.send("the host's own", (half.rank + 1) % half.size)
    assert waiting.wait() == "the host's own"
    half.Free()


@pytest.mark.mpi
@pytest.mark.parametrize("share", [0.0, 0.3, 0.7, 1.0], ids=["start", "early", "late", "predictions"])
def test_crash_on_one_rank_in_any_phase_is_raised_on_all(comm, share):
    calls, fatal = 0, None

    def function(theta):
        nonlocal calls
        calls += 1
        if fatal is not None and calls > fatal and comm.rank == 1:
            raise OSError("lost the licence server")
        return LINE(theta)

    model = bh.Model(bh.Simulator(function, vectorized=True), LINE.prior, name="line")
    bh.calibrate(model, LINE.data, comm=comm, seed=1, ess=200)
    calls, fatal = 0, int(share * (calls - 1))
    with pytest.raises(bh.ModelError, match=r'rank 1: Model "line" raised OSError.* theta = \[p0='):
        bh.calibrate(model, LINE.data, comm=comm, seed=1, ess=200)


@pytest.mark.mpi
@pytest.mark.parametrize("what", ["data", "prior", "seed", "runs"])
def test_ranks_given_different_input_are_refused(comm, what):
    odd = what if comm.rank == 1 else None
    theta, outputs = wave_runs(12)
    data = bh.Data(outputs[0], sd=2 if odd == "data" else 1)
    prior = LINE.prior if odd == "prior" else unit_prior("p0", "p1")
    with pytest.raises(bh.InputError, match=f"{what} must be the same on every rank"):
        emulator = bh.emulate(bh.Runs(theta, outputs + (odd == "runs")), comm=comm)
        bh.calibrate(bh.Model(emulator, prior), data, comm=comm, seed=1 + (odd == "seed"))


@pytest.mark.mpi
def test_drawn_seed_is_shared_and_one_file_is_written(comm, tmp_path):
    output = comm.bcast(tmp_path) / "run.nc"
    result = bh.calibrate(LINE.model(), LINE.data, comm=comm, ess=200, output=output)
    assert len(set(comm.allgather(result.theta.tobytes()))) == 1
    assert np.array_equal(bh.load(output).theta, result.theta)
    assert list(output.parent.iterdir()) == [output]
