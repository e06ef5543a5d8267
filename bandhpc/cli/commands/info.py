"""`bandhpc info`: what this installation is made of. It must also describe one that is broken."""

import json
import platform
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, get_args

from bandhpc.cli.commands.dependencies import dependencies
from bandhpc.cli.slurm.mpi_launcher import default_launcher
from bandhpc.core.plugins import Kind, installed
from bandhpc.core.version import __version__
from bandhpc.parallel.library import mpi_library
from bandhpc.solvers.petsc_build import petsc_build

Library = dict[str, Any]

_SENTENCES = {
    "MPI": "{name} {version} (MPI {standard}), launched by {launcher}",
    "BLAS": "{name} {version}, in {file}",
    "PETSc": "{version} ({scalar}, ScaLAPACK: {scalapack}), in {folder}",
}


def info(*, as_json: bool) -> str:
    facts = _facts()
    return json.dumps(facts, indent=2) if as_json else "\n".join(_lines(facts))


def _facts() -> dict[str, Any]:
    errors: dict[str, str] = {}

    def loaded(key: str, describe: Callable[[], object]) -> object:
        try:
            return describe()
        except Exception as error:
            errors[key] = f"{type(error).__name__}: {error}"
            return None

    return {
        "bandhpc": {"version": __version__, "folder": str(Path(__file__).parents[2])},
        "python": {"version": platform.python_version(), "executable": sys.executable},
        "platform": platform.platform(),
        "mpi": loaded("mpi", lambda: mpi_library() | {"launcher": default_launcher()}),
        "blas": loaded("blas", _blas_libraries) or [],
        "petsc": loaded("petsc", petsc_build) if find_spec("petsc4py") else None,
        "dependencies": [asdict(each) for each in dependencies()],
        "plugins": {kind: names for kind in get_args(Kind) if (names := installed(kind))},
        "errors": errors,
    }


def _blas_libraries() -> list[Library]:
    from threadpoolctl import threadpool_info

    import_module("scipy.linalg")  # loads NumPy's copy and SciPy's
    return [
        {"name": each["internal_api"], "version": each["version"], "file": each["filepath"]}
        for each in threadpool_info()
        if each["user_api"] == "blas"
    ]


def _lines(facts: dict[str, Any]) -> Iterator[str]:
    yield "bandhpc  {version}, in {folder}".format_map(facts["bandhpc"])
    yield "Python   {version}, {executable}".format_map(facts["python"])
    yield f"System   {facts['platform']}"
    for title, sentence in _SENTENCES.items():
        found, error = facts[title.lower()], facts["errors"].get(title.lower())
        if not found:
            yield f"{title:9}none" + (f" ({error.splitlines()[0]})" if error else "")
            continue
        for library in found if isinstance(found, list) else [found]:
            yield f"{title:9}{sentence.format_map(library)}"
    for kind, names in facts["plugins"].items():
        yield f"Plug-in {kind}s: {', '.join(names)}"
    yield "\nDependencies, each after those that it needs:"
    for each in facts["dependencies"]:
        version, extra = each["version"] or "not installed", f"[{each['extra']}]" if each["extra"] else ""
        yield f"  {each['name']:18} {version:14} {each['requires']:10} {extra}".rstrip()
