"""The largest input that is read. A file is held to these by the size that it declares, before it is unpacked."""

from math import prod

from bandhpc.core.errors import InputError

MAX_BYTES = 2_000_000_000
MAX_CELLS = 100_000_000
# Each of HEPData's numbers becomes an object of Python's, which takes a hundred times longer.
MAX_HEPDATA_BYTES = 50_000_000
MAX_HEPDATA_CELLS = 5_000_000


def check_bytes(place: object, size: int, limit: int | None = None) -> None:
    if size > (limit := limit or MAX_BYTES):
        raise InputError(f"{place}: found {size:,} bytes, but the limit is {limit:,}.")


def check_cells(place: object, shape: tuple[int, ...], limit: int | None = None) -> None:
    if prod(shape) > (limit := limit or MAX_CELLS):
        found = " x ".join(f"{length:,}" for length in shape)
        raise InputError(f"{place}: found {found} cells, but the limit is {limit:,}.")
