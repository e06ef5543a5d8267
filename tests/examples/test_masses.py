import numpy as np
import pytest

import bandhpc as bh
from bandhpc.examples.masses.problem import DISCREPANCY, Nuclei, liquid_drop, model


def test_binding_energies_are_the_known_ones_and_estimates_are_left_out():
    every = Nuclei.measured(even_even=False)
    binding = dict(zip(map(tuple, every.x.tolist()), every.binding, strict=True))
    assert (binding[8, 8], binding[26, 30], binding[82, 126]) == pytest.approx(
        (127.619, 492.26, 1636.43), abs=0.01
    )
    assert (28, 50) not in binding
    assert len(Nuclei.measured().x) == (every.x % 2 == 0).all(axis=1).sum()
    best, squares, *_ = np.linalg.lstsq(liquid_drop(np.eye(5), every.x).T, every.binding)
    assert best == pytest.approx([15.5, 17, 0.7, 23, 12], rel=0.05)
    assert np.sqrt(squares / len(every.x)) < 3.5


@pytest.mark.full
def test_discrepancy_predicts_held_out_light_nuclei_far_better():
    nuclei = Nuclei.measured()
    fitted, held = nuclei.where(nuclei.x.sum(axis=1) < 85).split()
    result = bh.calibrate(model(DISCREPANCY), fitted.data(), seed=1, ess=200)
    predicted = bh.predict(result, model(DISCREPANCY), fitted.data(), x=held.x, noise=held.sd, draws=200)
    best = np.linalg.lstsq(liquid_drop(np.eye(5), fitted.x).T, fitted.binding)[0]
    misses, plain = predicted.mean - held.binding, liquid_drop(best, held.x) - held.binding
    assert result.converged
    assert (misses**2).mean() < (plain**2).mean() / 3
    assert (np.abs(misses) < 1.96 * predicted.sd).mean() > 0.8
