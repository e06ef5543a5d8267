"""Finds the launcher that belongs to the MPI library which mpi4py loads."""

import os
import re
import subprocess
import sys
from pathlib import Path

_LIST_LIBRARIES = "from bandhpc.parallel.launch import world; world(); print(open('/proc/self/maps').read())"
_MPI_LIBRARY = re.compile(r" (/.*/libmpi(?:ch|_abi|_cray|_gnu\w*|_intel)?\.so[.\d]*)$", re.MULTILINE)


def default_launcher() -> str:
    """With no library to be found, it is whichever mpiexec the job's setup lines put on its PATH."""
    library = _loaded_library()
    return "mpiexec" if library is None else launcher_of(library)


def launcher_of(library: Path) -> str:
    """The mpiexec that was installed with it. A library that has none, such as Cray's, is made for srun."""
    # Where several MPIs share a prefix, as on Debian, plain mpiexec may be that of any of them.
    own_name = "mpiexec.mpich" if library.name.startswith("libmpich") else "mpiexec.openmpi"
    prefixes = [folder.parent for folder in library.parents if folder.name in ("lib", "lib64")]
    for prefix in prefixes:
        for name in (own_name, "mpiexec"):
            if os.access(prefix / "bin" / name, os.X_OK):
                return str(prefix / "bin" / name)
    return "srun"


def _loaded_library() -> Path | None:
    # Uninitialised, since many a login node cannot start MPI; and so in a process that runs no user's code.
    probe = subprocess.run(
        [sys.executable, "-P", "-c", _LIST_LIBRARIES],
        env={**os.environ, "MPI4PY_RC_INITIALIZE": "0"},
        capture_output=True,
    )
    found = _MPI_LIBRARY.search(os.fsdecode(probe.stdout))
    return Path(found[1]) if found else None
