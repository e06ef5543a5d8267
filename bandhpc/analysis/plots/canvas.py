"""What all figures share."""

import textwrap
from math import ceil
from typing import Any

from matplotlib.figure import Figure

from bandhpc.calibration.average import Average
from bandhpc.calibration.result import Result
from bandhpc.core.errors import InputError

# Okabe and Ito's colours, which stay distinct to the colour-blind.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#F0E442", "#000000")
POSTERIOR, PRIOR, DATA = COLOURS[0], "#8c8c8c", "black"
SLANTED: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}  # for names as ticks


def plain(name: str, width: int = 24) -> str:
    """A user's name as it is, and never as mathematics."""
    # textwrap breaks at spaces alone, and names tend to have underscores in their place.
    lines = textwrap.wrap(
        name.replace("_", "_\t"),
        width,
        max_lines=3,
        placeholder="…",
        expand_tabs=False,
        replace_whitespace=False,
    )
    return "\n".join(lines).replace("\t", "").replace("$", r"\$")


def panels(
    count: int, *, columns: int = 3, size: tuple[float, float] = (3.4, 2.5)
) -> tuple[Figure, list[Any]]:
    columns = min(count, columns)
    rows = ceil(count / columns)
    figure = Figure(figsize=(max(size[0] * columns, 5.5), max(size[1] * rows, 3.0)), layout="constrained")
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def legend_above(figure: Figure, axes: Any) -> None:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=min(len(labels), 4), frameon=False)


def with_parameters(result: Result | Average) -> Result:
    if not isinstance(result, Result):
        raise InputError("This figure is of one model. Of an average, take result.models[name].")
    if not result.draws:
        raise InputError(f'"{result.name}" has no parameters to show.')
    return result
