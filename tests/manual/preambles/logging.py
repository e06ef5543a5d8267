import logging

from mpi4py.MPI import COMM_WORLD as comm
