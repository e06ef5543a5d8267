"""Thousands of runs, wild runs in real tables, and files."""

import numpy as np
import pytest
from launch import run_script
from problems import unit_prior, wave_runs

import bandhpc as bh
from bandhpc.emulation.bank import Bank, Conditioned
from bandhpc.emulation.process import Training
from bandhpc.emulation.sketch import sketch
from bandhpc.models.emulated import review
from bandhpc.storage import netcdf
from bandhpc.storage.tables import read_table


@pytest.mark.parametrize(("parameters", "log_nugget"), [(4, -12.0), (4, -4.0), (15, -6.0)])
def test_sketch_has_the_exact_mean_and_on_average_the_exact_variance(parameters, log_nugget):
    rng = np.random.default_rng(0)
    points, new = rng.uniform(-0.5, 0.5, (1500, parameters)), rng.uniform(-0.5, 0.5, (500, parameters))
    new[0] = 50
    training = Training(points, np.sin(3 * points).sum(axis=1), np.zeros(1500))
    chosen = np.append(np.full(parameters, 0.5), [1.0, log_nugget])
    exact, sketched = (
        Bank(points, [each]).predict(new)
        for each in (
            Conditioned.on(training, chosen),
            Conditioned.sketched(training, chosen, *sketch(training, chosen)),
        )
    )
    assert sketched[0] == pytest.approx(exact[0], abs=1e-7)
    assert sketched[1][0] == pytest.approx(exact[1][0])
    own, expected = (each[1][1:, 0] - np.exp(log_nugget) for each in (sketched, exact))
    assert own.mean() == pytest.approx(expected.mean(), rel=0.4)
    assert np.corrcoef(np.log(own), np.log(expected))[0, 1] > 0.6


def test_sorted_table_of_many_runs_is_predicted_with_honest_errors_and_loads_to_the_bit(tmp_path):
    def simulate(theta, rng):
        return np.sin(5 * theta[:, :1]) * theta[:, 1:2] + 0.01 * rng.standard_normal((len(theta), 1))

    rng = np.random.default_rng(0)
    theta, new = rng.uniform(size=(2, 1050, 3))
    theta = theta[np.argsort(theta[:, 0])]
    emulator = bh.emulate(bh.Runs(theta, simulate(theta, rng)))
    found = emulator.predict(new)
    assert emulator.fit.weights.size
    assert found.sd.mean() == pytest.approx(0.01, rel=0.15)
    assert 0.92 < np.mean(np.abs(found.mean - simulate(new, rng)) < 1.96 * found.sd) < 0.98
    emulator.save(tmp_path / "large.h5")
    assert np.array_equal(bh.Emulator.load(tmp_path / "large.h5").predict(new).sd, found.sd)

    # Earlier files do not say how many runs a sketch has.
    values, groups = netcdf.read(tmp_path / "large.h5", "emulator")
    del values["sketch_runs"]
    netcdf.write(tmp_path / "earlier.h5", "emulator", values, {"fit": netcdf.Group(groups["fit"])})
    assert np.array_equal(bh.Emulator.load(tmp_path / "earlier.h5").predict(new).sd, found.sd)


def test_options_are_saved_and_belong_to_the_problem(tmp_path):
    theta, logs = wave_runs(20, observables=4)
    runs, output, options = (
        bh.Runs(theta, np.exp(logs)),
        tmp_path / "e.h5",
        {"transform": "log", "groups": list("aabb")},
    )
    fitted = bh.emulate(runs, output=output, **options).predict(theta + 0.1)
    loaded = bh.emulate(runs, output=output, **options).predict(theta + 0.1)
    assert np.array_equal(loaded.mean, fitted.mean)
    assert np.array_equal(loaded.cov, fitted.cov)
    for name, value in options.items():
        with pytest.raises(bh.InputError, match="other runs, data or options"):
            bh.emulate(runs, output=output, **{name: value})


def test_file_without_the_newer_fields_loads(tmp_path):
    theta, outputs = wave_runs(20)
    emulator, file = bh.emulate(bh.Runs(theta, outputs)), tmp_path / "e.h5"
    emulator.save(file)
    values, groups = netcdf.read(file, "emulator")
    newer = ("transforms", "groups", "weights", "powers", "root", "loose", "by_observable", "failing")
    values, arrays = (
        {k: v for k, v in each.items() if not k.endswith(newer)} for each in (values, groups["fit"])
    )
    netcdf.write(file, "emulator", values, {"fit": netcdf.Group(arrays)})
    assert np.array_equal(bh.Emulator.load(file).predict(theta).cov, emulator.predict(theta).cov)


@pytest.mark.parametrize(
    "runs", [40, pytest.param(250, marks=pytest.mark.full), pytest.param(1050, marks=pytest.mark.full)]
)
def test_same_bits_on_any_number_of_ranks(tmp_path, runs):
    source = f"""
        import numpy as np
        from mpi4py.MPI import COMM_WORLD as comm
        from scipy import stats
        import bandhpc as bh
        from bandhpc.core.arrays import digest

        theta = np.random.default_rng(0).uniform(size=({runs}, 2))
        outputs = np.exp(np.sin(theta @ np.arange(8.0).reshape(2, 4) / 3))
        data = bh.Data(outputs[0], sd=0.2, groups=list("aabb"))
        emulator = bh.emulate(bh.Runs(theta, outputs), data=data, transform=dict(a="log"), groups=True, comm=comm)
        model = bh.Model(emulator, dict.fromkeys("ab", stats.uniform()))
        result = bh.calibrate(model, data, comm=comm, seed=1, ess=50)
        print(digest(result.theta, result.predictions.draws) + "\\n", end="")
    """
    jobs = [run_script(ranks, source, tmp_path) for ranks in (1, 3)]
    printed = [line for job in jobs for line in job.stdout.split()]
    assert (len(printed), len(set(printed))) == (4, 1), jobs[-1].stderr


def test_wild_runs_of_a_real_design_are_left_out_although_their_stated_errors_are_large(sims_folder):
    theta, outputs, sd = (
        read_table(sims_folder.parent / "sims-four-models" / f"{name}.csv", allow_missing=True).values
        for name in ("design", "ptb_mean", "ptb_sd")
    )
    y, variance = read_table(sims_folder / "PbPb2760_experiment").values
    emulator = bh.emulate(bh.Runs(theta, outputs, sd=sd), data=bh.Data(y, sd=np.sqrt(variance)), components=4)
    (left_out,) = (each for each in emulator.warnings if each.startswith("Left out"))
    assert all(f" {run}" in left_out for run in (324, 440, 459))


def test_posterior_in_the_empty_part_of_a_designs_box_is_refused():
    theta, outputs = wave_runs(80)
    band = np.abs(theta[:, 0] - theta[:, 1]) < 0.2
    emulator = bh.emulate(bh.Runs(theta[band], outputs[band]))
    observer = bh.Posterior(bh.Model(emulator, unit_prior("a", "b")), bh.Data(outputs[0], sd=1e-6)).observer
    warnings, bearable = review(observer, emulator, np.array([[0.8, 0.2]]))
    assert not bearable
    assert "far from every run" in warnings[-1]
    assert review(observer, emulator, np.array([[0.5, 0.5]]))[1]
