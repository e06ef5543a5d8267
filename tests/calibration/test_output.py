"""The result's file: reading it, going on from it, and never overwriting another's."""

import arviz
import numpy as np
import pytest
from problems import Linear
from scipy import stats

import bandhpc as bh

LINE = Linear.random(0, 3)
NAMES = ["A/(A+C)", "chain", "η/s"]
PRIOR = dict.fromkeys(NAMES, stats.norm())
DATA = bh.Data(LINE.y, cov=LINE.cov, x=np.arange(6), names=["v22[0 5]", *"bcdef"])


def run(output, function=LINE, prior=PRIOR, data=DATA, **options):
    model = bh.Model(bh.Simulator(function, vectorized=True), prior)
    return bh.calibrate(model, data, output=output, **{"seed": 1, **options})


@pytest.fixture
def output(tmp_path):
    return tmp_path / "run.nc"


def test_load_gives_the_same_result_under_the_same_names(output):
    result, loaded = run(output), bh.load(output)
    assert list(loaded.draws) == NAMES
    assert np.array_equal(loaded.theta, result.theta)
    assert np.array_equal(loaded.predictions.draws, result.predictions.draws)
    assert loaded.predictions.names == DATA.names
    assert loaded.summary() == result.summary()
    assert loaded.versions["bandhpc"] == bh.__version__


def test_arviz_opens_it_and_tells_the_same_story(output):
    result = run(output)
    posterior = arviz.from_netcdf(output).posterior
    by_name = {variable.attrs["long_name"]: variable for variable in posterior.data_vars.values()}
    for name in NAMES:
        assert by_name[name].dims == ("chain", "draw")
        assert np.array_equal(by_name[name], result.draws[name])
        assert arviz.rhat(by_name[name].values) == pytest.approx(result.r_hat[name], abs=1e-3)
        assert arviz.ess(by_name[name].values) > 0.9 * result.ess[name]


def test_drawn_seed_is_recorded_and_a_finished_run_is_returned_untouched(output):
    result, before = run(output, seed=None), output.read_bytes()
    assert np.array_equal(run(output, seed=None).theta, result.theta)
    assert output.read_bytes() == before
    assert np.array_equal(run(None, seed=result.seed).theta, result.theta)


def test_higher_ess_extends_the_run(output):
    run(output, ess=500)
    longer = run(output, ess=20_000)
    assert longer.converged
    assert min(longer.ess.values()) >= 20_000
    assert np.array_equal(bh.load(output).theta, longer.theta)


def test_interrupted_run_resumes_to_the_bits_of_an_unbroken_one(output, monkeypatch):
    monkeypatch.setenv("BANDHPC_SAVE_SECONDS", "0")

    def until_saved(theta):
        if output.exists():
            raise KeyboardInterrupt
        return LINE(theta)

    with pytest.raises(KeyboardInterrupt):
        run(output, until_saved, ess=20_000)
    assert not bh.load(output).converged
    assert "unfinished" in bh.load(output).warnings[0]
    assert np.array_equal(run(output, ess=20_000).theta, run(None, ess=20_000).theta)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"data": bh.Data(LINE.y, sd=1)}, "the data"),
        ({"prior": dict.fromkeys(NAMES, stats.norm(0, 2))}, "the prior"),
        ({"prior": dict.fromkeys(NAMES[::-1], stats.norm())}, "the order of the parameters"),
        ({"function": lambda theta: 1.001 * LINE(theta)}, "the model's code"),
        ({"seed": 2}, "the seed, from 1 to 2"),
    ],
)
def test_run_of_another_problem_is_refused_and_left_alone(output, change, words):
    run(output, ess=100)
    before = output.read_bytes()
    with pytest.raises(bh.InputError, match=f"What has changed: {words}"):
        run(output, **change)
    assert output.read_bytes() == before


@pytest.mark.parametrize("damage", [lambda whole: whole[: len(whole) // 2], lambda whole: b"my notes"])
def test_file_that_is_no_result_is_never_overwritten(output, damage):
    run(output, ess=100)
    output.write_bytes(contents := damage(output.read_bytes()))
    with pytest.raises(bh.InputError, match="damaged or of another kind"):
        run(output)
    assert output.read_bytes() == contents
