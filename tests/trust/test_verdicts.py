"""The check of verdicts passes right runs, and fails runs with planted faults."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import verdicts
from posteriors import POSTERIORS
from scipy import stats
from verdicts import Tally, examine, problem, run

MODES = POSTERIORS["modes-2"]


@cache
def result():
    return problem("modes-2")[1](seed=0)


def with_first(draws):
    return replace(result(), draws=result().draws | {"x0": draws})


def test_a_right_run_passes():
    found = run(MODES, result)
    assert len(found.scores) == 6
    assert not found.excesses


def test_each_planted_fault_is_named():
    first = result().draws["x0"]
    shifted, widened = with_first(first + 1), with_first(first.mean() + 1.2 * (first - first.mean()))
    assert list(run(MODES, lambda: shifted).excesses) == ["mean of x0"]
    assert list(run(MODES, lambda: widened).excesses) == ["sd of x0"]
    assert list(run(replace(MODES, log_evidence=MODES.log_evidence + 0.5), result).excesses) == ["ln Z"]


def test_a_missed_mode_fails_unless_the_run_says_that_it_did_not_converge():
    missed = with_first(np.abs(result().draws["x0"]))
    false, honest = run(MODES, lambda: missed), run(MODES, lambda: replace(missed, converged=False))
    assert "weight of light mode" in false.excesses
    assert not Tally([false], raised=0, expected=1.0).passed
    assert Tally.of(MODES, [honest]).passed


def test_chance_excuses_one_slight_excess_in_twenty_runs_but_not_three():
    right = replace(run(MODES, result), ess=1000)
    slight = replace(right, scores=right.scores | {"ln Z": 4.2})
    tally = Tally.of(MODES, [slight] + [right] * 19)
    assert tally.passed
    assert not replace(tally, runs=[slight] * 3 + [right] * 17).passed


def test_a_run_that_raises_fails_its_problem(monkeypatch, capsys):
    monkeypatch.setitem(verdicts.POSTERIORS, "ring", replace(MODES, log_likelihood=lambda x: 1 / 0))
    assert examine("ring", 2).row("ring").endswith("FAIL")
    assert "ring, seed 1" in capsys.readouterr().out


def test_heavy_tails_are_visited_as_often_as_they_should_be():
    sample = problem("heavy-tails-5")[1]
    far = np.mean([(np.abs(sample(seed=seed).theta) > 10).mean() for seed in range(8)])
    assert far == pytest.approx(2 * stats.t.sf(10, 3), rel=0.3)


@pytest.mark.parametrize("seed", range(2))
def test_a_centred_hierarchy_is_followed_into_its_neck(seed):
    known, sample = problem("schools-6")
    result, neck = sample(seed=seed), known.regions["neck"]
    assert result.converged
    assert neck.holds(result.theta).mean() == pytest.approx(neck.weight, abs=0.025)
    assert result.log_evidence == pytest.approx(known.log_evidence, abs=0.06)


@pytest.mark.full
def test_a_light_far_plateau_gets_its_weight():
    known, sample = problem("decays-4")
    plateau = known.regions["plateau"]
    weights = [plateau.holds(sample(seed=seed).theta).mean() for seed in range(4)]
    assert weights == pytest.approx([plateau.weight] * 4, rel=0.5)


@pytest.mark.full
@pytest.mark.parametrize("name", ["emulated-ridge", "emulated-modes", "funnel-10"])
def test_converged_runs_are_right(name):
    tally = examine(name, 3)
    assert all(each.scores for each in tally.runs)
    assert tally.passed
