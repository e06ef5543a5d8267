"""Refined posteriors against quadrature, and the bookkeeping of their calls."""

import numpy as np
import pytest
from problems import Linear, assert_matches, unit_prior
from scipy import stats

import bandhpc as bh
from bandhpc.refinement.check import Check

PRIOR = unit_prior("a", "b")
X = np.linspace(0.1, 1, 6)
GRID = (np.indices((600, 600)).reshape(2, -1).T + 0.5) / 600


def ridge(theta):
    return (0.5 + 5 * theta[..., :1]) * (1 - np.exp(-(0.1 + 3 * theta[..., 1:]) * X))


def mirror(theta):
    return np.cos(5 * (theta[..., :1] - 0.45)) * X + np.exp(theta[..., 1:] * (1 - X))


def data_of(function, sd=0.03):
    return bh.Data(function(np.array([0.25, 0.3])), sd=sd)


def quadrature(function, data):
    density = stats.norm.pdf(function(GRID), data.y, data.sd).prod(axis=1)
    return (
        np.average(GRID, axis=0, weights=density),
        np.cov(GRID.T, aweights=density, ddof=0),
        np.log(density.mean()),
    )


class Counted:
    def __init__(self, stop_at=None):
        self.calls, self.stop_at = 0, stop_at

    def __call__(self, theta):
        if self.calls == self.stop_at:
            raise KeyboardInterrupt
        self.calls += 1
        return ridge(theta)


@pytest.mark.parametrize("function", [ridge, mirror], ids=["curved", "two modes"])
def test_posterior_and_evidence_in_few_calls(function):
    result = bh.refine(function, PRIOR, data_of(function), budget=80, seed=1, ess=3000)
    assert_matches(result, *quadrature(function, data_of(function)), slack=0.08)
    assert result.refinement.calls < 80
    assert "Check with 8 of them" in result.summary()


def test_the_result_is_the_calibration_of_the_last_emulator():
    result = bh.refine(ridge, PRIOR, data_of(ridge), budget=80, seed=1)
    again = bh.calibrate(bh.Model(result.refinement.emulator, PRIOR), data_of(ridge), seed=1)
    assert result.converged and np.array_equal(result.theta, again.theta)


def test_unbounded_prior_and_dense_errors():
    line = Linear.random(0, 3, 8)
    assert_matches(bh.refine(line, line.prior, line.data, budget=40, seed=1), *line.exact(), slack=0.05)


def test_stochastic_simulator():
    def noisy(theta, seed):
        return bh.Gaussian(np.random.default_rng(seed).normal(mirror(theta), 0.02), sd=0.02)

    data = data_of(mirror, 0.06)
    result = bh.refine(bh.Simulator(noisy, takes_seed=True), PRIOR, data, budget=100, batch=12, seed=1)
    assert_matches(result, *quadrature(mirror, data), slack=0.3)
    with pytest.raises(bh.InputError, match="takes no seed"):
        bh.refine(lambda theta: noisy(theta, 0), PRIOR, data, budget=40)


def test_crashes_in_a_corner_are_avoided_and_said():
    def fragile(theta):
        assert theta.sum() < 1.2
        return ridge(theta)

    result = bh.refine(fragile, PRIOR, data_of(ridge), budget=60, seed=1, ess=3000)
    assert_matches(result, *quadrature(ridge, data_of(ridge)), slack=0.1)
    assert "for want of any output" in " ".join(result.warnings)


def test_posterior_where_the_simulator_fails_is_not_converged():
    line = Linear.random(0)
    mean = line.exact()[0]

    def fragile(theta):
        return line(theta) if np.abs(theta - mean).max() > 0.7 else np.nan

    result = bh.refine(fragile, line.prior, line.data, budget=30, seed=1, ess=100)
    assert not result.converged
    assert "of 4 posterior draws" in " ".join(result.warnings)


@pytest.mark.full
def test_simulator_too_rough_for_its_budget_is_not_converged():
    def rough(theta):
        return ridge(theta) + 0.1 * np.sin(300 * theta.sum() + 40 * X)

    result = bh.refine(rough, PRIOR, data_of(ridge), budget=26, seed=1, ess=100)
    assert not result.converged
    assert "fails its check" in " ".join(result.warnings)
    assert result.refinement.calls <= 26


def test_interrupted_refinement_repeats_no_call_and_gives_the_same_bits(tmp_path):
    def run(simulator, output=tmp_path / "run.nc", **options):
        return bh.refine(simulator, PRIOR, data_of(ridge), budget=40, output=output, ess=200, **options)

    with pytest.raises(KeyboardInterrupt):
        run(Counted(stop_at=13))
    result = run(rest := Counted())
    assert rest.calls == result.refinement.calls - 13
    assert np.array_equal(result.theta, run(Counted(), None, seed=result.seed).theta)

    again, loaded = run(Counted(stop_at=0)), bh.load(tmp_path / "run.nc")
    assert again.summary() == loaded.summary() == result.summary()
    assert np.array_equal(bh.load_runs(tmp_path / "run.runs.h5").outputs, loaded.refinement.outputs)
    predicted = bh.predict(loaded, bh.Model(loaded.refinement.emulator, PRIOR), data_of(ridge))
    assert predicted.mean == pytest.approx(data_of(ridge).y, abs=0.03)

    before = (tmp_path / "run.nc").read_bytes()
    with pytest.raises(bh.InputError, match="What has changed: the code"):
        run(mirror)
    (tmp_path / "run.runs.h5").unlink()
    with pytest.raises(bh.InputError, match="What has changed: the simulator"):
        run(mirror)
    assert (tmp_path / "run.nc").read_bytes() == before


@pytest.mark.full
def test_higher_budget_goes_on_from_the_stored_calls(tmp_path):
    simulator = Counted()
    short, longer = (
        bh.refine(simulator, PRIOR, data_of(ridge, 0.01), budget=budget, seed=1, output=tmp_path / "run.nc")
        for budget in (12, 80)
    )
    assert (short.converged, longer.converged) == (False, True)
    assert simulator.calls == longer.refinement.calls
    assert np.array_equal(longer.refinement.theta[:12], short.refinement.theta)


@pytest.mark.full
def test_new_data_and_options_start_from_all_stored_calls(tmp_path):
    simulator, output = Counted(), tmp_path / "run.nc"
    first = bh.refine(simulator, PRIOR, data_of(ridge), budget=40, seed=1, ess=100, output=output)
    data = bh.Data(ridge(np.array([0.6, 0.7])), sd=0.1)
    with pytest.raises(bh.InputError, match="What has changed: the data"):
        bh.refine(simulator, PRIOR, data, budget=80, output=output)
    output.unlink()
    second = bh.refine(simulator, PRIOR, data, budget=80, batch=6, output=output)
    assert second.refinement.schedule.initial == first.refinement.calls
    assert simulator.calls == second.refinement.calls
    assert_matches(second, *quadrature(ridge, data), slack=0.08)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.full
def test_failing_region_gives_no_false_mode_in_a_converged_result(seed):
    def decay(theta):
        return 5 * theta[..., :1] * np.exp(-6 * theta[..., 1:] * X)

    data = bh.Data(decay(np.array([0.41, 0.28])), sd=0.1)
    result = bh.refine(
        lambda theta: decay(theta) if theta[0] < 0.44 else np.nan, PRIOR, data, budget=50, seed=seed
    )
    assert "nearest to a failed run" in " ".join(result.warnings)
    if result.converged:
        assert result.theta.std(axis=0) == pytest.approx(
            np.sqrt(np.diag(quadrature(decay, data)[1])), rel=0.2
        )


@pytest.mark.parametrize("budget", [38, 120])
@pytest.mark.full
def test_far_strays_in_a_wide_prior_are_removed_or_spoil_the_verdict(budget):
    def wide(theta):
        return ridge(theta * [4, 6.5])

    data = bh.Data(ridge(np.array([0.3, 0.17])), sd=0.01)
    result = bh.refine(wide, PRIOR, data, budget=budget, seed=1, ess=3000)
    assert result.converged or budget == 38
    if result.converged:
        exact = np.sqrt(np.diag(quadrature(ridge, data)[1])) / [4, 6.5]
        assert result.theta.std(axis=0) == pytest.approx(exact, rel=0.15)


def test_budget_too_small_is_refused_before_any_call():
    with pytest.raises(bh.InputError, match="budget is 9"):
        bh.refine(Counted(stop_at=0), PRIOR, data_of(ridge), budget=9)


@pytest.mark.parametrize(("calls", "noisy"), [(199, False), (20_000, True), (20_000, False)])
def test_pareto_k_needs_many_calls_of_a_deterministic_simulator(calls, noisy):
    log_weights = 0.6 * np.random.default_rng(0).standard_exponential(calls)  # a Pareto tail of shape 0.6
    check = Check(*np.zeros((3, calls, 1)), log_weights, 0, noisy)
    assert check.pareto_k == (None if noisy or calls < 200 else pytest.approx(0.6, abs=0.25))


@pytest.mark.mpi
def test_same_bits_on_groups_of_ranks(comm):
    line = Linear.random(0)
    options = {"budget": 20, "seed": 1, "ess": 100}
    alone = bh.refine(line, line.prior, line.data, **options)
    for simulator in (line, bh.Simulator(lambda theta, group: group.bcast(line(theta), root=1), ranks=2)):
        assert np.array_equal(
            bh.refine(simulator, line.prior, line.data, comm=comm, **options).theta, alone.theta
        )
