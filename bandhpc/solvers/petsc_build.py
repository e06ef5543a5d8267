"""Which PETSc petsc4py loads."""

from typing import Any


def petsc_build() -> dict[str, Any]:
    """PETSc is left uninitialised, since it would start MPI."""
    import petsc4py.lib

    petsc = petsc4py.lib.ImportPETSc()
    return {
        "version": ".".join(map(str, petsc.Sys.getVersion())),
        "scalar": petsc.ScalarType.__name__,
        "scalapack": petsc.Sys.hasExternalPackage("scalapack"),
        "folder": petsc4py.get_config()["PETSC_DIR"],
    }
