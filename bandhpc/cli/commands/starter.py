"""`bandhpc init`: a small study that runs as it is, to edit into one's own."""

from pathlib import Path

from bandhpc.core.errors import InputError
from bandhpc.storage.files import check_writable

FILES = {
    "study.toml": """\
# bandhpc check study.toml; mpiexec -n 4 bandhpc run study.toml; bandhpc report study.toml
seed = 1

[data]
file = "data.csv"
# errors.scale = { kind = "normalisation", fraction = 0.03 }

[[model]]
name = "decay"
prior.amplitude = { uniform = { min = 0, max = 10 } }
prior.lifetime = { lognormal = { median = 1, log_sd = 1 } }
simulator = "model.py:decay"
takes_x = true
# For a slow simulator, allow it so many calls:
# budget = 100
# For runs that are made already, put their tables in place of simulator and takes_x:
# design = "design.csv"
# outputs = "outputs.csv"

[checks]
map = true
# sensitivity = true

[[derived]]
name = "remaining share"
formula = "exp(-t / lifetime)"
over.t = { min = 0, max = 6 }
""",
    "data.csv": "# Made-up values\nx,mean,sd\n0,5.1,0.1\n1,2.9,0.1\n2,1.9,0.1\n3,1.1,0.1\n",
    "model.py": '''\
import numpy as np


def decay(theta, x):
    """theta holds the parameters in the order of the study's priors."""
    amplitude, lifetime = theta
    return amplitude * np.exp(-x / lifetime)
''',
}


def write_starter(folder: Path) -> Path:
    """Returns the study file."""
    for name in FILES:
        if (folder / name).exists():
            raise InputError(
                f"{folder / name} exists already. Name another folder, as in: bandhpc init my-study"
            )
        check_writable(folder / name)
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder / "study.toml"
