"""Keeps a crash from passing for a stop.

MPICH's mpiexec exits with the number of the signal that killed a rank. That of SIGILL, which code built for another
CPU gets, is 4: the status on which a batch script requeues.
"""

import ctypes
import faulthandler
import signal

STANDARD_ERROR = 2


def abort_on_illegal_instruction() -> None:
    """Call it once MPI has started, since some libraries take the signal as they load."""
    libc = ctypes.CDLL(None)
    faulthandler.disable()
    libc.signal(signal.SIGILL, libc.abort)  # a handler in Python would return to the same instruction
    faulthandler.enable(STANDARD_ERROR, all_threads=False)  # names the signal, and then passes it on
