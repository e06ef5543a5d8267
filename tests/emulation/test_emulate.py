import numpy as np
import pytest
from problems import wave_runs, waves

import bandhpc as bh
from bandhpc.emulation.screening import screen
from bandhpc.storage.tables import read_table

THETA, OUTPUTS = wave_runs()
NEW, TRUTH = wave_runs(300, seed=1)


def error(emulator, points=NEW):
    return np.sqrt(((emulator.predict(points).mean[:, :8] - TRUTH) ** 2).mean())


def coverage(prediction, truth):
    return (np.abs(prediction.mean - truth) < 1.96 * prediction.sd).mean()


def said(emulator):
    return " ".join(emulator.warnings)


def test_smooth_simulator_is_learnt_with_as_many_components_as_it_has():
    emulator = bh.emulate(bh.Runs(THETA, OUTPUTS))
    prediction = emulator.predict(NEW)
    assert emulator.components == 3
    assert emulator.validation.passed
    assert not emulator.warnings
    assert error(emulator) < 2e-3
    assert coverage(prediction, TRUTH) > 0.9
    assert np.einsum("bii->bi", prediction.cov) == pytest.approx(prediction.sd**2)


def test_coarse_data_need_fewer_components_and_sigma_holds_the_rest():
    emulator = bh.emulate(bh.Runs(THETA, OUTPUTS), data=bh.Data(TRUTH[0], sd=1.5))
    prediction = emulator.predict(NEW)
    assert emulator.components < 3
    assert (
        np.abs(np.cov((prediction.mean - TRUTH).T) - prediction.cov.mean(axis=0)).max()
        < 0.5 * prediction.cov.max()
    )


def test_unknown_noise_stays_in_sigma_and_known_noise_does_not():
    rng = np.random.default_rng(2)
    theta, clean = wave_runs(150)
    noisy = clean + 0.1 * rng.standard_normal(clean.shape)
    unknown, known = (bh.emulate(bh.Runs(theta, noisy, sd=sd)).predict(NEW) for sd in (None, 0.1))
    assert 0.92 < coverage(unknown, TRUTH + 0.1 * rng.standard_normal(TRUTH.shape)) < 0.98
    assert known.sd.mean() < 0.05
    assert coverage(known, TRUTH) > 0.9


def test_units_change_nothing():
    across, along = np.array([1e-9, 1e9]), 10.0 ** np.linspace(-9, 9, 8)
    noisy = OUTPUTS + 0.01 * np.random.default_rng(0).standard_normal(OUTPUTS.shape)
    plain = bh.emulate(bh.Runs(THETA, noisy)).predict(NEW)
    scaled = bh.emulate(bh.Runs(THETA * across, noisy * along)).predict(NEW * across)
    assert scaled.mean / along == pytest.approx(plain.mean, abs=1e-6)
    assert scaled.sd / along == pytest.approx(plain.sd, rel=1e-4)


def test_constants_and_duplicates_are_handled_and_said():
    rows = [*range(60), 3, 4]
    rounding = 0.3 + 6e-17 * np.random.default_rng(0).standard_normal(60)
    theta, outputs = np.column_stack([THETA, np.full(60, 2.0)]), np.column_stack([OUTPUTS, rounding])
    emulator = bh.emulate(bh.Runs(theta[rows], outputs[rows], parameters=["a", "b", "fixed"]))
    points = np.column_stack([NEW, np.full(300, 2.0)])
    assert error(emulator, points) < 2e-3
    assert emulator.predict(points).mean[:, 8] == pytest.approx(0.3, abs=1e-15)
    for words in ('"fixed" is constant', '"column 8" is the same in every run', "duplicates: runs 60, 61"):
        assert words in said(emulator)


def test_failed_runs_gaps_and_junk_are_left_out_and_named():
    outputs = OUTPUTS.copy()
    outputs[5], outputs[7, 2], outputs[11, :3] = np.nan, np.nan, 2e12
    emulator = bh.emulate(bh.Runs(THETA, outputs))
    assert error(emulator) < 5e-3
    for words in ("2e+12 are taken as missing, in run 11", "any output: run 5", "4 missing outputs"):
        assert words in said(emulator)


@pytest.mark.parametrize("factor", [0.0, 0.8, -1.0])
@pytest.mark.parametrize("count", [30, 200])
def test_wild_run_within_the_outputs_range_is_named_and_left_out(count, factor):
    theta, outputs = wave_runs(count)
    outputs[17] *= factor
    emulator = bh.emulate(bh.Runs(theta, outputs))
    assert "Left out, as far from what the other runs predict: run 17 " in said(emulator)
    assert error(emulator) < 0.01
    assert emulator.predict(NEW).sd.mean() < 0.01


def test_wild_run_that_fits_the_data_is_kept_and_sigma_stays_in_proportion():
    outputs = OUTPUTS.copy()
    outputs[17] = 0
    emulator = bh.emulate(bh.Runs(THETA, outputs), data=bh.Data(np.zeros(8), sd=0.1))
    assert "yet fitted: run 17 " in said(emulator)
    assert emulator.predict(NEW).sd.mean() < 2 * emulator.validation.rmse.mean()


def test_parameter_that_spans_decades_is_emulated_in_its_logarithm():
    def stretched(theta):
        return np.column_stack([10 ** (6 * theta[:, 0] - 3), theta[:, 1]])

    assert error(bh.emulate(bh.Runs(stretched(THETA), OUTPUTS)), stretched(NEW)) < 0.01


def test_square_table_given_transposed_fails_validation():
    emulator = bh.emulate(bh.Runs(THETA, waves(THETA, 60).T))
    assert not emulator.validation.passed
    assert "fails validation" in said(emulator)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bh.Runs(THETA, OUTPUTS.T), "transposed"),
        (lambda: bh.Runs(THETA, OUTPUTS, parameters=["a"]), "expected 2 names"),
        (lambda: bh.Runs(THETA, OUTPUTS * np.inf), r"outputs\[0, 0\] is inf"),
        (lambda: bh.emulate(bh.Runs(THETA[:3], OUTPUTS[:3])), "at least 5"),
        (lambda: bh.emulate(bh.Runs(THETA, 0 * OUTPUTS)), "nothing to emulate"),
        (lambda: bh.emulate(bh.Runs(THETA, OUTPUTS), components=9), "only 3"),
        (lambda: bh.emulate(bh.Runs(*wave_runs(10_001))), "at most 10000"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(bh.InputError, match=message):
        make()


def test_saved_emulator_predicts_the_same_bits(tmp_path):
    emulator = bh.emulate(bh.Runs(THETA, OUTPUTS, parameters=["A/(A+C)", "η/s"]), components=2)
    emulator.save(tmp_path / "emulator.h5")
    loaded = bh.Emulator.load(tmp_path / "emulator.h5")
    assert (loaded.parameters, str(loaded.validation)) == (emulator.parameters, str(emulator.validation))
    assert np.array_equal(loaded.predict(NEW).mean, emulator.predict(NEW).mean)
    assert np.array_equal(loaded.predict(NEW).cov, emulator.predict(NEW).cov)
    with pytest.raises(bh.InputError, match="expected a bandhpc result, but found a bandhpc emulator"):
        bh.load(tmp_path / "emulator.h5")


def test_hold_out_of_real_heavy_ion_runs(sims_folder):
    theta, outputs, (y, variance) = (
        read_table(sims_folder / f"PbPb2760_{name}").values for name in ("design", "simulation", "experiment")
    )
    held = np.arange(len(theta)) % 6 == 5
    emulator = bh.emulate(bh.Runs(theta[~held], outputs[~held]), data=bh.Data(y, sd=np.sqrt(variance)))
    prediction = emulator.predict(theta[held])
    assert np.sqrt(((prediction.mean - outputs[held]) ** 2 / variance).mean()) < 1.72
    assert 0.92 < coverage(prediction, outputs[held]) < 0.97


@pytest.mark.parametrize("share", [0.3, 0.7])
def test_a_marker_of_failure_is_missing_in_any_share_of_the_runs(share):
    theta, outputs = wave_runs(60)
    failed = theta[:, 0] < np.quantile(theta[:, 0], share)
    marked, missing = (
        bh.emulate(bh.Runs(theta, np.where(failed[:, None], marker, outputs))) for marker in (-999, np.nan)
    )
    np.testing.assert_array_equal(marked.predict(theta).mean, missing.predict(theta).mean)
    assert "as wild as 999" in marked.warnings[0]


@pytest.mark.parametrize(
    "column",
    [lambda a: np.exp(-12 * a), lambda a: np.maximum(a - 0.7, 0), np.ones_like],
    ids=["long tail", "mostly zero", "constant"],
)
def test_a_lone_marker_is_missing_where_another_lone_value_may_be_true(column):
    theta, outputs = wave_runs(40)
    outputs[:, 1] = column(theta[:, 0])
    outputs[3, 1] = 987.6
    assert screen(bh.Runs(theta, outputs)).outputs[3, 1] == 987.6
    outputs[3, 1] = -999
    screened = screen(bh.Runs(theta, outputs))
    assert np.argwhere(np.isnan(screened.outputs)).tolist() == [[3, 1]]
    assert "as wild as 999 are taken as missing, in run 3" in screened.warnings[0]
