"""A cluster on one machine: hosts with their own name, network, processes and shared memory, on one switch.

All of it lives in unnamed namespaces, each held open by a process that ends with its standard input. So the
machine's own network is never touched, and nothing outlives the tests, even if they are killed.
"""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from ipaddress import IPv4Address
from pathlib import Path

from launch import INHERITED, OVERSUBSCRIBED

NAMESPACES = ("--net", "--uts", "--ipc", "--mount", "--pid")
NAMES = ("login", "node1", "node2", "node3", "node4")
ADDRESSES = {name: f"10.0.0.{number}" for number, name in enumerate(NAMES, 1)}
ONLY_TCP = {"UCX_TLS": "tcp,self", "FI_PROVIDER": "tcp"}


def why_impossible() -> str | None:
    if os.geteuid() != 0:
        return "needs root, to make network namespaces"
    if missing := [tool for tool in ("ip", "unshare", "nsenter") if not shutil.which(tool)]:
        return f"needs {' and '.join(missing)}, from iproute2 and util-linux"
    trial = subprocess.run(["unshare", *NAMESPACES, "--fork", "true"], capture_output=True, text=True)
    return f"needs namespaces: {trial.stderr.strip()}" if trial.returncode else None


class Host:
    def __init__(self, name: str, hosts_file: Path) -> None:
        self.name = name
        boot = 'hostname "$0"; mount --bind "$1" /etc/hosts; mount -t tmpfs none /dev/shm; ip link set lo up'
        command = ["unshare", *NAMESPACES, "--kill-child", "--mount-proc", "sh", "-ec"]
        self._holder = subprocess.Popen(
            [*command, f"{boot}; echo up; exec cat", name, hosts_file],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline() == b"up\n"
        self.pid = int(Path(f"/proc/{self._holder.pid}/task/{self._holder.pid}/children").read_text())
        self.enter = ["nsenter", "--target", str(self.pid), *NAMESPACES]
        self._network = Path(f"/proc/{self.pid}/net")

    def ip(self, *commands: str) -> None:
        # Only the network is entered, so that a process id still means what it does outside.
        command = ["nsenter", "--target", str(self.pid), "--net", "ip", "-batch", "-"]
        subprocess.run(command, input="\n".join(commands), text=True, check=True)

    def kill(self) -> None:
        """The kernel kills all processes of a namespace with its first."""
        if self._holder.poll() is None:
            os.kill(self.pid, signal.SIGKILL)
        self._holder.communicate(timeout=30)

    def processes(self) -> list[str]:
        """The commands that are running, but for the one that holds the host open."""
        found = []
        for process in Path(f"/proc/{self.pid}/root/proc").glob("[0-9]*"):
            with suppress(FileNotFoundError, ProcessLookupError):  # It has ended.
                found += [str((process / "exe").readlink())] if process.name != "1" else []
        return found

    def bytes_received(self) -> int:
        lines = (self._network / "dev").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.split()[0] == "eth0:")

    def tcp_peers(self) -> set[str]:
        """The other hosts to which a connection is established."""
        rows = (line.split() for line in (self._network / "tcp").read_text().splitlines()[1:])
        remote = (int(row[2].partition(":")[0], 16) for row in rows if row[3] == "01")
        addresses = {str(IPv4Address(each.to_bytes(4, sys.byteorder))) for each in remote}
        return {name for name, address in ADDRESSES.items() if address in addresses} - {self.name}


class Cluster:
    """The login host runs mpiexec, and holds the switch."""

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        hosts_file, self._remote_shell = folder / "hosts", folder / "remote-shell"
        lines = (f"{address} {name}\n" for name, address in ADDRESSES.items())
        hosts_file.write_text("127.0.0.1 localhost\n" + "".join(lines))
        hosts = []
        for name in NAMES:
            hosts.append(Host(name, hosts_file))
            cleanup.callback(hosts[-1].kill)
        self.login, *self.nodes = hosts

        self.login.ip("link add eth0 type bridge")
        for node in self.nodes:
            self.login.ip(
                f"link add {node.name} type veth peer name eth0 netns {node.pid}",
                f"link set {node.name} master eth0 up",
            )
        for host in hosts:
            host.ip(f"address add {ADDRESSES[host.name]}/24 dev eth0", "link set eth0 up")

        cases = "".join(f'{node.name}) exec {" ".join(node.enter)} sh -c "$*";;\n' for node in self.nodes)
        self._remote_shell.write_text(f'#!/bin/sh\nhost=$1\nshift\ncase "$host" in\n{cases}esac\nexit 255\n')
        self._remote_shell.chmod(0o755)
        self._cleanup = cleanup

    def start(
        self, ranks: Sequence[int], *argv: str, cwd: Path, env: dict[str, str]
    ) -> subprocess.Popen[str]:
        """MPICH's mpiexec, with so many ranks on each node. Its output is added to `cwd / "job.log"`."""
        placement = ",".join(f"{node.name}:{count}" for node, count in zip(self.nodes, ranks, strict=True))
        # Not in the login host's process namespace, from which the nodes' could not be entered.
        on_login = ["nsenter", "--target", str(self.login.pid), "--net", "--uts"]
        mpiexec = [
            Path(sys.executable).with_name("mpiexec"),
            "-launcher",
            "rsh",
            "-launcher-exec",
            self._remote_shell,
            "-hosts",
            placement,
        ]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(INHERITED)}
        with (cwd / "job.log").open("a") as log:
            job = subprocess.Popen(
                [*on_login, *mpiexec, "-localhost", ADDRESSES["login"], "-n", str(sum(ranks)), *argv],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                text=True,
                cwd=cwd,
                env=inherited | OVERSUBSCRIBED | ONLY_TCP | env,
            )
        self._cleanup.callback(job.wait)
        self._cleanup.callback(job.kill)
        return job


@contextmanager
def four_nodes(folder: Path) -> Iterator[Cluster]:
    with ExitStack() as cleanup:
        yield Cluster(folder, cleanup)
