"""The simulator as a stand-alone program, the way most physics codes come.

    python program.py INPUT

INPUT has a line "name = value" for each parameter. The program writes the table cross_sections.txt.
"""

import sys
import tomllib
from pathlib import Path

import numpy as np

from bandhpc.examples.scattering.problem import ANGLES, PRIOR, simulate

if __name__ == "__main__":
    values = tomllib.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    outputs = simulate(np.array([values[name] for name in PRIOR]), ANGLES)
    np.savetxt("cross_sections.txt", np.column_stack([ANGLES, outputs]), header="angle log_cross_section")
