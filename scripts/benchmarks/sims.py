"""The emulator of the JETSCAPE tables beside surmise's, and closure tests. Takes about 7 minutes.

python scripts/benchmarks/sims.py [emulator] [closure]
"""

import numpy as np
from choices import chosen
from peers import surmise_emulator
from sims_data import Sims
from timing import timed

import bandhpc as bh
from bandhpc.core.arrays import Floats


def emulators(sims: Sims) -> None:
    held = np.arange(len(sims.theta)) % 6 == 5
    theta, outputs = sims.theta[~held], sims.outputs[~held]

    def report(name: str, seconds: float, mean: Floats, sd: Floats) -> None:
        errors = mean - sims.outputs[held]
        rmse, coverage = np.sqrt(((errors / sims.data.sd) ** 2).mean()), (np.abs(errors) < 1.96 * sd).mean()
        print(f"{name:32} RMSE {rmse:.4f} sd, 95% intervals cover {coverage:.1%}, fit in {seconds:.2f} CPU s")

    times = []
    for name, data in (("bandhpc, given the data", sims.data), ("bandhpc, without them", None)):
        emulator, seconds = timed(lambda data=data: bh.emulate(bh.Runs(theta, outputs), data=data))
        prediction = emulator.predict(sims.theta[held])
        report(name, seconds, prediction.mean, prediction.sd)
        times.append(seconds)
    for method, components in (("PCGP", None), ("PCGP", 12), ("PCGPwM", 12)):
        peer, seconds = timed(lambda m=method, k=components: surmise_emulator(theta, outputs, m, k))
        found = peer.predict(theta=sims.theta[held])
        report(
            f"surmise {method}, {components or 'default'} PCs",
            seconds,
            found.mean().T,
            np.sqrt(found.var().T),
        )
        print(f"{'':32} {seconds / max(times):.1f}x bandhpc's time")


def main() -> None:
    parts, sims = chosen(__doc__, ["emulator", "closure"]), Sims.read()
    if "closure" in parts:
        found, seconds = timed(
            lambda: bh.closure(bh.Runs(sims.theta, sims.outputs), sims.prior, sims.data, tests=50)
        )
        print(found.summary(), f"{seconds:.0f} CPU s", sep="\n")
    if "emulator" in parts:
        emulators(sims)


if __name__ == "__main__":
    main()
