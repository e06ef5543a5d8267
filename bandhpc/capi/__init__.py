"""The Python side of the C library and the Fortran module, whose sources are in src/."""
