"""Tables of runs that are hard to emulate, each split into runs to fit and runs to predict."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import io, stats
from sims_data import Sims

import bandhpc as bh
from bandhpc.core.arrays import Booleans, Floats
from bandhpc.storage.tables import read_table

FOUR_MODELS = ("grad", "chapman_enskog", "ptm", "ptb")
FAYANS_PRIOR = {f"p{number}": stats.beta(2, 2) for number in range(1, 14)}
FAYANS_WILD = (0, 127, 324, 433)  # among the runs to fit


@dataclass(frozen=True)
class HoldOut:
    name: str
    fitted: bh.Runs
    held: bh.Runs
    data: bh.Data
    wild: tuple[int, ...] = ()  # among the runs to fit, for a peer that cannot find them

    @classmethod
    def split(
        cls, name: str, runs: bh.Runs, held: Booleans, data: bh.Data, wild: tuple[int, ...] = ()
    ) -> HoldOut:
        parts = (
            bh.Runs(runs.theta[rows], runs.outputs[rows], sd=None if runs.sd is None else runs.sd[rows])
            for rows in (~held, held)
        )
        return cls(name, *parts, data, wild)

    def score(self, mean: Floats, sd: Floats) -> tuple[float, float]:
        """The RMSE in the data's sds, and the coverage of 95% intervals that include any Monte Carlo error."""
        errors, known = mean - self.held.outputs, ~np.isnan(self.held.outputs)
        spread = sd if self.held.sd is None else np.hypot(sd, self.held.sd)
        covered = np.abs(errors) < 1.96 * spread
        return float(np.sqrt(((errors / self.data.sd)[known] ** 2).mean())), float(covered[known].mean())


def fayans(*, junk: bool = False) -> HoldOut:
    """Split as its authors did. With `junk`, the failures in the runs to fit are not marked."""
    folder = Path(os.environ["BANDHPC_DATA"]) / "fayans"
    table = io.loadmat(folder / "starting_points_test_info.mat")
    failed = table["Errorhist"] @ np.loadtxt(folder / "errmap.txt", delimiter=",") > 0.5
    theta, held = table["X0mat"].T, np.zeros(len(failed), dtype=bool)
    held[np.argsort(np.abs(theta - 0.5).sum(axis=1))[:500]] = True
    outputs = np.where(failed & (held[:, None] | (not junk)), np.nan, table["Fhist"])
    data = bh.Data(np.zeros(outputs.shape[1]), sd=1.0)
    return HoldOut.split(
        "fayans" + " with junk" * junk, bh.Runs(theta, outputs), held, data, wild=FAYANS_WILD
    )


def particlization_runs(name: str) -> bh.Runs:
    folder = Path(os.environ["BANDHPC_DATA"]) / "sims-four-models"
    mean, sd = (
        read_table(folder / f"{name}_{kind}.csv", allow_missing=True).values for kind in ("mean", "sd")
    )
    return bh.Runs(read_table(folder / "design.csv").values, mean, sd=sd)


def particlization(name: str) -> HoldOut:
    """Every sixth run is held out. Failed and wild runs stay in."""
    runs = particlization_runs(name)
    return HoldOut.split(name, runs, np.arange(len(runs)) % 6 == 5, Sims.read().data, wild=(270, 367, 383))


class Collisions:
    """A stand-in for the heavy-ion simulator: 17 parameters, and 110 positive observables in 11 groups.

    The observables vary by tens of percent along 24 bent ridges of falling weight, and each run has a noise of
    2%. The data's errors are 4%.
    """

    PARAMETERS, GROUPS, BINS, RIDGES = 17, 11, 10, 24

    def __init__(self) -> None:
        rng, size = np.random.default_rng(0), self.GROUPS * self.BINS
        importance = 0.85 ** np.arange(self.PARAMETERS)
        self._directions = rng.standard_normal((2, self.PARAMETERS, self.RIDGES)) * importance[:, None]
        self._phases = rng.uniform(0, 2 * np.pi, self.RIDGES)
        shapes = np.polynomial.legendre.legvander(np.linspace(-1, 1, self.BINS), 3) * [1, 0.6, 0.3, 0.15]
        loadings = (rng.standard_normal((self.RIDGES, self.GROUPS, 4)) @ shapes.T).reshape(self.RIDGES, size)
        self._loadings = 0.2 * 0.78 ** np.arange(self.RIDGES)[:, None] * loadings
        self._levels = 10 ** rng.uniform(-2, 3, size)
        self.prior = {f"p{number}": stats.uniform() for number in range(self.PARAMETERS)}
        self.truth = rng.uniform(0.25, 0.75, self.PARAMETERS)
        exact = self(self.truth)
        groups = [f"group {each // self.BINS}" for each in range(size)]
        self.data = bh.Data(exact * (1 + 0.04 * rng.standard_normal(size)), sd=0.04 * exact, groups=groups)

    def __call__(self, theta: Floats) -> Floats:
        along, across = (2 * theta - 1) @ self._directions
        ridges = np.sin(along + self._phases) + 0.3 * np.tanh(along * across)
        return self._levels * np.exp(ridges @ self._loadings)

    def runs(self, count: int, seed: int) -> bh.Runs:
        rng = np.random.default_rng(seed)
        outputs = self(theta := rng.uniform(size=(count, self.PARAMETERS)))
        return bh.Runs(theta, outputs * (1 + 0.02 * rng.standard_normal(outputs.shape)))

    def hold_out(self, count: int) -> HoldOut:
        return HoldOut(f"{count} runs", self.runs(count, seed=1), self.runs(1000, seed=2), self.data)
