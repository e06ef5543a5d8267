"""CPU seconds to read a table of runs in each format, and a covariance in HEPData's."""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np
import yaml
from scipy.io import savemat

from bandhpc.storage.tables import hepdata, hepdata_matrices, jetscape, read_table

Case = tuple[str, Callable[[], object]]


def run_tables(folder: Path, runs: int, observables: int) -> Iterator[Case]:
    values = np.random.default_rng(0).standard_normal((runs, observables))
    names = [f"y{column}" for column in range(observables)]
    np.savetxt(text := folder / "runs.txt", values, fmt="%.8e", delimiter=",")
    rows = text.read_text()
    labelled = "".join(f"run{number},{row}\n" for number, row in enumerate(rows.splitlines()))
    clean = f"run,{','.join(names)}\n{labelled}"
    forms = {
        "commas": clean,
        "spaces, Fortran's exponents": clean.replace(",", " ").replace("e", "D"),
        "semicolons, decimal commas": clean.replace(",", ";").replace(".", ","),
        "commas, an empty cell a row": clean.replace("\n", ",\n").replace(",\n", ",last\n", 1),
    }
    for name, content in forms.items():
        text.write_text(content)
        yield name, partial(read_table, text, allow_missing=True)
    np.savetxt(text, values.T, fmt="%.8e", header="Data Data_a.dat\nDesign Design.dat")
    yield "JETSCAPE", partial(jetscape.read_predictions, [text], Path("Design.dat"))

    np.save(folder / "runs.npy", values)
    np.savez_compressed(folder / "runs.npz", outputs=values)
    savemat(folder / "runs.mat", {"outputs": values})
    with h5py.File(folder / "runs.h5", "w") as file:
        file["outputs"] = values
    for name in ("runs.npy", "runs.npz:outputs", "runs.mat:outputs", "runs.h5:outputs"):
        yield name, partial(read_table, folder / name)


def hepdata_covariances(folder: Path, bins: int) -> Iterator[Case]:
    (folder / "data.csv").write_text("x,y\n" + "".join(f"{x}.5,1\n" for x in range(bins)))
    groups = hepdata.read_groups(folder / "data.csv", None)
    pairs = [
        (first + 0.5, second + 0.5, 0.5 ** abs(first - second))
        for first in range(bins)
        for second in range(bins)
    ]
    *axes, entries = (
        {"header": {"name": "x"}, "values": [{"value": each} for each in column]}
        for column in zip(*pairs, strict=True)
    )
    document = {"independent_variables": axes, "dependent_variables": [entries]}
    (folder / "cov.csv").write_text("x,x,cov\n" + "".join("{},{},{}\n".format(*pair) for pair in pairs))
    (folder / "cov.json").write_text(json.dumps(document))
    (folder / "cov.yaml").write_text(yaml.dump(document, Dumper=yaml.CSafeDumper))
    for name in ("cov.csv", "cov.json", "cov.yaml"):
        yield f"HEPData's {name}", partial(hepdata_matrices.read_block, folder / name, groups)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option, default in (("runs", 5000), ("observables", 1000), ("bins", 200)):
        parser.add_argument(f"--{option}", type=int, default=default)
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        for cases in (
            run_tables(folder, options.runs, options.observables),
            hepdata_covariances(folder, options.bins),
        ):
            for form, read in cases:
                began = time.process_time()
                read()
                print(f"{form:32}{time.process_time() - began:6.2f}")


if __name__ == "__main__":
    main()
