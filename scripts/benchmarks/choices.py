"""The command line of a benchmark that has several parts."""

import argparse
from collections.abc import Iterable


def named(description: str | None, parts: Iterable[str]) -> list[str]:
    """Those parts that the command line names. It exits with the description for --help, or for another word."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", choices=list(parts))
    return list(parser.parse_args().parts)


def chosen(description: str | None, parts: Iterable[str]) -> list[str]:
    """The same, or all parts if it names none."""
    return named(description, known := list(parts)) or known
