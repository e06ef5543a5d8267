"""Whether a run could use the output that is already there."""

from pathlib import Path

from bandhpc.calibration.average import Average
from bandhpc.calibration.result_file import load
from bandhpc.calibration.resume import another_problem
from bandhpc.core.data import Data
from bandhpc.storage.workspace import Workspace


def check_output(output: Path, data: Data | None) -> None:
    """What can be told without a fit or a call: that the output is not of other data."""
    # A save that a kill has left behind is the run's to judge, which may fall back on the one before.
    if data and output.is_file() and not Workspace(output).folder.exists():
        stored = load(output)
        results = stored.models.values() if isinstance(stored, Average) else [stored]
        if any(each.fingerprint["data"] not in (None, data.fingerprint()) for each in results):
            raise another_problem(output, "the data")
