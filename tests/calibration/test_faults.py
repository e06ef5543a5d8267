"""Models that misbehave, and results that must not be trusted."""

import ctypes
import ctypes.util

import numpy as np
import pytest
from launch import run_script
from problems import Linear, unit_prior, wave_runs, waves
from scipy import stats

import bandhpc as bh

LINE = Linear.random(0)
FAILURES = {
    "raised ZeroDivisionError": lambda: 1 / 0,
    "returned nan": lambda: np.nan,
    "returned inf": lambda: np.inf,
}


def failing_above_zero(failure, **options):
    def function(theta):
        return np.where(theta > 0, failure(), theta) if (theta > 0).any() else theta

    return bh.Model(bh.Simulator(function, **options), {"depth": stats.norm()}, name="well")


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("words", FAILURES)
def test_failure_is_an_error_with_the_model_and_theta(words, vectorized):
    with pytest.raises(bh.ModelError, match=rf'Model "well" {words}.* at theta = \[depth=\d'):
        bh.calibrate(failing_above_zero(FAILURES[words], vectorized=vectorized), bh.Data([0], sd=1), seed=1)


@pytest.mark.parametrize("words", FAILURES)
def test_rejection_on_request_is_counted_and_halves_the_evidence(words):
    model = failing_above_zero(FAILURES[words], on_failure="reject")
    result = bh.calibrate(model, bh.Data([0], sd=1), seed=1, ess=400)
    assert result.converged
    assert result.theta.max() <= 0
    assert f"{result.failed_calls} of {result.calls} calls of the model failed" in result.warnings[0]
    assert abs(result.log_evidence + np.log(4 * np.sqrt(np.pi))) < 5 * result.log_evidence_error


@pytest.mark.full
def test_rejecting_every_call_quotes_the_failure():
    model = bh.Model(bh.Simulator(lambda theta: theta.mena, on_failure="reject"), LINE.prior)
    with pytest.raises(bh.InputError, match=r"zero at all .* Last it raised AttributeError"):
        bh.calibrate(model, LINE.data, seed=1)


def test_function_with_other_arguments_is_refused_at_once():
    with pytest.raises(bh.InputError, match=r"takes \(theta, x\), but it would be called with \(theta\)"):
        bh.Model(lambda theta, x: theta * x, LINE.prior)


def test_model_that_seeds_numpy_and_writes_into_its_argument_changes_nothing():
    def rude(theta):
        np.random.seed(0)  # noqa: NPY002
        outputs = LINE(theta)
        theta[:] = 0
        return outputs

    found = bh.calibrate(bh.Model(bh.Simulator(rude, vectorized=True), LINE.prior), LINE.data, seed=1)
    assert np.array_equal(found.theta, bh.calibrate(LINE.model(), LINE.data, seed=1).theta)


def test_closure_over_a_ctypes_handle_and_an_open_file_runs_and_extends(tmp_path):
    sine = ctypes.CDLL(ctypes.util.find_library("m")).sin
    sine.restype, sine.argtypes = ctypes.c_double, [ctypes.c_double]
    with (tmp_path / "calls").open("w") as file:
        model = bh.Model(lambda theta: file.write(".") * sine(theta[0]), unit_prior("a"))
        first, second = (
            bh.calibrate(model, bh.Data([0.5], sd=0.05), seed=1, ess=ess, output=tmp_path / "run.nc")
            for ess in (100, 5000)
        )
    assert second.calls > first.calls
    assert second.theta.mean() == pytest.approx(np.arcsin(0.5), abs=0.01)


@pytest.mark.parametrize(("truth", "converged"), [(1.0, True), (1.25, False)])
def test_posterior_outside_the_design_is_said(truth, converged):
    model = bh.Model(bh.emulate(bh.Runs(*wave_runs(200))), {"a": stats.uniform(), "b": stats.uniform(0, 2)})
    result = bh.calibrate(model, bh.Data(waves(np.array([[0.5, truth]]))[0], sd=0.1), seed=1, ess=400)
    assert 'outside the design in "b"' in result.warnings[0]
    assert result.converged == converged


def test_emulator_that_fails_validation_gives_no_converged_result():
    theta, outputs = wave_runs()
    model = bh.Model(bh.emulate(bh.Runs(theta[::-1], outputs)), unit_prior("a", "b"))
    result = bh.calibrate(model, bh.Data(outputs[0], sd=0.1), seed=1, ess=100)
    assert not result.converged
    assert "fails validation" in result.summary()


def test_limit_on_calls_gives_the_reason():
    result = bh.calibrate(LINE.model(), LINE.data, seed=1, ess=100_000, max_calls=30_000)
    assert not result.converged
    assert "max_calls=30000" in result.warnings[0]
    assert "ESS" in " ".join(result.warnings)
    assert result.summary().startswith("model: NOT CONVERGED")


@pytest.mark.parametrize(
    "options",
    [{"ess": 0}, {"ess": 1e7}, {"seed": -1}, {"seed": 0.5}, {"chains": 1}, {"output": 3}, {"comm": "world"}],
)
def test_bad_option_is_refused_before_any_call(options):
    model = bh.Model(lambda theta: pytest.fail("called"), LINE.prior)
    with pytest.raises(bh.InputError, match=next(iter(options))):
        bh.calibrate(model, LINE.data, **options)


def test_one_theta_likelihood_given_as_vectorized_is_refused():
    with pytest.raises(bh.InputError, match="vectorized=False"):
        bh.sample(lambda theta: -(theta[0] ** 2 + theta[1] ** 2), LINE.prior, seed=1)


def test_library_alone_starts_no_mpi_prints_nothing_and_writes_no_file(tmp_path):
    source = """
        import sys
        import numpy as np
        from scipy import stats
        import bandhpc as bh

        theta = np.linspace(0, 1, 20)
        emulator = bh.emulate(bh.Runs(theta, np.where(theta > 0, theta**2, np.nan)))
        result = bh.calibrate(bh.Model(emulator, {"a": stats.uniform()}), bh.Data([0.3], sd=0.1))
        assert result.warnings and "mpi4py.MPI" not in sys.modules
    """
    job = run_script(None, source, tmp_path)
    assert (job.returncode, job.stdout, job.stderr) == (0, "", "")
    assert [path.name for path in tmp_path.iterdir()] == ["script.py"]
