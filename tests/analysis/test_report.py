import base64
import sys
from html.parser import HTMLParser

import numpy as np
import pytest
from launch import run_ranks
from problems import Linear, two_lines, wave_runs, waves
from scipy import stats

import bandhpc as bh
from bandhpc.cli.main import main

AWKWARD = "<script>alert(1)</script> $\\bad{$ & η"


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.text, self.images = set(), "", []
        self.feed(file.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.images += [
            base64.b64decode(value.partition(",")[2]) for key, value in attributes if key == "src"
        ]

    def handle_data(self, data):
        self.text += data


def test_names_stay_text_in_the_page_and_its_figures(tmp_path):
    names = [AWKWARD, "b", "c", "d"]
    data = bh.Data(
        waves(np.array([[0.4, 0.6]]), 4)[0], sd=0.1, names=names, groups=[AWKWARD, AWKWARD, "g", "g"]
    )
    emulator = bh.emulate(bh.Runs(*wave_runs(20, observables=4), observables=names))
    model = bh.Model(emulator, {AWKWARD: stats.uniform(), "_b": stats.uniform()}, name=AWKWARD)
    bh.calibrate(model, data, seed=0, ess=10**6, max_calls=1, output=tmp_path / "run.nc")
    bh.report(bh.load(tmp_path / "run.nc"), tmp_path / "run.html")
    page = Page(tmp_path / "run.html")
    assert not page.tags & {"script", "link"}
    assert page.text.count(AWKWARD) >= 3
    assert page.text.index("did not converge") < page.text.index("Parameters")
    assert len(page.images) == 6
    assert all(each.startswith(b"\x89PNG") for each in page.images)


def test_figures_of_an_average_with_a_mixture(tmp_path):
    models, data = two_lines()
    mixture = bh.mix(models, weights="step")
    result = bh.calibrate([*models, mixture, bh.Model(data.y + 1, name="table")], data, seed=0, ess=100)
    bars = bh.plots.probabilities(result).axes[0].patches
    assert [each.get_width() for each in bars] == sorted(result.model_probabilities.values(), reverse=True)
    lines = bh.plots.weights(result.models["mixture"]).axes[0].lines
    assert lines[0].get_ydata() + lines[1].get_ydata() == pytest.approx(1)
    bh.report(result, tmp_path / "both.html")
    assert len(Page(tmp_path / "both.html").images) == 8
    (tmp_path / "notes.html").write_text("mine")
    with pytest.raises(bh.InputError, match="no report"):
        bh.report(result, tmp_path / "notes.html")


def test_corner_and_bands_show_the_prior_and_the_posterior():
    line = Linear.random(0)
    result = bh.calibrate(line.model(), line.data, seed=0, ess=4000)
    marginal, pair, _ = bh.plots.corner(result).axes
    points, densities = marginal.lines[0].get_data()
    assert densities == pytest.approx(stats.norm.pdf(points))
    inner = pair.collections[0].get_paths()[-1]
    assert inner.contains_points(result.theta).mean() == pytest.approx(0.68, abs=0.04)
    half_widths = np.diff(result.backdrop.prior_band, axis=0)[0] / 2
    assert half_widths == pytest.approx(1.645 * np.linalg.norm(line.matrix, axis=1), rel=0.3)
    assert result.seconds["likelihoods"][0] > 0


def test_a_hopeless_fit_is_said_to_be_one():
    model = bh.Model(bh.Simulator(lambda theta: theta * np.ones(4), vectorized=True), {"level": stats.norm()})
    hopeless, fair = (bh.calibrate(model, bh.Data([1, -1, 1, -1], sd=sd), seed=0) for sd in (0.1, 1))
    assert "misses the data" in hopeless.warnings[0]
    assert not fair.warnings


def test_the_starter_study_goes_through_to_a_report(tmp_path):
    study = tmp_path / "new" / "study.toml"
    assert main(["init", str(study.parent)]) == 0
    assert main(["init", str(study.parent)]) == 2
    jobs = [
        run_ranks(None, sys.executable, "-m", "bandhpc", *command, cwd=study.parent)
        for command in (["check", study], ["run", study], ["report", "study.nc"])
    ]
    assert [job.returncode for job in jobs] == [0, 0, 0]
    study.with_name("data.csv").write_text("x,mean,sd\n0,5,1\n")
    assert (
        "What has changed: the data"
        in run_ranks(None, sys.executable, "-m", "bandhpc", "check", study).stderr
    )
    assert "s a call" in jobs[0].stdout
    assert "The run converged" in Page(study.with_suffix(".html")).text
