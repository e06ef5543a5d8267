import numpy as np
import pytest

import bandhpc as bh
from bandhpc.core.formula import Formula

VALUES = {
    "a": np.array([1.0, 4.0]),
    "lambda": np.array([2.0, 3.0]),
    "A/(A+C)": np.array([0.5, 0.1]),
    "η": 2.0,
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-a^2 + 2*lambda", [3, -10]),
        ("2^3^2 * a / 2 / 2", [128, 512]),
        ("`A/(A+C)` * η * 1e1", [10, 2]),
        ("max(a, lambda, 2.5) - min(a, 2)", [1.5, 2]),
        ("where(a < 2 or lambda > 5, sqrt(-1 + a), log(exp(a)))", [0, 4]),
        ("where(0 < a <= lambda < 2.5, pi, 0)", [np.pi, 0]),
        ("where(not a < 2 and lambda > 1, 1, 0)", [0, 1]),
        ("a * 9^9^9^9", [np.inf, np.inf]),
    ],
)
def test_formulas_mean_what_they_do_in_mathematics(text, expected):
    assert Formula(text, VALUES)(VALUES) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("open(a) < 1", "no function"),
        ("a.real < 1", "no known name"),
        ("a[0] < 1", "backticks"),
        ("a == 1", "expected a number, a name"),
        ("lamda < 1", 'Did you mean "lambda"'),
        ("A/(A+C) < 1", r"Write `A/\(A\+C\)`"),
        ("2a < 1", "not well formed"),
        ("(a, a) < 1", "not well formed"),
        ("max(*a, a) < 1", "not well formed"),
        ("a + 1", "expected a condition"),
        ("(a < 1) + 1 < 2", "expected a number"),
        ("exp(a, a) < 1", "takes 1 argument"),
        ("-" * 500 + "a < 1", "within one another"),
        ("(" * 1500 + "a < 1" + ")" * 1500, "not well formed"),
        ("", "not well formed"),
    ],
    ids=lambda each: each[:20],
)
def test_anything_else_is_refused(text, message):
    with pytest.raises(bh.InputError, match=message):
        Formula(text, VALUES, condition=True)
