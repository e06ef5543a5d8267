"""Exact draws over (model, z) stay exact under jumps and swaps, and stop being so when a fault is planted.

Model k has k parameters, each with a Gaussian likelihood, so every rung is known in closed form. The offsets and
references are deliberately poor.
"""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from bandhpc.parallel.team import Team
from bandhpc.sampling import joint, jumps
from bandhpc.sampling.adaptation import first_settings
from bandhpc.sampling.joint import JointLadders, Rungs, Visits
from bandhpc.sampling.odds import log_bayes_factors
from bandhpc.sampling.reference import References
from bandhpc.sampling.target import Target

SIZES, CENTRE, PRECISION = np.array([0, 1, 3]), 0.8, 4.0
SHARES = np.array([0.2, 0.5, 0.3])
BETAS = np.array([[0, 1, 1], [0, 0.4, 1], [0, 0.2, 1]])
OFFSETS = np.log(SHARES)[:, None] + [[0, -1.0, 0.3], [0, 1.2, 0.5], [0, 0.4, 3.0]]
LEVEL = 1e-5


def log_likelihood(z):
    return -PRECISION * ((z - CENTRE) ** 2).sum(axis=-1) / 2


def exact():
    """Over (model, rung): the model's share, and each coordinate's mean and sd."""
    tempered = PRECISION * BETAS
    each = -np.log1p(tempered) / 2 - CENTRE**2 * tempered / (1 + tempered) / 2
    return (
        softmax(SIZES[:, None] * each + OFFSETS, axis=0),
        CENTRE * tempered / (1 + tempered),
        (1 + tempered) ** -0.5,
    )


def settings(size, rng):
    factors = 0.6 * np.eye(size) + 0.1 * rng.standard_normal((2, 2, size, size))
    references = References.unwarped(
        np.array([[0.7, 0.3]] * 2), 0.5 + 0.4 * rng.standard_normal((2, 2, size)), factors
    )
    return replace(first_settings(Target(size, log_likelihood)).take(np.zeros(2, int)), references=references)


def least_p_value(steps):
    rng, (shares, means, sds) = np.random.default_rng(0), exact()
    own = [replace(settings(size, rng), betas=betas[1:]) for size, betas in zip(SIZES, BETAS, strict=True)]
    rungs, targets = (
        Rungs(np.tile([-1, 0, 1], (3, 1)), BETAS, OFFSETS),
        [Target(n, log_likelihood) for n in SIZES],
    )
    ladders = JointLadders(targets, own, rungs, SHARES, Team(None), ladders=3000, tiles=1, rng=rng)
    rung = ladders.rung
    ladders.models[:] = (shares.cumsum(axis=0)[:, rung] < rng.random(len(rung))).sum(axis=0)
    place = ladders.models, rung
    ladders.z[:] = rng.normal(means[place][:, None], sds[place][:, None], ladders.z.shape)
    used = np.arange(3) < SIZES[ladders.models, None]
    ladders.log_likelihood[:] = log_likelihood(np.where(used, ladders.z, CENTRE))
    for scan in range(4):
        for step in steps:
            getattr(ladders, step)(*[scan][: step != "jump"])
    found = []
    for level in range(3):
        counts = np.bincount(ladders.models[rung == level])
        found.append(stats.chisquare(counts, counts.sum() * shares[:, level]).pvalue)
        for model in (1, 2):
            z = ladders.z[(rung == level) & (ladders.models == model), : SIZES[model]]
            found.append(
                stats.kstest(z.ravel(), stats.norm(means[model, level], sds[model, level]).cdf).pvalue
            )
    return min(found)


@pytest.mark.parametrize("steps", [["jump"], ["swap"], ["move"], ["jump", "move", "swap"]])
def test_steps_leave_the_joint_target_as_it_is(steps):
    assert least_p_value(steps) > LEVEL


def test_a_wrong_jacobian_is_caught(monkeypatch):
    honest = References.log_prior_over
    monkeypatch.setattr(
        References, "log_prior_over", lambda own, z: honest(own, z) - np.linalg.slogdet(own.factors[:, :1])[1]
    )
    assert least_p_value(["jump"]) < LEVEL


def test_ignoring_the_chance_of_each_model_is_caught(monkeypatch):
    monkeypatch.setattr(
        joint, "other_models", lambda *given: (jumps.other_models(*given)[0], np.zeros(len(given[1])))
    )
    assert least_p_value(["jump"]) < LEVEL


def test_swaps_without_the_offsets_are_caught(monkeypatch):
    monkeypatch.setattr(
        Rungs, "log_density", lambda self, rungs, models, values: self.betas[models, rungs] * values
    )
    assert least_p_value(["swap"]) < LEVEL


def test_errors_of_the_jump_estimate_cover_as_they_claim():
    """A Metropolis chain over three states, whose chances carry noise."""
    rng, logs, scores = np.random.default_rng(0), np.log([0.6, 0.3, 0.1]), []
    for _ in range(100):
        models, records = rng.choice(3, (8, 8), p=np.exp(logs)), []
        for _ in range(32):
            offered = (models + rng.integers(1, 3, models.shape)) % 3
            chances = np.exp(np.minimum(logs[offered] - logs[models], 0)) * rng.random(models.shape)
            records.append((models, offered, chances))
            models = np.where(rng.random(models.shape) < chances, offered, models)
        values, errors = log_bayes_factors(Visits(*map(np.array, zip(*records, strict=True))), np.zeros(3), 0)
        scores += list((values - logs + logs[0])[1:] / errors[1:])
    assert 0.8 < np.std(scores) < 1.3
    assert abs(np.mean(scores)) < 0.4
