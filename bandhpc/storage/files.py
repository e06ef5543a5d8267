"""Writing a file so that a reader, or a crash, never meets half of it."""

import glob
import os
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bandhpc.core.errors import InputError

ABANDONED_SECONDS = 600.0  # since a scratch file was last written to


def as_output(output: object) -> Path | None:
    """A user's `output=`. It is made absolute, since a simulator may change directory."""
    if output is not None and not isinstance(output, str | os.PathLike):
        raise InputError(f"output: expected a file's name, but found {output!r}.")
    return None if output is None else Path(output).absolute()


def check_writable(path: Path) -> None:
    """Refuse now an output that could not be written at the end of the work."""
    if path.is_dir():
        raise InputError(f"{path}: expected a file's name, but this is a folder.")
    # Missing folders are made when the file is written.
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"{path}: cannot write in {folder} ({error.strerror}).") from None


@contextmanager
def replacing(path: Path, *, sync: bool = True) -> Iterator[Path]:
    """A scratch name to write to. It takes the place of `path` only once it is whole and on disk."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(path)
    # Not by the process's id, which two hosts or threads may share.
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        yield scratch
        if sync:
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
        scratch.replace(path)
        if sync:
            sync_folder(path.parent)
    finally:
        scratch.unlink(missing_ok=True)


def sync_folder(folder: Path) -> None:
    """A file's own sync does not put its name on disk. Some file systems have no such call, and need none."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _remove_abandoned(path: Path) -> None:
    """The scratch files of writers that were killed. A fresh one may be that of a live writer on another host."""
    for scratch in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        with suppress(OSError):
            if time.time() - scratch.stat().st_mtime > ABANDONED_SECONDS:
                scratch.unlink()
