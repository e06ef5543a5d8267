"""HEPData's tables in YAML and JSON: as they are submitted, and as the site's JSON download arranges them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bandhpc.core.errors import InputError
from bandhpc.storage.tables import limits
from bandhpc.storage.tables.hepdata_variables import BinCells, ErrorCells, RowCells, Variable
from bandhpc.storage.tables.text import read_text


def read_yaml(path: Path) -> list[Variable]:
    try:
        import yaml
    except ImportError:
        raise InputError(
            f'{path}: YAML needs PyYAML. Run pip install "bandhpc[hepdata]", or download the table as CSV.'
        ) from None
    try:
        # This loader builds only lists, mappings and text, so no tag runs code and 010 is not taken for octal.
        document = yaml.load(read_text(path, most_bytes=limits.MAX_HEPDATA_BYTES), Loader=yaml.CBaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: expected one table in YAML, but: {' '.join(str(error).split())}") from None
    return _submitted(document, path)


def read_json(path: Path) -> list[Variable]:
    text = read_text(path, most_bytes=limits.MAX_HEPDATA_BYTES)
    try:
        document = json.loads(text, parse_float=str, parse_int=str, parse_constant=str)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path}: expected one table in JSON, but: {error}.") from None
    downloaded = isinstance(document, dict) and "headers" in document
    return _downloaded(document, path) if downloaded else _submitted(document, path)


def _submitted(document: Any, path: Path) -> list[Variable]:
    independent, dependent = (
        _list(document, f"{kind}_variables", path) for kind in ("independent", "dependent")
    )
    axes = [
        _list(each, "values", f"{path}, independent variable {n}") for n, each in enumerate(independent, 1)
    ]
    places = [f"{path}, variable {number + 1}" for number in range(len(dependent))]
    columns = [_list(each, "values", place) for each, place in zip(dependent, places, strict=True)]
    _check_size(path, len(axes), columns)
    for column, place in zip(columns, places, strict=True):
        for axis in axes:
            if len(axis) != len(column):
                raise InputError(
                    f"{place}: expected {len(axis)} values, one for each bin, but found {len(column)}."
                )
    bins = [
        [_bin(axis[row], f"{path}, bin {row + 1}") for axis in axes]
        for row in range(max(map(len, columns), default=0))
    ]
    variables = []
    for each, column, place in zip(dependent, columns, places, strict=True):
        header = _entry(each, "header", place)
        name, units = _text(header, "name", place), _text(header, "units", place, "")
        qualifiers = [_text(one, "value", place) for one in _list(each, "qualifiers", place, optional=True)]
        rows = [_row(cell, bins[row], f"{place}, value {row + 1}") for row, cell in enumerate(column)]
        variables.append(Variable(f"{name} [{units}]" if units else name, qualifiers, rows))
    return variables


def _downloaded(document: Any, path: Path) -> list[Variable]:
    """A row a bin, under headers and qualifiers that may each span several variables."""
    entries = _list(document, "values", path)
    places = [f"{path}, bin {row + 1}" for row in range(len(entries))]
    rows = list(zip(entries, places, strict=True))
    bins = [[_bin(each, place) for each in _list(entry, "x", place)] for entry, place in rows]
    cells = [
        [_row(each, own, place) for each in _list(entry, "y", place)]
        for (entry, place), own in zip(rows, bins, strict=True)
    ]
    width = len(cells[0]) if cells else 0
    for row, place in zip(cells, places, strict=True):
        if len(row) != width:
            raise InputError(f"{place}: expected {width} values, as in the first bin, but found {len(row)}.")
    headers = _list(document, "headers", path)[len(bins[0]) if bins else 0 :]
    names = [_text(each, "name", path) for each in headers for _ in _span(each, width, path)]
    if len(names) != width:
        raise InputError(f"{path}: expected headers for {width} variables, but found {len(names)}.")
    qualifiers = _qualifiers(document, width, path)
    return [Variable(name, qualifiers[i], [row[i] for row in cells]) for i, name in enumerate(names)]


def _qualifiers(document: Any, width: int, path: Path) -> list[list[str]]:
    found: list[list[str]] = [[] for _ in range(width)]
    stated = document.get("qualifiers")
    for key in stated if isinstance(stated, dict) else ():
        for each in _list(stated, key, path):
            first = _count(each, "group", path)
            for own in found[first : first + len(_span(each, width, path))]:
                own.append(_text(each, "value", path))
    return found


def _check_size(path: Path, axes: int, columns: list[list[Any]]) -> None:
    """Aliases let a small file repeat a long list many times over."""

    def counts() -> Iterator[int]:
        yield sum(map(len, columns)) + axes * max(map(len, columns), default=0)
        for column in columns:
            yield sum(
                len(_list(cell, "errors", path, optional=True)) for cell in column if isinstance(cell, dict)
            )

    total = 0
    for count in counts():
        limits.check_cells(path, (total := total + count,), limits.MAX_HEPDATA_CELLS)


def _bin(entry: Any, place: str) -> BinCells:
    cells = BinCells(*(_text(entry, key, place, "") for key in BinCells._fields))
    if entry.keys().isdisjoint(BinCells._fields):
        raise InputError(f'{place}: expected "value", or "low" and "high", but found none of them.')
    return cells


def _row(entry: Any, bins: list[BinCells], place: str) -> RowCells:
    value = _text(entry, "value", place)
    for key in entry.keys() - {"value", "errors", "group"}:  # a misspelt "errors" must not pass as none
        raise InputError(f'{place}: expected "value" and "errors", but found "{key}".')
    return RowCells(
        place, bins, value, [_error(each, place) for each in _list(entry, "errors", place, optional=True)]
    )


def _error(entry: Any, place: str) -> ErrorCells:
    label = _text(entry, "label", place, "")
    if "asymerror" not in entry:
        return ErrorCells(label, _text(entry, "symerror", place), None)
    return ErrorCells(label, *(_text(entry["asymerror"], side, place) for side in ("plus", "minus")))


def _entry(owner: Any, key: str, place: object, default: Any = None) -> Any:
    if not isinstance(owner, dict) or (key not in owner and default is None):
        raise InputError(f'{place}: expected "{key}", as a table of HEPData\'s has, but found none.')
    return owner.get(key, default)


def _list(owner: Any, key: str, place: object, *, optional: bool = False) -> list[Any]:
    found = _entry(owner, key, place, [] if optional else None) or []
    if not isinstance(found, list):
        raise InputError(f'{place}: expected a list as "{key}", but found something else.')
    return found


def _text(owner: Any, key: str, place: object, default: str | None = None) -> str:
    found = _entry(owner, key, place, default)
    if not isinstance(found, str | None):
        raise InputError(
            f'{place}: expected a number or text as "{key}", but found a {type(found).__name__}.'
        )
    return (found or "").strip()


def _count(owner: Any, key: str, path: Path) -> int:
    if not (text := _text(owner, key, path)).isdecimal() or len(text) > 9:
        raise InputError(f'{path}: expected a whole number as "{key}", but found "{text[:40]}".')
    return int(text)


def _span(owner: Any, most: int, path: Path) -> range:
    return range(min(_count(owner, "colspan", path), most))
