"""Arguments as C gives them: bytes, or None for a null pointer."""

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError


def text(given: bytes | None, what: str) -> str:
    if given is None:
        raise InputError(f"{what}: expected text, but found a null pointer.")
    try:
        return given.decode()
    except UnicodeDecodeError:
        raise InputError(f"{what}: expected UTF-8 text, but found {given!r}.") from None


def numbers(given: bytes | None, what: str) -> Floats:
    if given is None:
        raise InputError(f"{what}: expected an array, but found a null pointer.")
    return np.frombuffer(given, dtype=np.float64)
