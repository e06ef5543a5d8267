"""What `bandhpc check` finds in a study's own code, with no fit and no run."""

import pytest

import bandhpc as bh
from bandhpc.cli.commands.check import check

TABLES = 'design = "design.csv"\noutputs = "outputs.csv"'
DIRECT = 'simulator = "own.py:f"'
OWN = """
import numpy as np

def f(theta):
    return np.tile(theta, 2)

def wrong_axis(data, prediction):
    return -((data.y - prediction.mean) ** 2).sum(axis=0)

def crashing(data, prediction):
    return prediction.values

def drifting(theta, rng):
    return {"a": theta["a"] / 2}, 0.0

def method(posterior, *, comm, seed, ess):
    raise AssertionError("it is not for check to call")
"""


@pytest.fixture
def checked(folder, edit):
    def checked(model, top=""):
        (folder / "own.py").write_text(OWN)
        edit("study.toml", TABLES, model)
        edit("study.toml", "seed = 1", top)
        return check(folder / "study.toml")

    return checked


@pytest.mark.parametrize("source", [TABLES, DIRECT])
@pytest.mark.parametrize(
    ("key", "top", "words"),
    [
        ('likelihood = "own.py:wrong_axis"', "", "axis=1"),
        ('likelihood = "poisson"', "", "takes counts"),
        ("", 'moves = ["own.py:drifting"]', "does not leave the prior as it is"),
        ("", 'method = "own.py:method"\nchains = 8', "none of moves, chains"),
    ],
)
def test_it_refuses_what_the_run_would(checked, source, key, top, words):
    with pytest.raises(bh.InputError, match=words):
        checked(f"{source}\n{key}", top)


def test_a_likelihood_that_crashes_on_a_prediction_fails(checked):
    with pytest.raises(bh.ModelError, match='"crashing" of model "waves" raised AttributeError'):
        checked(f'{DIRECT}\nlikelihood = "own.py:crashing"')


def test_one_that_crashes_on_made_up_values_is_warned_of(checked):
    assert "raised AttributeError" in checked(f'{TABLES}\nlikelihood = "own.py:crashing"')


@pytest.mark.parametrize("source", [TABLES, DIRECT])
def test_the_samplers_cost_is_not_quoted_for_a_method(checked, source):
    text = checked(source, 'method = "own.py:method"')
    assert "as a rule" not in text and 'Method: "own.py:method"' in text


def test_a_model_that_is_infinitely_unsure_of_a_point_may_be_mixed(checked):
    other = '[[model]]\nname = "b"\nprediction = [1, 2, 3, 4]\ndiscrepancy.sd = [1, 1, 1, inf]'
    assert 'Mix "mixture"' in checked(f"{DIRECT}\ndiscrepancy.sd = 1\n{other}\n[[mix]]")


def test_it_foresees_the_checks_that_cannot_be_made(checked):
    # Half of the 40 runs would do, but about half of them lie outside this prior.
    text = checked(f'{TABLES}\nconstraints = "a < b"\n[checks]\nclosure = 18\nsensitivity = true')
    assert "Closure tests: will not be made" in text and "Sensitivity: will not be made" in text


def test_it_foresees_the_checks_that_only_some_models_allow(checked):
    fixed = '[[model]]\nname = "b"\nprediction = [1, 2, 3, 4]'
    text = checked(f"{TABLES}\n{fixed}\n[checks]\nclosure = 4\nmap = true")
    assert 'model "b" has none' in text and 'model "b" has no parameters' in text
    assert text.count("will not be made") == 2
