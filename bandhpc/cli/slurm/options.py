"""What a batch job asks of Slurm: the study's [slurm] table, under the flags of `bandhpc submit`."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from bandhpc.cli.keys.section import Section
from bandhpc.cli.study.study_file import Study
from bandhpc.core.errors import InputError

DEFAULT_REQUEUES = 10
_COUNTS = {"ranks": "--ntasks", "nodes": "--nodes"}
_TEXTS = {"time": "--time", "partition": "--partition", "account": "--account", "memory": "--mem"}
_KEYS = ("name", *_COUNTS, *_TEXTS, "requeues", "launcher", "setup", "options")
_FORMS = {
    "time": (r"(\d+-)?\d+(:\d+){0,2}|(?i:unlimited|infinite)", 'a time such as "12:00:00" or "2-00:00:00"'),
    "memory": (r"\d+(?i:[KMGT]B?)?", 'a size such as "64G"'),
}
_REFUSED_OPTIONS = {
    "--array": "its jobs would all write one output",
    "--wrap": "it would take the script's place",
    "--no-requeue": "the script relies on requeues; set requeues = 0 to have none",
    "--open-mode": "the log is appended to across requeues",
    "--output": "the log is kept beside the study; edit the script to move it",
    **{option: f'use "{key}"' for key, option in {**_COUNTS, **_TEXTS, "name": "--job-name"}.items()},
}


@dataclass(frozen=True)
class SlurmOptions:
    name: str
    ranks: int | None  # None leaves it to Slurm
    sbatch: list[str]  # each is --option or --option=value
    requeues: int
    launcher: list[str] | None
    setup: list[str]  # shell code


class _Flags(Section):
    """Flags get the checks of the keys that they override."""

    def place(self, key: str) -> str:
        return "--option" if key == "options" else f"--{key}"


def read_slurm_options(study: Study, flags: Mapping[str, object]) -> SlurmOptions:
    """`flags` may hold other entries, and None for a flag that was not given."""
    table = study.slurm
    table.allow(_KEYS, top_level=("wall_time", "seed", "ess", "max_calls", "output"))
    given = _Flags(study.file, {key: flags[key] for key in _KEYS if flags.get(key) is not None})
    source = {key: each for each in (table, given) for key in each.entries}

    counts = {key: source[key].whole(key, least=1) for key in _COUNTS if key in source}
    if "ranks" in counts and counts.get("nodes", 1) > counts["ranks"]:
        raise source["nodes"].refusal("nodes", f"at most the number of ranks, {counts['ranks']}")
    return SlurmOptions(
        name=source["name"].text("name") if "name" in source else study.file.stem,
        ranks=counts.get("ranks"),
        sbatch=[
            *(f"{_COUNTS[key]}={count}" for key, count in counts.items()),
            *(f"{option}={_line(source[key], key)}" for key, option in _TEXTS.items() if key in source),
            *_further_options(table),
            *_further_options(given),  # sbatch takes the last of a repeated option
        ],
        requeues=source["requeues"].whole("requeues", least=0) if "requeues" in source else DEFAULT_REQUEUES,
        launcher=_launcher(source["launcher"]) if "launcher" in source else None,
        setup=_list(source.get("setup", table), "setup"),
    )


def _line(keys: Section, key: str) -> str:
    form, expected = _FORMS.get(key, (".+", "text on one line"))
    if not (text := keys.text(key)).isprintable() or not re.fullmatch(form, text):
        raise keys.refusal(key, expected)
    return text


def _list(keys: Section, key: str) -> list[str]:
    return [] if keys.entries.get(key, []) == [] else keys.texts(key)


def _further_options(keys: Section) -> list[str]:
    options = _list(keys, "options")
    for option in options:
        if not option.isprintable() or not re.fullmatch(r"--[a-z][a-z-]*(=.*)?", option):
            raise InputError(
                f'{keys.place("options")}: expected a long option on one line, such as "--qos=long" or '
                f'"--exclusive", but found {option!r}.'
            )
        if reason := _REFUSED_OPTIONS.get(name := option.partition("=")[0]):
            raise InputError(f"{keys.place('options')}: {name} cannot be given here: {reason}.")
    return options


def _launcher(keys: Section) -> list[str]:
    if isinstance(keys.value("launcher"), list):
        return keys.texts("launcher")
    text = keys.text("launcher")
    try:
        return shlex.split(text)
    except ValueError:
        raise keys.refusal(
            "launcher", 'a command whose quotes are closed, such as "srun --mpi=pmix"'
        ) from None
