"""The commands, their flags and their help."""

import argparse
import io
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from bandhpc.cli.exit_codes import Exit
from bandhpc.core.version import __version__
from bandhpc.parallel.launch import launched_rank

type Commands = argparse._SubParsersAction[argparse.ArgumentParser]


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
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
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)

    _add_preparations(commands)
    _add_jobs(commands)
    _add_job_controls(commands)
    _add_readers(commands)
    _add_installation_checks(commands)
    return parser


def _add_preparations(commands: Commands) -> None:
    init = commands.add_parser("init", help="write a small study to start from")
    init.add_argument(
        "folder", type=Path, nargs="?", default=Path(), metavar="FOLDER", help="(default: this one)"
    )

    check = commands.add_parser("check", help="say what a study reads, and what its run will cost")
    check.add_argument("study", type=Path, metavar="STUDY", help="the study file, in TOML")


def _add_jobs(commands: Commands) -> None:
    run = commands.add_parser(
        "run",
        help="calibrate the models of a study file",
        description="Calibrate the models of a study file, on many ranks if started by mpiexec.",
        epilog="Exit status: 0 converged, 1 the model or the run failed, 2 bad input, 3 not converged, "
        "4 stopped (the same command resumes).",
    )

    simulate = commands.add_parser(
        "simulate",
        help="make the simulator runs of a study file",
        description="Run a study's simulator over its design. The same command makes only the runs still missing.",
    )
    simulate.add_argument("--retry-failed", action="store_true", help="make the runs that failed once more")

    for job in (run, simulate):
        _add_study_and_log_flags(job, "--log-")
        job.add_argument(
            "--progress",
            choices=("auto", "bar", "lines"),
            default="auto",
            help="how to show progress (default: a bar on a terminal, lines elsewhere)",
        )


def _add_job_controls(commands: Commands) -> None:
    submit = commands.add_parser(
        "submit",
        help="run a study as a Slurm job that requeues itself",
        description="Write a study's batch script beside it, and submit it. The job requeues itself when it is "
        "stopped. Flags override the study's [slurm].",
    )
    _add_submit_flags(submit)

    log = commands.add_parser(
        "log",
        help="change the log of a running study",
        description="Change the log of a running study. An option left out returns to the study's [log].",
    )
    _add_study_and_log_flags(log, "--")


def _add_readers(commands: Commands) -> None:
    summary = commands.add_parser("summary", help="print the summary of a stored result")
    summary.add_argument("result", type=Path, metavar="RESULT", help="a run's output, or its study file")

    report = commands.add_parser("report", help="write a stored result as a page of HTML, with figures")
    report.add_argument("result", type=Path, metavar="RESULT", help="a run's output, or its study file")
    report.add_argument("-o", "--output", type=Path, help="the page (default: the result's name with .html)")

    status = commands.add_parser("status", help="say how a run stands, whether it is going or not")
    status.add_argument("output", type=Path, metavar="OUTPUT", help="the run's output, or its study file")


def _add_installation_checks(commands: Commands) -> None:
    info = commands.add_parser("info", help="list the dependencies, and the MPI, BLAS and PETSc in use")
    info.add_argument("--json", action="store_true", help="print it as JSON")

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
