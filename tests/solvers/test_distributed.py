"""Matrices that a group of ranks shares."""

import pytest
from launch import run_script

pytestmark = pytest.mark.usefixtures("petsc")

HEAD = """
        import signal, sys
        import numpy as np
        from mpi4py.MPI import COMM_WORLD as world
        from scipy import stats
        import bandhpc as bh

        def kernel(x, other):
            return np.exp(-np.abs(np.subtract.outer(x, other)) / 0.2)
"""


def check(ranks, body, tmp_path, **options):
    job = run_script(ranks, HEAD + body, tmp_path, timeout=300, **options)
    assert job.returncode == 0, job.stderr


@pytest.mark.parametrize("ranks", [1, 2, 3, 4, 6])
def test_equals_the_dense_formula_and_builds_only_its_own_blocks(tmp_path, ranks):
    body = """
        from bandhpc.core.terms import Parts
        from bandhpc.parallel.team import open_team
        from bandhpc.solvers.structured import Solver

        for size in (7, 301, 1031):
            x, built = np.linspace(0, 1, size), []

            def block(points, rows, columns):
                built.append(len(rows) * len(columns))
                return (1 + points[0]) * kernel(x[rows], x[columns])

            residuals = np.random.default_rng(size).standard_normal((2, size))
            solver = Solver(size)
            solver.distributed = True
            with open_team(world) as team, team.in_groups(world.size):
                found = solver.log_density(residuals, Parts(1 + x, (block,), (x[None],)), np.eye(2))
            for point in range(2):
                cov = (1 + point) * kernel(x, x) + np.diag(1 + x) + np.outer(x, x)
                misfit = residuals[point] @ np.linalg.solve(cov, residuals[point])
                assert abs(found[point] + (misfit + np.linalg.slogdet(2 * np.pi * cov)[1]) / 2) < 1e-9
        assert sum(built) / 2 < 1.1 * size**2 / world.size
    """
    check(ranks, body, tmp_path)


def test_a_shared_error_that_dwarfs_the_rest(tmp_path):
    """C = s^2 I + 1 1', and the residual is 1 plus s times a vector that is orthogonal to it."""
    body = """
        from bandhpc.core.covariance import Dense
        from bandhpc.core.terms import Parts
        from bandhpc.parallel.team import open_team
        from bandhpc.solvers.structured import Solver

        size, sd, solver = 10, 2.0**-30, Solver(10)
        solver.distributed = True
        parts = Parts.of(Dense(sd**2 * np.eye(size))) + Parts(columns=(np.ones((1, size)),))
        with open_team(world) as team, team.in_groups(world.size):
            found = solver.log_density(1 + sd * (-1.0) ** np.arange(size)[None], parts, np.eye(1))
        log_determinant = 2 * (size - 1) * np.log(sd) + np.log(size)
        assert abs(found[0] + (1 + size + log_determinant + size * np.log(2 * np.pi)) / 2) < 1e-5
    """
    check(2, body, tmp_path)


def test_other_ranks_never_load_petsc_and_bad_covariances_name_theta(tmp_path):
    body = """
        half, x, handler = world.Split(world.rank < 2), np.linspace(0, 1, 300), signal.getsignal(signal.SIGINT)

        def function(theta):
            def cov(rows, columns):
                entries = kernel(x[rows], x[columns])
                if theta[0] > 2:
                    entries[np.add.outer(rows, columns) == 597] = {3: 9.0, 4: np.nan}[theta[0]]
                return entries

            return bh.Gaussian(theta * x, cov=cov)

        model, data = bh.Model(function, {"a": stats.norm()}), bh.Data(x, sd=0.1)
        if world.rank < 2:
            shared = bh.Posterior(model, data, comm=half, matrix_ranks=2)
            for theta, words in ((3.0, "not positive definite"), (4.0, "NaN")):
                try:
                    shared.log_likelihood([theta])
                except bh.ModelError as error:
                    assert f"a={theta}" in str(error) and words in str(error), error
                else:
                    raise AssertionError
            assert abs(shared.log_likelihood([0.5]) - bh.Posterior(model, data).log_likelihood([0.5])) < 1e-9
        world.Barrier()
        assert ("petsc4py" in sys.modules) == (world.rank < 2)
        assert signal.getsignal(signal.SIGINT) is handler
    """
    check(3, body, tmp_path)


def test_calibration_on_two_groups_of_two_agrees_with_the_closed_form(tmp_path):
    body = """
        x = np.linspace(0, 1, 11)
        cov = kernel(x, x) + 0.01 * np.eye(11)
        y = np.random.default_rng(0).multivariate_normal(2 * x, cov)
        variance = 1 / (1 + x @ np.linalg.solve(cov, x))
        mean = variance * x @ np.linalg.solve(cov, y)
        evidence = stats.multivariate_normal(cov=cov + np.outer(x, x)).logpdf(y)

        model = bh.Model(lambda theta: bh.Gaussian(theta * x, cov=lambda i, j: kernel(x[i], x[j])), {"a": stats.norm()})
        result = bh.calibrate(model, bh.Data(y, sd=0.1), comm=world, seed=1, ess=400, matrix_ranks=2, output="run.nc")
        assert result.converged and result.settings["matrix_ranks"] == 2
        assert abs(result.theta.mean() - mean) < 5 * np.sqrt(variance / result.ess["a"])
        assert abs(result.theta.var() / variance - 1) < 0.25
        assert abs(result.log_evidence - evidence) < 5 * result.log_evidence_error + 1e-3
        again = bh.calibrate(model, bh.Data(y, sd=0.1), comm=world, ess=400, output="run.nc")
        assert np.array_equal(again.theta, result.theta)
    """
    check(4, body, tmp_path)


def test_lack_of_memory_shares_the_matrix_unasked(tmp_path):
    body = """
        x = np.linspace(0, 1, 2500)
        model = bh.Model(lambda theta: theta * x, {"a": stats.norm()}, discrepancy=bh.GPDiscrepancy(length=0.2))
        shared, alone = (bh.Posterior(model, bh.Data(x, sd=0.1, x=x), comm=comm) for comm in (world, None))
        assert abs(shared.log_likelihood([0.5, 0.3]) - alone.log_likelihood([0.5, 0.3])) < 1e-8
        assert (shared.matrix_ranks, alone.matrix_ranks) == (2, 1)
    """
    check(2, body, tmp_path, env={"BANDHPC_HOST_GB": "0.6"})
