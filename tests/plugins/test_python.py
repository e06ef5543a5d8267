"""A user's own moves, methods and likelihoods."""

from html import escape

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import softmax
from studies import run_study

import bandhpc as bh
from bandhpc.models.own_likelihood import poisson


def stretch(power):
    def move(theta, rng):
        logs = rng.normal(0, 0.7, len(theta["a"]))
        return {"a": theta["a"] * np.exp(logs)}, power * logs

    return move


SKEWED = {"a": stats.gamma(3), "b": stats.uniform(0, 2)}


@pytest.mark.parametrize(
    "prior", [SKEWED, bh.Prior(SKEWED, correlations={("a", "b"): 0.7}, constraints="b < a")]
)
def test_a_move_with_a_jacobian_keeps_the_posterior(prior):
    result = bh.sample(lambda theta: -theta[:, 0], prior, seed=0, moves=[stretch(1)] * 3)
    draws = bh.Prior(prior).draw(2**16)
    mean = np.average(draws, axis=0, weights=np.exp(-draws[:, 0]))
    assert np.all(np.abs(result.theta.mean(axis=0) - mean) < 4.5 * result.theta.std(axis=0) / np.sqrt(1000))


@pytest.mark.parametrize("power", [0, 0.5, -1])
def test_a_move_with_a_wrong_jacobian_is_refused(power):
    with pytest.raises(bh.InputError, match="does not leave the prior as it is"):
        bh.sample(lambda theta: -theta[:, 0], SKEWED, seed=0, moves=[stretch(power)])


def test_a_move_with_a_generator_of_its_own_is_refused():
    own = np.random.default_rng(0)
    with pytest.raises(bh.InputError, match="random numbers from rng"):
        bh.sample(lambda theta: -theta[:, 0], SKEWED, moves=[lambda theta, rng: stretch(1)(theta, own)])


def test_a_move_reaches_a_twin_mode_that_has_no_basin():
    def log_likelihood(theta):
        needle = np.where(np.abs(theta[:, 0] + 1) < 1e-6, np.log(1e6), -np.inf)
        return np.logaddexp(needle, stats.norm(1, 0.1).logpdf(theta[:, 0]))

    def into_and_out_of_the_needle(theta, rng):
        inside = theta["a"] < 0
        return {"a": np.where(inside, 1 + (theta["a"] + 1) * 2e5, -1 + (theta["a"] - 1) / 2e5)}, np.where(
            inside & (np.abs(theta["a"] + 1) < 5e-6),
            np.log(2e5),
            np.where((theta["a"] > 0), -np.log(2e5), -np.inf),
        )

    result = bh.sample(
        log_likelihood, {"a": stats.uniform(-2, 4)}, seed=0, moves=[into_and_out_of_the_needle]
    )
    assert abs((result.theta < 0).mean() - 2 / 3) < 0.07


MODEL = bh.Model(bh.Simulator(lambda theta: theta[:, :1], vectorized=True), {"a": stats.uniform(0, 5)})
DATA = bh.Data([2.0], sd=0.3)


def test_a_method_whose_chains_disagree_has_not_converged():
    def stuck(posterior, *, comm, seed, ess):
        return bh.Draws(np.random.default_rng(seed).normal([[[2.0]], [[2.5]]], 0.1, (2, ess, 1)))

    result = bh.calibrate(MODEL, DATA, method=stuck, seed=0)
    assert not result.converged
    assert "R-hat" in result.warnings[0]
    assert "gives no ln Z" in result.summary()
    np.testing.assert_allclose(result.log_likelihood, stats.norm(2, 0.3).logpdf(result.draws["a"]), atol=1e-5)


@pytest.mark.parametrize(
    ("returned", "words"),
    [
        (np.ones((4, 50, 1)), "expected Draws"),
        (bh.Draws(np.ones((50, 1))), "shape"),
        (bh.Draws(-np.ones((2, 9, 1))), "zero"),
    ],
)
def test_what_a_method_returns_is_checked(returned, words):
    with pytest.raises(bh.InputError, match=words):
        bh.calibrate(MODEL, DATA, method=lambda posterior, **_: returned)


COUNTS = np.array([0, 3, 1, 0, 4])


def gamma_poisson(shape, exposure):
    """ln Z of the counts at one rate with a gamma prior, from the chain of its predictive distributions."""
    seen, exposed = np.append(0, COUNTS.cumsum()[:-1]), 1 + np.append(0, exposure.cumsum()[:-1])
    return stats.nbinom.logpmf(COUNTS, shape + seen, exposed / (exposed + exposure)).sum()


def test_counts_in_an_average():
    exposures = {"flat": np.ones(5), "rising": np.linspace(0.3, 2, 5)}
    models = [
        bh.Model(
            bh.Simulator(lambda theta, e=each: theta * e, vectorized=True),
            {"rate": stats.gamma(2)},
            name=name,
        )
        for name, each in exposures.items()
    ]
    result = bh.calibrate(models, bh.Data(COUNTS, counts=True), seed=0)
    assert result.converged
    assert 'The likelihood of "flat", "rising" is "poisson".' in result.summary()
    for own, exposure in zip(result.models.values(), exposures.values(), strict=True):
        assert abs(own.log_evidence - gamma_poisson(2, exposure)) < 4.5 * own.log_evidence_error
        assert own.theta.mean() == pytest.approx((2 + COUNTS.sum()) / (1 + exposure.sum()), rel=0.05)


def test_bare_likelihoods_in_an_average(tmp_path):
    def log_likelihood(theta):
        return stats.poisson.logpmf(COUNTS, theta).sum(axis=1)

    priors = {"low": {"rate": stats.gamma(1)}, "high": {"rate": stats.gamma(4)}}
    options = {"weights": {"high": 3}, "seed": 0, "output": tmp_path / "run.nc"}
    result = bh.sample(dict.fromkeys(priors, log_likelihood), priors, **options)
    exact = softmax([gamma_poisson(1, np.ones(5)), gamma_poisson(4, np.ones(5)) + np.log(3)])[0]
    assert abs(result.model_probabilities["low"] - exact) < 4.5 * result.model_probability_errors["low"]
    assert bh.load(tmp_path / "run.nc").summary() == result.summary()


def test_an_uncertain_rate_gives_a_negative_binomial():
    data, mean = bh.Data(COUNTS, counts=True), np.array([[0.5, 2, 3, 0, 1]])
    sd = np.array([[0.4, 1, 0, 0, 2]])
    shapes = (mean[0, [0, 1, 4]] / sd[0, [0, 1, 4]]) ** 2
    spread = stats.nbinom.logpmf(COUNTS[[0, 1, 4]], shapes, shapes / (shapes + mean[0, [0, 1, 4]])).sum()
    assert poisson(data, bh.Gaussian(mean, sd=sd))[0] == pytest.approx(spread + stats.poisson.logpmf(1, 3))


def test_heavy_tails_with_their_freedom_sampled_from_a_study(tmp_path):
    y = np.array([1.9, 2.1, 2.3, 1.8, 4.5])
    (tmp_path / "data.csv").write_text("mean,sd\n" + "".join(f"{each},0.2\n" for each in y))
    (tmp_path / "f.py").write_text("def f(theta):\n    return theta.repeat(5, axis=1)\n")
    (tmp_path / "study.toml").write_text(
        'seed = 0\n[data]\nfile = "data.csv"\n[[model]]\nsimulator = "f.py:f"\nvectorized = true\n'
        "prior.a = { uniform = { min = 0, max = 5 } }\n"
        'likelihood = { use = "student_t", prior.freedom = { uniform = { min = 1, max = 6 } } }\n'
    )
    result = run_study(tmp_path)
    a, freedom = np.linspace(0, 5, 501), np.linspace(1, 6, 101)
    density = stats.t.pdf(y, freedom[:, None, None], a[:, None], 0.2).prod(axis=-1) / 25
    exact = np.log(integrate.trapezoid(integrate.trapezoid(density, a), freedom))
    assert result.parameters == ("a", "freedom")
    assert abs(result.log_evidence - exact) < 4.5 * result.log_evidence_error


def test_the_summary_and_the_report_name_the_likelihood(tmp_path):
    model = bh.Model([1.0], likelihood=bh.Likelihood("student_t", options={"freedom": 3}))
    bh.calibrate(model, DATA, output=tmp_path / "run.nc")
    stored, sentence = bh.load(tmp_path / "run.nc"), 'The likelihood is "student_t" (freedom = 3).'
    assert sentence in stored.summary()
    bh.report(stored, tmp_path / "run.html")
    assert escape(sentence) in (tmp_path / "run.html").read_text(encoding="utf-8")
    assert "The likelihood" not in bh.calibrate(bh.Model([1.0]), DATA).summary()


def test_a_likelihood_that_raises_is_named_with_the_point_at_fault():
    def fussy(data, prediction):
        if (prediction.mean > 3).any():
            raise OverflowError
        return np.zeros(len(prediction.mean))

    posterior = bh.Posterior(bh.Model(MODEL.predictor, MODEL.prior, likelihood=fussy), DATA)
    with pytest.raises(bh.ModelError, match=r'"fussy" of model "model" raised OverflowError.*a=4.0'):
        posterior.log_likelihood([[1.0], [4.0], [2.0]])


def test_counts_from_a_study(tmp_path):
    (tmp_path / "data.csv").write_text("counts\n" + "".join(f"{each}\n" for each in COUNTS))
    (tmp_path / "study.toml").write_text(
        '[data]\nfile = "data.csv"\n[[model]]\nprediction = [1, 2, 1, 1, 3]\n'
    )
    result = run_study(tmp_path)
    assert result.log_evidence == pytest.approx(stats.poisson.logpmf(COUNTS, [1, 2, 1, 1, 3]).sum())


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: bh.Data([1.5], counts=True), "a count"),
        (
            lambda: bh.calibrate(bh.Model([1.0], likelihood="student_t"), bh.Data([1], counts=True)),
            "no counts",
        ),
        (lambda: bh.calibrate(MODEL, DATA, moves=[lambda theta: theta]), r"called with \(theta, rng\)"),
        (lambda: bh.Model([1.0], likelihood=bh.Likelihood("student_t", options={"freedon": 3})), '"freedom"'),
        (lambda: bh.Data([1], counts=True, sd=1), "take no others"),
        (lambda: bh.calibrate(bh.Model([1.0], likelihood="poisson"), DATA), "takes counts"),
        (
            lambda: bh.calibrate(
                bh.Model([1.0, 2.0], likelihood=lambda data, found: found.mean), bh.Data([1, 2], sd=1)
            ),
            "axis=1",
        ),
        (lambda: bh.Likelihood("studentt"), 'Did you mean "student_t"'),
        (
            lambda: bh.Likelihood("student_t", {"nu": stats.gamma(2)}),
            r"called with \(data, prediction, nu=\)",
        ),
        (
            lambda: bh.Likelihood("student_t", {"freedom": stats.gamma(2)}, {"freedom": 3}),
            "value and a prior",
        ),
        (lambda: bh.Model([1.0], likelihood="student_t", discrepancy=bh.Discrepancy(sd=1)), "discrepancy"),
        (lambda: bh.mix([bh.Model([1.0], likelihood="student_t"), MODEL], weights="constant"), "Gaussian"),
        (
            lambda: bh.Posterior(bh.mix([MODEL, MODEL], weights="constant"), bh.Data([1], counts=True)),
            "counts",
        ),
    ],
)
def test_refusals(attempt, words):
    with pytest.raises(bh.InputError, match=words):
        attempt()
