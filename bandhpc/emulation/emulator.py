"""A fitted emulator: a Gaussian process for each principal component of a simulator's outputs."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.core.arrays import Floats, as_points
from bandhpc.core.covariance import LowRank
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.names import Names
from bandhpc.emulation.bank import Bank, Conditioned
from bandhpc.emulation.box import Box
from bandhpc.emulation.process import Training
from bandhpc.emulation.validation import Validation
from bandhpc.parallel.team import Team, open_team
from bandhpc.storage import netcdf
from bandhpc.storage.files import PathLike
from bandhpc.storage.records import flatten, restore


@dataclass(frozen=True)
class Fit:
    """All that defines an emulator, and all that its file holds."""

    parameters: Names | None
    observables: Names | None
    box: Box
    points: Floats  # (m, p)
    scores: Floats  # (m, k)
    noise: Floats  # (m, k)
    hyperparameters: Floats  # (k, p + 2)
    inflation: Floats  # (k,)
    offset: Floats  # (n,)
    basis: Floats  # (n, k)
    dropped: Floats  # (n, r), a factor of the covariance of the other components
    validation: Validation
    warnings: tuple[str, ...]
    fingerprint: str


class Emulator:
    """Made by `emulate` or `Emulator.load`.

    It predicts offset + B mu(theta), with Sigma(theta) = B diag(v(theta)) B' + R.
    """

    def __init__(self, fit: Fit, team: Team) -> None:
        self.fit = fit
        self.parameters, self.observables = fit.parameters, fit.observables
        self.components = len(fit.inflation)
        self.validation, self.warnings = fit.validation, list(fit.warnings)

        def condition(component: int) -> Conditioned:
            training = Training(fit.points, fit.scores[:, component], fit.noise[:, component])
            return Conditioned.on(training, fit.hyperparameters[component])

        self.bank = Bank(fit.points, team.map(condition, range(self.components)))

    def __repr__(self) -> str:
        return (
            f"<Emulator of {len(self.fit.points)} runs with {self.components} components: {self.validation}>"
        )

    def predict(self, theta: ArrayLike, *, x: Floats | None = None) -> Gaussian:
        """theta (B, p) -> a Gaussian with `.mean` (B, n), `.sd` (B, n) and `.cov` (B, n, n). `x` has no effect."""
        fit = self.fit
        means, variances = self.predict_scores(as_points(theta, fit.points.shape[1]))
        return Gaussian.structured(
            fit.offset + means @ fit.basis.T, LowRank(fit.basis, variances, fit.dropped)
        )

    def predict_scores(self, theta: Floats) -> tuple[Floats, Floats]:
        """mu and v, each (B, k)."""
        means, variances = self.bank.predict(self.fit.box.points(theta))
        return means, variances * self.fit.inflation

    def share_outside(self, theta: Floats) -> Floats:
        """For each parameter, the share of these points that lies beyond the design."""
        # m points leave gaps of about 1/m at the ends of the range that they were drawn from.
        edge = 0.5 + min(3 / len(self.fit.points), 0.1)
        shares: Floats = (np.abs(self.fit.box.points(theta)) > edge).mean(axis=0)
        return shares

    def save(self, path: PathLike) -> None:
        """Write an HDF5 file. Under MPI, call this on one rank."""
        values, arrays = flatten(self.fit)
        netcdf.write(Path(path), "emulator", values, {"fit": netcdf.Group(arrays)})

    @classmethod
    def load(cls, path: PathLike) -> "Emulator":
        return cls.of(read_fit(Path(path)))

    @classmethod
    def of(cls, fit: Fit) -> "Emulator":
        """Made by this process alone."""
        with open_team(None) as team:
            return cls(fit, team)


def read_fit(path: Path) -> Fit:
    values, groups = netcdf.read(path, "emulator")
    return restore(Fit, values | groups["fit"])
