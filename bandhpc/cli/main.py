"""The entry point: prepares the process for a command, and turns its errors into an exit status."""

import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from bandhpc.cli.arguments import parse
from bandhpc.cli.commands.dispatch import dispatch
from bandhpc.cli.exit_codes import Exit
from bandhpc.core.errors import InputError, ModelError
from bandhpc.parallel.stopping import take_signals


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse(argv)
    try:
        if arguments.command in ("run", "simulate"):
            take_signals()  # at once, and to the end: either would otherwise kill the rank
        elif arguments.command in ("summary", "status", "info", "check"):
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # ends quietly in a pipe to head
        if arguments.command != "info":  # which must outlive a broken SciPy
            _load_blas_single_threaded()
        return dispatch(arguments)
    except InputError as error:
        print(f"bandhpc: {error}", file=sys.stderr)
        return Exit.BAD_INPUT
    except ModelError as error:
        print(f"bandhpc: {error}", file=sys.stderr)
        return Exit.FAILURE
    except KeyboardInterrupt:
        return Exit.STOPPED


def _load_blas_single_threaded() -> None:
    """OpenBLAS starts a thread a core as it loads: on a full node, cores squared, past many a user's limit.

    The variable is taken away again, so that programs which a simulator starts keep their threads.
    """
    if "OPENBLAS_NUM_THREADS" not in os.environ:
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        try:
            import_module("scipy.linalg")  # loads NumPy's copy and SciPy's
        finally:
            del os.environ["OPENBLAS_NUM_THREADS"]
