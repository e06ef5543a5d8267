import numpy as np
import pytest
from launch import run_script
from scipy import stats
from scipy.special import expit

import bandhpc as bh
from bandhpc.surmise import NotConvergedError, SurmiseWarning, emulator, set_RNG
from bandhpc.surmise.calibration import calibrator

pytestmark = pytest.mark.filterwarnings("error::bandhpc.surmise.SurmiseWarning")

NORMALS = {"offset": stats.norm(), "slope": stats.norm()}
POINTS = np.array([[0.2, 1.0], [0.5, 0.7], [0.0, 1.2]])


@pytest.fixture(scope="module")
def direct(line):
    return emulator(passthroughfunc=line.f)


def test_the_exact_posterior_evidence_and_predictions(line, cal):
    mean, cov, log_z = line.exact()
    line.require(cal.theta(3000), mean, cov)
    np.testing.assert_allclose(cal.theta(), mean, atol=0.03)
    np.testing.assert_allclose(cal.theta.var(), np.diagonal(cov), rtol=0.25)
    assert abs(cal.result.log_evidence - log_z) < 5 * cal.result.log_evidence_error + 0.01
    expected = stats.multivariate_normal(mean, cov).logpdf(POINTS)[:, None] + log_z
    np.testing.assert_allclose(cal.theta.lpdf(POINTS), expected, atol=0.05)

    design, found = np.array([[1, 2.0], [1, 0.4]]), cal(line.x[[5, 1]])
    line.require(found(3000), design @ mean, design @ cov @ design.T)
    np.testing.assert_allclose(found(), design @ mean, atol=0.04)
    np.testing.assert_allclose(found.var(), np.diagonal(design @ cov @ design.T), rtol=0.25)
    assert cal.predict().empirical_coverage([1e-6, 1.0]).tolist() == [0, 1]


def test_repeated_x_and_a_dense_yvar(line, emu):
    rows = [5, 0, 5, 2]
    y, yvar = line.y[rows] + [0.1, 0, -0.2, 0], 0.09 * 0.8 ** np.abs(np.subtract.outer(range(4), range(4)))
    cal = calibrator(line.x[rows], y[:, None], yvar, line.prior, None, emu, "directbayeswoodbury")
    line.require(cal.info["thetarnd"], *line.exact(line.x[rows], y, yvar)[:2])
    assert np.isnan(cal.result.log_evidence) and "not normalised" in repr(cal)


def test_a_function_of_text_predicts_at_new_x(line, direct, tmp_path):
    x = np.column_stack([line.x.astype(object), list("aabbcc")])
    cal = calibrator(emu=direct, **line.data | {"x": x, "thetaprior": NORMALS})
    mean, cov, log_z = line.exact()
    assert cal.result.parameters == ("offset", "slope") and abs(cal.result.log_evidence - log_z) < 0.15
    new = np.array([[5.0, "z"]], dtype=object)
    line.require(cal.predict(new).rnd(3000), [mean @ [1, 5]], np.array([[[1, 5] @ cov @ [1, 5]]]))

    cal.save_to(tmp_path / "cal")
    with pytest.raises(bh.InputError, match="as emu="):
        calibrator.load_from(tmp_path / "cal").predict()
    np.testing.assert_array_equal(calibrator.load_from(tmp_path / "cal", emu=direct)().mean(), cal().mean())


@pytest.mark.parametrize("method", ["GPy", "GPpy"])
def test_gpy_recovers_the_posterior(line, method):
    pytest.importorskip("GPy")
    table = line.table
    if method == "GPpy":  # with gaps, each output has a process of its own
        table["f"][[0, 5], [3, 8]] = np.nan
        found = emulator(**table, method=method).predict(theta=POINTS)
        np.testing.assert_allclose(found.mean(), line.f(line.x, POINTS), atol=0.01)
    else:
        cal = calibrator(emu=emulator(**table, method=method), **line.data)
        line.require(cal.info["thetarnd"], *line.exact()[:2])


@pytest.mark.parametrize(("method", "key"), [("mlbayes", "clf"), ("mlbayeswoodbury", "clf_method")])
def test_a_classifier_multiplies_the_prior(line, direct, method, key, tmp_path):
    linear_model = pytest.importorskip("sklearn.linear_model")

    def features(theta):
        a, b = theta.T
        return theta if key == "clf" else np.column_stack([a, b, a * a, a * b, b * b])

    theta = np.random.default_rng(0).normal([0.3, 1], 0.4, (300, 2))
    clf = linear_model.LogisticRegression(alpha=0.01).fit(
        features(theta), theta[:, 0] > 0.4 * theta[:, 1] ** 2
    )
    mean, cov, _ = line.exact()
    draws = np.random.default_rng(1).multivariate_normal(mean, cov, 200_000)
    weights = expit(features(draws) @ clf.coef_[0] + clf.intercept_)
    shifted = np.average(draws, axis=0, weights=weights)
    assert shifted[0] - mean[0] > 0.5 * np.sqrt(cov[0, 0])

    with pytest.warns(SurmiseWarning, match="where the classifier puts the edge"):
        cal = calibrator(emu=direct, **line.data, method=method, args={key: clf})
    line.require(cal.info["thetarnd"], shifted, np.cov(draws.T, aweights=weights))
    cal.save_to(tmp_path / "cal")
    with pytest.raises(bh.InputError, match="had a classifier"):
        calibrator.load_from(tmp_path / "cal", emu=direct, thetaprior=line.prior)


def test_the_draws_of_a_run_that_did_not_converge_are_withheld(line, direct):
    with pytest.warns(SurmiseWarning, match="did NOT converge.*max_calls"):
        cal = calibrator(emu=direct, **line.data, args={"max_calls": 100, "warnings": False})
    for use in cal.theta, cal.theta.var, cal.theta.rnd, cal.predict, lambda: cal.info:
        with pytest.raises(NotConvergedError, match="max_calls"):
            use()
    assert not cal.converged and cal.result.theta.size
    with pytest.warns(SurmiseWarning, match="did NOT converge"):
        cal.fit({"allow_unconverged": True})
    assert cal.theta.rnd(3).shape == (3, 2)


def test_the_generator_decides_and_idle_arguments_are_reported(line, direct):
    def draws(seed):
        set_RNG(np.random.default_rng(seed))
        with pytest.warns(SurmiseWarning) as caught:
            cal = calibrator(emu=direct, **line.data, args={"sampler": "PTLMC", "clf_method": 0, "ess": 100})
        sampler, classifier = (str(each.message) for each in caught[:2])
        assert '"sampler" has no effect' in sampler
        assert '"clf_method" has no effect. To apply it, use method="mlbayes"' in classifier
        return cal.theta.rnd(5).tolist()

    assert draws(1) == draws(1) != draws(2)


def test_rows_that_the_emulator_left_out_and_runs_that_the_data_rule_out(line):
    table = line.table
    table["f"][2] = np.nan
    emu = emulator(**table, args={"warnings": False})
    with pytest.warns(SurmiseWarning, match=r"Rows \[2\] of y are left out"):
        cal = calibrator(emu=emu, **line.data | {"y": line.y + 50 * (np.arange(6) == 2)})
    kept = [0, 1, 3, 4, 5]
    mean, cov, _ = line.exact(line.x[kept], line.y[kept])
    line.require(cal.info["thetarnd"], mean, cov)
    assert emu.supplement(3, cal=cal)[0].shape == (3, 2)

    falls = np.einsum("mi,ij,mj->m", line.theta - mean, np.linalg.inv(cov), line.theta - mean) / 2
    emu.remove(cal=cal)
    assert emu.predict().mean().shape[1] == max((falls < 500).sum(), 20) < 32


def test_a_saved_calibration(line, cal, tmp_path):
    cal.save_to(tmp_path / "cal.pkl")
    cal.predict().save_to(tmp_path / "prediction")
    loaded = calibrator.load_from(tmp_path / "cal.pkl")
    assert repr(loaded) == repr(cal)
    np.testing.assert_array_equal(loaded.info["thetarnd"], cal.result.theta)
    np.testing.assert_array_equal(loaded.result.predictions.sd, cal.result.predictions.sd)
    for again in loaded.predict(), calibrator.load_prediction(tmp_path / "prediction"):
        np.testing.assert_array_equal(again.info["rnd"], cal.predict().info["rnd"])
    with pytest.raises(bh.InputError, match="as thetaprior="):
        loaded.theta.lpdf(POINTS)
    whole = calibrator.load_from(tmp_path / "cal.pkl", thetaprior=line.prior)
    np.testing.assert_allclose(whole.theta.lpdf(POINTS), cal.theta.lpdf(POINTS))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_shapes_are_surmises(surmise, line, cal):
    args = {"sampler": "metropolis_hastings", "nSamples": 20, "nBurnSamples": 5, "theta0": POINTS[:1]}
    args |= {"stepType": "normal", "stepParam": 0.1, "verbose": False}
    given = line.data | {"yvar": np.full(6, line.yvar), "emu": surmise.emulator(**line.table), "args": args}

    def shapes(cal):
        theta, predicted = cal.theta, cal.predict(line.x[:4])
        found = [use() for each in (theta, predicted) for use in (each, each.mean, each.var, each.rnd)]
        return [each.shape for each in (*found, theta(7), predicted(7), theta.lpdf(POINTS))]

    for method in "directbayes", "directbayeswoodbury":
        assert shapes(surmise.calibrator(**given, method=method)) == shapes(cal)
    assert shapes(calibrator(**given | {"args": {"ess": 100, "allow_unconverged": True}})) == shapes(cal)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"method": "simulationpost"}, 'bandhpc has "directbayes"'),
        ({"yvar": None}, "expected emu="),
        ({"yvar": np.ones(5)}, r"shape \(6,\) or \(6, 6\)"),
        ({"yvar": [1, 1, -1, 1, 1, 1]}, r"yvar\[2\] is -1"),
        ({"yvar": np.ones((6, 6))}, "not positive definite"),
        ({"y": np.ones(5)}, "each of the 6 rows of x"),
        ({"thetaprior": stats.norm()}, "rnd"),
        ({"thetaprior": {"a": stats.norm()}}, "1 parameters, but the emulator has 2"),
        ({"emu": np.ones(3)}, "emu: expected"),
        ({"method": "mlbayes", "args": {"clf": 3}}, "predict_proba"),
    ],
)
def test_refusals(line, emu, change, message):
    with pytest.raises(bh.InputError, match=message):
        calibrator(**line.data | {"emu": emu} | change)


def test_the_same_bits_on_1_and_3_ranks_in_silence(tmp_path):
    script = """
        import hashlib
        import numpy as np
        from mpi4py import MPI
        from bandhpc.surmise import calibrator, emulator, set_RNG

        comm = MPI.COMM_WORLD
        rng = np.random.default_rng(comm.rank)  # rank 0's must count for all
        set_RNG(rng)

        class prior:
            def rnd(count):
                return rng.uniform(size=(count, 2))

            def lpdf(theta):
                return np.where((np.abs(theta - 0.5) < 0.5).all(axis=1), 0.0, -np.inf)

        x, theta = np.linspace(0, 1, 5)[:, None], np.random.default_rng(7).random((30, 2))
        emu = emulator(x, theta, theta[:, 0] + np.sin(x * theta[:, 1]), comm=comm)
        cal = calibrator(x, 0.5 + np.sin(x / 2), 0.01, prior, {"ess": 100}, emu, comm=comm)
        found = comm.gather(hashlib.sha256(cal.info["thetarnd"].tobytes() + cal().var().tobytes()).hexdigest())
        if comm.rank == 0:
            print(*set(found), cal.predict().mean())  # on one rank alone
    """
    one, three = (run_script(ranks, script, tmp_path) for ranks in (1, 3))
    assert (one.returncode, three.returncode, one.stderr, three.stderr) == (0, 0, "", "")
    assert one.stdout == three.stdout and [each.name for each in tmp_path.iterdir()] == ["script.py"]
