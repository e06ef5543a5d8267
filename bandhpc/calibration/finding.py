"""What a check has found, in the one form that is stored with a result and shown."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field

from bandhpc.core.arrays import Floats, digest

WIDTH = 110


@dataclass(frozen=True)
class Finding:
    kind: str
    title: str
    note: str  # its gist, in a sentence or two
    rows: list[list[str]] = field(default_factory=list)  # a table, with its heading
    arrays: dict[str, Floats] = field(default_factory=dict)  # none, if the check could not be made
    names: dict[str, list[str]] = field(default_factory=dict)  # along the arrays' axes
    alarming: bool = False
    request: str = ""  # the options that it was made with

    def fingerprint(self) -> str:
        return digest(self.title, self.note, self.names, self.request, *self.arrays.values())


def finding_lines(findings: Mapping[str, Finding]) -> list[str]:
    texts = (f"{'Warning: ' * each.alarming}{each.title}: {each.note}" for each in findings.values())
    return [
        line
        for text in texts
        for line in textwrap.wrap(text, WIDTH, subsequent_indent="  ", break_on_hyphens=False)
    ]
