"""The named sources of error in a study's [data], and the groups of observables that they refer to."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from bandhpc.cli.files.quantities import Quantities
from bandhpc.cli.keys.priors import distribution
from bandhpc.cli.keys.section import Section, located
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, quoted
from bandhpc.core.sources import Correlated, Normalisation, Source, Statistical

_KINDS: dict[str, tuple[type[Source], tuple[str, ...]]] = {
    "statistical": (Statistical, ("sd",)),
    "normalisation": (Normalisation, ("fraction", "of", "across")),
    "correlated": (Correlated, ("sd", "length", "power", "across")),
}
_PER_VALUE = ("sd", "fraction", "of")  # a number, or the name of a column


def source_columns(sources: Section, labels: Sequence[str] = (), group: str | None = None) -> list[str]:
    """The columns that the sources take, or that those take which apply to `group`."""
    return [
        column
        for keys in map(sources.section, sources.entries)
        if group is None or "groups" not in keys or group in keys.texts("groups")
        for key in _PER_VALUE
        for column in _columns(keys, key, labels)
    ]


def read_sources(
    sources: Section, table: Quantities, labels: Sequence[str], *, shifts: bool
) -> dict[str, Source]:
    """One that takes several columns makes a source of each. `shifts` are columns with signs, in the data's units."""
    found: dict[str, Source] = {}
    _refuse_double_counts(sources, labels)
    for name in sources.entries:
        keys = sources.section(name)
        columns = _columns(keys, "sd", labels)
        if len(columns) > 1:
            found |= {f"{name}.{each}": _source(_with_sd(keys, each), table, shifts) for each in columns}
        else:
            found[name] = _source(_with_sd(keys, columns[0]) if columns else keys, table, shifts)
    return found


def _refuse_double_counts(sources: Section, labels: Sequence[str]) -> None:
    """Each error that a published table labels belongs to one source in each group."""
    for one, other in combinations(map(sources.section, sources.entries), 2):
        apart = all("groups" in keys for keys in (one, other)) and set(one.texts("groups")).isdisjoint(
            other.texts("groups")
        )
        first, second = (
            {column.casefold() for key in ("sd", "fraction") for column in _columns(keys, key, labels)}
            for keys in (one, other)
        )
        if not apart and (twice := [label for label in labels if label in first & second]):
            raise InputError(
                f"{other.own_place}: {one.name} takes {quoted(twice)} too, which would count "
                "it twice. In place of *, list each source's labels."
            )


def matching(entry: str, names: Sequence[str], place: str) -> list[str]:
    """An entry is a name, or the start of several followed by *."""
    found = [name for name in names if name == entry or (entry[-1:] == "*" and name.startswith(entry[:-1]))]
    if not found:
        raise InputError(f'{place}: "{entry}" matches none of {quoted(names)}.')
    return found


def listed_columns(keys: Section, key: str, labels: Sequence[str]) -> list[str]:
    """A name or a list of them. Where a format lists the `labels` of its errors, a name may end in *."""
    entries = keys.texts(key) if isinstance(keys.value(key), list) else [keys.text(key)]
    found = (
        matching(entry.casefold(), labels, keys.place(key)) if labels and entry[-1:] == "*" else [entry]
        for entry in entries
    )
    return list(dict.fromkeys(column for columns in found for column in columns))


def read_groups(groups: Section, names: Names | None) -> list[str]:
    """Each observable's group."""
    if names is None:
        raise InputError(f"{groups.own_place}: groups list observables by name, but the data have no names.")
    found: dict[str, str] = {}
    for group in groups.entries:
        for entry in groups.texts(group):
            for name in matching(entry, names, groups.place(group)):
                if found.setdefault(name, group) != group:
                    raise InputError(f'{groups.place(group)}: "{name}" is in the group "{found[name]}" too.')
    if missing := [name for name in names if name not in found]:
        raise InputError(f"{groups.own_place}: no group has {quoted(missing)}.")
    return [found[name] for name in names]


def _columns(keys: Section, key: str, labels: Sequence[str]) -> list[str]:
    return listed_columns(keys, key, labels) if isinstance(keys.entries.get(key), str | list) else []


def _with_sd(keys: Section, column: str) -> Section:
    return replace(keys, entries={**keys.entries, "sd": column})


def _per_value(keys: Section, key: str, table: Quantities) -> Any:
    return table[keys.text(key)] if isinstance(keys.value(key), str) else keys.number(key)


def _source(keys: Section, table: Quantities, shifts: bool) -> Source:
    kind, (size, *others) = _KINDS[keys.choice("kind", list(_KINDS))]
    keys.allow(("kind", size, *others, "groups", "scale"))
    readers: dict[str, Callable[[str], Any]] = {
        "of": lambda key: _per_value(keys, key, table),
        "length": keys.number,
        "power": keys.number,
        "across": keys.flag,
        "groups": keys.texts,
        "scale": lambda key: distribution(keys, key),
    }
    options: dict[str, Any] = {key: read(key) for key, read in readers.items() if key in keys}
    sizes = _per_value(keys, size, table)
    if shifts and kind is not Correlated and isinstance(keys.value(size), str):
        if kind is Normalisation:
            table.require("mean", (table["mean"] != 0) | (sizes == 0), "other than 0, to take a fraction of")
            sizes = sizes / np.where(sizes == 0, 1, table["mean"])
        sizes = np.abs(sizes)
    options[size] = sizes
    with located(keys.own_place):
        return kind(**options)
