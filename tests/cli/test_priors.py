import numpy as np
import pytest

import bandhpc as bh
from bandhpc.cli.main import main

JOINT = """
constraints = ["b < a + 0.2"]
correlations = [{ parameters = ["a", "b"], correlation = 0.3 }]
usable = true
"""


def test_a_joint_prior_from_a_study_has_the_same_bits_on_any_ranks(folder, edit, bandhpc):
    theta, outputs = (
        np.loadtxt(folder / f"{each}.csv", delimiter=",", skiprows=1) for each in ("design", "outputs")
    )
    outputs[theta[:, 0] > 0.75] = np.nan
    np.savetxt(folder / "outputs.csv", outputs, delimiter=",", header="w,x1,y,z", comments="")
    edit("study.toml", '"outputs.csv"', f'"outputs.csv"{JOINT}')
    results = []
    for ranks in (None, 2):
        job = bandhpc(ranks, "run", "study.toml")
        assert job.returncode == 0, job.stderr
        results.append(bh.load(folder / "study.nc"))
        (folder / "study.nc").unlink()
    one, two = results
    assert np.array_equal(one.theta, two.theta) and one.log_evidence == two.log_evidence
    assert 0.19 < (one.draws["b"] - one.draws["a"]).max() < 0.2
    points, densities = one.backdrop.prior_points[:, 0], one.backdrop.prior_densities[:, 0]
    assert np.interp(0.9, points, densities, right=0) < 0.1 < np.interp(0.6, points, densities)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('constraints = "a < bb"', 'model.constraints: "a < bb": "bb" is no known name'),
        ('constraints = ["a > 2"]', "must leave at least"),
        ('correlations = [{ parameters = ["a"], correlation = 0.3 }]', "two names"),
    ],
)
def test_a_faulty_joint_prior_is_refused_by_its_place(folder, edit, capsys, line, message):
    edit("study.toml", '"outputs.csv"', f'"outputs.csv"\n{line}')
    assert main(["check", str(folder / "study.toml")]) == 2
    assert message in capsys.readouterr().err
