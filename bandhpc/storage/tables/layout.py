"""Where a text table has its header, its labels and its numbers."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mode

from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, as_names
from bandhpc.storage.tables.limits import check_cells
from bandhpc.storage.tables.numbers import is_number, is_text
from bandhpc.storage.tables.table import LABEL_HEADING, NOTE_HEADING, RUN_HEADING
from bandhpc.storage.tables.text import (
    COMMENT,
    NO_CONTENT,
    Line,
    cell_at,
    find_separator,
    read_lines,
    split,
    without_end_comment,
)

SAMPLE_ROWS = 20

_TABS = re.compile(r"\t+")
_SEPARATOR = re.compile(r"[,;\t]")
_ANY_GAP = re.compile(r"[\s,;]+")

Sample = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Layout:
    """Columns count from 0 among a line's cells. Without a header, the first row stands in for it."""

    header_line: int
    rows: list[Line]
    blanks: list[Line]  # lines of at most separators
    separator: str
    width: int  # of most rows
    columns: Names
    labels: Names | None
    numeric: list[int]
    filled: list[int]  # with numbers, labels or notes
    last: int  # that a row must reach


def find_layout(path: Path, wanted: Collection[str], *, allow_nameless: bool) -> Layout:
    """`wanted` are the names that the caller looks for, in lower case."""
    content, blanks, commented = _table_lines(path, wanted, allow_nameless=allow_nameless)
    (header_line, header_text), *rows = content
    separator = find_separator(header_text, [text for _, text in rows[:SAMPLE_ROWS] or content])
    first, *sample = (split(text, separator) for _, text in content[: SAMPLE_ROWS + 1])

    if nameless := allow_nameless and not commented and _is_a_row(first, sample, wanted):
        rows, sample, header = content, [first, *sample], [""] * len(first)
    elif "".join(first).strip() and (commented or _looks_like_header(header_text)):
        header = _header(path, header_line, first, sample)
    else:
        raise InputError(
            f'{path}, line {header_line}: expected a header of names, but found "{header_text[:40]}".'
        )
    check_cells(path, (len(rows), len(header)))

    filled = _filled_columns(header, sample, nameless=nameless)
    used = _without_index(_without_notes(filled, header, sample, wanted), header, sample)
    first_cells = [cell_at(split(text, separator, used[0] + 1), used[0]) for _, text in rows]
    labelled = len(used) > 1 and (
        is_text(first_cells[0]) if nameless else _are_labels(header[used[0]], first_cells, wanted)
    )
    numeric = used[labelled:]
    columns = () if nameless else _names(header, numeric, f"{path}, line {header_line}")
    labels = tuple(first_cells) if labelled else None
    width = mode(map(len, sample))
    return Layout(header_line, rows, blanks, separator, width, columns, labels, numeric, filled, max(used))


def _table_lines(
    path: Path, wanted: Collection[str], *, allow_nameless: bool
) -> tuple[list[Line], list[Line], bool]:
    """The header and the rows, the lines of at most separators, and whether that header was a comment."""
    content, blanks, top_comment = _content(path, wanted)
    if not content:
        raise InputError(f"{path}: expected a header of names and rows of numbers, but found nothing.")
    commented = False
    if top_comment and not _has_text(content[0][1]):  # numpy.savetxt puts the names there
        commented = not (allow_nameless and _is_remark(top_comment[1], content[0][1], wanted))
        content = [top_comment, *content] if commented else content
    if re.search(r"\S\t\t+\S", content[0][1]):  # aligned by hand, so a lost cell is a short row
        content = [(line, _TABS.sub("\t", text)) for line, text in content]
    return content, blanks, commented


def _looks_like_header(line: str) -> bool:
    """It has text, or the empty corner that marks pandas' numbered columns."""
    return _has_text(line) or line[0] in ",;\t"


def _filled_columns(header: Sequence[str], sample: Sample, *, nameless: bool) -> list[int]:
    """Trailing separators and spreadsheets' margins leave columns with no name and no content."""
    filled = [i for i, name in enumerate(header) if name or any(cell_at(cells, i) for cells in sample)]
    # Without names, an empty column within is one of missing values.
    return list(range(filled[0], filled[-1] + 1)) if nameless else filled


def _without_index(used: list[int], header: Sequence[str], sample: Sample) -> list[int]:
    """pandas may write its index ahead of the real labels."""
    indexed = len(used) > 2 and not header[used[0]] and all(is_text(cell_at(row, used[1])) for row in sample)
    return used[1:] if indexed else used


def _content(path: Path, wanted: Collection[str]) -> tuple[list[Line], list[Line], Line | None]:
    """The lines of the table, those that hold at most separators, and the comment or title that may head it.

    That is the last one which holds only wanted names, or else the last of all.
    """
    content: list[Line] = []
    blanks: list[Line] = []
    comments: list[Line] = []
    for line, text in read_lines(path):
        if NO_CONTENT.fullmatch(text):
            blanks.append((line, text))
        elif not COMMENT.match(text):
            content.append((line, without_end_comment(text)))
        elif not content:
            comments.append((line, text.lstrip().lstrip("#")))
    titles = _title_lines(content)
    above = comments + content[:titles]
    named = [each for each in above if _are_wanted(each[1], wanted)]
    return content[titles:], blanks, max(named or above, default=None)


def _are_wanted(comment: str, wanted: Collection[str]) -> bool:
    names = [
        name
        for cell in split(comment, find_separator(comment, [comment]))
        if (name := cell.strip().casefold())
    ]
    return len(names) > 1 and all(name in wanted for name in names)


def _title_lines(content: Sequence[Line]) -> int:
    """The number of lines of a single cell that stand above a line of several."""
    for index, (_, text) in enumerate(content[:SAMPLE_ROWS]):
        cells = _SEPARATOR.split(text.rstrip(",;\t "))
        if len(cells) > 1:
            named = all(is_text(word) for word in " ".join(cells[1:]).split()[:1])
            return (
                index if named or not _has_text(text) or _are_counted([c.strip() for c in cells[1:]]) else 0
            )
        if not any(map(is_text, text.rstrip(",;\t ").split())):
            break
    return 0


def _has_text(line: str) -> bool:
    return any(map(is_text, _ANY_GAP.split(line)))


def _is_remark(comment: str, row: str, wanted: Collection[str]) -> bool:
    """Only if it cannot be a header: it has none of the names, and not a word for each number."""
    separator = find_separator(row, [row])
    ways = (separator, separator), (separator, " "), (" ", " ")  # a comma may be a decimal mark
    fits = any(_count(row, ours) == _count(comment, theirs) for ours, theirs in ways)
    folded = comment.casefold()
    named = (re.search(rf"(?<!\w){re.escape(name)}(?!\w)", folded) for name in wanted if name in folded)
    return bool(wanted) and not fits and not any(named)


def _count(text: str, separator: str) -> int:
    return sum(bool(cell.strip()) for cell in split(text, separator))


def _is_a_row(first: Sequence[str], below: Sample, wanted: Collection[str]) -> bool:
    """Whether the first line holds values, and so is no header. Numbers that count are pandas' names."""
    corner, *others = (cell.strip() for cell in first or [""])
    others = [cell for cell in others if cell]
    if not corner or any(map(is_text, others)):
        return False
    if not is_text(corner):
        return not _are_counted([corner, *others], least=2)
    return bool(others) and corner.casefold() in wanted and all(is_text(cell_at(row, 0)) for row in below)


def _header(path: Path, line: int, cells: Sequence[str], sample: Sample) -> list[str]:
    """A name for each column, empty where there is none."""
    names = [cell.strip() for cell in cells]
    if not sample:
        raise InputError(f"{path}: expected a header of names and rows of numbers, but found only one line.")
    if len(sample) > 1 and _is_more_header(*sample[:2]):
        words = " ".join(filter(is_text, sample[0]))[:40]
        raise InputError(
            f'{path}: expected numbers under the header on line {line}, but found "{words}". '
            "Keep one line of names, start titles and lines of units with #, and quote text that holds a separator."
        )
    # R, and anyone who separates by spaces, leaves no cell above the row labels. A surplus of
    # ordinary numbers is something else: a lost name, or a decimal comma.
    surplus = all(len(row) == len(names) + 1 and row[-1].strip() for row in sample)
    first_cells = [cell_at(row, 0) for row in sample]
    if surplus and (all(map(is_text, first_cells)) or _are_counted(first_cells)):
        return ["", *names]
    return names


def _names(header: Sequence[str], columns: Sequence[int], place: str) -> Names:
    for column in columns:
        if not header[column]:
            raise InputError(f"{place}, column {column + 1}: expected a name, but found none.")
    return as_names([header[column] for column in columns], None, place)


def _without_notes(
    used: list[int], header: Sequence[str], sample: Sample, wanted: Collection[str]
) -> list[int]:
    """The columns less those of remarks, and with one of names in front wherever it stood."""

    def headed(pattern: re.Pattern[str], fits: Callable[[str], bool]) -> list[int]:
        found = (i for i in used if pattern.fullmatch(header[i]) and header[i].casefold() not in wanted)
        return [i for i in found if header[i] and all(fits(cell_at(row, i)) for row in sample)]

    names, notes = (headed(each, lambda cell: not is_number(cell)) for each in (LABEL_HEADING, NOTE_HEADING))
    if not names and not _are_labels(header[used[0]], [cell_at(row, used[0]) for row in sample], wanted):
        names = headed(RUN_HEADING, str.isdigit)
    return names[:1] + [i for i in used if i not in names[:1] + notes] or used


def _is_more_header(row: Sequence[str], below: Sequence[str]) -> bool:
    words, words_below = (
        sum(is_text(cell) and any(map(str.isalpha, cell)) for cell in cells) for cells in (row, below)
    )
    return len(row) > 1 and words > words_below + 1


def _are_counted(cells: Sequence[str], least: int = 3) -> bool:
    counts = ({str(i + one) for i in range(len(cells))} for one in (0, 1))
    return len(cells) >= least and set(cells) in counts


def _are_labels(heading: str, cells: Sequence[str], wanted: Collection[str]) -> bool:
    if heading.casefold() in wanted:
        return False
    mostly_text = sum(map(is_text, cells)) > len(cells) / 2
    return mostly_text or _are_counted(cells) or bool(LABEL_HEADING.fullmatch(heading))
