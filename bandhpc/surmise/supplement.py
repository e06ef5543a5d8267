"""The arguments of `emulator.supplement`, checked and handed to the engine."""

from typing import Any

import numpy as np

from bandhpc.core.arrays import Floats, as_floats, require
from bandhpc.core.errors import InputError
from bandhpc.core.rows import ABSENT, first_matches
from bandhpc.emulation.emulator import Emulator
from bandhpc.emulation.next_runs import next_runs
from bandhpc.surmise.shapes import as_theta
from bandhpc.surmise.table import Table

CHOICES_A_RUN = 30
USUAL_CHOICES = 1000


def supplementary_runs(
    predictor: object, table: Table, size: int, theta: Any, choices: Any, costs: Any, *, repeats: bool
) -> tuple[Floats, Floats]:
    """At most `size` points, and their gains. Nothing is random, so all ranks choose alike."""
    if not isinstance(predictor, Emulator):
        raise InputError('supplement: the method "GPy" cannot choose runs. Every other method can.')
    targets = as_theta(theta, table.theta.shape[1])
    candidates = targets if choices is None else as_theta(choices, table.theta.shape[1])
    prices = np.ones(len(candidates)) if costs is None else as_floats(costs, "choicescost").ravel()
    if len(prices) != len(candidates):
        raise InputError(
            f"choicescost: expected a cost for each of {len(candidates)} choices, but found {len(prices)}."
        )
    require(np.isfinite(prices) & (prices > 0), prices, "choicescost", "positive and finite")
    offered = np.arange(len(candidates))
    if choices is None:
        offered = offered[:: max(len(offered) // max(min(CHOICES_A_RUN * size, USUAL_CHOICES), size), 1)]
    if not repeats:
        distinct = first_matches(candidates[offered], candidates[offered]) == np.arange(len(offered))
        offered = offered[distinct & (first_matches(candidates[offered], table.theta) == ABSENT)]
    if not len(offered):
        raise InputError(
            "supplement: every choice is a run of the table already. Give others, or removereps=False."
        )
    chosen, gains = next_runs(
        predictor, targets, candidates[offered], prices[offered], min(size, len(offered))
    )
    return candidates[offered[chosen]], gains
