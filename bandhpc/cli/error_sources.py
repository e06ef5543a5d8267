"""The named sources of error in a study's [data], and the groups of observables that they refer to."""

from collections.abc import Callable
from typing import Any

from bandhpc.cli.priors import distribution
from bandhpc.cli.quantities import Quantities
from bandhpc.cli.section import Section, located
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, quoted
from bandhpc.core.sources import Correlated, Normalisation, Source, Statistical

_KINDS: dict[str, tuple[type[Source], tuple[str, ...]]] = {
    "statistical": (Statistical, ("sd",)),
    "normalisation": (Normalisation, ("fraction", "of", "across")),
    "correlated": (Correlated, ("sd", "length", "power", "across")),
}
_PER_VALUE = ("sd", "fraction", "of")  # a number, or the name of a column


def source_columns(sources: Section) -> list[str]:
    values = (sources.section(name).entries.get(key) for name in sources.entries for key in _PER_VALUE)
    return [value for value in values if isinstance(value, str)]


def read_sources(sources: Section, table: Quantities) -> dict[str, Source]:
    return {name: _source(sources.section(name), table) for name in sources.entries}


def per_value(keys: Section, key: str, table: Quantities) -> Any:
    return table[keys.text(key)] if isinstance(keys.value(key), str) else keys.number(key)


def read_groups(groups: Section, names: Names | None) -> list[str]:
    """Each observable's group. An entry is a name, or the start of several followed by *."""
    if names is None:
        raise InputError(f"{groups.place('')}: groups list observables by name, but the data have no names.")
    found: dict[str, str] = {}
    for group in groups.entries:
        for entry in groups.texts(group):
            members = [
                name for name in names if name == entry or (entry[-1:] == "*" and name.startswith(entry[:-1]))
            ]
            if not members:
                raise InputError(f'{groups.place(group)}: "{entry}" matches none of {quoted(names)}.')
            for name in members:
                if found.setdefault(name, group) != group:
                    raise InputError(f'{groups.place(group)}: "{name}" is in the group "{found[name]}" too.')
    if missing := [name for name in names if name not in found]:
        raise InputError(f"{groups.place('').rstrip('.')}: no group has {quoted(missing)}.")
    return [found[name] for name in names]


def _source(keys: Section, table: Quantities) -> Source:
    kind, (size, *others) = _KINDS[keys.choice("kind", list(_KINDS))]
    keys.allow(("kind", size, *others, "groups", "scale"))
    readers: dict[str, Callable[[str], Any]] = {
        "of": lambda key: per_value(keys, key, table),
        "length": keys.number,
        "power": keys.number,
    }
    readers |= {"across": keys.flag, "groups": keys.texts, "scale": lambda key: distribution(keys, key)}
    options: dict[str, Any] = {key: read(key) for key, read in readers.items() if key in keys}
    options[size] = per_value(keys, size, table)
    with located(keys.place("").rstrip(".")):
        return kind(**options)
