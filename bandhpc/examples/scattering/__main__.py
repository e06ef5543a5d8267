"""Calibrates the optical potential: mpiexec -n 2 python -m bandhpc.examples.scattering [--help]"""

import argparse
import sys
from pathlib import Path

import bandhpc as bh
from bandhpc.examples.printing import print_once
from bandhpc.examples.scattering.problem import ANGLES, PRIOR, TRUTH, simulate, synthetic_data
from bandhpc.parallel.launch import world


def as_program() -> bh.Executable:
    return bh.Executable(
        [sys.executable, "program.py", "potential.toml"],
        template="potential.toml.template",
        output="cross_sections.txt",
        column="log_cross_section",
        time_limit=120,
        base=Path(__file__).parent,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description="Fit n + 40Ca elastic scattering to synthetic data.")
    parser.add_argument("--output", help="a netCDF file for the result (default: none)")
    parser.add_argument("--executable", action="store_true", help="run the simulator as an external program")
    arguments = parser.parse_args()

    comm = world()
    bh.configure_logging(ranks="0")
    y, sd = synthetic_data()
    result = bh.refine(
        as_program() if arguments.executable else bh.Simulator(simulate, takes_x=True),
        PRIOR,
        bh.Data(y, sd=sd, x=ANGLES),
        budget=200,
        comm=comm,
        seed=1,
        output=arguments.output,
        name="optical potential",
    )

    truth = ", ".join(f"{name} = {value}" for name, value in zip(PRIOR, TRUTH, strict=True))
    print_once(comm, result.summary(), f"\nThe data are synthetic. They were made with {truth}.")
    return 0 if result.converged else 1


if __name__ == "__main__":
    raise SystemExit(main())
