"""Numbers and tables as text."""

from collections.abc import Iterator, Sequence
from math import exp, floor, isfinite, log, log10

import numpy as np


def verdict_lines(name: str, converged: bool, warnings: Sequence[str]) -> list[str]:
    return [
        f"{name}: {'converged' if converged else 'NOT CONVERGED'}",
        *(f"Warning: {each}" for each in warnings),
        "",
    ]


def table_lines(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The first column stands to the left, and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return (
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths, strict=True)]).rstrip()
        for name, *cells in rows
    )


def rounded(number: float, resolution: float) -> str:
    """With the digits that show a hundredth of `resolution`."""
    if not (isfinite(number) and number and 0 < resolution < np.inf):
        return f"{number:.6g}"
    decimals = 2 - floor(log10(resolution))
    if -3 <= decimals <= 7:
        return f"{number:.{max(decimals, 0)}f}"
    return f"{number:.{min(max(floor(log10(abs(number))) + decimals, 0), 16)}e}"


def from_logarithm(logarithm: float, digits: int) -> str:
    """Even a number too small for a float."""
    if not -np.inf < logarithm < -700:
        return f"{exp(logarithm):.{digits}g}"
    power = floor(logarithm / log(10))
    return f"{exp(logarithm - power * log(10)):.{digits}g}e{power}"
