"""A Slurm of one node, in a network namespace of its own, so that it meets no other."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from launch import INHERITED, run_ranks

PATH = f"{os.environ['PATH']}:/usr/sbin"
PROGRAMS = ("sbatch", "slurmctld", "slurmd", "munged", "ip", "unshare", "nsenter")
# Without a second address on the loopback, the C library looks up no name.
NETWORK = (
    "hostname localhost && ip link set lo up && ip address add 127.0.0.2/8 dev lo && echo up && exec cat"
)
CONFIGURATION = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={home}/munge.socket,cred_expire=5
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
KillWait=5
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=32 RealMemory=1000
PartitionName=main Nodes=localhost Default=YES State=UP
"""


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(0.2)
    return found


class Slurm:
    def __init__(self, home, namespace_holder):
        self.enter = [shutil.which("nsenter", path=PATH), f"--target={namespace_holder}", "--net", "--uts"]
        self.variables = {"SLURM_CONF": str(home / "slurm.conf")}

    def run(self, *command, cwd=None):
        return run_ranks(None, *self.enter, *command, env=self.variables, cwd=cwd, timeout=60)

    def field(self, job, code):
        """One of squeue's % codes."""
        return self.run("squeue", "-h", "--states=all", f"--jobs={job}", f"--format=%{code}").stdout[:-1]

    def ending(self, job, seconds=60):
        """The job's last state, its exit status, and how often it was requeued."""
        wait_for(lambda: self.field(job, "T") in ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT"), seconds)
        shown = self.run("scontrol", "show", "job", job).stdout
        status, restarts = (int(re.search(rf" {key}=(\d+)", shown)[1]) for key in ("ExitCode", "Restarts"))
        return self.field(job, "T"), status, restarts


@contextmanager
def one_node_slurm():
    if missing := [name for name in PROGRAMS if not shutil.which(name, path=PATH)]:
        pytest.skip(f"needs {', '.join(missing)}: apt-get install slurm-wlm munge iproute2")
    if os.geteuid() or subprocess.run(["unshare", "--net", "--uts", "true"]).returncode:
        pytest.skip("needs root, with the right to make a network namespace")

    with ExitStack() as cleanup:
        # Not pytest's folder, whose name can be too long for a socket.
        home = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        (home / "slurm.conf").write_text(CONFIGURATION.format(home=home))
        (home / "munge.key").write_bytes(os.urandom(128))
        (home / "munge.key").chmod(0o600)
        environment = {name: value for name, value in os.environ.items() if not name.startswith(INHERITED)}
        environment |= {"PATH": PATH, "SLURM_CONF": str(home / "slurm.conf")}

        def start(*command, **streams):
            # Out of reach of Ctrl-C, since the daemons are needed to end the jobs.
            process = subprocess.Popen(command, env=environment, start_new_session=True, **streams)
            cleanup.enter_context(process)
            cleanup.callback(process.terminate)
            return process

        holder = start(
            "unshare", "-n", "-u", "sh", "-c", NETWORK, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert holder.stdout.readline() == b"up\n"
        slurm = Slurm(home, holder.pid)
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        start(*slurm.enter, "munged", "-F", "--force", *(f"--{k}={home}/munge.{v}" for k, v in files.items()))
        wait_for((home / "munge.socket").exists)
        start(*slurm.enter, "slurmctld", "-D")
        start(*slurm.enter, "slurmd", "-D")
        wait_for(lambda: slurm.run("sinfo", "--noheader", "--format=%T").stdout == "idle\n")
        try:
            yield slurm
        finally:
            slurm.run("scancel", "--partition=main")
            wait_for(lambda: not slurm.run("squeue", "--noheader").stdout)
