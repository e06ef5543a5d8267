"""Figures of the checks that a result holds."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bandhpc.analysis.derived import DerivedBand
from bandhpc.analysis.findings import finding_of
from bandhpc.analysis.plots.canvas import DATA, POSTERIOR, PRIOR, SLANTED, legend_above, panels, plain
from bandhpc.analysis.plots.observables import bars_by_observable, groups_of
from bandhpc.analysis.plots.parameters import MOST_SHOWN
from bandhpc.calibration.average import Average
from bandhpc.calibration.finding import Finding
from bandhpc.calibration.result import Result
from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.core.names import quoted

MOST_COLUMNS = 36
NOTABLE_INDEX = 0.05
ORDERS_FOR_LOG = 1.5


def tension(result: Result) -> Figure:
    """Each value's mean residual in its total sds, by group."""
    pulls = _finding(result, "tension").arrays["pulls"]
    figure, axes = bars_by_observable(result, pulls)
    axes.axhspan(-2, 2, color=PRIOR, alpha=0.15, linewidth=0, zorder=0)
    axes.axhline(0, color=DATA, linewidth=0.8)
    reach = max(3.0, 1.05 * np.abs(pulls).max())
    axes.set(ylabel="(data - prediction) / sd", ylim=(-reach, reach))
    return figure


def closure(result: Result) -> Figure:
    """For each parameter, each test's posterior mean and sd against the truth."""
    found = _finding(result, "closure")
    names = found.names["parameters"][:MOST_SHOWN]
    figure, axes = panels(len(names), columns=3 if len(names) < 10 else 5, size=(2.3, 2.2))
    for column, (own, name) in enumerate(zip(axes, names, strict=True)):
        truths, means, sds = (found.arrays[key][:, column] for key in ("truths", "means", "sds"))
        own.errorbar(truths, means, sds, fmt="o", color=POSTERIOR, markersize=2.5, linewidth=0.6)
        own.plot(*[[truths.min(), truths.max()]] * 2, color=DATA, linewidth=0.8, linestyle="--")
        own.set_title(plain(name, 30), fontsize=8, loc="left")
        own.tick_params(labelsize=8)
        own.locator_params(nbins=4)
    figure.supxlabel("truth", fontsize=10)
    figure.supylabel("posterior mean and sd", fontsize=10)
    return figure


def sensitivity(result: Result) -> Figure:
    """Each parameter's total Sobol index for each observable, or its mean in each of the data's groups."""
    found = _finding(result, "sensitivity")
    total, columns = found.arrays["total"], found.names["observables"]
    rows = np.sort(np.argsort(-total.max(axis=1), kind="stable")[:MOST_SHOWN])
    if len(groups := groups_of(result.backdrop.groups, len(columns))) > 1:
        total = np.column_stack([total[:, own].mean(axis=1) for own in groups.values()])
        columns = list(groups)
    size = (min(4.0 + 0.45 * len(columns), 11.0), 1.6 + 0.32 * len(rows))
    figure, (axes,) = panels(1, size=size)
    image = axes.imshow(total[rows], cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    figure.colorbar(image, ax=axes, label="total Sobol index")
    axes.set_yticks(range(len(rows)), [plain(found.names["parameters"][row], 36) for row in rows], fontsize=8)
    if len(columns) > MOST_COLUMNS:
        axes.set_xlabel("observable")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        return figure
    axes.set_xticks(range(len(columns)), list(map(plain, columns)), fontsize=8, **SLANTED)
    if len(columns) <= MOST_COLUMNS / 2:
        _write_notable(axes, total[rows])
    return figure


def _write_notable(axes: Any, indices: Floats) -> None:
    for row, column in np.argwhere(indices >= NOTABLE_INDEX):
        value = indices[row, column]
        colour = "white" if value > 0.55 else DATA
        axes.text(column, row, f"{value:.2f}", ha="center", va="center", size=7, color=colour)


def derived(source: Result | Average | DerivedBand, name: str | None = None) -> Figure:
    """The band of a derived function under the prior and the posterior. Of a result's several, give the `name`."""
    if isinstance(source, DerivedBand):
        found = finding_of(source)
    else:
        names = [each.title for each in source.checks.values() if each.kind == "derived"]
        if name is None and len(names) > 1:
            raise InputError(f"This result has the bands {quoted(names)}. Name one of them.")
        found = _finding(source, f"derived {name or ''.join(names)}")
    if len(found.arrays.get("x", ())) < 2:
        raise InputError(f'"{found.title}" is a single number, and has no band.')
    order = np.argsort(found.arrays["x"])
    x, prior, posterior = (found.arrays[key][..., order] for key in ("x", "prior", "posterior"))
    figure, (axes,) = panels(1, size=(6.4, 4.0))
    axes.fill_between(x, prior[0], prior[-1], color=PRIOR, alpha=0.25, linewidth=0, label="prior, 90%")
    axes.fill_between(x, *posterior[::4], color=POSTERIOR, alpha=0.3, linewidth=0, label="posterior, 90%")
    axes.fill_between(x, *posterior[1::2], color=POSTERIOR, alpha=0.55, linewidth=0, label="50%")
    axes.plot(x, posterior[2], color=DATA, linewidth=1, label="median")
    if x[0] > 0 and x[-1] > 10**ORDERS_FOR_LOG * x[0] and np.median(x) < x[-1] / 4:
        axes.set_xscale("log")
    axes.set(xlabel=plain(found.names["x"][0], 60), ylabel=plain(found.title, 40), xlim=(x[0], x[-1]))
    legend_above(figure, axes)
    return figure


def _finding(result: Result | Average, key: str) -> Finding:
    found = result.checks.get(key) if isinstance(result, Result | Average) else None
    if found is None or not found.arrays:
        raise InputError(
            f'This figure is of a result that holds the check "{key.strip()}". Ask for it in the study, or add it '
            "by with_checks."
        )
    return found
