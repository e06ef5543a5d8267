"""Draws docs/discrepancy.png. Needs matplotlib."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import bandhpc as bh

L2_SLOPE = 3.565277

x, fine = np.linspace(0, 1, 15), np.linspace(0, 1, 101)
data = bh.Data(np.random.default_rng(0).normal(4 * x + x * np.sin(5 * x), 0.05), sd=0.05, x=x)
line = bh.Simulator(lambda theta, x: theta * x, takes_x=True, vectorized=True)
figure, (curves, slopes) = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
for label, colour in (("plain", "C1"), ("orthogonal", "C0")):
    discrepancy = bh.GPDiscrepancy(orthogonal=label == "orthogonal")
    model = bh.Model(line, {"slope": stats.uniform(-2, 10)}, discrepancy=discrepancy)
    result = bh.calibrate(model, data, seed=1, ess=4000)
    draws = result.draws["slope"].ravel()
    curves.fill_between(
        fine,
        *np.quantile(draws, [0.05, 0.95])[:, None] * fine,
        color=colour,
        alpha=0.35,
        label=f"θx, {label}, 90%",
    )
    curves.plot(fine, bh.predict(result, model, data, x=fine, draws=200).mean, color=colour, linewidth=1)
    heights, edges = np.histogram(draws, 40)
    slopes.stairs(heights / heights.max(), edges, color=colour, fill=True, alpha=0.6, label=label)
curves.plot(x, data.y, "k.", label="synthetic data")
curves.set(xlabel="x", ylabel="y", title="Bands: the model. Curves: with its discrepancy")
slopes.axvline(L2_SLOPE, color="k", linestyle=":", linewidth=1, label="L2 value")
slopes.set(xlabel="θ", ylabel="posterior, scaled to its peak")
for axes in (curves, slopes):
    axes.legend(frameon=False)
figure.savefig(Path(__file__).parents[1] / "docs" / "discrepancy.png", dpi=110)
