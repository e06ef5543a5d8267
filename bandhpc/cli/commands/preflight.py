"""Finds the faults of a study that would otherwise show only after its wait in a queue."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from bandhpc.cli.commands.stored_output import check_output
from bandhpc.cli.keys.section import located
from bandhpc.cli.keys.simulators import StudySimulator
from bandhpc.cli.running.part import Part, data_of
from bandhpc.cli.running.plugins import load_method_and_moves
from bandhpc.cli.slurm.options import SlurmOptions
from bandhpc.cli.study.inputs import read_inputs
from bandhpc.cli.study.study_file import Study, StudyModel
from bandhpc.core.errors import InputError, ModelError


def check_study(study: Study, options: SlurmOptions) -> None:
    """Reads its files and loads its code, but calls no simulator."""
    inputs = read_inputs(study)
    parts = []
    with located(study.file):
        _check_ranks(study, options.ranks)
        for model, model_inputs in zip(study.needed, inputs.models, strict=True):
            with _loading(options, lacks_program=_lacks_program(study, model)):
                parts.append(Part.load(model, model_inputs))
        with _loading(options, lacks_program=False):
            load_method_and_moves(study)
        data = data_of(parts, inputs.data)
    check_output(study.output, data)


@contextmanager
def _loading(options: SlurmOptions, *, lacks_program: bool) -> Iterator[None]:
    """What the job's setup lines could supply is no reason to refuse it."""
    try:
        yield
    except (InputError, ModelError) as error:
        if not (options.setup and (isinstance(error, ModelError) or lacks_program)):
            raise InputError(str(error)) from None
        print(f"bandhpc: going on, as the setup lines may mend this: {error}", file=sys.stderr)


def _check_ranks(study: Study, ranks: int | None) -> None:
    wanted = {"matrix_ranks": study.sampler_options.get("matrix_ranks", 1)}
    for model in study.needed:
        if isinstance(model.source, StudySimulator):
            wanted[f"{model.key}.ranks"] = model.source.options.get("ranks", 1)
    for key, count in wanted.items():
        if ranks is not None and count > ranks:
            raise InputError(f"{key} is {count}, but the job has only {ranks}. Ask Slurm for more ranks.")


def _lacks_program(study: Study, model: StudyModel) -> bool:
    """Whether its command is one that a module could put on the PATH."""
    if not isinstance(model.source, StudySimulator) or not model.source.command:
        return False
    name = model.source.command[0]
    return os.sep not in name and not shutil.which(name) and not (study.file.parent / name).exists()
