"""A prior from a table of ranges."""

from pathlib import Path

from scipy import stats

from bandhpc.cli.files.quantities import Quantities
from bandhpc.cli.keys.section import located
from bandhpc.core.errors import InputError
from bandhpc.core.prior import Prior


def read_prior_table(path: Path) -> Prior:
    """Uniform priors between `min` and `max`, in the table's order."""
    table = Quantities(path, ("min", "max"))
    if table.names is None:
        raise InputError(f"{path}: expected the parameters' names in the first column, but found none.")
    table.require("max", table["max"] > table["min"], "above the min")
    ranges = zip(table.names, table["min"].tolist(), table["max"].tolist(), strict=True)
    with located(path):
        return Prior({name: stats.uniform(low, high - low) for name, low, high in ranges})
