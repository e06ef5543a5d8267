"""What hosts find, beside the closed form and the Python interface."""

import re
from pathlib import Path

import numpy as np
import pytest
from launch import run_ranks
from scipy import stats

import bandhpc as bh
from bandhpc.cli.exit_codes import Exit

X, Y, SD = np.array([0, 1, 2, 4.0]), np.array([1.1, 2.9, 5.2, 8.8]), np.array([0.2, 0.2, 0.2, 0.3])
LINE = np.column_stack([X, np.ones(4)])


def exact(basis=LINE, y=Y, cov=None, prior_mean=(1, 0), prior_sd=(3, 2)):
    """The posterior's means and sds, and ln Z, of a linear model with normal priors."""
    cov, spread = np.diag(SD**2) if cov is None else cov, np.diag(np.square(prior_sd))
    total = cov + basis @ spread @ basis.T
    gain = spread @ basis.T @ np.linalg.inv(total)
    mean = prior_mean + gain @ (y - basis @ prior_mean)
    log_evidence = stats.multivariate_normal(basis @ prior_mean, total).logpdf(y)
    return mean, np.sqrt(np.diag(spread - gain @ basis @ spread)), log_evidence


def in_python(names, seed):
    prior = dict(zip(names, [stats.norm(1, 3), stats.norm(0, 2)], strict=True))
    line = bh.Simulator(lambda theta: theta[:, :1] * X + theta[:, 1:], vectorized=True)
    return bh.calibrate(bh.Model(line, prior), bh.Data(Y, sd=SD), seed=seed)


def theta_of(record):
    return np.reshape(record["theta"], (-1, 2))


def assert_near(answer, mean, sd, log_evidence, error):
    assert np.all(abs(mean - answer[0]) < 0.2 * answer[1])
    assert sd == pytest.approx(answer[1], rel=0.15)
    assert log_evidence == pytest.approx(answer[2], abs=5 * error + 0.01)


def assert_summary_near(answer, summary):
    rows = re.findall(r"^\S+ +(-?[\d.]+) +([\d.]+) .* [\d.]+$", summary, re.MULTILINE)
    evidence = re.search(r"ln Z = (\S+) \+- (\S+)", summary).groups()
    assert len(rows) == 2
    assert_near(answer, *np.array(rows, dtype=float).T, *map(float, evidence))


def run_host(built, name, *arguments, ranks=4):
    done = run_ranks(ranks, built / "hosts" / name, *arguments)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("host", ["line_c", "line_fortran"])
def test_example_fits_a_line_on_half_its_ranks(built, host):
    printed, result = run_host(built, host), in_python(["slope", "offset"], seed=1)
    assert_summary_near(exact(), printed)
    assert printed.splitlines() == [
        *result.summary().splitlines(),
        f"P(slope > 2) = {np.mean(result.draws['slope'] > 2):.4f}",
        "The other half found pi = 3.14159265",
    ]


def test_ctest_runs_the_example_that_refines_a_team(built, cmake):
    printed = cmake("--test-dir", built / "library", "--verbose", "-R", "team_cpp", program="ctest")
    printed = re.sub(r"^\d+: ", "", printed, flags=re.MULTILINE)
    times = np.arange(1, 5)
    basis, cov = np.column_stack([times, times**2 / 2]), np.diag([0.2, 0.2, 0.3, 0.3]) ** 2
    assert_summary_near(exact(basis, np.array([2.1, 5.8, 12.1, 19.9]), cov, (0, 1), (2, 2)), printed)
    assert "\nv₀ " in printed
    assert "The other half found 9592 primes" in printed


def test_c_gives_the_bits_of_python(played):
    found, result = played["line"], in_python(["η/s", "offset"], seed=5)
    assert np.array_equal(theta_of(found), result.theta)
    assert {key: value for key, value in found.items() if key != "theta"} == {
        "status": 0,
        "message": "",
        "converged": 1,
        "log_evidence": result.log_evidence,
        "log_evidence_error": result.log_evidence_error,
        "seed": 5,
        "chains": 4,
        "summary": result.summary(),
        "warnings": "",
        "names": ["η/s", "offset"],
    }


def test_fortran_with_traps_gives_the_bits_of_python(built):
    *lines, numbers = run_host(built, "trapping", ranks=1).splitlines()
    result = in_python(["η/s", "offset"], seed=5)
    assert lines[:4] == ["0 T", "2", "0", "2"]
    assert re.match(r"2 sd: .*\(3,\)", lines[4])
    assert lines[5:] == ["fit|η/s|offset||", "T 5 4 1"]
    expected = [1, result.log_evidence, result.log_evidence_error, *result.theta.ravel()]
    assert list(map(float, numbers.split())) == expected


def test_second_calibration_takes_new_data_and_options(played):
    found = played["correlated"]
    theta, stored = theta_of(found), bh.load(played.folder / "résultat.nc")
    answer = exact(cov=np.diag(SD**2) + 0.05)
    assert_near(answer, theta.mean(0), theta.std(0), found["log_evidence"], found["log_evidence_error"])
    assert np.array_equal(stored.theta, theta)
    assert stored.settings["ess"] == 2000


def test_study_file_calls_the_host(played):
    assert np.array_equal(theta_of(played["study"]), in_python(["slope", "offset"], seed=1).theta)


def test_study_of_several_models(played):
    table = stats.norm([1.0, 3.3, 5.0, 9.3], [0.2, 0.2, 0.2, 0.3]).logpdf([1.1, 2.9, 5.2, 8.8]).sum()
    assert played["models"] == 2
    assert played["millionths of the second"] / 1e6 == pytest.approx(
        1 / (1 + np.exp(exact()[2] - table)), abs=0.02
    )


def test_study_that_runs_out_of_time_is_stopped(played):
    assert played["stopped"]["status"] == Exit.STOPPED


def test_rejected_calls_cut_the_posterior(played):
    found, (mean, sd, log_evidence) = played["rejected"], exact()
    cut = log_evidence + stats.norm(mean[0], sd[0]).logcdf(2)
    assert found["status"] == Exit.SUCCESS
    assert theta_of(found)[:, 0].max() <= 2
    assert found["log_evidence"] == pytest.approx(cut, abs=5 * found["log_evidence_error"])
    assert "calls of the model failed" in found["warnings"]


def test_team_rejects_what_any_member_fails_at(played):
    assert played["rejected by a team"] == played["rejected"]


def test_unconverged_run_has_a_code_and_a_result(played):
    found = played["cut short"]
    assert (found["status"], found["converged"]) == (Exit.NOT_CONVERGED, 0)
    assert "max_calls=1" in found["message"]
    assert found["warnings"] == found["message"]


@pytest.mark.parametrize("source", ["bandhpc.h", "bandhpc.f90"])
def test_codes_are_those_of_the_command(source):
    text = (Path(bh.__file__).parent / "capi" / "src" / source).read_text()
    assert dict(re.findall(r"BANDHPC_(\w+) = (\d+)", text)) == {code.name: str(code.value) for code in Exit}
