"""Names of parameters and observables: checking them, and matching two lists of them."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

import numpy as np

from bandhpc.core.arrays import Integers
from bandhpc.core.errors import InputError

Names = tuple[str, ...]

_MOST_NEAR_MISSES = 4

logger = logging.getLogger(__name__)


def as_names(names: Iterable[str], count: int | None, what: str) -> Names:
    """Distinct, non-empty strings: `count` of them, if that is known."""
    if isinstance(names, str | set | frozenset) or not isinstance(names, Iterable):
        raise InputError(f"{what}: expected a list of names, but found {names!r}.")
    listed = list(names)
    if count is not None and len(listed) != count:
        raise InputError(f"{what}: expected {count} names, but found {len(listed)}.")
    for position, name in enumerate(listed):
        if not isinstance(name, str) or not name.strip() or "\0" in name:
            raise InputError(f"{what}: entry {position} is {name!r}, but a name must be non-empty text.")
    for name, uses in Counter(listed).items():
        if uses > 1:
            raise InputError(f'{what}: "{name}" appears {uses} times, but names must be distinct.')
    return tuple(str(name) for name in listed)


def quoted(names: Iterable[str], most: int = 6) -> str:
    """Names for a message, cut short where there are many."""
    listed = [f'"{name}"' for name in names]
    more = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing if none is near."""
    near = _nearest(name, known)
    return f' Did you mean "{near}"?' if near else ""


def positions(wanted: Sequence[str], offered: Sequence[str], *, wanted_by: str, offered_by: str) -> Integers:
    """Where each of `wanted` stands in `offered`."""
    place = {name: position for position, name in enumerate(offered)}
    missing = [name for name in wanted if name not in place]
    if missing:
        unclaimed = sorted(set(offered) - set(wanted), key=place.__getitem__)
        hint = _near_misses(missing, unclaimed) or f" The latter has {quoted(offered)}."
        raise InputError(f"{quoted(missing)}: found in {wanted_by}, but not in {offered_by}.{hint}")
    return np.array([place[name] for name in wanted], dtype=np.int64)


def permutation(
    wanted: Sequence[str], offered: Sequence[str], *, wanted_by: str, offered_by: str
) -> Integers:
    """`positions`, where neither side may have a name that the other lacks."""
    positions(offered, wanted, wanted_by=offered_by, offered_by=wanted_by)
    return positions(wanted, offered, wanted_by=wanted_by, offered_by=offered_by)


def rows_by_group(groups: Sequence[str]) -> dict[str, Integers]:
    """From each row's group to each group's rows."""
    labels = np.array(groups)
    return {name: np.flatnonzero(labels == name) for name in dict.fromkeys(groups)}


def renamed(own: Names, stated: Names, stated_by: str, owner: str) -> Names:
    """`stated`, in place of a table's `own` names, unless that would move one of those to another column."""
    place = {name.casefold(): position for position, name in enumerate(own)}
    for position, name in enumerate(stated):
        found, stays = place.get(name.casefold(), position), name in own[position : position + 1]
        if found != position and not stays:
            raise InputError(
                f'{stated_by}: "{name}" is name {position + 1} there, but {found + 1} in {owner}.'
            )
    return stated


def respelled(names: Names, wanted: Sequence[str], place: object) -> Names:
    """With the letter case of `wanted`, wherever just one name on each side differs from the other only in that."""
    spelling = {name.casefold(): name for name in wanted}
    ours, theirs = Counter(map(str.casefold, names)), Counter(map(str.casefold, set(wanted)))
    changes = {
        name: spelling[folded]
        for name in names
        if ours[folded := name.casefold()] == theirs[folded] == 1 and spelling[folded] != name
    }
    if changes:  # said aloud, since V2 and v2 may be different things
        logger.warning("%s: %s taken as %s", place, quoted(changes), quoted(changes.values()))
    return tuple(changes.get(name, name) for name in names)


def _near_misses(missing: Sequence[str], unclaimed: Sequence[str]) -> str:
    near = {name: found for name in missing[:_MOST_NEAR_MISSES] if (found := _nearest(name, unclaimed))}
    if not near:
        return ""
    offers = (f'"{found}"' + f' for "{name}"' * (len(missing) > 1) for name, found in near.items())
    case = any(name.casefold() == found.casefold() for name, found in near.items())
    return f" Did you mean {', '.join(offers)}?" + " Letter case counts." * case


def _nearest(name: str, known: Iterable[str]) -> str | None:
    folded = {candidate.casefold(): candidate for candidate in known}
    return next((folded[near] for near in get_close_matches(name.casefold(), folded, n=1)), None)
