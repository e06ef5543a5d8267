"""Averaging and mixing, beside separate runs and beside peers. Run nothing else meanwhile.

python scripts/benchmarks/averaging.py [jetscape] [variants] [mixture] [peaks] [polynomials]
"""

import os
from pathlib import Path

import averaging_peers as peers
import numpy as np
from averaging_problems import Peaks, Polynomials, two_lines
from choices import chosen
from scipy import stats
from scipy.special import softmax
from sims_data import Sims
from timing import timed

import bandhpc as bh
from bandhpc.examples.masses import variants as drops
from bandhpc.examples.masses.problem import Nuclei
from bandhpc.storage.tables import read_table

COLLABORATION = {"grad": 1, "chapman_enskog": 0.0002, "ptm": None, "ptb": 0.38}  # with Au+Au data too
SEEDS = range(1, 6)


def jetscape() -> None:
    sims, folder = Sims.read(), Path(os.environ["BANDHPC_DATA"]) / "sims-four-models"

    def emulated(name: str) -> bh.Model:
        mean, sd = (
            read_table(folder / f"{name}_{kind}.csv", allow_missing=True).values for kind in ("mean", "sd")
        )
        runs = bh.Runs(read_table(folder / "design.csv").values, mean, sd=sd)
        return bh.Model(bh.emulate(runs, data=sims.data), sims.prior, name=name)

    models, fitting = timed(lambda: [emulated(name) for name in COLLABORATION])
    result, together = timed(lambda: bh.calibrate(models, sims.data, seed=1))
    separate, apart = timed(lambda: [bh.calibrate(model, sims.data, seed=1) for model in models])
    print(*result.summary().split("\n\n")[:2], sep="\n\n")
    for own, (name, odds) in zip(separate, COLLABORATION.items(), strict=True):
        found = result.model_probabilities[name] / result.model_probabilities["grad"]
        print(f"{name}: odds {found:.2g} (JETSCAPE: {odds}); alone, ln Z = {own.log_evidence:.2f}")
    print(
        f"CPU s: {fitting:.1f} to emulate, then {together:.1f} together, {apart:.1f} apart: {together / apart:.2f}x"
    )


def variants() -> None:
    nuclei = Nuclei.measured()
    data, models = nuclei.data(), [drops.variant(further, nuclei.x) for further in drops.choices()]
    exact = np.array([drops.exact_log_evidence(further, data) for further in drops.choices()])

    def report(label: str, results: list[bh.Result], seconds: float) -> None:
        values, errors = np.array([(each.log_evidence, each.log_evidence_error) for each in results]).T
        misses = np.abs(softmax(values) / softmax(exact) - 1)[softmax(exact) > 1e-3]
        scores = (values - exact) / errors
        print(
            f"{label}: {seconds:.1f} CPU s; {len(misses)} probabilities over 1e-3 within {misses.max():.1%}; ln Z is "
            f"off by {np.sqrt((scores**2).mean()):.2f} of its error, at most {np.abs(scores).max():.1f}"
        )

    # The least `ess` on both sides, since only the probabilities are wanted.
    result, together = timed(lambda: bh.calibrate(models, data, seed=1, ess=1))
    report(repr(result), list(result.models.values()), together)
    separate, apart = timed(
        lambda: [bh.calibrate(each, data, seed=seed, ess=1) for seed, each in enumerate(models)]
    )
    report("separate runs", separate, apart)
    print(f"one run is {apart / together:.1f}x cheaper")


def mixture() -> None:
    models, data = two_lines()
    model = bh.mix(
        models, weights=bh.Weights("probit", {"b0": stats.norm(), "b1": stats.norm()}), of="densities"
    )
    results, seconds = timed(lambda: [bh.calibrate(model, data, seed=seed) for seed in SEEDS])
    rate = sum(each.diagnostics.least_ess for each in results) / seconds
    worst = max(abs(each.log_evidence + 10.0456) for each in results)
    print(f"bandhpc: {rate:.0f} ESS a CPU second; ln Z within {worst:.3f} of exact on {len(SEEDS)} seeds")
    for sampler in peers.TAWERET_SAMPLERS:
        (ess, evidence), seconds = timed(lambda sampler=sampler: peers.taweret(data, sampler))
        print(
            f"Taweret, {sampler}: {ess / seconds:.1f} a second, ln Z {evidence}; bandhpc is {rate * seconds / ess:.0f}x"
        )


def peaks() -> None:
    probabilities(Peaks.make())


def polynomials() -> None:
    probabilities(Polynomials.make())


def probabilities(problem: Peaks | Polynomials) -> None:
    """The CPU time to a standard error of 0.01 on every probability. Peers' times are scaled to that error."""
    exact = problem.exact_probabilities()
    results, seconds = timed(
        lambda: [bh.calibrate(problem.models(), problem.data, seed=seed) for seed in SEEDS]
    )
    misses = np.array([list(each.model_probabilities.values()) for each in results]) - exact
    error = max(
        np.sqrt((misses**2).mean(axis=0)).max(), *(max(r.model_probability_errors.values()) for r in results)
    )
    ours = seconds / len(SEEDS) * max(error / 0.01, 1) ** 2
    print(
        f"exact {exact.round(3)}\nbandhpc: {seconds / len(SEEDS):.2f} CPU s to {error:.4f}, so {ours:.2f} s"
    )
    for name, run in peers.probability_samplers(problem).items():
        (found, error), seconds = timed(run)
        needed = seconds * (error / 0.01) ** 2
        print(
            f"{name}: {found.round(3)} +- {error:.3f} in {seconds:.0f} s, so {needed:.1f} s: {needed / ours:.1f}x"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (jetscape, variants, mixture, peaks, polynomials)}
    for name in chosen(__doc__, parts):
        print(f"\n{name}", flush=True)
        parts[name]()
