"""Users' functions may be annotated with names that only a type checker imports."""

from typing import TYPE_CHECKING

import numpy as np

import bandhpc as bh
from bandhpc.core.signatures import parameters_of

if TYPE_CHECKING:
    from numpy.typing import NDArray


def line(theta: NDArray, rng: NDArray | None = None) -> NDArray:
    return 2 * theta


def test_annotations_are_not_evaluated():
    assert list(parameters_of(line)) == ["theta", "rng"]
    runs = bh.simulate(line, np.array([[1.0], [2.0]]))
    assert runs.outputs.tolist() == [[2.0], [4.0]]
