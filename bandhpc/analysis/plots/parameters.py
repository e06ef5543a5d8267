"""Figures of the parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter
from scipy.stats import rankdata

from bandhpc.analysis.plots.canvas import COLOURS, POSTERIOR, PRIOR, panels, plain, with_parameters
from bandhpc.calibration.result import Result
from bandhpc.core.arrays import Floats
from bandhpc.core.names import positions

MOST_SHOWN = 24
BINS = 32
CONTOURS = (0.95, 0.68)
TRACE_POINTS = 600
RANK_BINS = 10


def corner(result: Result, parameters: Sequence[str] | None = None) -> Figure:
    """Each marginal beside its prior, and each pair's regions of 68% and 95%."""
    columns, theta = _shown(with_parameters(result), parameters), result.theta
    count, side = len(columns), float(np.clip(7 / len(columns), 1.05, 2.6))
    figure = Figure(figsize=(side * count + 1.3, side * count + 1.3))
    margin = 1.15 / figure.get_figwidth()
    grid = figure.add_gridspec(
        count, count, left=margin, bottom=margin, right=0.985, top=0.985, wspace=0.08, hspace=0.08
    )
    spans = [_span(theta[:, column], result.backdrop.prior_points[:, column]) for column in columns]
    font = 10 if count < 6 else 8
    for row, down in enumerate(columns):
        for place, across in enumerate(columns[: row + 1]):
            axes = figure.add_subplot(grid[row, place], xlim=spans[place])
            if row == place:
                _marginal(axes, result, across, spans[place])
            else:
                _regions(axes, theta[:, across], theta[:, down], [spans[place], spans[row]])
            for axis, column, shown in (
                (axes.xaxis, across, row == count - 1),
                (axes.yaxis, down, place == 0 < row),
            ):
                if shown:
                    axis.set_major_locator(MaxNLocator(3, prune="both" if count > 5 else None))
                    axis.set_label_text(plain(result.parameters[column], round(11 * side + 3)), fontsize=font)
                else:
                    axis.set_ticks([])
            axes.tick_params(labelsize=font - 1)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="upper right", frameon=False)
    return figure


def traces(result: Result, parameters: Sequence[str] | None = None) -> Figure:
    """Each chain's draws, and their ranks among all chains, which are flat where the chains agree."""
    columns = _shown(with_parameters(result), parameters)
    figure, axes = panels(2 * len(columns), columns=4 if len(columns) > 3 else 2, size=(3.0, 1.55))
    for column, trace, histogram in zip(columns, axes[::2], axes[1::2], strict=True):
        draws = result.draws[result.parameters[column]]
        ranks = (rankdata(draws).reshape(draws.shape) - 0.5) / draws.size
        shown = np.arange(0, draws.shape[1], draws.shape[1] // TRACE_POINTS + 1)
        for chain, colour in zip(range(len(draws)), COLOURS, strict=False):
            trace.plot(shown, draws[chain, shown], color=colour, linewidth=0.4, alpha=0.7)
            histogram.stairs(
                *np.histogram(ranks[chain], RANK_BINS, (0, 1), density=True), baseline=None, color=colour
            )
        trace.set_title(plain(result.parameters[column], 36), fontsize=9, loc="left")
        histogram.set_title(f"ranks; R-hat {result.diagnostics.r_hat[column]:.3f}", fontsize=9, loc="left")
        histogram.set(xlim=(0, 1), ylim=(0, max(2, histogram.get_ylim()[1])), yticks=[0, 1])
    return figure


def _shown(result: Result, parameters: Sequence[str] | None) -> list[int]:
    """Of too many, those about which most was learnt."""
    if parameters is not None:
        chosen = positions(parameters, result.parameters, wanted_by="parameters", offered_by="the result")
    else:
        chosen = np.sort(
            np.argsort([-each for each in result.information.values()], kind="stable")[:MOST_SHOWN]
        )
    return [int(column) for column in chosen]


def _span(draws: Floats, prior: Floats) -> tuple[float, float]:
    low, high = np.quantile(draws, [0.001, 0.999])
    spare = 0.06 * (high - low) or 1e-3 * abs(low) or 1.0
    return max(low - spare, prior.min()), min(high + spare, prior.max())


def _marginal(axes: Any, result: Result, column: int, span: tuple[float, float]) -> None:
    counts, edges = np.histogram(result.draws[result.parameters[column]], BINS, span)
    heights, points = counts / counts.sum() / np.diff(edges), result.backdrop.prior_points[:, column]
    axes.stairs(heights, edges, fill=True, color=POSTERIOR, alpha=0.75, label="posterior")
    axes.plot(points, result.backdrop.prior_densities[:, column], color=PRIOR, linestyle="--", label="prior")
    axes.set_ylim(0, 1.15 * heights.max())


def _regions(axes: Any, across: Floats, down: Floats, spans: list[tuple[float, float]]) -> None:
    counts, *edges = np.histogram2d(across, down, BINS, spans)
    density = gaussian_filter(counts, 1.6).T
    # The levels go by the draws that they enclose, since smoothing would widen a thin ridge.
    order = np.argsort(-density, axis=None)
    ordered, enclosed = density.ravel()[order], counts.T.ravel()[order].cumsum()
    levels = ordered[np.searchsorted(enclosed, np.multiply(CONTOURS, enclosed[-1]))]
    centres = [(each[1:] + each[:-1]) / 2 for each in edges]
    axes.contourf(
        *centres, density, [levels[0], levels[1] + 1e-9, 2 * ordered[0]], colors=["#b3d4e8", POSTERIOR]
    )
    axes.set_ylim(spans[1])
