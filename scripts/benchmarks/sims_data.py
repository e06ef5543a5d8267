"""The JETSCAPE Pb+Pb tables that the benchmarks use, from the folder `sims` under $BANDHPC_DATA."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

import bandhpc as bh
from bandhpc.core.arrays import Floats
from bandhpc.storage.tables import read_table


@dataclass(frozen=True)
class Sims:
    theta: Floats
    outputs: Floats
    data: bh.Data
    prior: dict[str, Any]
    observables: tuple[str, ...]

    @classmethod
    def read(cls) -> Sims:
        if "BANDHPC_DATA" not in os.environ:
            raise SystemExit("Set BANDHPC_DATA to the folder that holds sims/. See docs/performance.md.")
        folder = Path(os.environ["BANDHPC_DATA"]) / "sims"
        design, outputs, experiment, prior = (
            read_table(folder / f"PbPb2760_{name}")
            for name in ("design", "simulation", "experiment", "prior")
        )
        mean, variance = experiment.values
        ranges = zip(prior.columns, *prior.values, strict=True)
        uniforms = {name: stats.uniform(low, high - low) for name, low, high in ranges}
        data = bh.Data(mean, sd=np.sqrt(variance))
        return cls(design.values, outputs.values, data, uniforms, tuple(outputs.columns))

    def model(self) -> bh.Model:
        return bh.Model(bh.emulate(bh.Runs(self.theta, self.outputs), data=self.data), self.prior)
