"""The command line. Nothing heavy is imported until a command needs it, so that --help is instant."""

import argparse
import io
import os
import shlex
import signal
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from bandhpc.cli.exit_codes import Exit
from bandhpc.core.errors import InputError, ModelError
from bandhpc.core.version import __version__
from bandhpc.parallel.launch import launched_rank
from bandhpc.parallel.stopping import take_signals

if TYPE_CHECKING:
    from bandhpc.calibration.average import Average
    from bandhpc.calibration.result import Result


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parse(argv)
    try:
        if arguments.command in (_run, _simulate):
            take_signals()  # at once, and to the end: either would otherwise kill the rank
        elif arguments.command in (_summary, _status, _info, _check):
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # ends quietly in a pipe to head
        if arguments.command is not _info:  # which must outlive a broken SciPy
            _load_blas_single_threaded()
        return Exit(arguments.command(arguments))
    except InputError as error:
        print(f"bandhpc: {error}", file=sys.stderr)
        return Exit.BAD_INPUT
    except ModelError as error:
        print(f"bandhpc: {error}", file=sys.stderr)
        return Exit.FAILURE
    except KeyboardInterrupt:
        return Exit.STOPPED


def _run(arguments: argparse.Namespace) -> Exit:
    from bandhpc.cli.run import run

    return run(arguments.study, _log_flags(arguments), arguments.progress)


def _simulate(arguments: argparse.Namespace) -> Exit:
    from bandhpc.cli.run import simulate

    return simulate(
        arguments.study, _log_flags(arguments), arguments.progress, retry_failed=arguments.retry_failed
    )


def _submit(arguments: argparse.Namespace) -> Exit:
    from bandhpc.cli.submit import submit

    return submit(
        arguments.study, vars(arguments), write_only=arguments.write_only, overwrite=arguments.overwrite
    )


def _log(arguments: argparse.Namespace) -> Exit:
    from bandhpc.cli.study import read_study
    from bandhpc.parallel.log import write_switch

    study = read_study(arguments.study, needs_data=False)
    write_switch(study.log_switch, **study.log | _log_flags(arguments))
    print(f"Wrote {study.log_switch}. A running job of this study follows it within seconds.")
    return Exit.SUCCESS


def _summary(arguments: argparse.Namespace) -> Exit:
    print(_result_named(arguments.result).summary())
    return Exit.SUCCESS


def _check(arguments: argparse.Namespace) -> Exit:
    from bandhpc.cli.check import check

    print(check(arguments.study))
    return Exit.SUCCESS


def _init(arguments: argparse.Namespace) -> Exit:
    from bandhpc.cli.starter import write_starter

    study = write_starter(arguments.folder)
    print(f"Wrote {study}, with its data and its model. Next: bandhpc run {shlex.quote(str(study))}")
    return Exit.SUCCESS


def _report(arguments: argparse.Namespace) -> Exit:
    from bandhpc.analysis.report import report

    file = arguments.output or _output_named(arguments.result).with_suffix(".html")
    report(_result_named(arguments.result), file)
    print(f"Wrote {file}")
    return Exit.SUCCESS


def _status(arguments: argparse.Namespace) -> Exit:
    from bandhpc.cli.status import describe

    print(describe(_output_named(arguments.output)))
    return Exit.SUCCESS


def _info(arguments: argparse.Namespace) -> Exit:
    if not launched_rank():
        from bandhpc.cli.info import info

        print(info(as_json=arguments.json))
    return Exit.SUCCESS


def _selftest(arguments: argparse.Namespace) -> Exit:
    from bandhpc.cli.selftest.runner import selftest

    return selftest(arguments.folder)


def _output_named(named: Path) -> Path:
    """A study file stands for its output."""
    if named.suffix != ".toml":
        return named
    from bandhpc.cli.study import read_study

    return read_study(named, needs_data=False).output


def _result_named(named: Path) -> "Result | Average":
    """A study file stands for its output, with a warning if that is of an earlier state of the study."""
    from bandhpc.calibration.result_file import load
    from bandhpc.cli.stamp import changes_since
    from bandhpc.cli.study import read_study

    result = load(_output_named(named))
    if named.suffix != ".toml" or not (warning := changes_since(result, read_study(named, needs_data=False))):
        return result
    print(f"bandhpc: {warning}", file=sys.stderr)
    return replace(result, warnings=[warning, *result.warnings])


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    if not launched_rank():
        return _parser().parse_args(argv)
    # Help and usage errors are rank 0's to print. The others leave with success, since a launcher
    # that saw them fail could kill it before it has spoken.
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            return _parser().parse_args(argv)
    except SystemExit:
        raise SystemExit(Exit.SUCCESS) from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bandhpc", description="MPI-parallel Bayesian calibration.")
    parser.add_argument("--version", action="version", version=f"bandhpc {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    init = commands.add_parser("init", help="write a small study to start from")
    init.add_argument(
        "folder", type=Path, nargs="?", default=Path(), metavar="FOLDER", help="(default: this one)"
    )
    init.set_defaults(command=_init)

    check = commands.add_parser("check", help="say what a study reads, and what its run will cost")
    check.add_argument("study", type=Path, metavar="STUDY", help="the study file, in TOML")
    check.set_defaults(command=_check)

    run = commands.add_parser(
        "run",
        help="calibrate the models of a study file",
        description="Calibrate the models of a study file, on many ranks if started by mpiexec.",
        epilog="Exit status: 0 converged, 1 the model or the run failed, 2 bad input, 3 not converged, "
        "4 stopped (the same command resumes).",
    )
    run.set_defaults(command=_run)

    simulate = commands.add_parser(
        "simulate",
        help="make the simulator runs of a study file",
        description="Run a study's simulator over its design. The same command makes only the runs still missing.",
    )
    simulate.add_argument("--retry-failed", action="store_true", help="make the runs that failed once more")
    simulate.set_defaults(command=_simulate)

    for job in (run, simulate):
        _add_study_and_log_flags(job, "--log-")
        job.add_argument(
            "--progress",
            choices=("auto", "bar", "lines"),
            default="auto",
            help="how to show progress (default: a bar on a terminal, lines elsewhere)",
        )

    submit = commands.add_parser(
        "submit",
        help="run a study as a Slurm job that requeues itself",
        description="Write a study's batch script beside it, and submit it. The job requeues itself when it is "
        "stopped. Flags override the study's [slurm].",
    )
    _add_submit_flags(submit)
    submit.set_defaults(command=_submit)

    log = commands.add_parser(
        "log",
        help="change the log of a running study",
        description="Change the log of a running study. An option left out returns to the study's [log].",
    )
    _add_study_and_log_flags(log, "--")
    log.set_defaults(command=_log)

    summary = commands.add_parser("summary", help="print the summary of a stored result")
    summary.add_argument("result", type=Path, metavar="RESULT", help="a run's output, or its study file")
    summary.set_defaults(command=_summary)

    report = commands.add_parser("report", help="write a stored result as a page of HTML, with figures")
    report.add_argument("result", type=Path, metavar="RESULT", help="a run's output, or its study file")
    report.add_argument("-o", "--output", type=Path, help="the page (default: the result's name with .html)")
    report.set_defaults(command=_report)

    status = commands.add_parser("status", help="say how a run stands, whether it is going or not")
    status.add_argument("output", type=Path, metavar="OUTPUT", help="the run's output, or its study file")
    status.set_defaults(command=_status)

    info = commands.add_parser("info", help="list the dependencies, and the MPI, BLAS and PETSc in use")
    info.add_argument("--json", action="store_true", help="print it as JSON")
    info.set_defaults(command=_info)

    selftest = commands.add_parser(
        "selftest",
        help="check this installation against exact answers",
        description="Check this installation against exact answers, on many ranks if started by mpiexec.",
        epilog="Exit status: 0 it works, 1 a check failed, 4 stopped.",
    )
    selftest.add_argument(
        "--folder",
        type=Path,
        help="where to write and remove its files; all ranks must see it (default: this one)",
    )
    selftest.set_defaults(command=_selftest)
    return parser


def _add_submit_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", type=Path, metavar="STUDY", help="the study file, in TOML")
    add("--write-only", action="store_true", help="write the script, and do not submit it")
    add("--overwrite", action="store_true", help="replace a script that has been edited")
    add("--name", help="the job's name (default: the study's)")
    add("--ranks", type=int, help="MPI ranks in all")
    add("--nodes", type=int, help="nodes to spread them over")
    add("--time", help="the limit for each start of the job, such as 12:00:00")
    add("--partition", help="the partition to queue in")
    add("--account", help="the account to charge")
    add("--memory", help="for each node, such as 64G")
    add("--requeues", type=int, help="the most times that the job requeues itself (default: 10)")
    add("--launcher", help="such as 'srun --mpi=pmix' (default: the mpiexec of mpi4py's MPI)")
    add("--setup", action="append", metavar="LINE", help="shell code to run first; may be repeated")
    add("--option", action="append", dest="options", metavar="OPTION", help="as in --option=--qos=long")


def _add_study_and_log_flags(parser: argparse.ArgumentParser, prefix: str) -> None:
    parser.add_argument("study", type=Path, metavar="STUDY", help="the study file, in TOML")
    parser.add_argument(f"{prefix}ranks", dest="ranks", help="off, all, or ranks such as 0,2-5 (default: 0)")
    parser.add_argument(f"{prefix}level", dest="level", help="debug, info, warning or error (default: info)")
    parser.add_argument(f"{prefix}file", dest="file", help="a file for each rank, in place of standard error")


def _log_flags(arguments: argparse.Namespace) -> dict[str, str]:
    return {
        key: value for key in ("ranks", "level", "file") if (value := getattr(arguments, key)) is not None
    }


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
