from launch import run_script


def test_unasked_a_whole_calibration_on_two_ranks_prints_nothing_and_writes_no_file(tmp_path):
    source = """
        import os, sys
        from mpi4py.MPI import COMM_WORLD as comm
        from scipy import stats
        import bandhpc as bh

        written = []

        def watch(event, arguments):  # sees also the files that are removed again, wherever they are
            if event == "os.mkdir" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
                written.append(arguments[0])

        def simulator(theta):
            if theta[0] > 0.9:
                raise ValueError("a failed run, which a log would mention")
            return theta**2

        sys.addaudithook(watch)
        prior, data = {"a": stats.uniform()}, bh.Data([0.3], sd=0.1)
        runs = bh.simulate(simulator, bh.design(prior, 16, seed=1), comm=comm)
        model = bh.Model(bh.emulate(runs, data=data, comm=comm), prior)
        result = bh.calibrate(model, data, comm=comm, seed=1, ess=100)
        assert runs.failures and result.warnings
        assert set(written) <= {os.devnull}, written
    """
    job = run_script(2, source, tmp_path, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert (job.returncode, job.stdout, job.stderr) == (0, "", "")
    assert [path.name for path in tmp_path.iterdir()] == ["script.py"]
