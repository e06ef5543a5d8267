"""The keys of a study that shape its emulator, and what `check` says of them."""

import numpy as np
import pytest
from problems import wave_runs
from studies import open_study

import bandhpc as bh
from bandhpc.cli.commands.check import check
from bandhpc.emulation import cost
from bandhpc.emulation.fit import usable_runs
from bandhpc.emulation.request import Request

LAST = 'outputs = "outputs.csv"'


def test_transform_and_groups_reach_the_emulator(folder, edit):
    edit("study.toml", LAST, f'{LAST}\ngroups = {{ first = ["w", "x*"] }}\ntransform.w = "sqrt"')
    text = check(folder / "study.toml")
    for words in ('1 of its 4 observables have the transform "sqrt"', "Each of 2 groups", " MB", "as a rule"):
        assert words in text
    source = open_study(folder).parts[0].inputs.source
    fit = bh.emulate(source.runs, **source.options).fit
    assert (fit.transforms, fit.groups) == (("sqrt", "none", "none", "none"), ("first", "first", "", ""))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('transform = "log"', 'study.toml.*Observable "[yz]" is -.* must be positive'),
        ('transform = "ln"', "model.transform is 'ln', but it must be one of"),
        ('transform.X1 = "log"', 'Did you mean "x1"'),
        ('groups = "data"', "model.groups is 'data', but it must be true"),
        ("groups = true", "expected data with groups"),
    ],
)
def test_check_refuses_before_any_fit(folder, edit, line, message):
    edit("study.toml", LAST, f"{LAST}\n{line}")
    with pytest.raises(bh.InputError, match=message):
        check(folder / "study.toml")


def test_estimated_memory_covers_what_is_held():
    request = Request.of(bh.Runs(*wave_runs(150)), None, components=3)
    estimate = cost.Cost.of_fit(request, usable_runs(request))
    bank = bh.emulate(request.runs, components=3).bank
    held = sum(np.asarray(each).nbytes for each in bank._panels)
    assert estimate.components == 3
    assert held < estimate.bytes - cost.PROGRAM_BYTES < 10 * held
