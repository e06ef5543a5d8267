"""Many runs of a simulator that is easy to emulate, beside the data's errors."""

import numpy as np
import pytest
from problems import unit_prior, wave_runs, waves
from scipy import stats

import bandhpc as bh
from bandhpc.emulation import folds

THETA, OUTPUTS = wave_runs(700)
ORDER = np.argsort(THETA[:, 0])
NEW, TRUTH = wave_runs(500, seed=1)
SD = 0.05
DATA = bh.Data(TRUTH[0], sd=SD)


@pytest.fixture(scope="module")
def emulator():
    return bh.emulate(bh.Runs(THETA[ORDER], OUTPUTS[ORDER]), data=DATA)


def test_sorted_table_gives_the_simulators_own_likelihood_and_honest_errors(emulator):
    assert emulator.fit.sketch_runs == 256
    assert len(emulator.fit.points) == len(THETA)
    assert not emulator.warnings
    found = emulator.predict(NEW)
    assert np.abs(found.mean - TRUTH).max() < 0.1 * SD
    assert found.sd.max() < 0.1 * SD
    assert np.mean(np.abs(found.mean - TRUTH) < 1.96 * found.sd) > 0.9

    exact = stats.norm.logpdf(DATA.y, TRUTH, SD).sum(axis=1)
    near = exact > exact.max() - 20
    posterior = bh.Posterior(bh.Model(emulator, unit_prior("a", "b")), DATA)
    assert posterior.log_likelihood(NEW[near]) == pytest.approx(exact[near], abs=0.02)


def test_it_loads_to_the_bit(emulator, tmp_path):
    emulator.save(tmp_path / "easy.h5")
    assert np.array_equal(bh.Emulator.load(tmp_path / "easy.h5").predict(NEW).cov, emulator.predict(NEW).cov)


def test_precise_data_get_the_search_on_all_runs(monkeypatch):
    runs, data = bh.Runs(THETA[:250], OUTPUTS[:250]), bh.Data(TRUTH[0], sd=1e-6)
    found = bh.emulate(runs, data=data).fit
    monkeypatch.setattr(folds, "NEGLIGIBLE", 0.0)
    assert np.array_equal(found.hyperparameters, bh.emulate(runs, data=data).fit.hyperparameters)


def test_ripple_that_few_runs_cannot_resolve_is_still_followed():
    def simulate(theta):
        return waves(theta, 3) + 0.1 * np.sin(16 * theta[:, :1]) * np.sin(16 * theta[:, 1:])

    emulator = bh.emulate(bh.Runs(THETA, simulate(THETA)), data=bh.Data(simulate(NEW)[0], sd=SD))
    assert emulator.fit.sketch_runs == 0
    assert np.std(emulator.predict(NEW).mean - simulate(NEW)) < 0.1 * SD


@pytest.mark.parametrize("columns", [slice(None), slice(3, 4)])
def test_fault_is_still_left_out(columns):
    outputs = OUTPUTS[:300].copy()
    outputs[17, columns] += 10 * SD
    (warning,) = bh.emulate(bh.Runs(THETA[:300], outputs), data=DATA).warnings
    assert "Left out, as far from what the other runs predict: run 17 " in warning
