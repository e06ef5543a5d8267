"""From a text file to its lines, and from a line to its cells."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from bandhpc.core.errors import InputError
from bandhpc.storage.tables.limits import check_bytes
from bandhpc.storage.tables.numbers import is_number

Line = tuple[int, str]

# A spreadsheet's error values start with "#" too, and a row that opens with one must not vanish.
COMMENT = re.compile(r'\s*"?#(?!N/A|DIV/0!|NUM!|REF!|VALUE!|NAME\?)+')
NO_CONTENT = re.compile(r'[\s,;"]*')
_END_COMMENT = re.compile(r"[ \t]# ")
# Spaces inside quotes or brackets belong to the name, as in dNch_deta[ 5 10].
_WORD = re.compile(r'"((?:[^"]|"")*)"|((?:\[[^]]*]|\([^)]*\)|\S)+)')


def read_text(path: Path, *, most_bytes: int | None = None) -> str:
    """The text of a user's file."""
    try:
        check_bytes(path, path.stat().st_size, most_bytes)
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: expected UTF-8 text, but found the byte {error.object[error.start]:#04x}. "
            'Save the file as UTF-8 (in a spreadsheet, "CSV UTF-8").'
        ) from None


def read_lines(path: Path, *, most_bytes: int | None = None) -> list[Line]:
    return list(enumerate(read_text(path, most_bytes=most_bytes).split("\n"), start=1))


def without_end_comment(text: str) -> str:
    return _END_COMMENT.split(text)[0] if "#" in text else text


def find_separator(header: str, sample: Sequence[str]) -> str:
    """Of the separators that the header shares with the rows, the one that yields most numbers."""
    shared = [mark for mark in ";\t," if mark in header and any(mark in text for text in sample)]

    def numbers(separator: str) -> int:
        return sum(is_number(cell.strip()) for text in sample for cell in split(text, separator))

    return max(shared, key=numbers, default=" ")


def split(text: str, separator: str, most: int = -1, *, quote: str = '"') -> list[str]:
    """The cells of a line. Only the first `most` need be right, if that is given."""
    if separator == " ":
        if any(mark in text for mark in '"[('):
            return [bare or inside.replace('""', '"') for inside, bare in _WORD.findall(text)]
        return text.split(None, most)
    if quote in text:
        with suppress(csv.Error):  # a runaway quote is refused later, with its line
            return next(csv.reader([text], delimiter=separator, quotechar=quote, skipinitialspace=True))
    return text.split(separator, most)


def cell_at(cells: Sequence[str], column: int) -> str:
    return cells[column].strip() if column < len(cells) else ""
