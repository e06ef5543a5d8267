"""HEPData's CSV export: a block for each dependent variable, under lines that start with "#:"."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import dropwhile
from pathlib import Path

from bandhpc.core.errors import InputError
from bandhpc.storage.tables import limits
from bandhpc.storage.tables.hepdata_variables import BinCells, ErrorCells, RowCells, Variable
from bandhpc.storage.tables.numbers import decimal_mark, is_missing, is_text
from bandhpc.storage.tables.text import COMMENT, NO_CONTENT, Line, cell_at, find_separator, read_lines, split

_SAMPLE_LINES = 20


@dataclass(frozen=True)
class _Block:
    line: int
    header: list[str]
    qualifiers: list[str]
    rows: list[tuple[int, list[str]]] = field(default_factory=list)


def read_csv(path: Path) -> list[Variable]:
    lines = [
        each
        for each in read_lines(path, most_bytes=limits.MAX_HEPDATA_BYTES)
        if not NO_CONTENT.fullmatch(each[1])
    ]
    # A description may run over several lines, of which only the first is marked. This entry follows it.
    lines = list(dropwhile(lambda each: "#: data_file:" not in each[1].casefold(), lines)) or lines
    content = [text for _, text in lines if not COMMENT.match(text)][:_SAMPLE_LINES]
    separator = find_separator("".join(content), content).replace(" ", ",")
    blocks = _blocks(lines, separator, quote="'" if content and content[0].startswith("'") else '"')
    titles = [block for block in blocks[1:-1] if not block.rows]
    if titles and any(block.rows for block in blocks):
        raise InputError(f"{path}, line {titles[0].line}: expected numbers, but found only text.")
    blocks = [block for block in blocks if block.rows]
    cells = (cell.rstrip("%") for block in blocks for _, row in block.rows for cell in row)
    mark = decimal_mark(cells, separator)
    return [_variable(path, block, mark, blocks[0]) for block in blocks]


def _blocks(lines: Sequence[Line], separator: str, quote: str) -> list[_Block]:
    """Text that no numbers follow is a title, and makes a block without rows."""
    blocks: list[_Block] = []
    qualifiers: list[str] = []
    for line, text in lines:
        cells = [cell.strip() for cell in split(text, separator, quote=quote)]
        if COMMENT.match(text):
            qualifiers.append(separator.join(cells[1:]).strip(separator))
        elif (
            not blocks
            or cells[0] == blocks[-1].header[0]
            or all(is_text(cell.rstrip("%")) for cell in cells if cell)
        ):
            if len(blocks) == 1 and not blocks[0].rows:
                blocks.clear()
            blocks.append(_Block(line, cells, qualifiers))
            qualifiers = []
        elif len(cells) == 1 or not all(map(is_missing, cells)):  # a row of dashes is not even a bin
            blocks[-1].rows.append((line, cells))
    return blocks


def _variable(path: Path, block: _Block, mark: str, first: _Block) -> Variable:
    header = block.header[:]
    # A spreadsheet pads all lines to one width, but a variable may also have no name.
    while len(header) > 1 and not any(
        cell_at(cells, len(header) - 1) for _, cells in [(0, header), *block.rows]
    ):
        header.pop()
    value, axes = _value_and_axes(header, f"{path}, line {block.line}")
    if len(block.rows) != len(first.rows):
        raise InputError(
            f"{path}, line {block.line}: expected {len(first.rows)} rows under it, as under line {first.line}, "
            f"but found {len(block.rows)}."
        )
    rows = []
    for line, cells in block.rows:
        place = f"{path}, line {line}"
        if len(cells) < len(header) or any(cells[len(header) :]):
            raise InputError(
                f"{place}: expected {len(header)} cells, as on line {block.line}, but found {len(cells)}."
            )
        errors = [
            ErrorCells(header[i][:-1].strip(), *cells[i : i + 2]) for i in range(value + 1, len(header), 2)
        ]
        rows.append(RowCells(place, [BinCells(*cells[axis]) for axis in axes], cells[value], errors))
    return Variable(header[value], block.qualifiers, rows, mark)


def _value_and_axes(header: Sequence[str], place: str) -> tuple[int, list[slice]]:
    """The column of the value, and those of each independent variable."""
    names = [name.casefold() for name in header]
    value = len(names) - 1
    while value > 1 and names[value].endswith(" -") and names[value - 1] == f"{names[value][:-1]}+":
        value -= 2
    axes: list[slice] = []
    while (start := axes[-1].stop if axes else 0) < value:
        binned = names[start + 1 : min(start + 3, value)] == [
            f"{names[start]} {edge}" for edge in ("low", "high")
        ]
        axes.append(slice(start, start + (3 if binned else 1)))
    for column in (*(axis.start for axis in axes), value):
        edge = names[column].endswith((" low", " high")) and names[column].rpartition(" ")[0] in names
        if edge or names[column].endswith((" +", " -")):
            raise InputError(
                f'{place}: found "{header[column]}" as column {column + 1}, but expected HEPData\'s order: each x with '
                'its LOW and HIGH, one value, and then each error as "label +" and "label -".'
            )
    return value, axes
