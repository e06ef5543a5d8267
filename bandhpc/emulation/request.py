"""What `emulate` is asked for, checked, with its options spelt out for each observable."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bandhpc.core.arrays import Floats, Integers, whole_number
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, quoted, suggestion
from bandhpc.emulation.transforms import KINDS, Transforms
from bandhpc.simulation.runs import Runs

TransformLike = str | Iterable[str] | Mapping[str, str] | None
GroupsLike = bool | Iterable[str] | Mapping[str, str | Iterable[str]] | None

MOST_GROUPS = 200
UNGROUPED = ""


@dataclass(frozen=True)
class Focus:
    """For runs that gather where the data are fitted: it is there that the emulator must know its errors."""

    knees: Floats  # from the prior, since such runs do not show it
    least_runs: int


@dataclass(frozen=True)
class Request:
    runs: Runs
    data: Data | None
    components: int | None  # of each group
    kinds: Names  # each observable's transform
    groups: Names  # and its group
    focus: Focus | None = None

    @classmethod
    def of(
        cls,
        runs: Runs,
        data: Data | None,
        *,
        components: int | None = None,
        transform: TransformLike = None,
        groups: GroupsLike = None,
        focus: Focus | None = None,
    ) -> Request:
        if not isinstance(runs, Runs):
            raise InputError(f"emulate: expected Runs(theta, outputs), but found {type(runs).__name__}.")
        if not isinstance(data, Data | None):
            raise InputError(f"data: expected Data(y, sd=...), but found {type(data).__name__}.")
        if components is not None:
            components = whole_number(components, "components", least=1)
        own = _groups(groups, runs, data)
        if len(set(own)) > MOST_GROUPS:
            raise InputError(
                f"groups: there are {len(set(own))}, but an emulator takes at most {MOST_GROUPS}."
            )
        return cls(runs, data, components, _kinds(transform, runs, data, own), own, focus)

    @cached_property
    def transforms(self) -> Transforms:
        return Transforms.named(self.kinds)

    @cached_property
    def columns_by_group(self) -> list[Integers]:
        return [np.flatnonzero(np.array(self.groups) == name) for name in dict.fromkeys(self.groups)]

    def description(self) -> dict[str, object]:
        """Options that are not used are left out, so that adding one changes no stored emulator's fingerprint."""
        data = self.data and self.data.fingerprint()
        found: dict[str, object] = {
            "runs": self.runs.fingerprint(),
            "data": data,
            "components": self.components,
        }
        if not self.transforms.linear:
            found["transform"] = self.kinds
        if len(self.columns_by_group) > 1:
            found["groups"] = self.groups
        return found


def _groups(groups: GroupsLike, runs: Runs, data: Data | None) -> Names:
    found = np.full(runs.outputs.shape[1], UNGROUPED, dtype=object)
    if groups is None or groups is False:
        return tuple(found)
    if isinstance(groups, Mapping):
        for name, members in groups.items():
            for member in [members] if isinstance(members, str) else _texts(members, f'groups, "{name}"'):
                columns = _matching(member, runs, data, {}, f'groups, "{name}"')
                for column in (each for each in columns if found[each] not in (UNGROUPED, str(name))):
                    raise InputError(
                        f'groups: "{_names(runs, data)[column]}" is in "{found[column]}" and in "{name}", but an '
                        "observable has one group."
                    )
                found[columns] = str(name)
        return tuple(found)
    listed = None if groups is True else _texts(groups, "groups")
    # The data's own list is in the data's order, which need not be that of the runs.
    if listed is not None and not (data and listed == data.groups):
        return _one_each(listed, runs, "groups")
    if data is None or data.groups is None:
        raise InputError("groups: expected data with groups to take them from, but found none.")
    return _for_runs(data.groups, runs, data)


def _kinds(transform: TransformLike, runs: Runs, data: Data | None, groups: Names) -> Names:
    found = np.full(runs.outputs.shape[1], "none", dtype=object)
    if isinstance(transform, str):
        found[:] = _kind(transform, "transform")
    elif isinstance(transform, Mapping):
        known = [_for_runs(data.groups, runs, data)] if data and data.groups else []
        named = {
            name: np.flatnonzero(np.array(each) == name)
            for each in (*known, groups)
            for name in each
            if name != UNGROUPED
        }
        for key, kind in transform.items():
            found[_matching(key, runs, data, named, "transform")] = _kind(kind, f'transform, "{key}"')
    elif transform is not None:
        listed = _one_each(_texts(transform, "transform"), runs, "transform")
        found[:] = [_kind(kind, f"transform, entry {entry}") for entry, kind in enumerate(listed)]
    return tuple(found)


def _kind(kind: object, place: str) -> str:
    if not isinstance(kind, str) or kind.casefold() not in KINDS:
        raise InputError(f"{place} is {kind!r}, but it must be one of {quoted(KINDS)}.")
    return kind.casefold()


def _texts(values: object, place: str) -> Names:
    if not isinstance(values, Iterable) or isinstance(values, str | set | frozenset):
        raise InputError(f"{place}: expected a list of names, but found {values!r}.")
    return tuple(map(str, values))


def _one_each(listed: Names, runs: Runs, place: str) -> Names:
    if len(listed) != (size := runs.outputs.shape[1]):
        raise InputError(
            f"{place}: expected {size} entries, one for each observable, but found {len(listed)}."
        )
    return listed


def _for_runs(labels: Names, runs: Runs, data: Data) -> Names:
    """Labels of the data's values, in the order of the runs' observables."""
    found = np.full(runs.outputs.shape[1], UNGROUPED, dtype=object)
    found[data.columns_in(runs.observables, len(found), "the runs")] = labels
    return tuple(found)


def _names(runs: Runs, data: Data | None) -> Names:
    return runs.observables or (_for_runs(data.names, runs, data) if data and data.names else ())


def _matching(
    key: object, runs: Runs, data: Data | None, groups: Mapping[str, Integers], place: str
) -> Integers:
    """The columns of a group, of an observable, or of a pattern in which * stands for any text."""
    names, key = _names(runs, data), str(key)
    if key in groups:
        return groups[key]
    if key in names:
        return np.array([names.index(key)])
    if key == "*":
        return np.arange(runs.outputs.shape[1])
    pattern = re.compile(".*".join(map(re.escape, key.split("*"))))
    if columns := [column for column, name in enumerate(names) if pattern.fullmatch(name)]:
        return np.array(columns)
    known = (*groups, *names)
    hint = suggestion(key, known) or (
        f" There are {quoted(known)}." if known else " The observables have no names."
    )
    raise InputError(
        f'{place}: expected an observable{" or a group" * bool(groups)}, but found "{key}".{hint}'
    )
