"""The address of a table within a file that holds several, as in runs.h5:/group/outputs."""

import re
from pathlib import Path

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf", ".nc")
NUMPY_SUFFIXES = (".npy", ".npz")
_SUFFIXES = (*HDF5_SUFFIXES, *NUMPY_SUFFIXES, ".mat", ".yaml", ".yml", ".json", ".csv")
_ADDRESS = re.compile(f"(.*?(?:{'|'.join(map(re.escape, _SUFFIXES))})):(.*)", re.IGNORECASE | re.DOTALL)


def file_and_member(address: Path) -> tuple[Path, str]:
    """The member is empty where the address is that of a whole file."""
    found = _ADDRESS.fullmatch(str(address))
    return (Path(found[1]), found[2]) if found and not address.is_file() else (address, "")


def address_of(file: Path, member: str) -> Path:
    return Path(f"{file}:{member}") if member else file
