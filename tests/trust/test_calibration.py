"""The quick form of simulation-based calibration, and faults that it must find."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from calibration import Outcome, replicate, uniformity
from kinds import KINDS
from scipy import stats

QUICK = 16


@cache
def direct_replications():
    kind = KINDS["direct"]()
    return [replicate(kind, seed) for seed in range(QUICK)]


def test_a_direct_model_is_calibrated():
    outcome = Outcome(direct_replications())
    assert not outcome.failures, str(outcome)


@pytest.mark.full
@pytest.mark.parametrize("name", [name for name in KINDS if name != "direct"])
def test_the_other_kinds_are_calibrated(name):
    kind = KINDS[name]()
    outcome = Outcome([replicate(kind, seed) for seed in range(QUICK)])
    assert not outcome.failures, str(outcome)


def test_errors_that_are_stated_too_small_are_found():
    kind = KINDS["direct"]()
    overconfident = replace(kind, errors=kind.errors / 4)
    failures = Outcome([replicate(overconfident, seed) for seed in range(8)]).failures
    assert failures == ["ranks", "ln Z"]


def test_an_evidence_that_is_off_by_three_errors_is_found():
    shifted = [replace(each, pulls={"ln Z": each.pulls["ln Z"] + 3}) for each in direct_replications()]
    assert Outcome(shifted).failures == ["ln Z"]


def test_runs_that_do_not_converge_are_no_pass():
    unconverged = [replace(each, converged=False) for each in direct_replications()]
    assert Outcome(unconverged).failures == ["convergence"]


@pytest.mark.parametrize(("bias", "width"), [(0.3, 1), (0, 1.2), (0, 0.8)])
def test_the_long_form_sees_a_small_bias_or_a_wrong_width(bias, width):
    scores = np.random.default_rng(0).standard_normal(500)
    assert uniformity(stats.norm.cdf(bias + width * scores)) < 1e-3 < uniformity(stats.norm.cdf(scores))


@pytest.mark.full
@pytest.mark.parametrize("name", KINDS)
def test_the_grids_are_fine_enough(name):
    rng = np.random.default_rng(0)
    for law in KINDS[name]().laws.values():
        coarse = replace(law, nodes=tuple(count * 4 // 5 for count in law.nodes))
        for _, y in (law.draw(rng) for _ in range(20)):
            assert law.log_evidence(y) == pytest.approx(coarse.log_evidence(y), abs=1e-4)
