import numpy as np
import pytest
from problems import Linear, unit_prior, wave_runs
from scipy import stats

import bandhpc as bh

LINE = Linear.random(0)


def ishigami(theta):
    a, b, c = theta.T
    return np.column_stack([1e6 + np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2, 0 * a])


def indices(**options):
    model = bh.Model(
        bh.Simulator(ishigami, vectorized=True), dict.fromkeys("abc", stats.uniform(-np.pi, 2 * np.pi))
    )
    return bh.sensitivity(model, bh.Data([0, 0], sd=1), **options)


def test_sobol_indices_of_the_ishigami_function():
    first, second, joint = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.01 * np.pi**8 * 8 / 225
    found, variance = indices(points=2**14), first + second + joint
    for values, errors, exact in (
        (found.first, found.first_error, [first, second, 0]),
        (found.total, found.total_error, [first + joint, second, joint]),
    ):
        assert np.all(np.abs(values[:, 0] - np.array(exact) / variance) < 6 * errors[:, 0])
        assert errors.max() < 0.02
        assert not values[:, 1].any()


def test_map_of_a_gaussian_posterior():
    found = bh.find_map(LINE.model(), LINE.data, starts=4)
    assert list(found.theta.values()) == pytest.approx(LINE.exact()[0], abs=1e-5)
    assert found.log_likelihood == pytest.approx(
        bh.Posterior(LINE.model(), LINE.data).log_likelihood(found.ends[0])[0]
    )
    assert found.found_by == 4


def test_map_is_in_theta_and_finds_the_higher_mode_a_bound_and_a_far_tail():
    prior = {
        "skewed": stats.gamma(3),
        "mirrored": stats.norm(0.3, 1),
        "bounded": stats.uniform(),
        "far": stats.norm(),
    }
    model = bh.Model(lambda theta: [theta[1] ** 2, theta[2], theta[3]], prior)
    found = bh.find_map(model, bh.Data([1, 2, 10], sd=[0.01, 0.5, 0.1]), starts=8)
    assert list(found.theta.values()) == pytest.approx([2, 1, 1, 10 / 1.01], abs=2e-3)


def test_tension_names_the_group_that_does_not_fit():
    y, groups = np.array([0.1, -0.2, 0.0, 2.0, -2.0]), ["calm"] * 3 + ["wild"] * 2
    cov = 0.1 * (np.eye(5) + 0.5)
    data, model = (
        bh.Data(y, cov=cov, groups=groups),
        bh.Model(np.zeros(5), discrepancy=bh.Discrepancy(sd=0.2)),
    )
    found, cov = bh.tension(bh.calibrate(model, data), model, data), cov + 0.04 * np.eye(5)
    for each, rows in (
        (found.groups["calm"], slice(3)),
        (found.groups["wild"], slice(3, 5)),
        (found.whole, slice(5)),
    ):
        square = y[rows] @ np.linalg.solve(cov[rows, rows], y[rows])
        assert (each.chi_squared, each.p_value) == pytest.approx((square, stats.chi2.sf(square, each.size)))
        assert 2 * stats.norm.sf(each.sigmas) == pytest.approx(each.p_value, rel=1e-6)
    assert found.pulls == pytest.approx(y / np.sqrt(np.diag(cov)))


def test_tension_and_information_of_a_linear_fit():
    result, (mean, cov, _) = bh.calibrate(LINE.model(), LINE.data, seed=0, ess=4000), LINE.exact()
    residual, precision = LINE.y - LINE(mean), np.linalg.inv(LINE.cov)
    expected = residual @ precision @ residual + np.trace(LINE.matrix.T @ precision @ LINE.matrix @ cov)
    assert bh.tension(result, LINE.model(), LINE.data, draws=1000).whole.chi_squared == pytest.approx(
        expected, abs=0.4
    )
    nats = (np.diag(cov) + mean**2 - 1 - np.log(np.diag(cov))) / 2
    assert list(result.information.values()) == pytest.approx(nats / np.log(2), abs=0.08)


def test_a_parameter_that_the_data_ignore_gains_no_information(tmp_path):
    bh.sample(lambda theta: -50 * theta[:, 0], unit_prior("a", "b"), seed=0, output=tmp_path / "run.nc")
    found = bh.load(tmp_path / "run.nc").information
    assert found["a"] == pytest.approx((np.log(50) - 1) / np.log(2), abs=0.15)
    assert found["b"] < 0.02


def close(tests, **options):
    runs = bh.Runs(*wave_runs(100), parameters=["a", "b"])
    return bh.closure(runs, unit_prior("b", "a"), bh.Data(np.zeros(8), sd=0.1), tests=tests, **options)


def test_closure_ranks_are_uniform():
    found = close(24)
    assert found.converged.all()
    assert np.array_equal(found.truths, wave_runs(100)[0][found.runs, ::-1])
    assert stats.kstest(found.ranks.ravel(), "uniform").pvalue > 1e-3
    assert found.sds.mean() < 0.15
    assert "24 closure tests" in found.summary()


def test_closure_holds_out_only_runs_within_the_prior():
    prior = {"a": stats.uniform(0, 0.2), "b": stats.uniform()}
    assert (
        bh.closure(bh.Runs(*wave_runs(50)), prior, bh.Data(np.zeros(8), sd=0.1), tests=3).truths[:, 0].max()
        < 0.2
    )


@pytest.mark.mpi
def test_checks_do_not_depend_on_the_ranks(comm):
    assert np.array_equal(close(3, comm=comm).ranks, close(3).ranks)
    assert np.array_equal(indices(comm=comm).total, indices().total)
    shared, alone = (bh.find_map(LINE.model(), LINE.data, starts=4, comm=each) for each in (comm, None))
    assert np.array_equal(shared.ends, alone.ends)
