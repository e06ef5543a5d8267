"""The log's options, as the study file, the environment and the command line each give them."""

import os
from collections.abc import Collection
from typing import Any

from bandhpc.cli.keys.section import Section, located
from bandhpc.parallel.log_settings import parse_settings

LogOptions = dict[str, Any]  # some of ranks, level and file, as configure_logging takes them

_VARIABLES = {"ranks": "BANDHPC_LOG", "level": "BANDHPC_LOG_LEVEL", "file": "BANDHPC_LOG_FILE"}


def study_log_options(log: Section, top_level: Collection[str]) -> LogOptions:
    log.allow(_VARIABLES, top_level=top_level)
    options = {key: log.path(key) if key == "file" else log.value(key) for key in log.entries}
    return _checked(options, f"{log.file}, [log]")


def overriding_log_options(flags: LogOptions) -> LogOptions:
    """What beats the study's [log]: each flag, or else its environment variable."""
    options = _checked(flags, "the command line's log options")
    for key, variable in _VARIABLES.items():
        if key not in options and (value := os.environ.get(variable)):
            options |= _checked({key: value}, variable)
    return options


def _checked(options: LogOptions, place: str) -> LogOptions:
    with located(place):
        parse_settings(**{"ranks": 0, "level": "info", "file": None, **options})
    return dict(options)
