"""surmise's emulators on a hold-out."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from emulators_problems import HoldOut
from peers import surmise_emulator
from timing import timed

from bandhpc.core.arrays import Floats


@dataclass(frozen=True)
class Peer:
    method: str
    components: int
    cleaned: bool = False  # of the wild runs, as a favour
    imputation: float | None = None  # its epsilonImpute, whose default is too small for many gaps

    def __str__(self) -> str:
        return f"surmise {self.method}, {self.components} PCs" + ", wild runs removed" * self.cleaned

    def predict(self, problem: HoldOut, folder: Path | None) -> tuple[Floats, Floats, float]:
        """Means, sds and the fit's CPU seconds. They are kept in `folder`, and taken from there if they can be."""
        file = folder and folder / f"{problem.name}, {self}.npz"
        if file and file.exists():
            with np.load(file) as kept:
                return kept["mean"], kept["sd"], float(kept["seconds"])
        runs, options = problem.fitted, {"epsilonImpute": self.imputation} if self.imputation else {}
        rows = ~np.isin(np.arange(len(runs)), problem.wild if self.cleaned else ())
        if self.method == "PCSK":  # which takes no gaps
            rows &= ~np.isnan(runs.outputs).any(axis=1)
            options["simsd"] = (np.zeros_like(runs.outputs) if runs.sd is None else runs.sd)[rows].T
        import surmise.emulation  # noqa: F401 (so that its import is not timed)

        emulator, seconds = timed(
            lambda: surmise_emulator(
                runs.theta[rows], runs.outputs[rows], self.method, self.components, **options
            )
        )
        found = emulator.predict(theta=problem.held.theta, args={"return_covx": False})
        mean, sd = found.mean().T, np.sqrt(found.var().T)
        if file:
            np.savez(file, mean=mean, sd=sd, seconds=seconds)
        return mean, sd, seconds
