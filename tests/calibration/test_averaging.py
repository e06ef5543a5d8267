from dataclasses import replace

import arviz
import numpy as np
import pytest
from problems import Linear, assert_matches, tale, two_lines, unit_prior, wave_runs, waves
from scipy import stats
from scipy.special import log_softmax

import bandhpc as bh
from bandhpc.sampling import sampler
from bandhpc.sampling.evidence import Estimate

X = np.linspace(-1, 1, 8)
DATA = bh.Data(0.3 + 0.5 * X + 0.25 * X**2, sd=0.2, x=X)


def powers(count, x):
    return x ** np.arange(count)[:, None]


def polynomial(count, **options):
    simulator = bh.Simulator(lambda theta, x: theta @ powers(count, x), vectorized=True, takes_x=True)
    prior = {f"c{power}": stats.norm() for power in range(count)}
    return bh.Model(simulator, prior, **{"name": f"{count} terms", **options})


def exact(count):
    return Linear(powers(count, X).T, DATA.y, DATA.cov).exact()


def assert_probabilities(result, log_terms):
    assert result.converged, result.warnings
    found, errors = (
        np.array(list(each.values()))
        for each in (result.log_model_probabilities, result.log_model_probability_errors)
    )
    assert np.all(np.abs(found - log_softmax(log_terms)) <= 5 * errors + 1e-4)
    assert errors.max() < 0.1


def assert_jumps(result, log_evidences):
    jumps = result.jumps
    misses = jumps.log_bayes_factors - (log_evidences - log_evidences[jumps.best])
    assert np.all(np.abs(misses) <= 5 * jumps.errors + 1e-4)
    assert jumps.errors.max() < 0.3


@pytest.mark.parametrize(
    ("start", "evidences", "first"),
    [(-1, [-95.706372, -95.724320], 0.504487), (0, [-99.789539, -53.954771], 1.24e-20)],
)
def test_two_lines(start, evidences, first):
    result = bh.calibrate(*two_lines(start), seed=0)
    assert_probabilities(result, evidences)
    assert_jumps(result, np.array(evidences))
    assert abs(result.model_probabilities["rising"] - first) < 5 * result.model_probability_errors["rising"]
    for own, evidence in zip(result.models.values(), evidences, strict=True):
        assert abs(own.log_evidence - evidence) < 5 * own.log_evidence_error
    for own, mean in zip(result.models.values(), (1.96313, -1.42497), strict=True) if start else ():
        assert abs(own.theta.mean() - mean) < 5 * own.theta.std() / np.sqrt(min(own.ess.values()))


@pytest.mark.parametrize(("v2", "second"), [(3, 0.351952), (1e2, 0.275514), (1e4, 0.039471), (1e6, 0.004096)])
def test_a_vague_model_loses_the_average(v2, second):
    assert_probabilities(bh.calibrate(*tale(v2), seed=0), np.log([1 - second, second]))


@pytest.mark.parametrize("as_function", [False, True])
def test_a_model_with_an_infinite_error_is_set_aside(as_function):
    models, data = tale()
    if as_function:
        models[1].discrepancy = bh.Discrepancy(sd=lambda theta, x: [np.inf, 0, 0])
    result = bh.calibrate(models, data, seed=0)
    assert result.model_probabilities == {"crude": 1, "patchy": 0}
    assert "Set aside" in result.warnings[0]
    assert_matches(result.models["crude"], [6 / 5], [[2 / 5]], -5.954682)
    with pytest.raises(bh.InputError, match=r"Every model has an evidence of zero.*point 0"):
        bh.calibrate(models[1:], data)


def test_a_flat_likelihood_gives_the_prior_weights_back():
    flat = bh.Simulator(lambda theta: np.zeros((len(theta), 8)), vectorized=True)
    models = [bh.Model(flat, unit_prior(*"abc"[:size]), weight=w) for size, w in ((0, 1), (1, 2), (3, 5))]
    result = bh.calibrate(models, DATA, seed=0)
    assert list(result.models) == ["model 1", "model 2", "model 3"]
    assert list(result.model_probabilities.values()) == pytest.approx([1 / 8, 2 / 8, 5 / 8])
    assert_jumps(result, np.zeros(3))


@pytest.fixture(scope="module")
def nested():
    models = [polynomial(count, weight=count + 1) for count in range(5)]
    return models, bh.calibrate(models, DATA, seed=0)


def test_models_of_different_dimensions(nested):
    result, evidences = nested[1], np.array([exact(count)[2] for count in range(5)])
    assert_probabilities(result, evidences + np.log(np.arange(1, 6)))
    assert_jumps(result, evidences)
    assert_matches(result.models["3 terms"], *exact(3))
    visits = np.bincount(result.jumps.raw_index.ravel()) / result.jumps.raw_index.size
    assert visits == pytest.approx(result.jumps.shares, abs=0.06)


def test_predictions_and_derived_quantities_are_averaged(nested):
    (models, result), x = nested, np.array([0.0, 2.0])
    shares = np.array(list(result.model_probabilities.values()))
    means = np.array([exact(count)[0] @ powers(count, x) for count in range(5)])
    variances = np.array(
        [np.diag(powers(count, x).T @ exact(count)[1] @ powers(count, x)) for count in range(5)]
    )
    mean = shares @ means
    sd = np.sqrt(shares @ (variances + (means - mean) ** 2))
    predicted = bh.predict(result, models[::-1], DATA, x=x, draws=4000)
    derived = result.derived(
        lambda p: sum(np.multiply.outer(c, x**k) for k, c in enumerate(p.values())) + 0 * x
    )
    for found in (predicted, derived):
        assert np.all(np.abs(found.mean - mean) < 0.1 * sd)
        assert found.sd == pytest.approx(sd, rel=0.1)
        assert found.draws.std(axis=0) == pytest.approx(sd, rel=0.15)


def test_many_models_share_the_work_by_probability():
    offsets = np.append(0.0, np.linspace(0.25, 3, 11))
    models = [
        bh.Model(
            bh.Simulator(lambda t, shift=shift: t + DATA.y + shift * X, vectorized=True), {"t": stats.norm()}
        )
        for shift in offsets
    ]
    result = bh.calibrate(models, DATA, seed=0, ess=25_000)
    assert_probabilities(result, -(offsets**2) * (X @ X) / (2 * 0.2**2))
    first, *_, last = result.models.values()
    assert first.converged
    assert last.calls < first.calls / 4
    assert "sampled for its ln Z" in last.warnings[0]


def test_emulator_function_and_table_in_one_average():
    theta, outputs = wave_runs(60)
    data, prior = bh.Data(waves(np.array([[0.4, 0.6]]))[0], sd=0.1), unit_prior("a", "b")
    emulated = bh.Model(bh.emulate(bh.Runs(theta, outputs), data=data), prior, name="emulated")
    direct = bh.Model(bh.Simulator(waves, vectorized=True), prior, name="direct")
    result = bh.calibrate([emulated, direct, bh.Model(data.y + 0.1, name="table")], data, seed=0)
    assert result.converged, result.warnings
    assert result.models["table"].log_evidence == pytest.approx(8 * stats.norm(0, 0.1).logpdf(0.1))
    assert result.models["emulated"].log_evidence == pytest.approx(
        result.models["direct"].log_evidence, abs=0.1
    )


def test_jumps_expose_a_wrong_evidence(monkeypatch):
    honest = sampler.diagnose

    def flattering(trace, *arguments):
        found = honest(trace, *arguments)
        bias = 2.0 * (trace.z.shape[-1] == 3)
        shifted = (Estimate(each.value + bias, each.error) for each in (found.stepping_stones, found.bridge))
        return replace(found, **dict(zip(("stepping_stones", "bridge"), shifted, strict=True)))

    monkeypatch.setattr(sampler, "diagnose", flattering)
    result = bh.calibrate([polynomial(2), polynomial(3)], DATA, seed=0, max_calls=60_000)
    assert not result.converged
    assert any("by jumps, but" in warning for warning in result.warnings)


def test_file_has_a_group_a_model_and_guards_its_problem(tmp_path):
    output, models = tmp_path / "both.nc", [polynomial(2, name="a/b"), polynomial(3), bh.Model(DATA.y + 0.2)]
    result = bh.calibrate(models, DATA, seed=0, ess=200, output=output)
    loaded, before = bh.load(output), output.read_bytes()
    assert loaded.summary() == result.summary()
    assert np.array_equal(loaded.predictions.draws, result.predictions.draws)
    assert np.array_equal(arviz.from_netcdf(output)["3 terms"]["c2"], result.models["3 terms"].draws["c2"])
    for other, words in (
        (models[:2], "the models, from"),
        (models[0], "to a single one"),
        ([*models[:2], bh.Model(DATA.y + 0.3)], 'the table or mixture of "model"'),
        (
            [models[0], bh.Model(lambda t: 2 * t @ powers(3, X), models[1].prior, name="3 terms"), models[2]],
            'since "3 terms"',
        ),
        ([*models[:2], bh.Model(DATA.y + 0.2, weight=2)], "the prior weights"),
    ):
        with pytest.raises(bh.InputError, match=words):
            bh.calibrate(other, DATA, output=output)
    assert bh.calibrate(models, DATA, ess=200, output=output).summary() == result.summary()
    assert output.read_bytes() == before
    assert min(bh.calibrate(models, DATA, ess=6000, output=output).models["3 terms"].ess.values()) > 6000


def named(observables, name):
    return bh.Model(bh.Simulator(lambda t: [t[0], 1], observables=observables), unit_prior("t"), name=name)


@pytest.mark.parametrize(
    ("models", "words"),
    [
        ([named(["a", "b"], "one"), named(["b", "a"], "two")], 'different observables: output 0 is "a"'),
        (
            [named(None, "one"), bh.Model(lambda t: [1, 2, 3], unit_prior("t"), name="two")],
            '3 observables.*"two"',
        ),
        ([named(None, "one"), named(None, "one")], '"one" appears 2 times'),
        ([], "one or more"),
    ],
)
def test_refusals(models, words):
    with pytest.raises(bh.InputError, match=words):
        bh.calibrate(models, bh.Data([1, 1], sd=1))


@pytest.mark.mpi
@pytest.mark.parametrize("count", [3, 9])
def test_any_number_of_ranks_gives_the_same_bits(comm, count):
    models = [polynomial(index % 4, name=str(index)) for index in range(count)]
    shared, alone = (bh.calibrate(models, DATA, comm=each, seed=3, ess=100) for each in (comm, None))
    assert shared.log_model_probabilities == alone.log_model_probabilities
    assert np.array_equal(shared.jumps.raw_index, alone.jumps.raw_index)
    assert np.array_equal(shared.predictions.draws, alone.predictions.draws)


@pytest.mark.mpi
def test_ranks_with_different_tables_are_refused(comm):
    with pytest.raises(bh.InputError, match="must be the same on every rank"):
        bh.calibrate([polynomial(1), bh.Model(DATA.y + comm.rank)], DATA, comm=comm)


@pytest.mark.mpi
def test_ranks_with_different_functions_are_refused(comm):
    model = bh.Model(lambda theta: theta + 0.02 * comm.rank * X, unit_prior("t"))
    with pytest.raises(bh.InputError, match=r"same on every rank, but at one theta .* on rank 1"):
        bh.calibrate(model, DATA, comm=comm)


@pytest.mark.mpi
def test_models_may_need_different_groups_of_ranks(comm):
    def collective(theta, group):
        return group.allreduce(theta @ powers(3, X) / group.size)

    pair = bh.Model(bh.Simulator(collective, vectorized=True, ranks=2), polynomial(3).prior, name="pair")
    result = bh.calibrate([polynomial(2), pair], DATA, comm=comm, seed=0, ess=100)
    assert_probabilities(result, [exact(2)[2], exact(3)[2]])
