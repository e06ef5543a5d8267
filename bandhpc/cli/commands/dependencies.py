"""The packages that this installation rests on, from their own metadata."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bandhpc.core.errors import InputError

DEVELOPERS_EXTRAS = ("test", "lint", "docs", "benchmark")


@dataclass(frozen=True)
class Dependency:
    name: str
    version: str | None  # None if it is not installed
    requires: str  # the versions that bandhpc itself asks for, if it does
    extra: str | None  # None if it is always needed


def dependencies() -> list[Dependency]:
    """Those that are always needed and then those of each extra, each after all that it needs in turn."""
    if _version("bandhpc") is None:
        raise InputError("bandhpc runs from its source, so its dependencies are not on record: pip install .")
    offered = metadata.metadata("bandhpc").get_all("Provides-Extra", [])
    extras = [None, *(each for each in offered if each not in DEVELOPERS_EXTRAS)]
    wanted = {name: versions for extra in extras for name, versions in _needs("bandhpc", extra).items()}
    seen = {"bandhpc"}
    return [
        Dependency(name, _version(name), wanted.get(name, ""), extra)
        for extra in extras
        for name in _depth_first("bandhpc", extra, seen)
    ]


def _depth_first(package: str, extra: str | None, seen: set[str]) -> Iterator[str]:
    for name in _needs(package, extra):
        if name not in seen:
            seen.add(name)
            yield from _depth_first(name, None, seen)
            yield name


def _needs(package: str, extra: str | None) -> dict[str, str]:
    stated = metadata.requires(package) if _version(package) else None
    return {
        canonicalize_name(each.name): str(each.specifier)
        for each in map(Requirement, stated or [])
        if each.marker is None or each.marker.evaluate({"extra": extra or ""})
    }


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
