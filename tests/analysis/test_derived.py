import numpy as np
import pytest
from scipy import stats

import bandhpc as bh

X = np.array([0.0, 1.0, 3.0])
DATA = bh.Data([1.0, -2.0], sd=1)
LINE = bh.Model(
    bh.Simulator(np.asarray, vectorized=True), {"a": stats.norm(), "b/c": stats.norm()}, name="line"
)


@pytest.fixture(scope="module")
def result():
    return bh.calibrate(LINE, DATA, seed=0, ess=4000)


def test_the_band_of_a_line_and_its_figure(result):
    band = bh.derived_band(result, LINE, "a + `b/c` * T", x=X, x_name="T", name="$\\bad{$")
    same = bh.derived_band(result, LINE, lambda p, x: p["a"] + p["b/c"] * x, x=X)
    assert np.array_equal(band.posterior.draws, same.posterior.draws)
    spread = np.sqrt(1 + X**2)
    assert band.prior.sd == pytest.approx(spread, rel=0.01)
    assert band.posterior.sd == pytest.approx(spread / np.sqrt(2), rel=0.05)
    figure = bh.plots.derived(band)
    figure.draw_without_rendering()
    assert (figure.axes[0].lines[0].get_ydata() - (0.5 - X)) / spread == pytest.approx(0, abs=0.06)
    prior = figure.axes[0].collections[0].get_paths()[0].vertices[:, 1]
    assert prior.max() == pytest.approx(1.645 * spread[-1], rel=0.03)


def test_the_band_of_an_average_weighs_its_models_before_and_after():
    models = [LINE, bh.Model([1.0, -1.0], name="fixed", weight=3)]
    average = bh.calibrate(models, DATA, seed=0)
    band = bh.derived_band(average, models, {"line": "0 * a", "fixed": "x"}, x=X)
    assert band.prior.mean == pytest.approx(0.75 * X)
    assert band.posterior.mean == pytest.approx(average.model_probabilities["fixed"] * X)
    assert "derived: the median" in bh.with_checks(average, band).summary()


@pytest.mark.parametrize(
    ("quantity", "message"),
    [
        ("log(a) * x", "must be finite"),
        (lambda p, x: p["a"].ravel(), "expected shape"),
        (lambda p, x: p["c"], "KeyError"),
        ({"other": "a"}, "not in the models"),
    ],
)
def test_a_faulty_quantity_is_refused(result, quantity, message):
    with pytest.raises(bh.InputError, match=message):
        bh.derived_band(result, LINE, quantity, x=X)


def test_a_group_in_tension_is_a_warning():
    data = bh.Data([0.0, 0.1, -0.1, 3.5, -3.5], sd=1, groups=["calm"] * 3 + ["tense"] * 2)
    model = bh.Model(bh.Simulator(lambda theta: theta * np.ones(5), vectorized=True), {"a": stats.norm()})
    result = bh.calibrate(model, data, seed=0, ess=200)
    checked = bh.with_checks(result, bh.tension(result, model, data))
    assert "Warning: Tension" in checked.summary() and '"tense"' in checked.checks["tension"].note
    heights = [bar.get_height() for bar in bh.plots.tension(checked).axes[0].containers[0]]
    assert heights == pytest.approx(data.y, abs=0.15)
