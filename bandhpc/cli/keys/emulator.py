"""The keys of a model that say how its runs are emulated."""

from typing import Any

from bandhpc.cli.keys.section import Section
from bandhpc.emulation.transforms import KINDS

EMULATOR_KEYS = ("components", "transform", "groups")


def read_emulator_options(model: Section) -> dict[str, Any]:
    """For `emulate`, which matches the names of observables and groups."""
    options: dict[str, Any] = {}
    if "components" in model:
        options["components"] = model.whole("components", least=1)
    if "transform" in model:
        options["transform"] = _transform(model)
    if "groups" in model:
        options["groups"] = _groups(model)
    return options


def _transform(model: Section) -> str | dict[str, str]:
    if not isinstance(model.value("transform"), dict):
        return model.choice("transform", KINDS)
    table = model.section("transform")
    return {key: table.choice(key, KINDS) for key in table.entries}


def _groups(model: Section) -> bool | dict[str, list[str]]:
    if isinstance(value := model.value("groups"), bool):
        return value
    if not isinstance(value, dict):
        raise model.refusal(
            "groups", 'true for the groups of the data, or a table such as { yields = ["dN*"] }'
        )
    table = model.section("groups")
    return {
        key: [table.text(key)] if isinstance(each, str) else table.texts(key) for key, each in value.items()
    }
