"""A simulator with a peak that the design only touches. The emulator loses the peak, and the verdict must notice."""

import re

import numpy as np
import pytest
from scipy import stats

import bandhpc as bh

X, PEAK, WIDTH, SD = np.linspace(0, 3, 15), np.array([0.6, 0.4, 0.5]), 0.02, 0.02
PRIOR = {name: stats.uniform() for name in "abc"}
HIDDEN = "a feature there that the runs do not resolve"


def simulator(theta):
    a, b, c = theta.T[:, :, None]
    peak = np.exp(-((a - PEAK[0]) ** 2 + (b - PEAK[1]) ** 2) / (2 * WIDTH**2))
    return 1 + (1 + a) * np.exp(-X * (0.2 + b)) + 0.5 * np.sin(2 * c * X) + 0.5 * peak * np.cos(X)


def touching_runs(seed):
    theta = np.random.default_rng(seed).random((100, 3))
    theta[0] = PEAK + np.array([1.5 * WIDTH, 0, 0.05])
    return bh.Runs(theta, simulator(theta), parameters=list(PRIOR))


def data_at(truth, seed):
    return bh.Data(
        simulator(np.array([truth]))[0] + np.random.default_rng(seed).normal(0, SD, len(X)), sd=SD, x=X
    )


def complaint(model, data):
    result = bh.calibrate(model, data, seed=1, ess=300)
    found = [each for each in result.warnings if HIDDEN in each]
    assert result.converged == (not found)
    return "".join(found)


@pytest.mark.parametrize("seed", range(3))
def test_data_from_the_peak_fail_the_verdict_and_a_run_on_it_is_named(seed):
    data = data_at(PEAK, seed)
    said = complaint(bh.Model(bh.emulate(touching_runs(seed), data=data), PRIOR), data)
    named = int(re.search(r"beside run (\d+) ", said)[1])
    assert touching_runs(seed).theta[named, :2] == pytest.approx(PEAK[:2], abs=3 * WIDTH)


@pytest.mark.parametrize("seed", range(3))
def test_data_from_elsewhere_pass(seed):
    data = data_at([0.3, 0.7, 0.2 + 0.2 * seed], seed)
    emulator = bh.emulate(touching_runs(seed), data=data)
    assert "run" in " ".join(emulator.warnings)
    assert not complaint(bh.Model(emulator, PRIOR), data)


@pytest.mark.parametrize("transform", [None, "log"])
def test_stored_emulator_is_checked_under_a_prior_in_another_order(transform, tmp_path):
    data = data_at(PEAK, 0)
    bh.emulate(touching_runs(0), transform=transform).save(tmp_path / "emulator.h5")
    model = bh.Model(bh.Emulator.load(tmp_path / "emulator.h5"), {name: PRIOR[name] for name in "cab"})
    assert complaint(model, data)


def test_discrepancy_that_could_stand_for_the_peak_leaves_nothing_to_gain():
    data = data_at(PEAK, 0)
    discrepancy = bh.Discrepancy(cov=np.outer(np.cos(X), np.cos(X)))
    emulator = bh.emulate(touching_runs(0), data=data)
    assert not complaint(bh.Model(emulator, PRIOR, discrepancy=discrepancy), data)


def test_sampled_discrepancy_does_not_hide_a_tall_peak():
    def taller(theta):
        a, b = theta.T[:2, :, None]
        peak = np.exp(-((a - PEAK[0]) ** 2 + (b - PEAK[1]) ** 2) / (2 * WIDTH**2))
        return simulator(theta) + peak * np.sin(6 * X)

    theta, data = touching_runs(0).theta, bh.Data(taller(PEAK[None])[0], sd=SD, x=X)
    emulator = bh.emulate(bh.Runs(theta, taller(theta)), data=data)
    assert complaint(bh.Model(emulator, PRIOR, discrepancy=bh.GPDiscrepancy()), data)
