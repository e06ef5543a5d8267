"""A fitted emulator: a Gaussian process for each principal component of a simulator's outputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from bandhpc.core.arrays import Floats, as_points, evenly_spaced
from bandhpc.core.covariance import LowRank
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.names import Names
from bandhpc.core.paths import PathLike
from bandhpc.emulation.bank import Bank, Conditioned
from bandhpc.emulation.box import Box
from bandhpc.emulation.latent import Latent
from bandhpc.emulation.process import Training
from bandhpc.emulation.sketch import SKETCH_RUNS
from bandhpc.emulation.transforms import Transforms
from bandhpc.emulation.validation import Validation
from bandhpc.parallel.team import Team, open_team
from bandhpc.storage import netcdf
from bandhpc.storage.records import flatten, restore


@dataclass(frozen=True)
class Fit:
    """All that defines an emulator, and all that its file holds."""

    parameters: Names | None
    observables: Names | None
    transforms: (
        Names  # of each observable; `offset`, `basis`, `dropped` and `loose` are of the transformed ones
    )
    groups: Names  # of each observable
    box: Box
    points: Floats  # (m, p)
    failed: Floats  # likewise, of the runs that gave no output
    wild_rows: tuple[int, ...]  # the runs that are far from what the others predict, fitted or not
    wild_theta: Floats  # (w, p)
    wild_misses: Floats  # (w, n), by how much, in the outputs' own units
    scores: Floats  # (m, k)
    noise: Floats  # (m, k)
    hyperparameters: Floats  # (k, p + 2)
    weights: Floats  # (k, m) where the processes are sketched, and else (k, 0)
    powers: Floats  # (k,), of the sketches
    sketch_runs: int  # the first so many give a sketch's variances
    inflation: Floats  # (k,)
    root: Floats  # (k, k), a factor of the correlations of the components' errors, or (0, 0) for none
    offset: Floats  # (n,)
    basis: Floats  # (n, k)
    dropped: Floats  # (n, r), a factor of the covariance of the other components
    loose: Floats  # (n,), the variances that this factor leaves out
    validation: Validation
    warnings: tuple[str, ...]
    fingerprint: str


class Emulator:
    """Made by `emulate` or `Emulator.load`.

    It predicts offset + B mu(theta), with Sigma(theta) = B diag(v(theta)) B' + R. Several groups' components
    have correlated errors. With transforms that is the law of the transformed outputs, and the prediction has
    the mean and the covariance that follow for the outputs themselves.
    """

    def __init__(self, fit: Fit, team: Team) -> None:
        self.fit = fit
        self.parameters, self.observables = fit.parameters, fit.observables
        self.components = len(fit.inflation)
        self.validation, self.warnings = fit.validation, list(fit.warnings)
        self.transforms, self.root = Transforms.named(fit.transforms), fit.root if fit.root.size else None

        def condition(component: int) -> Conditioned:
            training = Training(fit.points, fit.scores[:, component], fit.noise[:, component])
            hyperparameters, weights = fit.hyperparameters[component], fit.weights[component]
            if weights.size:
                return Conditioned.sketched(
                    training, hyperparameters, weights, fit.powers[component], fit.sketch_runs
                )
            return Conditioned.on(training, hyperparameters)

        self.bank = Bank(fit.points, team.map(condition, range(self.components)))

    def __repr__(self) -> str:
        return (
            f"<Emulator of {len(self.fit.points)} runs with {self.components} components: {self.validation}>"
        )

    def predict(self, theta: ArrayLike, *, x: Floats | None = None) -> Gaussian:
        """theta (B, p) -> a Gaussian with `.mean` (B, n), `.sd` (B, n) and `.cov` (B, n, n). `x` has no effect."""
        fit = self.fit
        means, variances = self.predict_scores(as_points(theta, fit.points.shape[1]))
        means = fit.offset + means @ fit.basis.T
        if self.transforms.linear and self.root is None:
            return Gaussian.structured(means, LowRank(fit.basis, variances, fit.dropped))
        sds = np.sqrt(variances)
        return Latent(means, fit.basis, sds, self.root, fit.dropped, fit.loose, self.transforms).gaussian()

    def predict_scores(self, theta: Floats) -> tuple[Floats, Floats]:
        """mu and v, each (..., B, k)."""
        means, variances = self.bank.predict(self.fit.box.points(theta))
        return means, variances * self.fit.inflation

    def share_outside(self, theta: Floats) -> Floats:
        """For each parameter, the share of these points that lies beyond the design."""
        # m points leave gaps of about 1/m at the ends of the range that they were drawn from.
        edge = 0.5 + min(3 / len(self.fit.points), 0.1)
        shares: Floats = (np.abs(self.fit.box.points(theta)) > edge).mean(axis=0)
        return shares

    def share_remote(self, theta: Floats) -> float:
        """The share of these points that is farther from every run than any run is from its neighbour.

        A design need not fill its box: one that is a ball leaves nearly all of it empty.
        """
        nearest = cdist(self.fit.box.points(theta), self.fit.points).min(axis=1)
        return float((nearest > self.gaps().max()).mean())

    def gaps(self) -> Floats:
        """The distances, in the unit box, from up to 500 of the runs to their nearest neighbours."""
        runs = np.unique(self.fit.points, axis=0)
        return np.partition(cdist(evenly_spaced(runs, 500), runs), 1, axis=1)[:, 1]

    def save(self, path: PathLike) -> None:
        """Write an HDF5 file. Under MPI, call this on one rank."""
        values, arrays = flatten(self.fit)
        netcdf.write(Path(path), "emulator", values, {"fit": netcdf.Group(arrays)})

    @classmethod
    def load(cls, path: PathLike) -> Emulator:
        return cls.of(read_fit(Path(path)))

    @classmethod
    def of(cls, fit: Fit) -> Emulator:
        """Made by this process alone."""
        with open_team(None) as team:
            return cls(fit, team)


def read_fit(path: Path) -> Fit:
    values, groups = netcdf.read(path, "emulator")
    return restore(Fit, completed(values | groups["fit"]))


def completed(stored: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """A flattened `Fit`, with neutral values for the fields that an earlier release did not write."""
    size, count = stored[f"{prefix}basis"].shape
    neutral = {
        "transforms": ("none",) * size,
        "groups": ("",) * size,
        "failed": stored[f"{prefix}points"][:0],
        "wild_rows": (),
        "wild_theta": stored[f"{prefix}points"][:0],
        "wild_misses": np.zeros((0, size)),
        "weights": np.zeros((count, 0)),
        "powers": np.ones(count),
        "sketch_runs": SKETCH_RUNS,
        "root": np.zeros((0, 0)),
        "loose": np.zeros(size),
        "validation.explained_by_observable": np.full(size, np.nan),
        "validation.coverage_by_observable": np.full(size, np.nan),
        "validation.failing": np.zeros(size, dtype=bool),
    }
    return {prefix + name: value for name, value in neutral.items()} | dict(stored)
