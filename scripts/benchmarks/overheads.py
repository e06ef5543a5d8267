"""What bandhpc adds to the bare work: in a likelihood, at its start, and on two ranks. Run nothing else meanwhile.

python scripts/benchmarks/overheads.py [likelihood] [start] [ranks | PHASE ...] [--repeats 3]

Each time is the best of the repeats.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from launching import launch, serve
from overheads_phases import PHASES, as_rank
from real_problems import TABLES, emulated
from timing import timed

import bandhpc as bh
from bandhpc.core.arrays import Floats
from bandhpc.emulation.bank import MOST_POINTS_AT_ONCE, PANEL_ROWS, cache_sized_blocks
from bandhpc.models.emulated import EmulatedLikelihood

TURNS, CALLS_A_TURN = 5, 20
TOY_SCRIPT = """\
import numpy as np
from scipy import stats

import bandhpc as bh

x, prior = np.arange(4), {"amplitude": stats.uniform(0, 10), "lifetime": stats.lognorm(1.0)}
model = bh.Model(lambda theta: theta[0] * np.exp(-x / theta[1]), prior)
result = bh.calibrate(model, bh.Data([5.1, 2.9, 1.9, 1.1], sd=0.1), seed=1)
print(result.summary())
assert result.converged
"""


def bare_calls(components: int, runs: int, parameters: int, points: int) -> Callable[[], None]:
    """The products and exponentials of the processes' means and variances, into arrays that are ready."""
    rng = np.random.default_rng(0)
    design, weights = -rng.random((components, runs, parameters + 2)), rng.random((components, 1, runs))
    left, means = rng.random((components, parameters + 2, points)), np.empty((components, 1, points))
    bands = [slice(start, min(start + PANEL_ROWS, runs)) for start in range(0, runs, PANEL_ROWS)]
    panels = [rng.random((components, band.stop - band.start, band.stop)) for band in bands]
    groups = [group for group, _ in cache_sized_blocks((components, 1), 8 * runs * points)]
    scratch = np.empty((2, len(design[groups[0]]), runs, points))

    def work() -> None:
        for group in groups:
            correlations, white = scratch[:, : len(design[group])]
            np.exp(np.matmul(design[group], left[group], out=correlations), out=correlations)
            np.matmul(weights[group], correlations, out=means[group])
            for band, panel in zip(bands, panels, strict=True):
                np.matmul(panel[group], correlations[:, : band.stop], out=white[:, band])

    return work


def likelihood(problem: str, repeats: int) -> None:
    """At the number of points in which a default run evaluates the most."""
    (model, data), counts, evaluate = emulated(problem), Counter[int](), EmulatedLikelihood.__call__

    def counting(self: EmulatedLikelihood, theta: Floats) -> Floats:
        counts[theta.shape[-2]] += theta[..., 0].size  # several tiles may come as one stack
        return evaluate(self, theta)

    with mock.patch.object(EmulatedLikelihood, "__call__", counting):
        result, whole = timed(lambda: bh.calibrate(model, data, seed=1))
    posterior, points = bh.Posterior(model, data), min(counts.most_common(1)[0][0], MOST_POINTS_AT_ONCE)
    posterior.log_likelihood(theta := result.theta[:points])
    shape = model.predictor.components, *model.predictor.fit.points.shape, points
    works = partial(posterior.likelihood, theta), bare_calls(*shape)
    turns = [
        [timed(lambda work=work: [work() for _ in range(CALLS_A_TURN)])[1] for work in works]
        for _ in range(TURNS * repeats)
    ]
    ours, bare = 1e6 * np.min(turns, axis=0) / CALLS_A_TURN
    print(
        f"{problem}, {shape[0]} components of {shape[1]} runs, {points} points a call: {ours:.0f} µs, against "
        f"{bare:.0f} µs of BLAS and exp: {ours / bare:.2f}x. At that rate the run's {counts.total()} evaluations are "
        f"{counts.total() * ours / points / 1e6 / whole:.0%} of its {whole:.1f} CPU s",
        flush=True,
    )


def start(repeats: int) -> None:
    """The toy is the study of `bandhpc init`, less its checks."""

    def wall_seconds(*arguments: Any) -> float:
        began = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        return time.perf_counter() - began

    def study() -> float:
        with tempfile.TemporaryDirectory() as folder:
            wall_seconds("-m", "bandhpc", "init", folder)
            file = Path(folder) / "study.toml"
            file.write_text(file.read_text().partition("[checks]")[0])
            return wall_seconds("-m", "bandhpc", "run", file)

    for name, work in (
        ("bandhpc --help", partial(wall_seconds, "-m", "bandhpc", "--help")),
        ("importing NumPy and scipy.stats alone", partial(wall_seconds, "-c", "import scipy.stats")),
        ("a toy from Python", partial(wall_seconds, "-c", TOY_SCRIPT)),
        ("a toy from a study file", study),
    ):
        print(f"{name}: {min(work() for _ in range(repeats)):.2f} s", flush=True)


def ranks(phase: str, repeats: int) -> None:
    """Two ranks that each do all of the work alone show what the machine allows, since its cores share memory."""
    jobs = (phase, 1), (phase, 2), (f"{phase} twice", 2)
    turns = np.array([[launch(*job) for job in jobs] for _ in range(repeats)])
    (one, two, twice), megabytes = turns[..., 0].min(axis=0), turns[..., 1].max()
    print(
        f"{phase}: {one:.2f} s on 1 rank, {two:.2f} s on 2: {one / two:.2f}x, where two separate jobs give "
        f"{2 * one / twice:.2f}x; {megabytes:.0f} MB a rank",
        flush=True,
    )


def main() -> None:
    separately = {f"{phase} twice": partial(as_rank, phase, together=False) for phase in PHASES}
    serve({phase: partial(as_rank, phase) for phase in PHASES} | separately)
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = "likelihood", "start", "ranks"
    parser.add_argument("names", nargs="*", help=f"of {', '.join([*parts, *PHASES])}")
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    if unknown := (names := set(given.names or parts)) - {*parts, *PHASES}:
        parser.error(f"unknown names: {', '.join(unknown)}")
    for problem in TABLES if "likelihood" in names else ():
        likelihood(problem, given.repeats)
    if "start" in names:
        start(given.repeats)
    for phase in PHASES:
        if names & {"ranks", phase}:
            ranks(phase, given.repeats)


if __name__ == "__main__":
    main()
