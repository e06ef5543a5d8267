"""Checks and derived functions that a study asks for."""

import re
from html import escape
from pathlib import Path

import numpy as np
import pytest
from studies import run_study

import bandhpc as bh
from bandhpc.cli.main import main

AWKWARD = "<b>η/s</b> $\\bad{$"
ASKED = f"""
[checks]
closure = 2
sensitivity = 256
map = 3

[[derived]]
name = '{AWKWARD}'
formula = "a + b * T"
over.T = {{ min = 0, max = 2, points = 3 }}

[[derived]]
name = "ratio"
function = "mine.py:ratio"
"""


def append(folder, text):
    with (folder / "study.toml").open("a", encoding="utf-8") as study:
        study.write(text)


def forbidden(*arguments, **options):
    raise AssertionError("it was to be taken from the file")


def test_checks_are_added_to_a_finished_run_and_reach_its_report(folder, edit, monkeypatch):
    first = run_study(folder)
    assert list(first.checks) == ["tension"]
    (folder / "mine.py").write_text("def ratio(p):\n    return p['a'] / p['b']\n")
    append(folder, ASKED)
    monkeypatch.setattr("bandhpc.calibration.jobs.run_sampler", forbidden)
    monkeypatch.setattr("bandhpc.cli.running.analysis.tension", forbidden)
    summary, stored = run_study(folder).summary(), bh.load(folder / "study.nc")
    assert stored.summary() == summary and np.array_equal(stored.theta, first.theta)
    assert stored.checks["map"].arrays["theta"] == pytest.approx([0.4, 0.6], abs=0.02)
    assert stored.checks[f"derived {AWKWARD}"].arrays["posterior"][2] == pytest.approx(
        [0.4, 1, 1.6], abs=0.05
    )
    assert stored.checks["derived ratio"].arrays["prior"][2] == pytest.approx(1, abs=0.02)
    assert stored.checks["closure"].arrays["means"].shape == (2, 2)

    assert main(["report", str(folder / "study.nc")]) == 0
    page = (folder / "study.html").read_text(encoding="utf-8")
    assert escape(AWKWARD) in page and AWKWARD not in page
    assert page.count("<img") == 10

    monkeypatch.setattr("bandhpc.cli.running.analysis.closure", forbidden)
    edit("study.toml", "sensitivity = 256\nmap = 3", "tension = false\nmap = 2")
    run_study(folder)
    later = bh.load(folder / "study.nc").checks
    assert {each.kind for each in later.values()} == {"derived", "closure", "map"}
    assert len(later["map"].arrays["heights"]) == 2


def test_groups_that_are_named_after_the_run_get_their_tension(folder, edit):
    run_study(folder)
    edit("study.toml", "[data]", '[data]\ngroups = { early = ["w", "x1"], late = ["y", "z"] }')
    run_study(folder)
    stored = bh.load(folder / "study.nc")
    assert stored.checks["tension"].names["groups"] == ["early", "late", "all"]
    assert stored.backdrop.groups == ("early", "early", "late", "late")


def test_a_summary_and_a_report_say_what_has_changed_in_the_study(folder, edit, capsys):
    def complaint(command="summary"):
        assert main([command, str(folder / "study.toml")]) == 0
        return capsys.readouterr().err

    (folder / "mine.py").write_text("def ratio(p):\n    return 1.0\n")
    model = '[[model]]\nprediction = [0, 0, 0, 0]\n[[derived]]\nname = "r"\nfunction = "mine.py:ratio"\n'
    (folder / "study.toml").write_text(f'[data]\nfile = "data.csv"\n{model}')
    run_study(folder)
    edit("study.toml", "[data]", "wall_time = 100  # no part of the result\n[data]")
    assert not complaint()
    edit("study.toml", '"r"', '"s"')
    edit("mine.py", "1.0", "2.0")
    assert '(the key "derived", mine.py)' in complaint()
    run_study(folder)
    assert not complaint()
    edit("data.csv", "0.05", "0.5")
    assert "(data.csv)" in complaint("report")
    assert "study.toml has changed since" in (folder / "study.html").read_text(encoding="utf-8")


def test_a_check_that_meets_a_failed_call_is_not_made_and_the_result_stands(folder, edit):
    (folder / "holed.py").write_text(
        "import numpy as np\ndef f(theta):\n    return np.where(theta[:, :1] < 0.9, np.tile(theta, 2), np.nan)\n"
    )
    source = 'simulator = "holed.py:f"\nvectorized = true\non_failure = "reject"\n[checks]\nsensitivity = 64'
    edit("study.toml", 'design = "design.csv"\noutputs = "outputs.csv"', source)
    assert run_study(folder).checks["sensitivity"].note.startswith("not made. Some predictions")


@pytest.mark.full
def test_an_average_on_several_ranks_says_which_check_it_could_not_make(folder, bandhpc):
    model = (folder / "study.toml").read_text().partition("[[model]]")[2].replace("waves", "checks")
    derived = '[[derived]]\nname = "d"\nformula = { waves = "a", checks = "a + 10" }\nover.x = { min = 0, max = 1 }\n'
    append(folder, f'[[model]]{model}constraints = "a < b"\n[checks]\nsensitivity = 64\nmap = 2\n{derived}')
    job = bandhpc(2, "run", "study.toml")
    assert job.returncode == 0, job.stderr
    stored = bh.load(folder / "study.nc")
    assert job.stdout.strip() == stored.summary()
    assert "Warning: Sensitivity: not made" in job.stdout
    assert stored.models["waves"].checks["sensitivity"].arrays["total"].shape == (2, 4)
    assert stored.models["checks"].checks["map"].arrays["theta"] == pytest.approx([0.4, 0.6], abs=0.02)
    # The constraint halves the prior and so doubles the evidence.
    assert stored.checks["derived d"].arrays["posterior"][1:3, 0] == pytest.approx([0.4, 10.4], abs=0.05)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[checks]\nclosur = 3", 'Did you mean "closure"'),
        ('[checks]\nmap = "yes"', "checks.map is true, false or the number of starts"),
        ('[[derived]]\nname = "d"\nformula = "a * T"', 'derived "d": "a * T": "T" is no known name'),
        ('[[derived]]\nname = "d"\nformula = "log(a - 0.5)"', "must be finite"),
        ('[[derived]]\nname = "d"', 'either "formula" or "function"'),
        ('[[derived]]\nname = "d"\nformula = "a"\nover = { min = 0, max = 1 }', "one variable's range"),
        (
            '[[derived]]\nname = "d"\nformula = "a"\nover.a = { min = 0, max = 1 }',
            "both its grid and a parameter",
        ),
    ],
)
def test_a_faulty_request_is_refused_before_any_work(folder, capsys, text, message):
    append(folder, text)
    assert main(["check", str(folder / "study.toml")]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.full
@pytest.mark.parametrize("name", ["qhat", "sims", "four"])
def test_the_manuals_studies_go_through_to_a_report(name, sims_folder, qhat_folder, folder):
    manual = (Path(__file__).parents[2] / "docs" / "analysis.md").read_text(encoding="utf-8")
    (study,) = (
        each for each in re.findall(r"```toml\n(.*?)```", manual, re.DOTALL) if f'"{name}.nc"' in each
    )
    for each in ("qhat", "sims", "sims-four-models"):
        (folder / each).symlink_to(sims_folder.with_name(each).absolute())
    if name == "four" and not (folder / "sims-four-models").is_dir():
        pytest.skip("needs the four models' tables in $BANDHPC_DATA/sims-four-models")
    (folder / "study.toml").write_text(study, encoding="utf-8")
    result = run_study(folder)
    assert result.converged and "not made" not in result.summary()
    if name != "qhat":
        band = result.checks["derived η/s"].arrays
        assert np.ptp(band["posterior"], axis=0).mean() < 0.9 * np.ptp(band["prior"], axis=0).mean()
    assert main(["report", str(folder / "study.toml")]) == 0
    assert "Tension" in (folder / f"{name}.html").read_text(encoding="utf-8")
