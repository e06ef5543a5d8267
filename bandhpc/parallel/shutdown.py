"""Ends the job when an uncaught exception kills one rank. Importing this module installs the hook.

Such a rank goes on to MPI_Finalize, which waits for the others while they wait for it.
"""

import atexit
import signal
import sys

GRACE_SECONDS = 10.0


def _dying_of_exception() -> bool:
    embedded = not sys.orig_argv
    interactive = sys.flags.inspect or hasattr(sys, "ps1")
    traceback = getattr(sys, "last_traceback", None)
    if embedded or interactive or traceback is None:
        return False
    # pytest and IPython also set last_traceback, but only an uncaught exception reaches the outermost frame.
    return traceback.tb_frame.f_back is None


@atexit.register
def _limit_finalization() -> None:
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is None or not _dying_of_exception():
        return
    if mpi.Is_initialized() and not mpi.Is_finalized() and mpi.COMM_WORLD.Get_size() > 1:
        # mpi4py finalises after the interpreter has gone, when only the kernel can still keep time.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, GRACE_SECONDS)
