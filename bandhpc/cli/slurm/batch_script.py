"""The text of a study's batch script, in which every name and path is quoted for its reader: sbatch or bash."""

import hashlib
import os
import re
import shlex
import sys
from pathlib import Path

from bandhpc.cli.exit_codes import Exit
from bandhpc.cli.slurm.mpi_launcher import default_launcher
from bandhpc.cli.slurm.options import SlurmOptions

_SEAL = b"# By this checksum `bandhpc submit` knows an edited script, and leaves it alone: "
# Since Slurm 22.05, srun does not take sbatch's --cpus-per-task.
_SRUN_PREAMBLE = (
    "[[ $SLURM_CPUS_PER_TASK ]] && export SRUN_CPUS_PER_TASK=${SRUN_CPUS_PER_TASK:-$SLURM_CPUS_PER_TASK}\n"
)
_SCRIPT = """\
#!/bin/bash
# Runs a bandhpc study, and requeues itself until the run ends. You may edit it, and submit it with sbatch.
{directives}

requeues={requeues}
restarts=${{SLURM_RESTART_COUNT:-0}}
{redirection}echo "bandhpc: job $SLURM_JOB_ID starts at $(date '+%F %T'), after $restarts of $requeues requeues."

export SLURM_EXPORT_ENV=ALL  # or --export=NONE would keep the setup from the ranks
set -e
cd {folder}
{setup}cd {folder}
set +e
unset "${{!SQUEUE_@}}"  # these filters could hide the job

job_state() {{
    squeue --noheader --states=all --jobs="$SLURM_JOB_ID" --format='%T %r'
}}

requeue() {{
    if ((restarts < requeues)); then
        echo "bandhpc: requeuing the job."
        scontrol requeue "$SLURM_JOB_ID"
    else
        echo "bandhpc: no requeue is left. Submit the job again to resume."
    fi
}}

pass_on() {{
    signalled=1 interrupted=1
    kill -s "$1" "$run" 2>/dev/null
    # At the time limit SIGKILL follows, and may not wait for the run to stop.
    if [[ ! $timed_out && $(job_state) == *TimeLimit ]]; then
        timed_out=1
        requeue
    fi
}}

signalled= timed_out= interrupted=1
trap 'pass_on TERM' TERM
trap 'pass_on USR1' USR1

# In the background, since bash runs no trap while a command is in the foreground.
{launcher} {python} -P -m bandhpc run {study} &
run=$!
while [[ $interrupted ]]; do
    interrupted=
    wait "$run"
    status=$?
done

# 0: converged, 1: failed, 2: bad input, 3: not converged, {stopped}: stopped. A signal to a starting run kills it.
echo "bandhpc: the run ended with status $status."
if ((status == {stopped} || (signalled && status > {stopped}))) && [[ ! $timed_out ]]; then
    # scancel stops a run too, and a requeue would bring the cancelled job back.
    case $(job_state) in
        RUNNING* | *TimeLimit) requeue ;;
        "") echo "bandhpc: Slurm does not answer. Submit the job again to resume." ;;
    esac
fi
exit "$status"
"""


def sbatch_options(log: Path, options: SlurmOptions) -> list[str]:
    return [
        "--job-name=" + "".join(each if each.isprintable() else " " for each in options.name),
        *options.sbatch,
        "--output=" + (str(log).replace("%", "%%") if _slurm_can_open(log) else os.devnull),
        "--open-mode=append",
        "--requeue",
    ]


def batch_script(study_file: Path, log: Path, options: SlurmOptions) -> bytes:
    """Both paths are absolute."""
    text = _SCRIPT.format(
        directives="\n".join(map(_directive, sbatch_options(log, options))),
        requeues=options.requeues,
        redirection="" if _slurm_can_open(log) else f"exec >>{shell_word(log)} 2>&1\n",
        folder=shell_word(study_file.parent),
        # set -e lets a failure on the left of && pass.
        setup="".join(f"{line}\n(exit $?)\n" for line in options.setup),
        launcher=_launcher(options),
        python=shell_word(sys.executable),
        study=shell_word(f"./{study_file.name}"),
        stopped=int(Exit.STOPPED),
    )
    return _sealed(os.fsencode(text))


def is_unedited(script: bytes) -> bool:
    return script == _sealed(script.rpartition(_SEAL)[0])


def shell_word(word: str | Path) -> str:
    """On one line whatever it holds, since sbatch reads the script by lines."""
    if str(word).isprintable():
        return shlex.quote(str(word))
    plain = set(range(32, 127)) - set(b"'\\")
    return (
        "$'" + "".join(chr(byte) if byte in plain else f"\\x{byte:02x}" for byte in os.fsencode(word)) + "'"
    )


def _directive(option: str) -> str:
    name, equals, value = option.partition("=")
    if not re.fullmatch(r"[\w%+,./:=@-]*", value, re.ASCII):
        value = '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return f"#SBATCH {name}{equals}{value}"


def _slurm_can_open(log: Path) -> bool:
    """An #SBATCH line cannot hold a newline, and Slurm drops the backslashes of a log's name."""
    return str(log).isprintable() and "\\" not in str(log)


def _launcher(options: SlurmOptions) -> str:
    words = options.launcher or [default_launcher()]
    ranks = "" if options.launcher else ' -n "${SLURM_NTASKS:-$SLURM_JOB_NUM_NODES}"'
    # Not for an mpiexec, whose own srun would then confine each host's ranks to the cores of one.
    preamble = _SRUN_PREAMBLE if Path(words[0]).name == "srun" else ""
    return preamble + " ".join(map(shell_word, words)) + ranks


def _sealed(body: bytes) -> bytes:
    return body + _SEAL + hashlib.sha256(body).hexdigest()[:16].encode() + b"\n"
