"""Records that survive any crash: lines of JSON, appended by each process to a file of its own in one folder."""

import base64
import json
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.storage.files import sync_folder


class Journal:
    """Every file opens with the same `header`. None is made until there is something to record."""

    def __init__(self, folder: Path, header: Mapping[str, Any]) -> None:
        self._folder, self._header = folder, header
        self._file: int | None = None
        self._named_on_disk = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def append(self, record: Mapping[str, Any], *, sync: bool) -> None:
        """The record outlives this process as soon as this returns, and with `sync` the machine too."""
        line = _line(record)
        if self._file is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            # Always a new file, so that nothing is ever appended to a line that a crash has torn.
            name = self._folder / f"{secrets.token_hex(8)}.jsonl"
            self._file = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
            self._named_on_disk = False
            line = _line(self._header) + line
        while line:
            line = line[os.write(self._file, line) :]
        if sync:
            os.fsync(self._file)
            if not self._named_on_disk:
                sync_folder(self._folder)
                sync_folder(self._folder.parent)
                self._named_on_disk = True


def read_journal(folder: Path) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
    """Each file's header and whole records."""
    for file in sorted(folder.glob("*.jsonl")):
        try:
            lines = [line.rpartition(b" ") for line in file.read_bytes().split(b"\n")]
        except FileNotFoundError:  # a live run has just gathered it
            continue
        sound = [json.loads(text) if check == _checksum(text) else None for text, _, check in lines]
        if sound[0] is not None:
            yield sound[0], [record for record in sound[1:] if record is not None]


def remove_journal(folder: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)


def encoded(values: Floats) -> str:
    """A flat array for a record, exactly, and far quicker than its digits."""
    return base64.b64encode(values.astype("<f8", copy=False).tobytes()).decode()


def decoded(text: str) -> Floats:
    return np.frombuffer(base64.b64decode(text), dtype="<f8").astype(float)


def _line(record: Mapping[str, Any]) -> bytes:
    text = json.dumps(record).encode()
    return b"%b %b\n" % (text, _checksum(text))


def _checksum(text: bytes) -> bytes:
    return b"#%08x" % zlib.crc32(text)
