"""The keys of a model that say how its runs are emulated."""

from typing import Any

from bandhpc.cli.section import Section

EMULATOR_KEYS = ("components",)


def read_emulator_options(model: Section) -> dict[str, Any]:
    """For `emulate`."""
    return {"components": model.whole("components", least=1)} if "components" in model else {}
