"""What the arguments of an emulator's fit, update and remove make of its recipe."""

from dataclasses import replace
from typing import Any

import numpy as np

from bandhpc.core.arrays import Booleans, whole_number
from bandhpc.core.errors import InputError
from bandhpc.core.rows import ABSENT, Rows, first_matches
from bandhpc.surmise.arguments import Args, as_args, unused
from bandhpc.surmise.calibrated import thetadist
from bandhpc.surmise.recipe import METHODS, Recipe
from bandhpc.surmise.shapes import as_theta, as_x
from bandhpc.surmise.table import Table

FAR_BELOW = 500.0  # in ln posterior
RUNS_TO_KEEP = 10  # for each parameter
WHEN_PREDICTING = ("return_grad", "return_covx", "computecov")  # whatever is asked for is made on demand
_SELF_TUNING = " Its emulator chooses its own components and hyperparameters."


def revised(recipe: Recipe, args: Args, options: Args) -> tuple[Recipe, list[str]]:
    """With notices of what has no meaning."""
    meaningful, given = METHODS[recipe.method], as_args(args)
    notices = unused(given, (*meaningful, *WHEN_PREDICTING), f"emulator {recipe.method}", _SELF_TUNING)
    own = {key: value for key, value in given.items() if key in meaningful}
    if "numpcs" in own:  # -1 leaves it to be chosen
        count = whole_number(-1 if own["numpcs"] is None else own["numpcs"], "numpcs", least=-1)
        recipe = replace(recipe, components=count if count > 0 else None)
    table, (updated, more) = recipe.table.with_sd(own.get("simsd")), recipe.options.updated(options)
    if recipe.method == "PCSK" and table.sd is None:
        raise InputError('The method "PCSK" needs the Monte Carlo errors of f, as args={"simsd": ...}.')
    return replace(recipe, table=table, options=updated), notices + more


def grown(recipe: Recipe, x: Any, theta: Any, f: Any, sd: Any) -> Table:
    """The table after `emulator.update`."""
    table, options = recipe.table, recipe.options
    rows = table.x if x is None else as_x(x, None if f is None else table.x.shape[1])
    points = table.theta if theta is None else as_theta(theta, None if f is None else table.theta.shape[1])
    if f is None:
        return Table.of(rows, points, table.f, table.sd)
    if table.sd is not None and sd is None:
        raise InputError(
            'update: the table has Monte Carlo errors, so give those of f too, as args={"simsd": ...}.'
        )
    more = Table.of(rows, points, f)
    if x is None and theta is None:
        return more.with_sd(sd)
    own = sd if np.shape(sd) in ((), more.f.shape) and table.sd is not None else None
    more = more.with_sd(own)
    longer = (
        table.with_runs(more, repeats=options.thetareps)
        if x is None
        else table.with_rows(more, repeats=options.xreps)
    )
    return longer.with_sd(sd if own is None else None)  # surmise wants the errors of the whole table


def pruned(table: Table, x: Any, theta: Any, posterior: thetadist | None) -> tuple[Table, list[str]]:
    """Without these rows and runs, and the runs that `posterior` rules out by far. With notices of any it lacks."""
    notices: list[str] = []
    rows = _others(table.x, None if x is None else as_x(x, table.x.shape[1]), "x", notices)
    points = None if theta is None else as_theta(theta, table.theta.shape[1])
    runs = _others(table.theta, points, "theta", notices)
    if posterior is not None:
        heights = posterior.lpdf(table.theta)[:, 0]
        typical = posterior.lpdf(posterior.draws[:1]).item()
        always_kept = np.sort(heights)[-RUNS_TO_KEEP * table.theta.shape[1] :]
        runs &= heights >= min(typical - FAR_BELOW, always_kept[0])
    return table.only(rows, runs), notices


def _others(known: Rows, removed: Rows | None, what: str, notices: list[str]) -> Booleans:
    if removed is None:
        return np.ones(len(known), dtype=bool)
    if len(absent := np.flatnonzero(first_matches(removed, known) == ABSENT)):
        notices.append(
            f"remove: {len(absent)} rows of {what} are not in the table, such as {removed[absent[0]].tolist()}."
        )
    others: Booleans = first_matches(known, removed) == ABSENT
    return others
