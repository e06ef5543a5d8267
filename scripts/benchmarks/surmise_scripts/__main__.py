"""Three scripts in surmise's style, under surmise and under bandhpc.surmise with only the import changed.

    python scripts/benchmarks/surmise_scripts [complete] [missing] [noisy]

Times are CPU seconds of a whole script, less its imports. surmise's are scaled to bandhpc's ESS.
"""

import io
import sys
import time
from contextlib import redirect_stdout
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import peer
from threadpoolctl import threadpool_limits

import bandhpc.surmise
from bandhpc.core.arrays import Floats

SCRIPTS = ("complete", "missing", "noisy")
LEAST_ESS, MOST_R_HAT = 100, 1.05  # for surmise to count as converged


def run(name: str, package: str) -> tuple[dict[str, Any], float]:
    """The script's variables, and its time."""
    source = Path(__file__).with_name(f"{name}.py").read_text(encoding="utf-8")
    variables: dict[str, Any] = {}
    start = time.process_time()
    with redirect_stdout(io.StringIO()):
        exec(source.replace("from surmise import", f"from {package} import"), variables)
    return variables, time.process_time() - start


def agreement(ours: Floats, ess: float, theirs: peer.Sampled) -> str:
    if theirs.ess < LEAST_ESS or theirs.r_hat > MOST_R_HAT:
        return "not converged"
    draws = np.concatenate(theirs.chains)
    shift = (np.abs(draws.mean(axis=0) - ours.mean(axis=0)) / ours.std(axis=0)).max()
    ratios, error = draws.std(axis=0) / ours.std(axis=0), np.sqrt(1 / ess + 1 / theirs.ess)
    return f"means within {shift:.2f} sd (error {error:.2f}), sds {ratios.min():.2f} to {ratios.max():.2f} of ours"


def compare(name: str) -> None:
    script, seconds = run(name, bandhpc.surmise.__name__)
    result = script["cal"].result
    ess = peer.least_ess(np.stack(list(result.draws.values()), axis=2))
    print(f"{name}\n  bandhpc: ESS {ess:.0f} in {seconds:.1f} s; converged: {result.converged}", flush=True)

    start = time.process_time()
    with peer.watched() as found:
        script, _ = run(name, "surmise")
    fit, leads = found[0].start - start, []
    print(f"  surmise: {fit:.1f} s before its sampler")
    for sampler, sampled in chain([("PTLMC", found[0])], peer.other_samplers(script, result.theta)):
        if sampled is None:
            print(f"    {sampler}: unfinished after {peer.MOST_SECONDS} s", flush=True)
            continue
        needed = fit + sampled.seconds_to(ess)
        leads.append(needed / seconds)
        print(
            f"    {sampler}: ESS {sampled.ess:.0f} and R-hat {sampled.r_hat:.3f} in {sampled.seconds:.0f} s, so "
            f"{needed:.0f} s for ours ({leads[-1]:.1f}x); {agreement(result.theta, ess, sampled)}",
            flush=True,
        )
    print(f"  bandhpc is {min(leads):.1f}x sooner than surmise's best", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        for each in sys.argv[1:] or SCRIPTS:
            compare(each)
