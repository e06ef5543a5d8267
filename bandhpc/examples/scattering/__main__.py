"""Calibrates the optical potential: mpiexec -n 2 python -m bandhpc.examples.scattering [--output FILE]"""

import argparse

import bandhpc as bh
from bandhpc.examples.scattering.problem import ANGLES, PRIOR, TRUTH, simulate, synthetic_data
from bandhpc.parallel.launch import world


def main() -> int:
    parser = argparse.ArgumentParser(description="Fit n + 40Ca elastic scattering to synthetic data.")
    parser.add_argument("--output", help="a netCDF file for the result (default: none)")
    arguments = parser.parse_args()

    comm = world()
    bh.configure_logging(ranks="0")
    y, sd = synthetic_data()
    model = bh.Model(bh.Simulator(simulate, takes_x=True), PRIOR, name="optical potential")
    result = bh.calibrate(model, bh.Data(y, sd=sd, x=ANGLES), comm=comm, seed=1, output=arguments.output)

    if comm is None or comm.Get_rank() == 0:
        print(result.summary())
        truth = ", ".join(f"{name} = {value}" for name, value in zip(PRIOR, TRUTH, strict=True))
        print(f"\nThe data are synthetic. They were made with {truth}.")
    return 0 if result.converged else 1


if __name__ == "__main__":
    raise SystemExit(main())
