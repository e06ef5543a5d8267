"""Figures over the data's points."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bandhpc.analysis.plots.canvas import (
    COLOURS,
    DATA,
    POSTERIOR,
    PRIOR,
    SLANTED,
    legend_above,
    panels,
    plain,
)
from bandhpc.calibration.average import Average
from bandhpc.calibration.prediction import Prediction
from bandhpc.calibration.result import Result
from bandhpc.core.arrays import Floats, Integers
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, rows_by_group

MOST_GROUPS = 36
MOST_NAMED = 12
ORDERS_FOR_LOG = 2


class _Abscissa:
    """x where it is one number a point, and otherwise the points in their order, by name if they are few."""

    def __init__(self, axes: Any, predicted: Prediction, rows: Integers) -> None:
        x = None if predicted.x is None or predicted.x[0].size > 1 else predicted.x.ravel()[rows]
        self._axes, self._joined = axes, x is not None and 1 < len(np.unique(x)) == len(x)
        self.rows = rows[np.argsort(x)] if x is not None and self._joined else rows
        self.places = np.sort(x) if x is not None and self._joined else np.arange(len(rows))
        if self._joined:
            axes.set_xlabel("x")
        else:
            _label_observables(axes, predicted.names, rows)

    def band(self, low: Floats, high: Floats, **style: Any) -> None:
        if self._joined:
            self._axes.fill_between(self.places, low[self.rows], high[self.rows], linewidth=0, **style)
        else:
            edges = np.arange(len(self.rows) + 1) - 0.5
            self._axes.stairs(high[self.rows], edges, baseline=low[self.rows], fill=True, **style)

    def line(self, values: Floats, **style: Any) -> None:
        self._axes.plot(
            self.places, values[self.rows], drawstyle="default" if self._joined else "steps-mid", **style
        )


def _label_observables(axes: Any, names: Names | None, rows: Integers) -> None:
    if names and len(rows) <= MOST_NAMED:
        axes.set_xticks(np.arange(len(rows)), [plain(names[row], 20) for row in rows], fontsize=7, **SLANTED)
    else:
        axes.set_xlabel("observable")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def bands(result: Result | Average) -> Figure:
    """The central 90% of the predictions before and after the fit, over the data: a panel for each group."""
    predicted = _predicted(result)
    backdrop = (result if isinstance(result, Result) else result.models[result.contributing()[0]]).backdrop
    groups, interval = groups_of(backdrop.groups, len(backdrop.y)), predicted.interval(0.9)
    figure, axes = panels(len(groups), size=(3.5, 2.9) if len(groups) > 1 else (7.0, 4.0))
    for own, (name, rows) in zip(axes, groups.items(), strict=True):
        along = _Abscissa(own, predicted, rows)
        if isinstance(result, Result) and backdrop.prior_band.size:
            along.band(*backdrop.prior_band, color=PRIOR, alpha=0.25, label="prior, 90%")
        along.band(*interval, color=POSTERIOR, alpha=0.5, label="posterior, 90%")
        y, sd, dense = backdrop.y[along.rows], backdrop.sd[along.rows], len(rows) > 60
        own.errorbar(
            along.places, y, sd, fmt="o", color=DATA, markersize=1.5 if dense else 3, lw=0.8, label="data"
        )
        if y.min() > 0 and y.max() > 10**ORDERS_FOR_LOG * y.min():
            own.set(yscale="log", ylim=(y.min() / 3, 3 * y.max()))
        own.set_title(plain(name, 36), fontsize=10, loc="left")
    legend_above(figure, axes[0])
    return figure


def validation(result: Result) -> Figure:
    """Each observable's error on runs that it has not seen, in the data's sds, and its coverage."""
    if not isinstance(result, Result) or not result.backdrop.emulator_errors.size:
        raise InputError("This figure is of one model whose predictor is an emulator.")
    figure, axes = bars_by_observable(result, result.backdrop.emulator_errors / result.backdrop.sd)
    axes.axhline(1, color=DATA, linewidth=0.8, linestyle="--")
    axes.set_ylabel("emulator's error / data's (bars)")
    if (coverage := result.backdrop.emulator_coverage) is not None:
        order = np.concatenate(list(groups_of(result.backdrop.groups, len(coverage)).values()))
        axes.set_ylim(top=1.5 * axes.get_ylim()[1])  # leaves the upper part to the dots
        right = axes.twinx()
        right.plot(coverage[order], ".", color=DATA)
        right.axhline(0.95, color=DATA, linewidth=0.8, linestyle=":")
        right.set(ylim=(0, 1.03), ylabel="coverage of 95% intervals (dots)")
    return figure


def bars_by_observable(result: Result, values: Floats) -> tuple[Figure, Any]:
    """A bar for each of the data's values, gathered by group."""
    (figure, (axes,)), groups = panels(1, size=(9.0, 3.8)), groups_of(result.backdrop.groups, len(values))
    order = np.concatenate(list(groups.values()))
    colours = [COLOURS[index % 2] for index, rows in enumerate(groups.values()) for _ in rows]
    axes.bar(np.arange(len(order)), values[order], color=colours)
    if len(groups) > 1:
        sizes = np.array([len(rows) for rows in groups.values()])
        names = [plain(name) for name in groups]
        axes.set_xticks(sizes.cumsum() - (sizes + 1) / 2, names, **SLANTED)
    else:
        _label_observables(axes, result.predictions.names if result.predictions else None, order)
    return figure, axes


def weights(result: Result | Prediction) -> Figure:
    """Each model's weight in a mixture with its central 95%: at the data's points, or at a prediction's."""
    predicted = result if isinstance(result, Prediction) else _predicted(result)
    if not predicted.weights:
        raise InputError("This figure is of a mixture.")
    figure, (axes,) = panels(1, size=(7.0, 3.8))
    along = _Abscissa(axes, predicted, np.arange(len(predicted.mean)))
    by_weight = sorted(predicted.weights.items(), key=lambda each: -np.abs(each[1].mean).mean())
    heaviest = by_weight[: len(COLOURS)]
    lines = []
    for (_, band), colour in zip(heaviest, COLOURS, strict=False):
        along.band(band.low, band.high, color=colour, alpha=0.25)
        along.line(band.mean, color=colour)
        lines.append(axes.lines[-1])
    axes.set_ylabel("weight")
    figure.legend(
        lines, [plain(name) for name, _ in heaviest], loc="outside upper center", ncols=4, frameon=False
    )
    return figure


def _predicted(result: Result | Average) -> Prediction:
    if (predicted := result.predictions) is None:
        raise InputError("This result holds no predictions: it is unfinished, from `sample`, or too large.")
    return predicted


def groups_of(labels: tuple[str, ...], size: int) -> dict[str, Integers]:
    """All rows as one group, where there are none or too many to show."""
    if not 0 < len(set(labels)) <= MOST_GROUPS:
        return {"": np.arange(size)}
    return rows_by_group(labels)
