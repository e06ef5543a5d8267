"""One table of a TOML file, whose keys are checked as they are read."""

import glob
import math
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bandhpc.core.arrays import whole_number
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, as_names, quoted, suggestion
from bandhpc.storage.tables import read_text
from bandhpc.storage.tables.address import address_of, file_and_member


@contextmanager
def located(place: object) -> Iterator[None]:
    """Name the file behind a refusal by the library, which knows only arrays."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


@dataclass(frozen=True)
class Section:
    """`prefix` is the dotted path of this table within `file`. A key that is read must be present."""

    file: Path
    entries: Mapping[str, object]
    prefix: str = ""

    @classmethod
    def read(cls, file: Path) -> Section:
        if file.suffix == ".nc":
            raise InputError(
                f"{file}: expected a study file, such as study.toml, but this is the name of a result."
            )
        try:
            return cls(file, tomllib.loads(read_text(file)))
        except tomllib.TOMLDecodeError as error:
            raise InputError(
                f"{file}: not valid TOML: {error}. Text needs plain quotes, paths take / and not \\, "
                "and numbers are written as 0.5 or 1e-3."
            ) from None

    def __contains__(self, key: str) -> bool:
        return key in self.entries

    @property
    def name(self) -> str:
        return self.prefix.rstrip(".")

    @property
    def own_place(self) -> str:
        return f"{self.file}, {self.name}"

    def place(self, key: str) -> str:
        return f"{self.file}, {self.prefix}{key}"

    def allow(self, keys: Collection[str], *, top_level: Collection[str] = ()) -> None:
        """Refuse all other keys. Those of `top_level` land here when they are typed at the file's end."""
        for key in self.entries:
            if key not in keys:
                hint = suggestion(key, keys) or f" Expected one of {quoted(keys, most=len(keys))}."
                if key in top_level:
                    hint = " It belongs at the top of the file, above the first [table]."
                raise InputError(f"{self.place(key)}: unknown key.{hint}")

    def forbid(self, keys: Iterable[str], reason: str) -> None:
        """Refuse the first of these that is given."""
        for key in keys:
            if key in self:
                raise InputError(f"{self.place(key)}: {reason}")

    def value(self, key: str) -> object:
        if key not in self:
            raise InputError(f"{self.place(key)}: this key is required, but it is missing.")
        return self.entries[key]

    def refusal(self, key: str, expected: str) -> InputError:
        return InputError(f"{self.place(key)} is {self.value(key)!r}, but it must be {expected}.")

    def text(self, key: str) -> str:
        value = self.value(key)
        if not isinstance(value, str) or not value.strip() or "\0" in value:
            raise self.refusal(key, "non-empty text in quotes")
        return value

    def texts(self, key: str) -> list[str]:
        value = self.value(key)
        if (
            not isinstance(value, list)
            or not value
            or not all(isinstance(each, str) and "\0" not in each for each in value)
        ):
            raise self.refusal(key, 'a list of texts in quotes, as in ["one", "two"]')
        return value

    def choice(self, key: str, choices: Sequence[str]) -> str:
        value = self.text(key).casefold()
        if value not in choices:
            raise self.refusal(key, f"one of {quoted(choices)}")
        return value

    def flag(self, key: str) -> bool:
        value = self.value(key)
        if not isinstance(value, bool):
            raise self.refusal(key, "true or false, without quotes")
        return value

    def whole(self, key: str, *, least: int) -> int:
        return whole_number(self.value(key), self.place(key), least=least)

    def number(self, key: str, *, above: float = -math.inf) -> float:
        value = self.value(key)
        if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e308:
            raise self.refusal(key, "a finite number, without quotes")
        if value <= above:
            raise self.refusal(key, f"above {above:g}")
        return float(value)

    def numbers(self, key: str) -> list[float]:
        """A number or a list of them. inf is one, and is left to the caller."""
        value = self.value(key)
        listed: list[Any] = value if isinstance(value, list) else [value]
        if not listed or not all(type(each) in (int, float) for each in listed):
            raise self.refusal(key, "a number or a list of numbers, without quotes")
        return [float(each) for each in listed]

    def resolve(self, path: str) -> Path:
        """Paths are relative to the file that names them."""
        try:
            return self.file.parent / Path(path).expanduser()
        except RuntimeError:  # "~name" where there is no such user is an ordinary name, as in a shell
            return self.file.parent / path

    def path(self, key: str) -> Path:
        return self.resolve(self.text(key))

    def paths(self, key: str) -> list[Path]:
        return [path for _, path in self.named_paths(key)]

    def named_paths(self, key: str) -> list[tuple[str | None, Path]]:
        """A file's name, a list of them, or a table that gives either a name of its own.

        In a file's name * stands for any text, and its matches come in alphabetical order.
        """
        if isinstance(self.value(key), dict) and (named := self.section(key)).entries:
            return [(name, path) for name in named.entries for path in named.paths(name)]
        found: list[tuple[str | None, Path]] = []
        for name in self.texts(key) if isinstance(self.value(key), list) else [self.text(key)]:
            file, member = file_and_member(self.resolve(name))
            pattern = "*".join(map(glob.escape, file.name.split("*")))
            matches = sorted(file.parent.glob(pattern)) if "*" in file.name else [file]
            if not matches:
                raise InputError(f'{self.place(key)}: no file matches "{name}".')
            found += [(None, address_of(match, member)) for match in matches]
        return found

    def names(self, key: str) -> Names | Path:
        """A list of names, or where to read one."""
        if isinstance(self.value(key), str):
            return self.path(key)
        return as_names(self.texts(key), None, self.place(key))

    def section(self, key: str) -> Section:
        value = self.value(key)
        if not isinstance(value, dict):
            raise self.refusal(key, "a table of keys")
        return Section(self.file, value, f"{self.prefix}{key}.")

    def optional_section(self, key: str) -> Section:
        """An empty one where the key is missing."""
        return self.section(key) if key in self else Section(self.file, {}, f"{self.prefix}{key}.")

    def sections(self, key: str) -> list[Section]:
        """The tables headed [[key]], or the one headed [key]."""
        value = self.value(key)
        tables = value if isinstance(value, list) else [value]
        return [Section(self.file, {key: table}, self.prefix).section(key) for table in tables]
