"""Loads the plug-ins that a study names."""

from collections.abc import Callable
from typing import Any

from bandhpc.cli.keys.plugins import StudyPlugin
from bandhpc.cli.keys.priors import read_inline_prior
from bandhpc.cli.keys.section import located
from bandhpc.cli.keys.simulators import read_function
from bandhpc.cli.study.study_file import Study
from bandhpc.cli.study.user_code import load_function
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.plugins import as_plugin
from bandhpc.models.model import Model
from bandhpc.models.own_likelihood import Likelihood
from bandhpc.simulation.base import BaseSimulator


def load_plugin(plugin: StudyPlugin) -> Callable[..., Any]:
    given = _function_or_name(plugin)
    with located(plugin.place):
        return as_plugin(plugin.kind, given, plugin.options)


def load_method_and_moves(study: Study) -> dict[str, Any]:
    """As options of `calibrate`."""
    options: dict[str, Any] = {"method": load_plugin(study.method)} if study.method else {}
    if study.moves:
        options["moves"] = {name: list(map(load_plugin, own)) for name, own in study.moves.items()}
    return options


def load_likelihood(plugin: StudyPlugin) -> Likelihood:
    prior = read_inline_prior(plugin.keys.section("prior")).items() if "prior" in plugin.keys else ()
    given = _function_or_name(plugin)
    with located(plugin.place):
        return Likelihood(given, dict(prior), plugin.options)


def load_problem(plugin: StudyPlugin) -> tuple[Model, Data]:
    match load_plugin(plugin)():
        case (Model(predictor=BaseSimulator()) as model, Data() as data) if type(model) is Model:
            return model, data
        case found:
            raise InputError(
                f"{plugin.place}: expected Model(simulator, prior) and its Data, but found {found!r}."
            )


def _function_or_name(plugin: StudyPlugin) -> Any:
    return load_function(read_function(plugin.keys, "use")) if ":" in plugin.name else plugin.name
