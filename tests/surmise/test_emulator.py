import pickle

import numpy as np
import pytest
from scipy import stats

import bandhpc as bh
from bandhpc.surmise import SurmiseWarning
from bandhpc.surmise.emulation import emulator

pytestmark = pytest.mark.filterwarnings("error::bandhpc.surmise.SurmiseWarning")

X = np.array([[time, kind] for kind in ("a", "b") for time in (0.1, 0.3, 0.7)], dtype=object)
THETA = stats.qmc.Sobol(2, rng=1).random(32)
NEW = np.array([[0.3, 0.6], [0.5, 0.2], [0.8, 0.7], [0.4, 0.4]])
LATER = {"autofit": False}


def curve(x, theta):
    time = x[:, :1].astype(float)
    return (
        np.where(x[:, 1:] == "a", np.sin(2 * time * theta[:, 0]), 1 + time * theta[:, 0]) + theta[:, 1] * time
    )


F = curve(X, THETA)


@pytest.fixture(scope="module")
def fitted():
    return emulator(X, THETA, F)


def test_predicts_any_rows_of_x_in_any_order(fitted):
    rows = [4, 0, 4, 2]
    wanted = X[rows]
    wanted[3, 0] = 0.1 * 7  # differs in the last bit
    whole, part = fitted(theta=NEW), fitted.predict(wanted, NEW)
    np.testing.assert_allclose(part(), curve(wanted, NEW), atol=3e-3)
    np.testing.assert_allclose(part.covx(), whole.covx()[:, rows][:, :, rows])
    np.testing.assert_allclose(fitted.predict(X[1], NEW[2]).mean(), whole.mean()[1:2, 2:3])
    np.testing.assert_allclose(fitted.predict().mean(), F, atol=3e-3)


@pytest.mark.parametrize("method", ["PCGP", "indGP", "GPy"])
def test_the_parts_of_a_prediction_agree_and_are_saved(method, tmp_path):
    if method == "GPy":
        pytest.importorskip("GPy")
    emu = emulator(X, THETA, F + np.random.default_rng(0).normal(0, 0.01, F.shape), method)
    found = emu.predict(X[::-1], NEW)
    assert method != "indGP" or np.count_nonzero(emu.predictor.fit.basis) == 6
    halves = found.covxhalf().transpose(1, 0, 2)
    np.testing.assert_allclose(halves @ halves.mT, found.covx(), atol=1e-12)
    np.testing.assert_allclose(np.diagonal(found.covx(), axis1=1, axis2=2), found.var().T)
    assert (np.abs(found.mean() - curve(X[::-1], NEW)) < 4 * np.sqrt(found.var())).all()
    assert found.var().max() < 0.05**2

    twice = emu.predict(X[[2, 2]], NEW).covx()
    np.testing.assert_allclose(twice[:, 0, 1], twice[:, 0, 0], rtol=1e-8)

    moved = emu.predict(X[::-1], NEW + np.array([1e-3, 0]))
    rise, slope = (moved.covxhalf() - found.covxhalf()) / 1e-3, found.covxhalf_gradtheta()[..., 0]
    np.testing.assert_allclose(slope, rise, atol=0.05 * np.abs(rise).max())

    outputs = curve(X[::-1], NEW[:1])[:, 0]
    laws = map(stats.multivariate_normal, found.mean().T, found.covx() + 0.01 * np.eye(6), strict=True)
    np.testing.assert_allclose(found.lpdf(outputs, {"addvar": 0.01}), [[law.logpdf(outputs)] for law in laws])

    emu.save_to(tmp_path / "emu.pkl")
    found.save_to(tmp_path / "prediction")
    loaded = emulator.load_from(tmp_path / "emu.pkl").predict(X[::-1], NEW)
    for again in loaded, emulator.load_prediction(tmp_path / "prediction"):
        np.testing.assert_array_equal(again.mean(), found.mean())
        np.testing.assert_array_equal(again.covx(), found.covx())


def test_gradients_of_a_line(line, emu):
    found = emu.predict(theta=NEW, args={"return_grad": True})
    design = np.column_stack([np.ones(6), line.x])
    np.testing.assert_allclose(found.mean_gradtheta(), np.tile(design[:, None], (1, 4, 1)), atol=0.01)
    _, gradient = found.lpdf(line.y, {"addvar": 1.0})
    np.testing.assert_allclose(gradient, (line.y - NEW @ design.T) @ design, atol=0.03)


@pytest.mark.filterwarnings("ignore::bandhpc.surmise.SurmiseWarning", "ignore::UserWarning")
@pytest.mark.parametrize("method", ["PCGP", "PCGPwM", "PCGPwImpute", "PCSK", "indGP", None])
def test_shapes_are_surmises(surmise, line, method):
    given = {"passthroughfunc": line.f} if method is None else line.table | {"method": method}
    args = {"simsd": np.full((6, 32), 0.01), "numpcs": 2} if method == "PCSK" else {}
    ours, theirs = (
        make(**given, args=args).predict(line.x, NEW, args={"return_grad": True})
        for make in (emulator, surmise.emulator)
    )
    np.testing.assert_allclose(ours.mean(), theirs.mean(), atol=0.1)
    names = ["var", "covx", "covxhalf"]
    names += [] if method in ("PCGP", "indGP", None) else ["mean_gradtheta", "covxhalf_gradtheta"]
    for name in names:
        one, other = (list(getattr(each, name)().shape) for each in (ours, theirs))
        if name.startswith("covxhalf"):  # each has its own number of columns
            one[2] = other[2]
        assert one == other, name
    if method == "PCGPwM":
        one, other = (each.lpdf(line.y[:, None], {"addvar": 1.0}) for each in (ours, theirs))
        assert [each.shape for each in one] == [each.shape for each in other]
        np.testing.assert_allclose(one[0] + 3 * np.log(2 * np.pi), other[0], atol=0.1)


def test_monte_carlo_errors_reach_the_fit_and_follow_updates():
    sd = np.tile(np.where(np.arange(32) % 2, 0.3, 1e-3), (6, 1))
    noisy = np.random.default_rng(0).normal(F, sd)
    emu = emulator(
        X, THETA[:24], noisy[:, :24], "PCSK", args={"simsd": sd[:, :24], "numpcs": 3}, options=LATER
    )
    with pytest.raises(bh.InputError, match="give those of f too"):
        emu.update(theta=THETA[24:], f=noisy[:, 24:])
    emu.update(theta=THETA[24:28], f=noisy[:, 24:28], args={"simsd": sd[:, 24:28]})
    emu.update(theta=THETA[28:], f=noisy[:, 28:], args={"simsd": sd})
    emu.fit({"warnings": False})
    direct = bh.emulate(bh.Runs(THETA, noisy.T, sd=sd.T), components=3)
    np.testing.assert_array_equal(emu.predict(X, NEW).mean(), direct.predict(NEW).mean.T)


def test_gaps_by_the_options():
    gappy = F.copy()
    gappy[1, 2:], gappy[2:5, 0], gappy[0, 5] = np.nan, np.nan, np.inf
    with pytest.warns(SurmiseWarning) as caught:
        emu = emulator(X, THETA, gappy, "PCGPwM", options={"thetaRmNan": "most"})
    said = " ".join(str(each.message) for each in caught)
    assert all(each in said for each in ("1 infinite", "gaps: run 0 ", "rows [1] of x"))
    assert caught[0].filename == __file__
    expected = curve(X, NEW)
    expected[1] = np.nan
    np.testing.assert_allclose(emu.predict(X, NEW).mean(), expected, atol=0.02)
    assert np.isnan(emu.predict(X, NEW).covx()[:, :, 1]).all()


def test_a_table_that_grew_and_shrank_fits_as_one_given_whole(fitted):
    wrong = F[:4, :20].copy()
    wrong[:, 19] = 7
    emu = emulator(X[:4], THETA[:20], wrong, options=LATER)
    with pytest.raises(bh.InputError, match="not fitted"):
        emu.predict()
    emu.update(theta=np.vstack([THETA[19:], NEW]), f=curve(X[:4], np.vstack([THETA[19:], NEW])))
    emu.remove(theta=NEW)
    more = np.vstack([X[3:], np.array([[9.0, "a"]], dtype=object)])
    emu.update(x=more, f=curve(more, THETA))
    with pytest.warns(SurmiseWarning, match="1 rows of x are not in the table"):
        emu.remove(x=[[9.0, "a"], [9.0, "b"]], options={"autofit": True})
    np.testing.assert_array_equal(emu.predict().mean(), fitted.predict().mean())


def test_supplement_fills_the_hole_that_matters():
    def wave(theta):
        return np.sin(6 * theta.T + np.arange(3)[:, None])

    theta = np.concatenate([np.linspace(0, 0.2, 5), np.linspace(0.45, 0.55, 3), np.linspace(0.8, 1, 5)])[
        :, None
    ]
    emu = emulator(theta=theta, f=wave(theta))
    choices, targets = np.array([[0.0], [0.1001], [0.32], [0.33], [0.68]]), np.linspace(0.25, 0.4, 9)
    chosen, info = emu.supplement(1, theta=targets, thetachoices=choices, choicescost=[1, 1, 1, 9, 1])
    assert chosen.tolist() == [[0.32]] == emu.supplement(0).tolist() and info["crit"].shape == (1,)
    with pytest.raises(bh.InputError, match="overwrite"):
        emu.supplement(1, theta=targets)
    chosen, _ = emu.supplement(9, theta=1 - targets, thetachoices=choices, overwrite=True)
    assert chosen[0] == 0.68 and len(chosen) == 4  # the first choice is a run already
    before = emu.predict(theta=targets).var().mean()
    emu.update(f=wave(chosen))
    assert emu.predict().mean().shape == (3, 17) and emu.predict(theta=targets).var().mean() < before / 3


def test_arguments_without_effect_are_reported():
    with pytest.warns(SurmiseWarning, match='"epsilon", "numpc" have no effect.*Did you mean "numpcs"'):
        emulator(X, THETA, F, "PCGPR", args={"epsilon": 0.1, "numpc": 2}, options=LATER)
    with pytest.warns(SurmiseWarning, match='options: "fast" has no effect'):
        emulator(X, THETA, F, options=LATER | {"fast": True})
    with pytest.warns(SurmiseWarning, match='"f" has no effect'):
        passing = emulator(f=F, passthroughfunc=curve)
    with pytest.warns(SurmiseWarning, match='mean: "smooth" has no effect'):
        np.testing.assert_array_equal(passing.predict(X, THETA).mean({"smooth": 1}), F)
    quiet = emulator(X, THETA, F, args={"epsilon": 0.1, "warnings": False}, options=LATER)
    assert "epsilon" in quiet.warnings[0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda emu: emulator(X, THETA, F.T), r"expected shape \(6, 32\).*transposed"),
        (lambda emu: emulator(X, THETA, F, "PCGPwN"), 'Did you mean "PCGPwM"'),
        (lambda emu: emulator(X, THETA, F, "PCSK"), "simsd"),
        (lambda emu: emulator(X, THETA, F, args={"simsd": np.ones(32)}), "the shape of f"),
        (lambda emu: emulator(X, THETA, F, options={"xrmnan": "few"}), "a share from 0 to 1"),
        (lambda emu: emulator(X, THETA, F * np.nan), "nothing to fit"),
        (lambda emu: emulator([[0, None]] * 6, THETA, F), r"x\[0, 1\] is None"),
        (lambda emu: emulator(X[[0, 0, 1, 2, 3, 4]], THETA, F).predict(X[:1]), "tells them apart"),
        (
            lambda emu: emulator(passthroughfunc=lambda x, theta: F).predict(X, NEW),
            r"a row for each x.*found \(6, 32\)",
        ),
        (lambda emu: emulator(passthroughfunc=curve).save_to("never"), "holds no code"),
        (lambda emu: emu.predict([[0.2, "a"]], NEW), r"x\[0\] is \[0.2, 'a'\]"),
        (lambda emu: emu.predict([[0.1, "c"]], NEW), "only at the rows"),
        (lambda emu: emu.predict(X, NEW.T), r"expected shape \(points, 2\)"),
        (lambda emu: emu.update(x=X, theta=THETA), "found both"),
        (lambda emu: emu.supplement(2, x=X), "cannot choose x"),
        (lambda emu: emu.supplement(2, theta=THETA), "a run of the table already"),
    ],
)
def test_refusals(fitted, call, message):
    with pytest.raises((bh.InputError, bh.ModelError), match=message):
        call(fitted)


def test_a_pickle_is_never_opened(tmp_path):
    (tmp_path / "emu.pkl").write_bytes(pickle.dumps(F))
    with pytest.raises(bh.InputError, match="is a pickle"):
        emulator.load_from(tmp_path / "emu.pkl")
