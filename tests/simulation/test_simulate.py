"""Designs, and runs that are made once and kept."""

import numpy as np
import pytest
from problems import unit_prior, waves
from scipy import stats

import bandhpc as bh
from bandhpc.simulation.store import Store

POINTS = bh.design(unit_prior("a", "b"), 12)


class Counted:
    def __init__(self, stop_at=None):
        self.calls, self.stop_at, self.scale = 0, stop_at, 1.0

    def __call__(self, theta):
        if self.calls == self.stop_at:
            raise KeyboardInterrupt
        self.calls += 1
        return self.scale * waves(theta[None])[0]


@pytest.fixture
def output(tmp_path):
    return tmp_path / "runs.h5"


def test_design_fills_every_stratum_of_the_prior_and_can_be_extended():
    prior = {"a": stats.lognorm(2), "b": stats.norm(5, 1e-6)}
    points = bh.design(prior, 64, seed=3)
    for distribution, column in zip(prior.values(), points.T, strict=True):
        assert sorted((64 * distribution.cdf(column)).astype(int)) == list(range(64))
    assert np.array_equal(bh.design(prior, 21, seed=3), points[:21])
    assert not np.array_equal(bh.design(prior, 64, seed=4), points)


def test_stored_runs_are_not_made_again_when_the_design_grows(output):
    simulator = Counted()
    bh.simulate(simulator, POINTS[:5], output=output)
    runs = bh.simulate(simulator, POINTS, output=output)
    assert simulator.calls == 12
    assert runs.parameters == ("a", "b")
    assert runs.outputs == pytest.approx(waves(np.array(POINTS)))
    assert bh.load_runs(output).fingerprint() == runs.fingerprint()
    assert len(bh.simulate(simulator, POINTS[:3], output=output)) == 3
    assert len(bh.load_runs(output)) == 12
    assert list(output.parent.iterdir()) == [output]


def test_torn_journal_costs_one_call(output):
    with pytest.raises(KeyboardInterrupt):
        bh.simulate(Counted(stop_at=7), POINTS, output=output)
    assert len(bh.load_runs(output)) == 7
    (journal,) = output.parent.glob("*.journal/*")
    journal.write_bytes(journal.read_bytes()[:-20])
    simulator = Counted()
    assert bh.simulate(simulator, POINTS, output=output).outputs == pytest.approx(waves(np.array(POINTS)))
    assert simulator.calls == 6


def test_a_journal_with_lists_of_numbers_is_read(output):
    header = {"parameters": ["a"], "observables": None, "notes": {}}
    with Store(output).journal(header) as journal:
        record = {"run": 0, "theta": [1.0], "outputs": [2.0, 3.0], "sd": [], "seconds": 1.0}
        journal.append(record | {"reason": "", "log": ""}, sync=True)
    assert bh.load_runs(output).outputs.tolist() == [[2, 3]]


@pytest.mark.parametrize("fault", [lambda: 1 / 0, lambda: [1.0]], ids=["raised", "too few outputs"])
def test_retries_start_and_are_kept_whenever_the_job_is_stopped(output, fault):
    answers = [fault, fault, KeyboardInterrupt, [1, 2], KeyboardInterrupt]

    def function(theta):
        if (answer := answers.pop(0)) is KeyboardInterrupt:
            raise answer
        return answer() if callable(answer) else answer

    simulator = bh.Simulator(function, observables=["y", "z"])
    with pytest.raises(KeyboardInterrupt):
        bh.simulate(simulator, POINTS, output=output)
    with pytest.raises(bh.ModelError, match="All 2 calls failed"):
        bh.simulate(simulator, POINTS[:2], output=output)
    Store(output).journal_folder.mkdir()  # as a job that is killed leaves it
    with pytest.raises(KeyboardInterrupt):
        bh.simulate(simulator, POINTS, output=output, retry_failed=True)
    assert list(bh.load_runs(output).failures) == [1]


def test_a_design_with_more_columns_is_another_design(output):
    bh.simulate(np.sum, np.ones((3, 1)), output=output)
    with pytest.raises(bh.InputError, match="the design, whose run 0"):
        bh.simulate(np.sum, np.ones((3, 2)), output=output)


def test_changed_problem_is_refused_and_left_alone(output):
    bh.simulate(Counted(), POINTS, output=output)
    before, rescaled = output.read_bytes(), Counted()
    rescaled.scale = 2.0
    for simulator, points, words in (
        (lambda theta: theta, POINTS, "the code"),
        (rescaled, POINTS, "the value of scale"),
        (bh.Simulator(Counted(), version="2"), POINTS, "version"),
        (Counted(), POINTS[::-1], "the design, whose run 0"),
        (Counted(), bh.design(unit_prior("b", "a"), 12), "the parameters"),
    ):
        with pytest.raises(bh.InputError, match=f"What has changed: .*{words}"):
            bh.simulate(simulator, points, output=output)
    assert output.read_bytes() == before


def test_failures_are_recorded_with_their_logs_left_out_and_retried(output):
    broken = {2: lambda: 1 / 0, 4: lambda: [1.0], 6: lambda: np.nan, 8: lambda: None}

    def simulator(theta):
        run = POINTS.tolist().index(theta.tolist())
        return broken[run]() if run in broken else waves(theta[None])[0]

    bh.simulate(simulator, POINTS, output=output)
    runs = bh.load_runs(output)
    assert np.flatnonzero(np.isnan(runs.outputs).all(axis=1)).tolist() == list(runs.failures) == [2, 4, 6, 8]
    assert "1 / 0" in runs.failures[2].log
    assert runs.failures[4].reason == "gave 1 outputs, where 8 are expected"
    assert "any output: runs 2, 4, 6, 8" in bh.emulate(runs).warnings[0]
    broken.clear()
    assert len(bh.simulate(simulator, POINTS, output=output).failures) == 4
    assert not bh.simulate(simulator, POINTS, output=output, retry_failed=True).failures
    assert not bh.load_runs(output).failures


def test_simulator_that_always_fails_is_an_error_and_can_be_mended(output):
    with pytest.raises(bh.ModelError, match=r"All 12 calls failed.*AttributeError"):
        bh.simulate(lambda theta: theta.mena, POINTS, output=output)
    assert bh.simulate(lambda theta: theta.mean(), POINTS, output=output).outputs.shape == (12, 1)


@pytest.mark.parametrize("vectorized", [False, True])
def test_each_run_has_a_seed_of_its_own_and_keeps_its_errors(vectorized):
    simulator = bh.Simulator(
        lambda theta, seed: bh.Gaussian(0 * theta + np.asarray(seed)[..., None], sd=0.5),
        takes_seed=True,
        vectorized=vectorized,
    )
    first, again, other = (bh.simulate(simulator, np.ones((9, 1)), seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first.outputs, again.outputs)
    assert len(np.unique([first.outputs, other.outputs])) == 18
    assert first.sd.tolist() == 9 * [[0.5]]
