"""Text tables of numbers under a header of names, read as people save them or refused with the place."""

import csv
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import mode

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, as_names

MAX_BYTES = 2_000_000_000
MAX_CELLS = 100_000_000

_SAMPLE_ROWS = 20
_MISSING = frozenset({"", "nan", "-nan", "+nan", "na", "n/a", "#n/a", "<na>", "null", "none"})
# A spreadsheet's error values start with "#" too, and a row that opens with one must not vanish.
_COMMENT = re.compile(r'\s*"?#(?!N/A|DIV/0!|NUM!|REF!|VALUE!|NAME\?)+')
_END_COMMENT = re.compile(r"[ \t]# ")
_NO_CONTENT = re.compile(r'[\s,;"]*')
# Spaces inside quotes or brackets belong to the name, as in dNch_deta[ 5 10].
_WORD = re.compile(r'"((?:[^"]|"")*)"|((?:\[[^]]*]|\([^)]*\)|\S)+)')
_NUMBER = re.compile(r"[-+\u2212]?(\d+([.,]\d*)?|[.,]\d+)([ed][-+\u2212]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")
_LABEL_HEADING = re.compile(r"|unnamed: 0|index|id|label|name|(run|design|point)s?([ _]?(id|no\.?|number))?")
_NOTE_HEADING = re.compile(r"(remark|note|comment|description|source|reference|unit)s?")
_INFINITY = re.compile(r"\s*\+?(inf|infinity|∞)\s*", re.IGNORECASE)
_TABS = re.compile(r"\t+")
_SEPARATOR = re.compile(r"[,;\t]")
# For each decimal mark, a rewriting after which float() takes that mark and no other.
_MARKS = {".": str.maketrans("", ""), ",": str.maketrans(",.", ".,"), "": str.maketrans(".", ",")}
_TYPOGRAPHY = str.maketrans("\u2212dD", "-ee")

Line = tuple[int, str]


@dataclass(frozen=True)
class Table:
    """`values` is (rows, columns), with NaN for a missing cell. `lines` gives each row's line in the file.

    `empty_lines` hold separators and nothing else: only the caller can tell a spacer from a failed run.
    """

    path: Path
    columns: Names
    labels: Names | None
    values: Floats
    lines: tuple[int, ...]
    empty_lines: tuple[int, ...]

    def place(self, row: int, column: int) -> str:
        return f'{self.path}, line {self.lines[row]}, column "{self.columns[column]}"'


def read_text(path: Path) -> str:
    """The text of a user's file."""
    try:
        size = path.stat().st_size
        if size > MAX_BYTES:
            raise InputError(f"{path}: the file has {size:,} bytes, but the limit is {MAX_BYTES:,}.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: expected UTF-8 text, but found the byte {error.object[error.start]:#04x}. "
            'Save the file as UTF-8 (in a spreadsheet, "CSV UTF-8").'
        ) from None


def read_table(
    path: Path, *, numeric: Collection[str] = (), allow_missing: bool = False, allow_infinite: bool = False
) -> Table:
    """Read a table. A first column that is named in `numeric` is never taken for row labels."""
    (header_line, header_text), rows, blanks = _header_and_rows(path)
    if re.search(r"\S\t\t+\S", header_text):  # aligned by hand, so a lost cell shows as a short row
        header_text, rows = (
            _TABS.sub("\t", header_text),
            [(line, _TABS.sub("\t", text)) for line, text in rows],
        )
    separator = _separator(header_text, [text for _, text in rows[:_SAMPLE_ROWS]])
    sample = [_split(text, separator) for _, text in rows[:_SAMPLE_ROWS]]
    header = _header(path, header_line, _split(header_text, separator), sample)
    if len(rows) * len(header) > MAX_CELLS:
        raise InputError(f"{path}: found {len(rows):,} x {len(header):,} cells; the limit is {MAX_CELLS:,}.")

    # Columns with no name and no content are left by trailing separators and spreadsheets' margins.
    used = [i for i, name in enumerate(header) if name or any(_cell(cells, i) for cells in sample)]
    unused, usual_width = set(range(len(header))) - set(used), mode(map(len, sample))
    wanted = {name.casefold() for name in numeric}
    used = _without_notes(used, header, sample, wanted)
    if len(used) > 2 and not header[used[0]] and all(_is_text(_cell(cells, used[1])) for cells in sample):
        del used[0]  # pandas' index, ahead of the real labels
    first_cells = [_cell(_split(text, separator, used[0] + 1), used[0]) for _, text in rows]
    known = header[used[0]].casefold() in wanted
    labelled = len(used) > 1 and not known and _are_labels(header[used[0]], first_cells)
    kept = used[labelled:]
    for i in kept:
        if not header[i]:
            raise InputError(f"{path}, line {header_line}, column {i + 1}: expected a name, but found none.")
    columns = as_names([header[i] for i in kept], len(kept), f"{path}, line {header_line}")

    mark, last = _decimal_mark(rows, separator, kept[0]), max(used)
    values = np.empty((len(rows), len(columns)))
    for row, (line, text) in enumerate(rows):
        cells = _split(text, separator)
        spare = [_cell(cells, i) for i in unused] + cells[len(header) :]
        # Where rows end in a separator, one that has lost a cell would pass as one with a missing value.
        shifted = len(cells) < usual_width and not "".join(cells[last:]).strip()
        if len(cells) <= last or shifted or "".join(spare).strip():
            raise InputError(
                f"{path}, line {line}: expected {len(used)} cells, as in the header on line {header_line}, "
                f'but found {len(cells)} in "{text[:40]}". Look for a lost cell, or for a separator inside '
                "a name or number. Start titles and notes with #."
            )
        cells = [cells[i] for i in kept]
        infinite = [i for i, cell in enumerate(cells) if _INFINITY.fullmatch(cell)] if allow_infinite else []
        for i in infinite:
            cells[i] = "0"
        values[row] = read_numbers(cells, mark, allow_missing, f"{path}, line {line}", columns)
        values[row, infinite] = np.inf
    empty = tuple(n for n, text in blanks if n > header_line and len(_split(text, separator)) > last)
    labels = tuple(first_cells) if labelled else None
    return Table(path, columns, labels, values, tuple(line for line, _ in rows), empty)


def _without_notes(
    used: list[int], header: Sequence[str], sample: Sequence[Sequence[str]], wanted: Collection[str]
) -> list[int]:
    """The columns less those of remarks, and with one of names in front wherever it stood."""

    def headed(pattern: re.Pattern[str]) -> list[int]:
        found = (
            i for i in used if pattern.fullmatch(header[i].casefold()) and header[i].casefold() not in wanted
        )
        return [i for i in found if header[i] and not any(_NUMBER.fullmatch(_cell(row, i)) for row in sample)]

    names, notes = headed(_LABEL_HEADING)[:1], headed(_NOTE_HEADING)
    return names + [i for i in used if i not in names + notes] or used


def _header_and_rows(path: Path) -> tuple[Line, list[Line], list[Line]]:
    """The header, the rows under it, and the lines that hold at most separators."""
    content: list[Line] = []
    blanks: list[Line] = []
    top_comment = None
    for line, text in enumerate(read_text(path).split("\n"), start=1):
        if _NO_CONTENT.fullmatch(text):
            blanks.append((line, text))
        elif not _COMMENT.match(text):
            content.append((line, _END_COMMENT.split(text)[0] if "#" in text else text))
        elif not content:
            top_comment = (line, text.lstrip().lstrip("#"))
    content = content[_title_lines(content) :]
    if content and not any(map(_is_text, re.split(r"[\s,;]+", content[0][1]))):
        line, text = content[0]
        if top_comment:  # where numpy.savetxt puts the names
            content.insert(0, top_comment)
        elif text[0] not in ",;\t":  # an empty corner marks pandas' numbered columns
            raise InputError(f'{path}, line {line}: expected a header of names, but found "{text[:40]}".')
    if len(content) < 2:
        found = "only one line" if content else "nothing"
        raise InputError(f"{path}: expected a header of names and rows of numbers, but found {found}.")
    return content[0], content[1:], blanks


def _title_lines(content: Sequence[Line]) -> int:
    """The number of lines of a single cell that stand above a header of several."""
    for index, (_, text) in enumerate(content[:_SAMPLE_ROWS]):
        cells = _SEPARATOR.split(text.rstrip(",;\t "))
        if len(cells) > 1:
            return index if all(_is_text(word) for word in " ".join(cells[1:]).split()[:1]) else 0
        if not any(map(_is_text, text.rstrip(",;\t ").split())):
            break
    return 0


def _separator(header: str, sample: Sequence[str]) -> str:
    """Of the separators that the header shares with the rows, the one that yields most numbers."""
    shared = [mark for mark in ";\t," if mark in header and any(mark in text for text in sample)]

    def numbers(separator: str) -> int:
        return sum(bool(_NUMBER.fullmatch(c.strip())) for text in sample for c in _split(text, separator))

    return max(shared, key=numbers, default=" ")


def _split(text: str, separator: str, most: int = -1) -> list[str]:
    """The cells of a line. Only the first `most` need be right, if that is given."""
    if separator == " ":
        if any(mark in text for mark in '"[('):
            return [bare or inside.replace('""', '"') for inside, bare in _WORD.findall(text)]
        return text.split(None, most)
    if '"' in text:
        with suppress(csv.Error):  # a runaway quote is refused later, with its line
            return next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    return text.split(separator, most)


def _cell(cells: Sequence[str], column: int) -> str:
    return cells[column].strip() if column < len(cells) else ""


def _header(path: Path, line: int, cells: Sequence[str], sample: Sequence[Sequence[str]]) -> list[str]:
    """A name for each column, empty where there is none."""
    names = [cell.strip() for cell in cells]
    if not any(names):
        raise InputError(f"{path}, line {line}: expected a header of names, but found none.")
    if len(sample) > 1 and _is_more_header(*sample[:2]):
        words = " ".join(filter(_is_text, sample[0]))[:40]
        raise InputError(
            f'{path}: expected numbers under the header on line {line}, but found "{words}". '
            "Keep one line of names, start titles and lines of units with #, and quote text that holds a separator."
        )
    # R, and anyone who separates by spaces, leaves no cell above the row labels. A surplus of
    # ordinary numbers is something else: a lost name, or a decimal comma.
    surplus = all(len(row) == len(names) + 1 and row[-1].strip() for row in sample)
    first_cells = [row[0].strip() for row in sample]
    if surplus and (all(map(_is_text, first_cells)) or _are_counted(first_cells)):
        return ["", *names]
    return names


def _is_more_header(row: Sequence[str], below: Sequence[str]) -> bool:
    words = sum(map(_is_text, row))
    return len(row) > 1 and words > 0 and words > sum(map(_is_text, below)) + 1


def _is_text(cell: str) -> bool:
    bare = cell.strip().strip('"')
    return bare.casefold() not in _MISSING and not _NUMBER.fullmatch(bare)


def _are_counted(cells: Sequence[str]) -> bool:
    return len(cells) > 2 and any(set(cells) == {str(i + one) for i in range(len(cells))} for one in (0, 1))


def _are_labels(heading: str, cells: Sequence[str]) -> bool:
    mostly_text = sum(map(_is_text, cells)) > len(cells) / 2
    return mostly_text or _are_counted(cells) or bool(_LABEL_HEADING.fullmatch(heading.casefold()))


def _decimal_mark(rows: Sequence[Line], separator: str, first_column: int) -> str:
    """The mark of the first number that leaves no doubt, as 1,5 does and 1,500 does not."""
    for _, text in rows:
        if "." in text or ("," in text and (separator != "," or '"' in text)):
            for cell in map(str.strip, _split(text, separator)[first_column:]):
                if ("." in cell or "," in cell) and _NUMBER.fullmatch(cell) and not _GROUPED.fullmatch(cell):
                    return "." if "." in cell else ","
    # Semicolons are usual just where a point may group thousands, so there neither mark is trusted.
    return "" if separator == ";" else "."


def read_numbers(cells: Sequence[str], mark: str, allow_missing: bool, place: str, columns: Names) -> Floats:
    """The numbers of a row: in one sweep if it is plain, and otherwise cell by cell."""
    joined = "\n".join(cells).translate(_MARKS[mark])
    if "_" not in joined:  # float() would read 0_5 as 5
        with suppress(ValueError):
            values = np.array([cell or "nan" for cell in joined.split("\n")], dtype=float)
            if not np.any(np.isinf(values) if allow_missing else ~np.isfinite(values)):
                return values
    values = np.full(len(cells), np.nan)
    for column, cell in enumerate(map(str.strip, cells)):
        if _NUMBER.fullmatch(cell):
            with suppress(ValueError):
                values[column] = float(cell.translate(_MARKS[mark]).translate(_TYPOGRAPHY))
        if not np.isfinite(values[column]) and not (allow_missing and cell.casefold() in _MISSING):
            raise InputError(f'{place}, column "{columns[column]}": {_complaint(cell, mark, allow_missing)}')
    return values


def _complaint(cell: str, mark: str, allow_missing: bool) -> str:
    found = f'"{cell[:40]}"' if cell else "an empty cell"
    if re.fullmatch(r"[-+]?\d+([.,'\s]\d+)+", cell):
        rule = f'"{mark}" as its one decimal mark' if mark else "a decimal mark beyond doubt, as in 1.2340"
        return f"found {found}, but expected a number with no thousands separator, and {rule}."
    return f"found {found}, but expected a finite number{', or NaN for a missing one' * allow_missing}."
