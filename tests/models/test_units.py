"""Other units for the parameters, the observables and x change nothing but the Jacobian."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import wave_runs, waves
from scipy import stats

import bandhpc as bh

SIZE = 8
X = np.linspace(0, 1, SIZE)
Y = waves(np.array([[0.4, 0.6]]))[0] + 0.05 * np.random.default_rng(0).standard_normal(SIZE)
CORRELATIONS = np.exp(-np.abs(X[:, None] - X) / 0.3)


@dataclass(frozen=True)
class Units:
    """theta = scale * (plain + shift). `y` has a factor for each observable."""

    scale: np.ndarray
    shift: np.ndarray
    y: np.ndarray
    x: float

    @classmethod
    def random(cls, seed):
        rng = np.random.default_rng(seed)
        factors = 10.0 ** rng.choice([-12, -7, -2, 3, 8, 12], 3 + SIZE) * rng.uniform(0.5, 1, 3 + SIZE)
        return cls(factors[:2], rng.choice([0, -3, 1e3], 2), factors[3:], factors[2])

    def common(self):
        """For what relates the observables to each other, as a process over x does."""
        return Units(self.scale, self.shift, np.full(SIZE, self.y[0]), self.x)

    def theta(self, plain):
        return self.scale * (plain + self.shift)

    @property
    def prior(self):
        return {
            "a": stats.uniform(self.theta(0)[0], self.scale[0]),
            "b": stats.norm(self.theta(0.5)[1], 0.15 * self.scale[1]),
        }

    def simulator(self, bias=0.0):
        return bh.Simulator(
            lambda theta: (waves(theta / self.scale - self.shift) + bias * X) * self.y, vectorized=True
        )

    def data(self, **errors):
        return bh.Data(Y * self.y, x=X * self.x, **errors or {"sd": 0.05 * self.y})

    def emulator(self, **options):
        theta, outputs = wave_runs(20)
        noisy = outputs + 0.01 * np.random.default_rng(1).standard_normal(outputs.shape)
        return bh.emulate(bh.Runs(self.theta(theta), noisy * self.y), **options)

    def model(self, predictor=None, **options):
        return bh.Model(predictor or self.simulator(), self.prior, **options)

    def pair(self, first, second, predictor=None):
        return [
            self.model(predictor, name="first", discrepancy=first),
            self.model(self.simulator(0.2), name="second", discrepancy=second),
        ]

    def error(self, sd):
        return bh.Discrepancy(sd=sd * self.y)

    def correlated(self, sd):
        return CORRELATIONS * np.outer(sd * self.y, sd * self.y)

    def sources(self):
        return {
            "stat": bh.Statistical(0.05 * self.y, scale=stats.lognorm(0.3)),
            "lumi": bh.Normalisation(0.05),
            "sys": bh.Correlated(0.03 * self.y, length=0.3),
        }


PLAIN = Units(np.ones(2), np.zeros(2), np.ones(SIZE), 1.0)
DIRECT = {
    "independent": lambda u: (u.model(), u.data()),
    "correlated": lambda u: (u.model(), u.data(cov=u.correlated(0.05))),
    "sources": lambda u: (u.model(), u.data(errors=u.sources())),
    "discrepancy": lambda u: (u.model(discrepancy=bh.Discrepancy(cov=u.correlated(0.1))), u.data()),
    "process": lambda u: (u.model(discrepancy=bh.GPDiscrepancy(nugget=None)), u.data()),
    "orthogonal process": lambda u: (u.model(discrepancy=bh.GPDiscrepancy(orthogonal=True)), u.data()),
    "mix by precision": lambda u: (
        bh.mix(u.pair(u.error(0.02 + X), u.error(1.02 - X)), cross={("first", "second"): 0.3}),
        u.data(),
    ),
    "mix of correlated errors": lambda u: (
        bh.mix(u.pair(bh.Discrepancy(cov=u.correlated(0.1)), u.error(0.1))),
        u.data(),
    ),
    "mix of means": lambda u: (bh.mix(u.pair(u.error(0.1), None), weights="cosine"), u.data()),
    "mix of densities": lambda u: (
        bh.mix(u.pair(u.error(0.1), None), weights="gp", of="densities"),
        u.data(),
    ),
}
EMULATED = {
    "emulator": lambda u: (u.model(u.emulator()), u.data()),
    "emulator fitted to data": lambda u: (u.model(u.emulator(data=u.data())), u.data(errors=u.sources())),
    "mix with an emulator": lambda u: (bh.mix(u.pair(u.error(0.1), u.error(0.2), u.emulator())), u.data()),
}
PROBLEMS = DIRECT | EMULATED

repeatable = settings(derandomize=True, database=None, deadline=None, max_examples=4)
any_units = st.integers(0, 2**32).map(Units.random)


def fitting(units, name):
    return units.common() if "process" in name else units


def log_likelihoods(name, units):
    """At fixed quantiles of the prior, and less the Jacobian."""
    posterior = bh.Posterior(*PROBLEMS[name](units))
    z = 0.7 * np.random.default_rng(2).standard_normal((6, len(posterior.parameters)))
    return posterior.log_likelihood(posterior.prior.theta(z)) + np.log(units.y).sum()


@cache
def plain_log_likelihoods(name):
    return log_likelihoods(name, PLAIN)


@pytest.mark.parametrize("name", PROBLEMS)
@repeatable
@given(any_units)
def test_the_likelihood(name, units):
    found = log_likelihoods(name, fitting(units, name))
    assert found == pytest.approx(
        plain_log_likelihoods(name), rel=1e-4 if name in EMULATED else 1e-6, abs=1e-5
    )


@repeatable
@given(any_units)
def test_an_emulators_predictions(units):
    points = np.random.default_rng(3).random((5, 2))
    plain, other = (each.emulator().predict(each.theta(points)) for each in (PLAIN, units))
    assert other.mean / units.y == pytest.approx(plain.mean, abs=1e-5)
    assert other.cov / np.outer(units.y, units.y) == pytest.approx(plain.cov, rel=1e-3, abs=1e-8)


@pytest.mark.parametrize(
    "name", [name if name == "sources" else pytest.param(name, marks=pytest.mark.full) for name in PROBLEMS]
)
def test_the_posterior_and_the_evidence(name):
    units = fitting(Units.random(list(PROBLEMS).index(name)), name)
    plain, other = (bh.calibrate(*PROBLEMS[name](each), seed=1, ess=400) for each in (PLAIN, units))
    assert plain.converged and other.converged
    for column, key in enumerate("ab"):
        draws, sd = other.draws[key] / units.scale[column] - units.shift[column], plain.draws[key].std()
        error = np.sqrt(1 / plain.ess[key] + 1 / other.ess[key])
        assert draws.mean() == pytest.approx(plain.draws[key].mean(), abs=5 * error * sd)
        assert draws.std() == pytest.approx(sd, rel=5 * error)
    error = np.hypot(plain.log_evidence_error, other.log_evidence_error)
    assert other.log_evidence + np.log(units.y).sum() == pytest.approx(
        plain.log_evidence, abs=5 * error + 1e-3
    )
    assert other.predictions.mean / units.y == pytest.approx(plain.predictions.mean, abs=0.03)
    assert other.predictions.sd / units.y == pytest.approx(plain.predictions.sd, rel=0.3)
