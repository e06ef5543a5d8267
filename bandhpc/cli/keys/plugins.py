"""Keys that name a plug-in: by "name", by "file.py:function", or as { use = "name", option = 1 }."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from bandhpc.cli.keys.section import Section
from bandhpc.core.errors import InputError
from bandhpc.core.names import quoted
from bandhpc.core.plugins import Kind


@dataclass(frozen=True)
class StudyPlugin:
    """It is only named here. Each rank imports it for itself."""

    kind: Kind
    name: str
    keys: Section
    options: dict[str, Any]
    place: str

    @classmethod
    def read(cls, owner: Section, key: str, kind: Kind, reserved: Collection[str] = ()) -> StudyPlugin:
        """`reserved` are keys for bandhpc itself, and not for the plug-in."""
        if isinstance(owner.value(key), dict):
            keys = owner.section(key)
        else:
            keys = Section(owner.file, {"use": owner.text(key)}, f"{owner.prefix}{key}.")
        options = {name: value for name, value in keys.entries.items() if name not in ("use", *reserved)}
        return cls(kind, keys.text("use"), keys, options, f"{owner.prefix}{key}")

    @classmethod
    def if_given(
        cls, owner: Section, key: str, kind: Kind, reserved: Collection[str] = ()
    ) -> StudyPlugin | None:
        return cls.read(owner, key, kind, reserved) if key in owner else None


def read_moves(study: Section, averaged: list[str]) -> dict[str, list[StudyPlugin]]:
    """For each model that is calibrated. A move is for all of them, unless it names its `model`."""
    stated = study.entries.get("moves", [])
    moves: dict[str, list[StudyPlugin]] = {}
    for entry in stated if isinstance(stated, list) else [stated]:
        move = StudyPlugin.read(replace(study, entries={"moves": entry}), "moves", "move", ("model",))
        for name in [move.keys.text("model")] if "model" in move.keys else averaged:
            if name not in averaged:
                raise InputError(
                    f'{move.keys.place("model")} is "{name}", but it must be one of {quoted(averaged)}.'
                )
            moves.setdefault(name, []).append(move)
    return moves
