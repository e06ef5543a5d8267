"""The share of a long run that goes to saving it, at the default interval. Takes about two minutes.

The saves are timed from within, since two whole runs differ by more than they cost.
"""

import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sims_data import Sims

import bandhpc as bh
from bandhpc.calibration import solve
from bandhpc.calibration.checkpoints import Saver
from bandhpc.models.emulated import EmulatedLikelihood
from bandhpc.sampling.target import CountedLikelihood
from bandhpc.storage.status import Status

seconds: Counter[str] = Counter()


def clock(owner: type, name: str, account: str) -> None:
    method: Callable[..., Any] = getattr(owner, name)

    def timed(*arguments: Any, **options: Any) -> Any:
        began = time.perf_counter()
        try:
            return method(*arguments, **options)
        finally:
            seconds[account] += time.perf_counter() - began

    setattr(owner, name, timed)


if __name__ == "__main__":
    sims = Sims.read()
    model = sims.model()
    clock(Saver, "checkpoint", "checkpoints")
    clock(solve._Keeper, "finish", "final save")
    clock(Status, "write", "status")
    clock(CountedLikelihood, "_evaluate", "with the memo")
    clock(EmulatedLikelihood, "__call__", "without it")
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        bh.calibrate(model, sims.data, seed=1, ess=40_000, output=Path(folder) / "run.nc")
        whole = time.perf_counter() - began
    seconds["stored likelihoods, at most"] = seconds.pop("with the memo") - seconds.pop("without it")
    for account, spent in (*seconds.items(), ("all", seconds.total())):
        print(f"{account}: {spent:.2f} s, {spent / whole:.2%} of {whole:.0f} s")
