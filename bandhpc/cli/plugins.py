"""Loads the plug-ins that a study names."""

from collections.abc import Callable
from typing import Any

from bandhpc.cli.plugin_keys import StudyPlugin
from bandhpc.cli.priors import read_inline_prior
from bandhpc.cli.section import located
from bandhpc.cli.simulators import read_function
from bandhpc.cli.user_code import load_function
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.plugins import as_plugin
from bandhpc.models.model import Model
from bandhpc.models.own_likelihood import Likelihood, likelihood_function
from bandhpc.simulation.base import BaseSimulator


def load_plugin(plugin: StudyPlugin) -> Callable[..., Any]:
    name = plugin.keys.text("use")
    given = load_function(read_function(plugin.keys, "use")) if ":" in name else name
    with located(plugin.place):
        found = likelihood_function(given) if plugin.kind == "likelihood" else given
        return as_plugin(plugin.kind, found, plugin.options)


def load_likelihood(plugin: StudyPlugin) -> Likelihood:
    prior = read_inline_prior(plugin.keys.section("prior")).items() if "prior" in plugin.keys else ()
    for name in (name for name, _ in prior if name in plugin.options):
        raise InputError(f'{plugin.place}: "{name}" has both a value and a prior. Remove one.')
    return Likelihood(load_plugin(plugin), dict(prior))


def load_problem(plugin: StudyPlugin) -> tuple[Model, Data]:
    match load_plugin(plugin)():
        case (Model(predictor=BaseSimulator()) as model, Data() as data) if type(model) is Model:
            return model, data
        case found:
            raise InputError(
                f"{plugin.place}: expected Model(simulator, prior) and its Data, but found {found!r}."
            )
