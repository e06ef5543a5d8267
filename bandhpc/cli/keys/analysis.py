"""A study's [checks] and [[derived]] tables."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from bandhpc.analysis import optimum, sensitivity
from bandhpc.analysis.derived import MOST_POINTS
from bandhpc.cli.keys.section import Section, located
from bandhpc.cli.keys.simulators import UserFunction, read_function
from bandhpc.core.arrays import Floats, whole_number
from bandhpc.core.errors import InputError
from bandhpc.core.names import as_names

# The option that a number in place of `true` sets, and its range.
_SIZES = {
    "tension": ("draws", 1, 2**20),
    "closure": ("tests", 1, 5000),
    "sensitivity": ("points", sensitivity.LEAST_POINTS, sensitivity.MOST_POINTS),
    "map": ("starts", 1, optimum.MOST_STARTS),
}
DEFAULT_POINTS = 101

Stated = str | UserFunction


@dataclass(frozen=True)
class StudyDerived:
    name: str
    quantity: Stated | dict[str, Stated]
    x: Floats | None
    x_name: str


@dataclass(frozen=True)
class StudyAnalysis:
    checks: dict[str, dict[str, int]]  # the options of each that is asked for
    tension_if_cheap: bool
    derived: list[StudyDerived]


def read_analysis(study: Section, top_level: Collection[str]) -> StudyAnalysis:
    keys = study.optional_section("checks")
    keys.allow(_SIZES, top_level=top_level)
    checks: dict[str, dict[str, int]] = {}
    for kind, (option, least, most) in _SIZES.items():
        if isinstance(value := keys.entries.get(kind, False), bool):
            checks |= {kind: {}} if value else {}
        else:
            what = f"{keys.place(kind)} is true, false or the number of {option}. That"
            checks[kind] = {option: whole_number(value, what, least=least, most=most)}
    derived = (
        [_read_derived(each, top_level) for each in study.sections("derived")] if "derived" in study else []
    )
    with located(study.file):
        as_names([each.name for each in derived], None, "the names of [[derived]]")
    return StudyAnalysis(checks, "tension" not in keys, derived)


def _read_derived(keys: Section, top_level: Collection[str]) -> StudyDerived:
    keys.allow(("name", "formula", "function", "over"), top_level=top_level)
    name = keys.text("name")
    if ("formula" in keys) == ("function" in keys):
        raise InputError(f'{keys.file}, derived "{name}": expected either "formula" or "function".')
    key, read = ("formula", Section.text) if "formula" in keys else ("function", read_function)
    quantity: Stated | dict[str, Stated]
    if isinstance(keys.value(key), dict):
        quantity = {model: read(keys.section(key), model) for model in keys.section(key).entries}
    else:
        quantity = read(keys, key)
    if "over" not in keys:
        return StudyDerived(name, quantity, None, "x")
    if not isinstance(over := keys.value("over"), dict) or len(over) != 1:
        raise keys.refusal("over", "one variable's range, as in over.T = { min = 0.15, max = 0.35 }")
    (x_name,) = over
    return StudyDerived(name, quantity, _grid(keys.section("over").section(x_name)), x_name)


def _grid(keys: Section) -> Floats:
    keys.allow(("min", "max", "points", "log"))
    log = "log" in keys and keys.flag("log")
    low = keys.number("min", above=0 if log else -np.inf)
    points = whole_number(
        keys.entries.get("points", DEFAULT_POINTS), keys.place("points"), least=2, most=MOST_POINTS
    )
    high = keys.number("max", above=low)
    return np.geomspace(low, high, points) if log else np.linspace(low, high, points)
