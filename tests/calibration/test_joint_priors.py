"""Correlated, constrained and general priors, against closed forms."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln

import bandhpc as bh
from bandhpc.calibration.problem import Problem
from bandhpc.parallel.team import open_team

NORMALS = {"a": stats.norm(), "b": stats.norm()}
ORDERED = bh.Prior(NORMALS, constraints="a < b")
DATA = bh.Data([0.8, 0.3], sd=0.5)
MEAN, COV = np.array([1.0, -1.0]), np.array([[1.0, 1.8], [1.8, 4.0]])
TILTED = stats.multivariate_normal(MEAN, COV)


def ordered_only(theta):
    assert (theta[..., 0] < theta[..., 1]).all()
    return theta


def identity(prior, function=np.asarray, **options):
    return bh.Model(bh.Simulator(function, vectorized=True), prior, **options)


def gaussian_answer(mean, cov, data=DATA):
    total = cov + np.diag(data.sd**2)
    gain = cov @ np.linalg.inv(total)
    return (
        mean + gain @ (data.y - mean),
        cov - gain @ cov,
        stats.multivariate_normal(mean, total).logpdf(data.y),
    )


def ordered_answer(data=DATA):
    """b - a is a truncated normal, and a + b is as it was."""
    mean, cov, log_evidence = gaussian_answer(np.zeros(2), np.eye(2), data)
    centre, sd = mean[1] - mean[0], np.sqrt(np.trace(cov))
    gap, turn = stats.truncnorm(-centre / sd, np.inf, centre, sd), np.array([[0.5, -0.5], [0.5, 0.5]])
    moments = turn @ [mean.sum(), gap.mean()], turn @ np.diag([sd**2, gap.var()]) @ turn.T
    return *moments, log_evidence + stats.norm.logcdf(centre / sd) + np.log(2)


def assert_moments(result, mean, cov, spare=0.0):
    sd = np.sqrt(np.diagonal(cov))
    assert result.converged
    assert (result.theta.mean(axis=0) - mean) / sd == pytest.approx(0, abs=0.13 + spare)
    assert (np.cov(result.theta.T) - cov) / sd / sd[:, None] == pytest.approx(0, abs=0.2 + spare)


def assert_answer(result, mean, cov, log_evidence, spare=0.0):
    assert_moments(result, mean, cov, spare)
    assert result.log_evidence == pytest.approx(
        log_evidence, abs=4 * result.log_evidence_error + 1e-3 + spare
    )


def test_a_multivariate_normal_beside_an_independent_parameter():
    prior, data = {"c": stats.norm(0, 3), ("a", "b"): TILTED}, bh.Data([1.0, 0.8, 0.3], sd=0.5)
    cov = np.diag([9.0, 0, 0]) + np.pad(COV, (1, 0))
    result = bh.calibrate(identity(prior), data, seed=1)
    assert_answer(result, *gaussian_answer(np.append(0, MEAN), cov, data))
    theta = result.theta[:5]
    expected = stats.multivariate_normal(np.append(0, MEAN), cov).logpdf(theta)
    assert bh.Posterior(identity(prior), data).log_prior(theta) == pytest.approx(expected)


def test_a_copula_keeps_the_marginals_and_has_a_normalised_density():
    prior = bh.Prior({"a": stats.uniform(0, 2), "b": stats.beta(3, 2)}, correlations={("b", "a"): -0.6})
    a, b = prior.draw(4096).T
    assert stats.kstest(b, stats.beta(3, 2).cdf).statistic < 0.01
    assert stats.spearmanr(a, b).statistic == pytest.approx(6 / np.pi * np.arcsin(-0.3), abs=0.01)
    grid = (np.indices((300, 300)).reshape(2, -1).T + 0.5) / 300 * [2, 1]
    weights = 2 * np.exp(prior.log_density(grid))
    assert [weights.mean(), (weights * grid.prod(axis=1)).mean()] == pytest.approx(
        [1, (a * b).mean()], abs=0.003
    )


def test_a_constraint_renormalises_and_the_simulator_never_sees_beyond_it(tmp_path):
    model = identity(ORDERED, ordered_only)
    result = bh.calibrate(model, DATA, seed=1, output=tmp_path / "run.nc")
    assert_answer(result, *ordered_answer())
    assert result.log_evidence_error > np.hypot(result.diagnostics.evidence.error, 0.002)
    assert bh.load(tmp_path / "run.nc").log_evidence_error == result.log_evidence_error
    posterior = bh.Posterior(model, DATA)
    assert result.log_likelihood.ravel() == pytest.approx(posterior.log_likelihood(result.theta))
    assert posterior.log_prior([[0, 1], [1, 0]]) == pytest.approx([-0.5 - np.log(np.pi), -np.inf], abs=0.012)
    ordered_only(bh.design(ORDERED, 700))
    assert np.array_equal(bh.design(ORDERED, 700)[:9], bh.design(ORDERED, 9))

    for other in ("a < b + 1e-9", lambda p: (p["a"] < p["b"]) & (p["b"] < 6), ()):
        with pytest.raises(bh.InputError, match="has changed: the prior"):
            bh.calibrate(identity(bh.Prior(NORMALS, constraints=other)), DATA, output=tmp_path / "run.nc")


def test_under_a_flat_likelihood_nothing_is_gained_and_the_drawn_prior_is_the_constrained_one():
    prior = bh.Prior(
        dict.fromkeys("abc", stats.uniform()), constraints=lambda p: (p["a"] < p["b"]) & (p["b"] < p["c"])
    )
    result = bh.sample(lambda theta: np.zeros(len(theta)), prior, seed=1)
    assert result.log_evidence == pytest.approx(0, abs=4 * result.log_evidence_error)
    assert max(result.information.values()) < 0.05  # against the uniform it would be 0.6
    points, densities = result.backdrop.prior_points[:, 0], result.backdrop.prior_densities[:, 0]
    assert densities[points > 0.05] == pytest.approx(3 * (1 - points[points > 0.05]) ** 2, abs=0.2)


def test_the_normalisers_error_is_honest():
    shares = np.linspace(0.3, 0.9, 12)
    priors = [bh.Prior({"a": stats.uniform()}, constraints=f"{1 - share} < a") for share in shares]
    misses = np.array([each.log_density(np.array([[0.95]]))[0] for each in priors]) + np.log(shares)
    errors = np.array([each.normalisation_error for each in priors])
    assert np.abs(misses / errors).max() < 4 and errors.max() < 0.0031
    assert errors[-1] == pytest.approx(np.sqrt(0.1 / 0.9 / 2**16), rel=0.05)


def test_an_average_weighs_each_prior_by_its_own_normalisation():
    general = {("a", "b"): bh.Joint(TILTED.logpdf, TILTED.rvs, normalised=True)}
    models = [identity(ORDERED, ordered_only, name="ordered"), identity(general, name="general")]
    result = bh.calibrate(models, DATA, seed=1)
    assert_answer(result.models["ordered"], *ordered_answer())
    assert_answer(result.models["general"], *gaussian_answer(MEAN, COV))
    factor = ordered_answer()[2] - gaussian_answer(MEAN, COV)[2]
    jumped = result.jumps.log_bayes_factors
    assert jumped[0] - jumped[1] == pytest.approx(factor, abs=4 * result.jumps.errors.max() + 0.01)


def test_a_mixture_keeps_its_members_constraints_and_correlations():
    exact = bh.Discrepancy(sd=[0, np.inf]), bh.Discrepancy(sd=[np.inf, 0])
    first = identity(ORDERED, ordered_only, name="first", discrepancy=exact[0])
    second = identity({"b": stats.norm()}, lambda theta: theta.repeat(2, axis=1), discrepancy=exact[1])
    result = bh.calibrate(bh.mix([second, first]), DATA, seed=1)
    mean, cov, log_evidence = ordered_answer()
    assert_answer(result, mean[::-1], cov[::-1, ::-1], log_evidence)
    tilted = identity(bh.Prior(NORMALS, correlations={("a", "b"): 0.5}), name="tilted", discrepancy=exact[1])
    with pytest.raises(bh.InputError, match='pair "a", "b" has one prior'):
        bh.mix([first, tilted])


class Banana:
    """As surmise has it: a ~ N(0, 1) and b - a^2 ~ N(0, 0.3), not normalised."""

    @staticmethod
    def lpdf(theta):
        return (1e4 - theta[:, 0] ** 2 / 2 - (theta[:, 1] - theta[:, 0] ** 2) ** 2 / 0.18)[:, None]

    @staticmethod
    def rnd(count):
        a = stats.norm.rvs(size=count)
        return np.column_stack([a, stats.norm.rvs(a**2, 0.3)])


def test_a_density_that_is_not_normalised_gives_a_posterior_and_no_evidence(tmp_path):
    def model():
        return identity({("a", "b"): Banana})

    result = bh.calibrate(model(), DATA, seed=1, output=tmp_path / "run.nc")
    grid = np.indices((300, 300)).reshape(2, -1).T / 40 - 3
    logs = Banana.lpdf(grid)[:, 0] - (((grid - DATA.y) / DATA.sd) ** 2).sum(axis=1) / 2
    weights = np.exp(logs - logs.max())
    assert_moments(result, np.average(grid, 0, weights), np.cov(grid.T, aweights=weights))
    again = bh.calibrate(model(), DATA, output=tmp_path / "run.nc")
    assert np.array_equal(again.theta, result.theta)
    assert np.isnan([again.log_evidence, again.log_evidence_error]).all()
    assert "no ln Z" in again.summary()
    with pytest.raises(bh.InputError, match="not normalised"):
        bh.calibrate([model(), identity(NORMALS)], DATA)


@pytest.mark.full
def test_data_may_pull_a_general_prior_far_beyond_its_draws():
    data = bh.Data([9.0, -20.0], sd=0.05)
    prior = {("a", "b"): bh.Joint(TILTED.logpdf, TILTED.rvs, normalised=True)}
    assert_answer(bh.calibrate(identity(prior), data, seed=1), *gaussian_answer(MEAN, COV, data))


def test_a_dirichlet_is_conjugate_to_counts():
    alpha, counts = np.array([1.0, 2.0, 1.5]), np.array([7, 2, 3])
    result = bh.sample(
        lambda theta: np.log(np.column_stack([theta, 1 - theta.sum(axis=1)])) @ counts,
        {("a", "b"): stats.dirichlet(alpha)},
        seed=1,
    )
    after, log_beta = stats.dirichlet(alpha + counts), lambda each: gammaln(each).sum() - gammaln(each.sum())
    assert_answer(result, after.mean()[:2], after.cov()[:2, :2], log_beta(alpha + counts) - log_beta(alpha))


def test_the_emulators_force_follows_the_correlations(monkeypatch):
    monkeypatch.setattr("bandhpc.models.force.SINGLE_PRECISION_MISFIT", 0)
    prior = bh.Prior({("a", "b"): TILTED})
    theta = bh.design(prior, 40)
    posterior = bh.Posterior(bh.Model(bh.emulate(bh.Runs(theta, theta), data=DATA), prior), DATA)
    with open_team(None) as team:
        target = Problem.of_posterior(posterior, team).target
    z = np.random.default_rng(0).uniform(-0.5, 0.5, (8, 2))
    slopes = [
        (target.log_likelihood(z + step) - target.log_likelihood(z - step)) / 2e-3
        for step in 1e-3 * np.eye(2)
    ]
    found = target.force.gradient(target.force.freeze(z)[None], z[None])[0]
    assert found == pytest.approx(np.transpose(slopes), rel=0.03, abs=0.1)


@pytest.mark.full
def test_refinement_keeps_within_the_constraint():
    result = bh.refine(ordered_only, ORDERED, DATA, budget=40, seed=1)
    assert np.isfinite(result.refinement.outputs).all()
    assert_answer(result, *ordered_answer(), spare=0.02)


def test_the_best_fit_may_lie_on_the_constraint_or_just_within_it():
    model = identity(ORDERED, ordered_only)
    assert list(bh.find_map(model, DATA, starts=4).theta.values()) == pytest.approx([0.44, 0.44], abs=1e-4)
    within = bh.find_map(model, bh.Data([0.5, 0.55], sd=0.5), starts=4)
    assert list(within.theta.values()) == pytest.approx([0.4, 0.44], abs=1e-4)


def test_dependent_parameters_share_one_sobol_index():
    prior = bh.Prior({**NORMALS, "c": stats.norm()}, constraints=lambda p: p["a"] < p["b"])
    found = bh.sensitivity(
        identity(prior, lambda t: ordered_only(t) @ [[-1], [1], [1]]), bh.Data([0.0], sd=1)
    )
    gap = 2 * (1 - 2 / np.pi)
    assert found.parameters == ("a, b", "c")
    assert found.total[:, 0] == pytest.approx(np.array([gap, 1]) / (gap + 1), abs=0.05)
    with pytest.raises(bh.InputError, match="need independent parameters"):
        bh.sensitivity(identity(ORDERED), DATA)


@pytest.mark.parametrize(
    ("distributions", "options", "message"),
    [
        (NORMALS, {"constraints": "a > b + 8"}, "must leave at least 0.0001"),
        (NORMALS, {"constraints": lambda p: p["a"] - p["b"]}, "True or False"),
        (NORMALS, {"constraints": lambda p: 0 < p["a"] < 1}, "join conditions by &"),
        (NORMALS, {"correlations": {("a", "c"): 0.1}}, "not in the prior"),
        (NORMALS, {"correlations": {("a", "b"): 1}}, "between -1 and 1"),
        (
            {**NORMALS, "c": stats.norm()},
            {"correlations": dict.fromkeys(map(tuple, ["ab", "bc", "ac"]), -0.9)},
            "definite",
        ),
        ({("a", "b", "c"): TILTED}, {}, "expected 3 dimensions"),
        ({("a", "b"): TILTED, "a": stats.norm()}, {}, "appears 2 times"),
        ({("a", "b"): stats.dirichlet([1, 1])}, {}, "takes 1 names"),
        ({("a", "b"): bh.Joint(Banana.lpdf, Banana.rnd, normalised=True)}, {}, "said to be normalised"),
        ({("a", "b"): bh.Joint(Banana.lpdf, lambda n: Banana.rnd(n).T)}, {}, "must have shape"),
        ({"a": bh.Joint(stats.expon.logpdf, lambda n: stats.norm.rvs(size=n))}, {}, "of its own draws"),
    ],
)
def test_a_prior_that_cannot_be_right_is_refused(distributions, options, message):
    with pytest.raises(bh.InputError, match=message):
        bh.Prior(distributions, **options)


def test_no_probe_of_many_data_and_no_slope_crosses_the_constraint():
    model = identity(ORDERED, lambda theta: ordered_only(theta).repeat(40, axis=1))
    posterior = bh.Posterior(model, bh.Data(np.zeros(80), sd=1))
    assert np.isfinite(posterior.log_likelihood([0, 1])).all()
    assert posterior.observer.slopes(np.array([[1, 1 + 1e-9]]), None)[0, 0] == pytest.approx([1, 0])


def test_closure_tests_sample_the_joint_prior():
    prior = bh.Prior({("a", "b"): TILTED}, constraints="a > 1")
    theta = bh.design(prior, 30)
    found = bh.closure(bh.Runs(theta, theta), prior, bh.Data([0, 0], sd=100), tests=2)
    excess = np.sqrt(2 / np.pi)
    assert found.means.mean(axis=0) == pytest.approx([1 + excess, -1 + 1.8 * excess], abs=0.25)
