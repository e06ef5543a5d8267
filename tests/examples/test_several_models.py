import numpy as np
import pytest
from scipy import stats

import bandhpc as bh
from bandhpc.examples import two_expansions, two_models
from bandhpc.examples.masses import variants
from bandhpc.examples.masses.problem import Nuclei


@pytest.mark.parametrize(
    ("example", "words"), [(two_models, "Exact: theta = 0.931"), (two_expansions, "2.3092")]
)
def test_examples_run(example, words, capsys, monkeypatch):
    monkeypatch.setattr(example, "world", lambda: None)
    assert example.main() == 0
    assert words in capsys.readouterr().out


def test_mass_variants_have_their_exact_evidences():
    nuclei = Nuclei.measured()
    data, chosen = nuclei.data(), variants.choices()[::21]
    result = bh.calibrate([variants.variant(further, nuclei.x) for further in chosen], data, seed=0)
    assert result.converged
    for further, own in zip(chosen, result.models.values(), strict=True):
        assert abs(own.log_evidence - variants.exact_log_evidence(further, data)) < 5 * own.log_evidence_error
    means, sds = np.array([(each.mean(), each.std()) for each in variants.PRIOR.values()]).T
    matrix = variants.design((), nuclei.x)
    cov = data.cov + variants.SHELL_SD**2 * np.eye(len(data)) + (matrix.T * sds**2) @ matrix
    exact = stats.multivariate_normal(means @ matrix, cov).logpdf(data.y)
    assert variants.exact_log_evidence((), data) == pytest.approx(exact, abs=1e-4)
