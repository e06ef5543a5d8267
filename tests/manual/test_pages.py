"""The code of the README and of every page of the manual."""

import re
import tomllib
from pathlib import Path

import pytest
from launch import run_script

from bandhpc.cli.study.study_file import read_study

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PREAMBLES = Path(__file__).with_name("preambles")
QUICK = ("README", "tutorial")

RUNNER = """
    import sys
    sys.path.append({preambles!r})  # last, since a page may be named as a module is
    for file, source in {pieces!r}:
        exec(compile(source, file, "exec"))
"""


def blocks(page, language):
    """Each after as many blank lines as precede it, so that an error names the page's own line."""
    text = page.read_text(encoding="utf-8")
    found = re.finditer(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    return ["\n" * text.count("\n", 0, each.start(1)) + each[1] for each in found]


def pages_with(language, quick=None):
    return [
        pytest.param(page, id=page.stem, marks=pytest.mark.full if quick and page.stem not in quick else ())
        for page in PAGES
        if blocks(page, language)
    ]


@pytest.mark.parametrize("page", pages_with("python", QUICK))
def test_python_runs(page, tmp_path):
    preamble = PREAMBLES / f"{page.stem}.py"
    pieces = [(str(preamble), preamble.read_text(encoding="utf-8"))] if preamble.exists() else []
    pieces += [(str(page), source) for source in blocks(page, "python")]
    job = run_script(None, RUNNER.format(preambles=str(PREAMBLES), pieces=pieces), tmp_path, timeout=600)
    assert job.returncode == 0, job.stderr
    assert "NOT converged" not in job.stdout


@pytest.mark.parametrize("page", pages_with("toml"))
def test_toml_parses_and_whole_studies_have_the_right_keys(page, tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "glob", lambda folder, pattern: [folder / pattern])  # its tables are not here
    for source in blocks(page, "toml"):
        models = tomllib.loads(source).get("model", [])
        if models and all(model.keys() & {"prior", "prediction"} for model in models):
            (study := tmp_path / "study.toml").write_text(source, encoding="utf-8")
            read_study(study, needs_data=False)


def test_each_preamble_has_a_page():
    assert {each.stem for each in PREAMBLES.glob("[!_]*.py")} <= {page.stem for page in PAGES}
