"""The measurements of a study, from its data table and covariance table."""

from pathlib import Path

import numpy as np

from bandhpc.cli.quantities import Quantities
from bandhpc.cli.section import located
from bandhpc.core.arrays import Floats
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, as_names, positions
from bandhpc.storage.tables import read_table

# Published errors are often rounded to two digits.
_SD_TOLERANCE = 0.05


def read_data(file: Path, covariance: Path | None = None) -> Data:
    table = Quantities(file, ("mean", "variance", "sd", "x"))
    mean = table["mean"]
    x = table.get("x")
    if "variance" in table and "sd" in table:
        raise InputError(f'{file}: expected either "variance" or "sd", but found both.')
    spread = "variance" if "variance" in table else "sd"
    sd = None
    if spread in table:
        table.require(spread, table[spread] > 0, "positive")
        sd = np.sqrt(table[spread]) if spread == "variance" else table[spread]

    if covariance is None:
        if sd is None:
            raise InputError(
                f'{file}: expected "variance" or "sd" beside "mean", or a covariance file in the study, '
                "but found neither."
            )
        with located(file):
            return Data(mean, sd=sd, x=x, names=table.names)

    matrix = _read_covariance(covariance, table.names, file)
    with located(covariance):
        data = Data(mean, cov=matrix, x=x, names=table.names)
    if sd is not None:
        agrees = np.isclose(sd, np.sqrt(np.diag(matrix)), rtol=_SD_TOLERANCE, atol=0)
        table.require(spread, agrees, f"left out or agree with the diagonal of {covariance}, the whole error")
    return data


def _read_covariance(path: Path, names: Names | None, data_file: Path) -> Floats:
    """The rows and columns of the named observables, in that order."""
    table = read_table(path, numeric=names or ())
    if len(table.lines) != len(table.columns):
        raise InputError(
            f"{path}: expected a square matrix, but found {len(table.lines)} rows "
            f"and {len(table.columns)} columns."
        )
    labels = table.labels
    if labels is None or labels == tuple(map(str, range(len(labels)))):  # pandas' index names nothing
        labels = table.columns
    labels = as_names(labels, len(labels), f"{path}, first column")
    wanted, wanted_by = (names, str(data_file)) if names else (table.columns, f"the header of {path}")
    columns = positions(wanted, table.columns, wanted_by=wanted_by, offered_by=f"the header of {path}")
    rows = positions(wanted, labels, wanted_by=wanted_by, offered_by=f"the first column of {path}")
    return table.values[np.ix_(rows, columns)]
