"""conda's petsc4py finds libpetsc only through the search path of Python's executable, which a host lacks."""

import ctypes
import sys
from pathlib import Path


class _Preloader:
    """Finds no module, but hears when petsc4py is imported: most runs never need so large a library."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        library = Path(sys.prefix, "lib", "libpetsc.so")
        if name == "petsc4py.lib" and library.exists():
            ctypes.CDLL(str(library))


def preload_on_import() -> None:
    if _Preloader not in sys.meta_path:
        sys.meta_path.insert(0, _Preloader)
