"""Figures of how a run went."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bandhpc.analysis.plots.canvas import (
    COLOURS,
    DATA,
    POSTERIOR,
    legend_above,
    panels,
    plain,
    with_parameters,
)
from bandhpc.calibration.average import Average
from bandhpc.calibration.result import Result
from bandhpc.calibration.summaries import from_logarithm
from bandhpc.core.errors import InputError

MOST_MODELS = 20


def ladder(result: Result) -> Figure:
    """The rungs' temperatures, and the share of swaps that each pair accepts, which is even on a tuned ladder."""
    found, (figure, (rungs, swaps)) = with_parameters(result).diagnostics, panels(2, size=(3.8, 2.8))
    numbers = np.arange(1, len(found.betas))
    rungs.semilogy(numbers, found.betas[1:], "o-", color=POSTERIOR, markersize=3)
    rungs.set(xlabel="rung above the prior", ylabel="power of the likelihood")
    swaps.bar(numbers, 1 - found.rejection_rates, color=POSTERIOR)
    swaps.set(xlabel="rung above the prior", ylabel="swaps with the one below", ylim=(0, 1))
    for axes in (rungs, swaps):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def probabilities(result: Average) -> Figure:
    """The most probable models, with their Monte Carlo errors."""
    if not isinstance(result, Average):
        raise InputError("This figure is of an average of several models.")
    logs = result.log_model_probabilities
    names = sorted(logs, key=lambda name: -logs[name])[:MOST_MODELS]
    figure, (axes,) = panels(1, size=(7.5, 0.8 + 0.38 * len(names)))
    values, errors = (
        [each[name] for name in names]
        for each in (result.model_probabilities, result.model_probability_errors)
    )
    bars = axes.barh(range(len(names)), values, xerr=errors, color=POSTERIOR, ecolor=DATA)
    axes.bar_label(bars, [from_logarithm(logs[name], 3) for name in names], padding=4, fontsize=9)
    axes.set_yticks(range(len(names)), [plain(name, 44) for name in names], fontsize=9)
    axes.set(xlabel="posterior probability", xlim=(0, 1.2 * values[0]), ylim=(len(names) - 0.5, -0.5))
    return figure


def time(result: Result | Average) -> Figure:
    """Where each rank's time went, in the job that finished the run."""
    if not result.seconds:
        raise InputError("This result has no times: it is unfinished, or one model of an average.")
    table = np.array(list(result.seconds.values()))
    (figure, (axes,)), edges = panels(1, size=(7.0, 3.2)), np.arange(table.shape[1] + 1) - 0.5
    for activity, top, own, colour in zip(result.seconds, table.cumsum(axis=0), table, COLOURS, strict=False):
        axes.stairs(top, edges, baseline=top - own, fill=True, color=colour, label=activity)
    axes.set(xlabel="rank", ylabel="seconds")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    legend_above(figure, axes)
    return figure
