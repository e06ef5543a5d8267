"""Each check is collective. It returns what it found, or raises a `Fault` on every rank."""

import platform
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import bandhpc as bh  # loads its parts on first use, and so inside a check, where an error reaches every rank
from bandhpc.cli.commands.dependencies import dependencies
from bandhpc.cli.commands.selftest import line
from bandhpc.core.arrays import Floats, digest
from bandhpc.parallel.launch import Communicator
from bandhpc.parallel.team import Team
from bandhpc.solvers.distributed import petsc_is_installed

ESS = 1000
LONG_ESS = 6000  # takes several rounds, since a quick run that is stopped in its first has nothing to save
TOLERANCE = 5 / ESS**0.5  # five Monte Carlo errors, in posterior sds
EVIDENCE_TOLERANCE = 0.25


class Fault(Exception):
    """The installation gave a wrong answer."""


class NotApplicable(Exception):
    """A check of something that this installation, or this job, does not have."""


@dataclass(frozen=True)
class Job:
    comm: Communicator | None
    team: Team
    folder: Path

    def calibrate(self, predictor: Any, output: Path | None = None, ess: int = ESS) -> bh.Result:
        model, data = bh.Model(predictor, line.PRIOR), bh.Data(line.Y, sd=line.SD)
        return bh.calibrate(model, data, comm=self.comm, seed=1, ess=ess, output=output)

    def require(self, holds: object, fault: str) -> None:
        if not all(self.team.allgather(bool(holds))):
            raise Fault(fault)

    def require_close(self, what: str, found: ArrayLike, exact: ArrayLike, tolerance: ArrayLike) -> None:
        close = np.abs(np.asarray(found) - np.asarray(exact)) <= np.asarray(tolerance)
        self.require(close.all(), f"{what} is {found!s}, but it should be {exact!s}.")


def _ranks(job: Job) -> str:
    if job.comm is None:
        raise NotApplicable("there is no MPI library, so bandhpc runs as one process")
    size = job.team.size
    ranks, hosts = zip(*job.team.allgather((job.team.rank, socket.gethostname())), strict=True)
    job.require(ranks == tuple(range(size)), f"expected answers from {size} ranks in order, but got {ranks}.")
    job.require(
        job.folder.is_dir(), f"not all ranks see {job.folder.parent}. Name a shared folder with --folder."
    )
    if size == 1:
        return "one alone. To test more: mpiexec -n 2 bandhpc selftest"
    return f"{size} in one world, on {len(set(hosts))} host{'s' * (len(set(hosts)) > 1)}"


def _packages(job: Job) -> str:
    for name in bh.__all__:
        getattr(bh, name)
    versions = {each.name: each.version for each in dependencies() if each.extra is None}
    job.team.require_same({"bandhpc": bh.__version__, "Python": platform.python_version(), **versions})
    return "they load, and every rank has the same versions"


def _calibration(job: Job) -> str:
    return _compare_with_exact(job, job.calibrate(line.predict))


def _emulator(job: Job) -> str:
    design = bh.design(line.PRIOR, 24, seed=1)
    runs = bh.simulate(line.predict, design, comm=job.comm, output=job.folder / "runs.h5")
    emulator = bh.emulate(runs, comm=job.comm)
    found, exact = emulator.predict(line.POSTERIOR_MEAN[None]).mean[0], line.predict(line.POSTERIOR_MEAN)
    job.require_close("the prediction", found, exact, line.SD / 20)
    return _compare_with_exact(job, job.calibrate(emulator))


def _output(job: Job) -> str:
    output, calls, stop_at = job.folder / "line.nc", 0, 0

    def counted(theta: Floats) -> Floats:
        nonlocal calls
        calls += 1
        if calls == stop_at:
            bh.request_stop()
        return line.predict(theta)

    unbroken = job.calibrate(counted, ess=LONG_ESS)
    whole = sum(job.team.allgather(calls))
    calls, stop_at = 0, (3 * calls // 4 if job.team.rank == 0 else 0)
    with suppress(bh.Stopped):
        job.calibrate(counted, output, LONG_ESS)
        raise Fault("a run that was asked to stop went on to its end.")
    calls = stop_at = 0
    resumed = job.calibrate(counted, output, LONG_ESS)
    job.require(sum(job.team.allgather(calls)) < whole, "a stopped run began again from the start.")
    job.require(np.array_equal(resumed.theta, unbroken.theta), "a resumed run differs from an unbroken one.")
    stored = bh.load(output)
    intact = isinstance(stored, bh.Result) and np.array_equal(stored.theta, unbroken.theta)
    job.require(intact, "the draws in the file differ from those of the run.")
    return "a stopped run resumes to the same bits, and its file holds them"


def _petsc(job: Job) -> str:
    if not all(job.team.allgather(petsc_is_installed())):
        raise NotApplicable("petsc4py is not installed. Only very large covariances need it")
    if job.team.size == 1:
        raise NotApplicable("sharing a matrix takes 2 ranks or more")
    size, correlation, ranks = 301, 0.5, min(job.team.size, 4)

    def chain(theta: Floats) -> bh.Gaussian:
        # With the data's variance, the covariance is that of an autoregressive series.
        return bh.Gaussian(
            np.zeros(size), cov=lambda i, j: theta[0] ** np.abs(i[:, None] - j) - 0.25 * (i[:, None] == j)
        )

    y = np.cos(np.arange(size))
    steps, variance = y[1:] - correlation * y[:-1], 1 - correlation**2
    exact = (
        -(y[0] ** 2 + steps @ steps / variance + (size - 1) * np.log(variance) + size * np.log(2 * np.pi)) / 2
    )
    posterior = bh.Posterior(
        bh.Model(chain, line.PRIOR), bh.Data(y, sd=0.5), comm=job.comm, matrix_ranks=ranks
    )
    job.require_close("the log likelihood", posterior.log_likelihood([[correlation, 0.0]])[0], exact, 1e-8)
    return f"a covariance shared by {ranks} ranks gives the exact likelihood"


def _compare_with_exact(job: Job, result: bh.Result) -> str:
    job.team.require_same({"the draws": digest(result.theta)})
    tolerance = TOLERANCE * line.POSTERIOR_SD
    job.require_close("the posterior's mean", result.theta.mean(axis=0), line.POSTERIOR_MEAN, tolerance)
    job.require_close("the posterior's sd", result.theta.std(axis=0), line.POSTERIOR_SD, tolerance)
    job.require_close("ln Z", result.log_evidence, line.LOG_EVIDENCE, EVIDENCE_TOLERANCE)
    job.require(result.converged, f"the run did not converge. {' '.join(result.warnings)}")
    return (
        f"the posterior is right, and ln Z is {result.log_evidence:.2f} for an exact {line.LOG_EVIDENCE:.2f}"
    )


CHECKS: dict[str, Callable[[Job], str]] = {
    "ranks": _ranks,
    "packages": _packages,
    "calibration": _calibration,
    "emulator": _emulator,
    "output": _output,
    "PETSc": _petsc,
}
