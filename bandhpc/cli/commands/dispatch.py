"""From parsed arguments to each command. Each imports its own work, so that --help loads nothing heavy."""

import argparse
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from bandhpc.cli.exit_codes import Exit
from bandhpc.parallel.launch import launched_rank

if TYPE_CHECKING:
    from bandhpc.calibration.average import Average
    from bandhpc.calibration.result import Result


def dispatch(arguments: argparse.Namespace) -> Exit:
    commands = {
        "run": _run,
        "simulate": _simulate,
        "submit": _submit,
        "log": _log,
        "summary": _summary,
        "check": _check,
        "init": _init,
        "report": _report,
        "status": _status,
        "info": _info,
        "selftest": _selftest,
    }
    return commands[arguments.command](arguments)


def _run(arguments: argparse.Namespace) -> Exit:
    from bandhpc.cli.commands.run import run

    return run(arguments.study, _log_flags(arguments), arguments.progress)


def _simulate(arguments: argparse.Namespace) -> Exit:
    from bandhpc.cli.commands.run import simulate

    return simulate(
        arguments.study, _log_flags(arguments), arguments.progress, retry_failed=arguments.retry_failed
    )


def _submit(arguments: argparse.Namespace) -> Exit:
    from bandhpc.cli.commands.submit import submit

    return submit(
        arguments.study, vars(arguments), write_only=arguments.write_only, overwrite=arguments.overwrite
    )


def _log(arguments: argparse.Namespace) -> Exit:
    from bandhpc.cli.study.study_file import read_study
    from bandhpc.parallel.log import write_switch

    study = read_study(arguments.study, needs_data=False)
    write_switch(study.log_switch, **study.log | _log_flags(arguments))
    print(f"Wrote {study.log_switch}. A running job of this study follows it within seconds.")
    return Exit.SUCCESS


def _summary(arguments: argparse.Namespace) -> Exit:
    print(_result_named(arguments.result).summary())
    return Exit.SUCCESS


def _check(arguments: argparse.Namespace) -> Exit:
    from bandhpc.cli.commands.check import check

    print(check(arguments.study))
    return Exit.SUCCESS


def _init(arguments: argparse.Namespace) -> Exit:
    from bandhpc.cli.commands.starter import write_starter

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
    from bandhpc.cli.commands.status import describe

    print(describe(_output_named(arguments.output)))
    return Exit.SUCCESS


def _info(arguments: argparse.Namespace) -> Exit:
    if not launched_rank():
        from bandhpc.cli.commands.info import info

        print(info(as_json=arguments.json))
    return Exit.SUCCESS


def _selftest(arguments: argparse.Namespace) -> Exit:
    from bandhpc.cli.commands.selftest.runner import selftest

    return selftest(arguments.folder)


def _output_named(named: Path) -> Path:
    """A study file stands for its output."""
    if named.suffix != ".toml":
        return named
    from bandhpc.cli.study.study_file import read_study

    return read_study(named, needs_data=False).output


def _result_named(named: Path) -> Result | Average:
    """A study file stands for its output, with a warning if that is of an earlier state of the study."""
    from bandhpc.calibration.result_file import load
    from bandhpc.cli.running.stamp import changes_since
    from bandhpc.cli.study.study_file import read_study

    result = load(_output_named(named))
    if named.suffix != ".toml" or not (warning := changes_since(result, read_study(named, needs_data=False))):
        return result
    print(f"bandhpc: {warning}", file=sys.stderr)
    return replace(result, warnings=[warning, *result.warnings])


def _log_flags(arguments: argparse.Namespace) -> dict[str, str]:
    return {
        key: value for key in ("ranks", "level", "file") if (value := getattr(arguments, key)) is not None
    }
