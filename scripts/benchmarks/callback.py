"""What a call of a host's simulator costs through the C interface. Needs cmake and mpicc.

    python scripts/benchmarks/callback.py

A C host calibrates a straight line, which takes nanoseconds to compute. The figure is all the time from the engine's
request for a batch to its having the outputs, checks included, over the number of calls.
"""

import ctypes
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

from launching import launch, serve

REPOSITORY = Path(__file__).resolve().parents[2]
HOST = """
#include <bandhpc.h>

static int line(const double *theta, double *outputs, MPI_Comm team, void *calls) {
    for (int x = 0; x < 3; x++) outputs[x] = theta[0] * x + theta[1];
    ++*(long *)calls;
    return 0;
}

long fit(int ranks, int vectorized) {
    long calls = 0;
    bandhpc_calibration *calibration;
    bandhpc_create(MPI_COMM_WORLD, &calibration);
    bandhpc_set_simulator(calibration, line, 2, 3, &calls);
    bandhpc_add_parameter(calibration, "slope", "uniform", "min max", 2, (double[]){0, 5});
    bandhpc_add_parameter(calibration, "offset", "normal", "mean sd", 2, (double[]){0, 2});
    bandhpc_set_data(calibration, 3, (double[]){1.1, 2.9, 5.2}, (double[]){0.2, 0.2, 0.2});
    bandhpc_set_integer(calibration, "seed", 1);
    if (ranks > 1) bandhpc_set_integer(calibration, "ranks", ranks);
    if (vectorized) bandhpc_set_integer(calibration, "vectorized", 1);
    const int status = bandhpc_calibrate(calibration);
    bandhpc_destroy(calibration);
    return status == BANDHPC_SUCCESS ? calls : 0;
}
"""


def measure(ranks: int, vectorized: bool, _folder: str) -> dict[str, float]:
    """The host is loaded into this process, so that the engine's side of each batch can be timed."""
    from bandhpc.capi.host_simulator import HostSimulator

    predict, seconds = HostSimulator.predict, []

    def timed(*arguments: Any, **options: Any) -> Any:
        start = time.perf_counter()
        prediction = predict(*arguments, **options)
        seconds.append(time.perf_counter() - start)
        return prediction

    HostSimulator.predict = timed
    fit = ctypes.CDLL(os.environ["CALLBACK_HOST"]).fit
    fit.restype = ctypes.c_long
    if not (calls := fit(ranks, vectorized)):
        raise SystemExit("The calibration did not succeed.")
    return {"microseconds": 1e6 * sum(seconds) / calls, "calls": calls, "batch": calls / len(seconds)}


def build_host(folder: Path) -> Path:
    source, host, library = folder / "host.c", folder / "host.so", folder / "build"
    source.write_text(HOST)
    only_c = ["-DBANDHPC_FORTRAN=OFF", "-DBANDHPC_EXAMPLES=OFF"]
    linking = [f"-I{REPOSITORY}/bandhpc/capi/src", f"-L{library}", f"-Wl,-rpath,{library}", "-lbandhpc"]
    for command in (
        ["cmake", "-S", REPOSITORY, "-B", library, f"-DPython_EXECUTABLE={sys.executable}", *only_c],
        ["cmake", "--build", library],
        ["mpicc", "-O2", "-shared", "-fPIC", source, "-o", host, *linking],
    ):
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return host


def main() -> None:
    jobs = {
        "one rank a call": (1, False),
        "a team of two": (2, False),
        "a team of two, vectorized": (2, True),
    }
    serve({job: partial(measure, *options) for job, options in jobs.items()})
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CALLBACK_HOST"] = str(build_host(Path(folder)))
        for job, (ranks, _) in jobs.items():
            best = min((launch(job, ranks) for _ in range(3)), key=lambda found: found["microseconds"])
            print(
                f"{job}: {best['microseconds']:.2f} microseconds a call "
                f"({best['calls']} calls, {best['batch']:.0f} a batch)"
            )


if __name__ == "__main__":
    main()
