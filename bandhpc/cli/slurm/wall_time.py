"""The time that Slurm has left for this job."""

import logging
import os
import re
import subprocess

from bandhpc.cli.slurm.programs import run_slurm

LEAST_MARGIN, MOST_MARGIN = 30.0, 300.0  # seconds in which to stop and save
MARGIN_SHARE = 0.05

logger = logging.getLogger(__name__)


def seconds_to_work() -> float | None:
    """None outside Slurm, or where the job has no limit."""
    if not (job := os.environ.get("SLURM_JOB_ID", "")).isdecimal():
        return None
    try:
        answer = run_slurm("squeue", "--noheader", "--format=%A %L", f"--jobs={job}", timeout=60)
        answer.check_returncode()
    except (OSError, subprocess.SubprocessError) as error:
        logger.warning(
            "Slurm's time limit is not known, so only a signal will stop the run in time: %s", error
        )
        return None
    if not (left := re.search(rf"^{job} (?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)$", answer.stdout, re.MULTILINE)):
        return None
    seconds = sum(
        int(part or 0) * unit for part, unit in zip(left.groups(), (86400, 3600, 60, 1), strict=True)
    )
    return max(seconds - min(max(MARGIN_SHARE * seconds, LEAST_MARGIN), MOST_MARGIN), seconds / 2)
