"""Numbers as people and programs write them."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError

_MISSING = frozenset(
    {
        "",
        "-",
        "--",
        "\u2013",
        "\u2014",
        "nan",
        ".nan",
        "-nan",
        "+nan",
        "na",
        "n/a",
        "#n/a",
        "<na>",
        "null",
        "none",
    }
)
_AS_NAN = dict.fromkeys(_MISSING, "nan")
_NUMBER = re.compile(r"[-+\u2212]?(\d+([.,]\d*)?|[.,]\d+)([ed][-+\u2212]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")
# For each decimal mark, a rewriting after which float() takes that mark and no other, and Fortran's exponents.
_REWRITINGS = {
    mark: str.maketrans(f"{old}\u2212dD", f"{new}-ee")
    for mark, old, new in ((".", "", ""), (",", ",.", ".,"), ("", ".", ","))
}


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING


def is_text(cell: str) -> bool:
    bare = cell.strip().strip('"')
    return not is_missing(bare) and not is_number(bare)


def decimal_mark(cells: Iterable[str], separator: str) -> str:
    """The mark of the first number that leaves no doubt, as 1,5 does and 1,500 does not."""
    for cell in map(str.strip, cells):
        if ("." in cell or "," in cell) and is_number(cell) and not _GROUPED.fullmatch(cell):
            return "." if "." in cell else ","
    # Semicolons are usual just where a point may group thousands, so there neither mark is trusted.
    return "" if separator == ";" else "."


def rewritten(text: str, mark: str) -> str:
    """With its numbers as float() takes them."""
    return text.translate(_REWRITINGS[mark])


def read_number(cell: str, mark: str, allow_missing: bool, place: str) -> float:
    if is_number(cell):
        with suppress(ValueError):
            if math.isfinite(value := float(rewritten(cell, mark))):
                return value
    if allow_missing and is_missing(cell):
        return math.nan
    raise InputError(f"{place}: {_complaint(cell, mark, allow_missing)}")


def are_allowed(values: Floats, allow_missing: bool) -> bool:
    return not np.any(np.isinf(values) if allow_missing else ~np.isfinite(values))


def read_numbers(
    cells: Sequence[str], mark: str, allow_missing: bool, place: str, columns: Sequence[str] = ()
) -> Floats:
    """The numbers of a row: in one sweep if it is plain, and otherwise cell by cell."""
    joined = rewritten("\n".join(cells), mark).lower()
    if "_" not in joined:  # float() would read 0_5 as 5
        with suppress(ValueError):
            plain = joined.split("\n")
            values = np.fromiter(map(float, map(_AS_NAN.get, plain, plain, strict=True)), float, len(cells))
            if are_allowed(values, allow_missing):
                return values
    names = [f'"{name}"' for name in columns] or range(1, len(cells) + 1)
    return np.array(
        [
            read_number(cell.strip(), mark, allow_missing, f"{place}, column {name}")
            for cell, name in zip(cells, names, strict=True)
        ]
    )


def _complaint(cell: str, mark: str, allow_missing: bool) -> str:
    found = f'"{cell[:40]}"' if cell else "an empty cell"
    if re.fullmatch(r"[-+]?\d+([.,'\s]\d+)+", cell):
        rule = f'"{mark}" as its one decimal mark' if mark else "a decimal mark beyond doubt, as in 1.2340"
        return f"found {found}, but expected a number with no thousands separator, and {rule}."
    return f"found {found}, but expected a finite number{', or NaN for a missing one' * allow_missing}."
