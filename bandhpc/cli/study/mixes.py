"""The [[mix]] tables of a study, and which of its models are averaged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bandhpc.cli.keys.priors import read_inline_prior
from bandhpc.cli.keys.section import Section, located
from bandhpc.cli.keys.simulators import UserFunction, names_function, read_function
from bandhpc.cli.study.user_code import load_function
from bandhpc.core.errors import InputError
from bandhpc.core.names import as_names, positions, quoted
from bandhpc.mixing.families import FAMILIES
from bandhpc.mixing.mixture import mix
from bandhpc.mixing.weights import Weights
from bandhpc.models.model import Model

_WEIGHT_OPTIONS = ("prior", "sd", "length", "concentration", "knots", "components", "vectorized")
_KEYS = ("name", "models", "weight", "weights", "of", "marginals", "cross", *_WEIGHT_OPTIONS)


@dataclass(frozen=True)
class StudyMix:
    """Plain data, from which each rank makes its own."""

    name: str
    models: list[str]
    weights: str | UserFunction | None
    weight_options: dict[str, Any]
    options: dict[str, Any]  # for mix

    def make(self, models: Mapping[str, Model]) -> Model:
        family = load_function(self.weights) if isinstance(self.weights, UserFunction) else self.weights
        weights = Weights(family, **self.weight_options) if family else None
        return mix([models[name] for name in self.models], weights=weights, name=self.name, **self.options)


def read_mixes(study: Section, names: Sequence[str], top_level: Sequence[str]) -> list[StudyMix]:
    """Each may take any of the models `names`, and the mixes above it."""
    mixes: list[StudyMix] = []
    for keys in study.sections("mix") if "mix" in study else ():
        keys.allow(_KEYS, top_level=top_level)
        mixes.append(_read_mix(keys, names, [each.name for each in mixes]))
    with located(study.file):
        as_names([*names, *(each.name for each in mixes)], None, "the names of the models and mixes")
    return mixes


def read_averaged(study: Section, names: Sequence[str], mixes: Sequence[StudyMix]) -> list[str]:
    """By default, all that are no part of a mix."""
    every, mixed = [*names, *(each.name for each in mixes)], {name for each in mixes for name in each.models}
    if "average" not in study:
        return [name for name in every if name not in mixed]
    chosen = list(as_names(study.texts("average"), None, study.place("average")))
    positions(chosen, every, wanted_by=study.place("average"), offered_by="the study's models and mixes")
    return chosen


def needed_for(averaged: Sequence[str], mixes: Sequence[StudyMix]) -> set[str]:
    needed = set(averaged)
    for each in reversed(mixes):
        needed |= set(each.models) if each.name in needed else set()
    return needed


def _read_mix(keys: Section, names: Sequence[str], above: Sequence[str]) -> StudyMix:
    models = keys.texts("models") if "models" in keys else list(names)
    positions(models, [*names, *above], wanted_by=keys.place("models"), offered_by="the models above")
    options: dict[str, Any] = {}
    if "weight" in keys:
        options["weight"] = keys.number("weight", above=0)
    if "of" in keys:
        options["of"] = keys.choice("of", ("means", "densities"))
    if "marginals" in keys:
        options["marginals"] = keys.flag("marginals")
    if "cross" in keys:
        options["cross"] = dict(map(_read_pair, keys.sections("cross")))
        if len(options["cross"]) < len(keys.sections("cross")):
            raise InputError(f"{keys.place('cross')}: a pair is given twice.")
    name = keys.text("name") if "name" in keys else "mixture"
    return StudyMix(name, models, _read_family(keys), _weight_options(keys), options)


def _read_pair(keys: Section) -> tuple[tuple[str, ...], float]:
    keys.allow(("models", "correlation"))
    return tuple(keys.texts("models")), keys.number("correlation")


def _read_family(keys: Section) -> str | UserFunction | None:
    if "weights" not in keys:
        return None
    if names_function(keys.value("weights")):
        return read_function(keys, "weights")
    family = keys.choice("weights", ["precision", *FAMILIES])
    return None if family == "precision" else family


def _weight_options(keys: Section) -> dict[str, Any]:
    if _read_family(keys) is None:
        keys.forbid(_WEIGHT_OPTIONS, f'this key needs "weights", one of {quoted(FAMILIES, len(FAMILIES))}.')
    readers: dict[str, Any] = {
        "prior": lambda key: read_inline_prior(keys.section(key)),
        "vectorized": keys.flag,
    }
    return {key: readers.get(key, keys.number)(key) for key in _WEIGHT_OPTIONS if key in keys}
