"""What a study said when its result was made, by which a later reader can tell that it has changed."""

from bandhpc.calibration.average import Average
from bandhpc.calibration.result import Result
from bandhpc.cli.study.study_file import Study
from bandhpc.core.arrays import digest
from bandhpc.core.errors import InputError
from bandhpc.simulation.fingerprint import file_digest

Stamp = dict[str, str]

SETTING = "study"  # where a result keeps it
MOST_NAMED = 6
_NO_PART_OF_A_RESULT = ("output", "wall_time", "log", "slurm")


def stamp_of(study: Study) -> Stamp:
    """A digest of each top-level key, and of the files that it reads. These go by name, so that a folder may move."""
    entries = study.keys.entries
    stamp = {f'the key "{key}"': digest(entries[key]) for key in entries if key not in _NO_PART_OF_A_RESULT}
    for file in study.input_files():
        stamp[file.name] = digest(stamp.get(file.name), file_digest(file))
    return stamp


def changes_since(result: Result | Average, study: Study) -> str | None:
    """A warning, if the study has changed. An unfinished run has no stamp, nor one from Python."""
    if (then := result.settings.get(SETTING)) is None:
        return None
    try:
        now = stamp_of(study)
        changes = ", ".join([key for key in now | then if now.get(key) != then.get(key)][:MOST_NAMED])
    except InputError as error:  # a name with * matches no file any more
        changes = str(error).rstrip(".")
    if not changes:
        return None
    return (
        f"{study.file.name} has changed since this result was made ({changes}). `bandhpc run` brings the result up "
        "to date, or says why it cannot."
    )
