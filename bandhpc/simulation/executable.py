"""An external program as a predictor."""

import os
import re
import shutil
import tempfile
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from bandhpc.core.arrays import digest
from bandhpc.core.errors import InputError
from bandhpc.core.paths import PathLike
from bandhpc.parallel.team import current_team
from bandhpc.simulation.base import BaseSimulator, Request
from bandhpc.simulation.fingerprint import file_digest, function_fingerprint
from bandhpc.simulation.outcome import Failure, Outcome, as_outcome, mean_of
from bandhpc.simulation.process import clean_environment, run_process
from bandhpc.simulation.program_output import read_output
from bandhpc.storage.tables import read_text

LOG = "bandhpc.log"
STANDARD_OUTPUT = "bandhpc.out"
LOG_TAIL_BYTES = 2000
_PLACEHOLDER = re.compile(r"\{\{\s*([^{}\n]+?)\s*\}\}")


class Executable(BaseSimulator):
    """A program that is run once for each theta, in a fresh folder and never through a shell.

    `{{name}}` in the `command`'s arguments and in the `template` file stands for that parameter's value, and
    `{{seed}}` for the call's seed. The filled template is written to `input`, by default under its own name
    less any ".template". `files` are linked into the folder.

    The outputs are the numbers in the file `output`, or on standard output; or one `column` of that table,
    by name or by number from 0; or what `reader(folder)` returns. `ranks` are set aside for each call, to
    leave cores to a parallel program. Folders are made under `work`, and those of failed calls are kept.
    """

    def __init__(
        self,
        command: Sequence[PathLike],
        *,
        template: PathLike | None = None,
        input: str | None = None,
        files: Iterable[PathLike] = (),
        output: str | None = None,
        column: str | int | None = None,
        reader: Callable[[Path], Any] | None = None,
        time_limit: float | None = None,
        environment: Mapping[str, str] | None = None,
        work: PathLike | None = None,
        base: PathLike = ".",
        ranks: int | None = None,
        on_failure: Literal["raise", "reject"] = "raise",
        observables: Iterable[str] | None = None,
        version: str | None = None,
    ) -> None:
        super().__init__(ranks=ranks, on_failure=on_failure, observables=observables, version=version)
        home = Path(base).absolute()
        self._template = "" if template is None else read_text(home / template)
        self._input = None if template is None else input or Path(template).name.removesuffix(".template")
        self._output, self._column, self._reader = output or STANDARD_OUTPUT, column, reader
        self._files = [home / file for file in ([files] if isinstance(files, str | os.PathLike) else files)]
        self._command = _resolved(command, home, local={self._input, self._output})
        self._time_limit, self._environment = time_limit, {k: str(v) for k, v in (environment or {}).items()}
        self._work = None if work is None else home / work
        self._check_options(orphan_input=input is not None and template is None)

        names = dict.fromkeys(_PLACEHOLDER.findall("\n".join([*self._command[1:], self._template])))
        self.takes_seed = "seed" in names
        self.parameters = tuple(name for name in names if name != "seed")
        if not self.parameters:
            raise InputError(
                "Executable: no parameter reaches the program. Put {{name}} in its arguments or template."
            )

    def fingerprint(self) -> dict[str, Any]:
        reader = self._reader and function_fingerprint(self._reader, values=self.version is None)
        return super().fingerprint() | {
            "program or arguments": digest(list(map(_by_contents, self._command))),
            "template": digest(self._template, self._input),
            "files": digest([(file.name, file_digest(file)) for file in self._files]),
            "environment": digest(sorted(self._environment.items())),
            "way of reading the output": digest(self._output, self._column, reader),
        }

    @property
    def _has_leader(self) -> bool:
        return True

    def _attempt(self, request: Request) -> Outcome | None:
        team = current_team()
        if team and not team.group.leads:
            return None
        root = self._work or request.folder
        if root:
            root.mkdir(parents=True, exist_ok=True)
        folder, keep = Path(tempfile.mkdtemp(prefix=f"{request.label}-", dir=root)), False
        try:
            outcome = self._run_in(folder, request, team.should_stop if team else lambda: False)
            if not isinstance(outcome, Failure):
                return outcome
            keep = root is not None and not (team and team.should_stop())
            reason = outcome.reason + (f" (its folder is {folder})" if keep else "")
            return Failure(reason, _tail(folder / STANDARD_OUTPUT) + _tail(folder / LOG) + outcome.log)
        finally:
            if not keep:
                shutil.rmtree(folder, ignore_errors=True)

    def _run_in(self, folder: Path, request: Request, should_stop: Callable[[], bool]) -> Outcome:
        values = dict(zip(self.parameters or (), map(repr, request.theta.tolist()), strict=True))
        values["seed"] = str(request.seed)

        def filled(text: str) -> str:
            return _PLACEHOLDER.sub(lambda match: values[match[1]], text)

        for file in self._files:
            (folder / file.name).symlink_to(file)
        if self._input:
            (folder / self._input).parent.mkdir(parents=True, exist_ok=True)
            (folder / self._input).write_text(filled(self._template), encoding="utf-8")
        problem = run_process(
            [self._command[0], *map(filled, self._command[1:])],
            folder=folder,
            log=LOG,
            output=STANDARD_OUTPUT,
            environment=clean_environment(self._environment),
            time_limit=self._time_limit,
            should_stop=should_stop,
        )
        if problem:
            return Failure(problem)
        try:
            outputs = (
                self._reader(folder) if self._reader else read_output(folder / self._output, self._column)
            )
        except Exception as error:
            trace = traceback.format_exc() if self._reader else ""
            return Failure(f"left output that cannot be read: {str(error).replace(f'{folder}/', '')}", trace)
        return _complete(as_outcome(outputs), request.size)

    def _check_options(self, *, orphan_input: bool) -> None:
        limit = self._time_limit
        if limit is not None and not (isinstance(limit, int | float) and limit > 0):
            raise InputError(f"time_limit is {limit!r}, but it must be a positive number of seconds.")
        if orphan_input:
            raise InputError(
                "input names the file that the template is written to, but there is no template."
            )
        if self._reader and (self._output != STANDARD_OUTPUT or self._column is not None):
            raise InputError(
                "A reader is given the call's folder, so output and column would have no effect."
            )
        for what, name in (("input", self._input), ("output", self._output)):
            if name and (Path(name).is_absolute() or ".." in Path(name).parts):
                raise InputError(
                    f'{what} is "{name}", but it must lie inside the folder that each call is given.'
                )
        names = [Path(name).parts[0] for name in (self._input, self._output) if name]
        for file in self._files:
            if not file.exists():
                raise InputError(f"{file}: there is no such file.")
            if file.name in names:
                raise InputError(
                    f"{file}: all calls would share it, but its name is in use in their folders."
                )
            names.append(file.name)
        if self._input == self._output:
            raise InputError(
                f'input and output are both "{self._input}", so a crash would leave numbers to read.'
            )


def _resolved(command: Sequence[PathLike], home: Path, *, local: set[str | None]) -> list[str]:
    """The command with whole paths for the program and for existing files, since it runs in another folder."""
    if isinstance(command, str | os.PathLike) or not command:
        raise InputError(
            f'command: expected a list such as ["./model", "input.txt"], but found {command!r}. No shell is used.'
        )
    name, *arguments = map(str, command)
    program = (None if os.sep in name else shutil.which(name)) or shutil.which(home / name)
    if program is None:
        problem = "is not executable" if (home / name).is_file() else "was not found"
        raise InputError(f'command: the program "{name}" {problem}.')
    own = {Path(each) for each in local if each}
    shared = (Path(each) not in own and (home / each).is_file() for each in arguments)
    return [
        str(Path(program).absolute()),
        *(str(home / each) if outside else each for each, outside in zip(arguments, shared, strict=True)),
    ]


def _by_contents(argument: str) -> str | None:
    """A file outside the call's folder counts by its contents, so that a study's folder may move."""
    path = Path(argument)
    return file_digest(path) if path.is_absolute() and path.is_file() else argument


def _complete(outcome: Outcome, size: int | None) -> Outcome:
    """Whatever is wrong with a program's output may be wrong at this theta alone, so it is just a failure."""
    if isinstance(outcome, Failure):
        return Failure(f"left no usable output: its reader {outcome.reason}")
    mean = mean_of(outcome)
    if size not in (None, mean.size):
        return Failure(f"gave {mean.size} outputs, where {size} are expected")
    return outcome if np.isfinite(mean).any() else Failure(f"gave {mean[0]} for every output")


def _tail(file: Path) -> str:
    if not file.is_file():
        return ""
    with file.open("rb") as log:
        log.seek(max(file.stat().st_size - LOG_TAIL_BYTES, 0))
        return log.read().decode(errors="replace")
