"""A synthetic calibration of any size, to which nothing in bandhpc was tuned."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

import bandhpc as bh
from bandhpc.core.arrays import Floats

WAVES, NOISE = 8, 0.05


@dataclass(frozen=True)
class Problem:
    """A curve of waves, whose heights bend with the parameters. Both matter less and less down their lists."""

    runs: int = 100
    observables: int = 30
    parameters: int = 3
    models: int = 2
    draws: int = 1000

    @cached_property
    def x(self) -> Floats:
        return np.linspace(0, 1, self.observables)

    @cached_property
    def prior(self) -> dict[str, Any]:
        return {f"p{number}": stats.uniform(-1, 2) for number in range(self.parameters)}

    @cached_property
    def _shapes(self) -> tuple[Floats, Floats]:
        importance = 0.8 ** np.arange(self.parameters)[:, None]
        directions = 0.6 * importance * np.random.default_rng(0).standard_normal((self.parameters, WAVES))
        orders = np.arange(WAVES)[:, None]
        return directions, 0.7**orders * np.cos(np.pi * orders * self.x)

    def outputs(self, theta: Floats, variant: int = 0) -> Floats:
        """(..., p) -> (..., n). The first variant is true, and each other is off by a ripple of its own."""
        directions, waves = self._shapes
        ripple = NOISE / 4 * np.sin(2.4 * variant * (1 + self.x))
        return np.sin(theta @ directions + np.arange(WAVES)) @ waves + ripple

    @cached_property
    def data(self) -> bh.Data:
        truth = np.random.default_rng(1).uniform(-0.6, 0.6, self.parameters)
        noise = NOISE * np.random.default_rng(2).standard_normal(self.observables)
        return bh.Data(self.outputs(truth) + noise, sd=NOISE, x=self.x)

    @cached_property
    def table(self) -> bh.Runs:
        theta = np.asarray(bh.design(self.prior, self.runs))
        return bh.Runs(theta, self.outputs(theta))

    def simulator(self, variant: int = 0) -> bh.Simulator:
        return bh.Simulator(lambda theta: self.outputs(theta, variant), vectorized=True)

    def model(self, variant: int = 0, **options: Any) -> bh.Model:
        return bh.Model(self.simulator(variant), self.prior, name=f"m{variant}", **options)

    def variants(self) -> list[bh.Model]:
        return [self.model(variant) for variant in range(self.models)]

    def write_study(self, folder: Path, sources: list[str], tables: str = "") -> Path:
        """With a model for each of `sources`, which may name model.py:f0, f1, ..., design.csv and outputs.csv."""
        observables = [f"y{number}" for number in range(self.observables)]
        rows = (
            f"{name},{x},{y},{NOISE}" for name, x, y in zip(observables, self.x, self.data.y, strict=True)
        )
        (folder / "data.csv").write_text("\n".join(["name,x,mean,sd", *rows]))
        (folder / "prior.csv").write_text("name,min,max\n" + "".join(f"{name},-1,1\n" for name in self.prior))
        np.savetxt(folder / "design.csv", self.table.theta, delimiter=",", header=",".join(self.prior))
        np.savetxt(folder / "outputs.csv", self.table.outputs, delimiter=",", header=",".join(observables))
        functions = (
            f"def f{each}(theta):\n    return problem.outputs(theta, {each})\n" for each in range(self.models)
        )
        (folder / "model.py").write_text(
            f"from sizes_problem import Problem\nproblem = {self!r}\n{''.join(functions)}"
        )
        models = (
            f'[[model]]\nname = "m{each}"\nprior = "prior.csv"\n{keys}\n' for each, keys in enumerate(sources)
        )
        study = folder / "study.toml"
        study.write_text(
            f'seed = 1\ness = {self.draws}\n[data]\nfile = "data.csv"\n{"".join(models)}{tables}\n'
        )
        return study
