# Sourced by the test scripts: runs the tests of one process, and then those marked mpi on 3 ranks.
# Without this, MPICH's waiting ranks starve the working ones on a machine with fewer cores than ranks.
export MPIR_CVAR_ENABLE_HEAVY_YIELD=1
python -m pytest -q -n 2 --dist worksteal -m "not mpi" "$@"
# -x and mpi4py's runner end the job when a test fails on one rank, where the others would wait for ever.
MPIEXEC_TIMEOUT=400 mpiexec -n 3 python -m mpi4py -m pytest -q -x -p no:cacheprovider --with-mpi -m mpi "$@"
