"""`bandhpc submit`: checks a study, writes its batch script, and hands that to Slurm."""

import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from bandhpc.cli.commands.preflight import check_study
from bandhpc.cli.exit_codes import Exit
from bandhpc.cli.slurm.batch_script import batch_script, is_unedited, sbatch_options, shell_word
from bandhpc.cli.slurm.options import read_slurm_options
from bandhpc.cli.slurm.programs import run_slurm
from bandhpc.cli.study.study_file import read_study
from bandhpc.core.errors import InputError
from bandhpc.storage.files import check_writable, replacing


def submit(study_file: Path, flags: Mapping[str, object], *, write_only: bool, overwrite: bool) -> Exit:
    whole_path = study_file.absolute()  # now, since the study's code may change directory as it loads
    script, log = whole_path.with_suffix(".slurm.sh"), whole_path.with_suffix(".slurm.log")
    study = read_study(study_file)
    options = read_slurm_options(study, flags)
    check_study(study, options)
    check_writable(script)
    check_writable(log)  # Slurm ends a job whose log it cannot open, without a word
    if script.exists() and not overwrite and not is_unedited(script.read_bytes()):
        raise InputError(
            f"{script} has been edited, and is left as it is. Give --overwrite to replace it, or submit it with: "
            f"sbatch {shell_word(script)}"
        )
    if not write_only:
        _require_slurm()
        _refuse_second_job(script)

    with replacing(script) as scratch:
        scratch.write_bytes(batch_script(whole_path, log, options))
    if write_only:
        print(f"Wrote the script. Submit it with: sbatch {shell_word(script)}")
        return Exit.SUCCESS
    # The options again, since SBATCH_* variables override a script's, and only the command line overrides those.
    answer = run_slurm("sbatch", "--parsable", *sbatch_options(log, options), str(script.resolve()))
    sys.stderr.write(answer.stderr)
    if answer.returncode:
        print(f"bandhpc: sbatch did not accept {shell_word(script)}", file=sys.stderr)
        return Exit.FAILURE
    job = answer.stdout.strip().rpartition("\n")[2].partition(";")[0]  # a site's wrapper may speak first
    print(f"Submitted job {job}.\nScript: {shell_word(script)}\nLog: {shell_word(log)}")
    return Exit.SUCCESS


def _require_slurm() -> None:
    if not shutil.which("sbatch"):
        raise InputError(
            "sbatch was not found. Submit from a login node of a Slurm cluster, or give --write-only to get just "
            "the script. Without Slurm, use: mpiexec -n 4 bandhpc run STUDY"
        )


def _refuse_second_job(script: Path) -> None:
    """Outputs are never locked, so two jobs of one study would spoil each other's saves."""
    if not shutil.which("squeue"):
        return
    jobs = run_slurm("squeue", "--noheader", "--all", "--me", "--format=%A %o").stdout
    if found := re.search(rf"^(\d+) {re.escape(str(script.resolve()))}$", jobs, re.MULTILINE):
        raise InputError(
            f"job {found[1]} of this study has not ended. Wait for it, or run: scancel {found[1]}"
        )
