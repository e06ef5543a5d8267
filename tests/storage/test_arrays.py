"""Arrays that NumPy, h5py, xarray and SciPy have saved read back as they were, or are refused."""

import time
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.io import savemat

from bandhpc.core.errors import InputError
from bandhpc.storage.tables import limits, read_names, read_table

VALUES = np.array([[1.5, -2], [3, 4], [5, 6.25]])
COLUMNS, LABELS = ("η/s", "v2[0 5]"), ("r1", "r2", "r3")
RECORDS = np.array([(label, *row) for label, row in zip(LABELS, VALUES, strict=True)], dtype="S4,>f8,f4")
RECORDS.dtype.names = ("run", *COLUMNS)


pytestmark = pytest.mark.filterwarnings("ignore:Stored array in format 3.0")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arrays")
    np.save(folder / "bare.npy", np.asfortranarray(VALUES))
    np.save(folder / "records.npy", RECORDS)
    np.save(folder / "pickled.npy", np.array([{"a": 1}]))
    np.savez(folder / "one.npz", VALUES)
    np.savez_compressed(
        folder / "many.npz",
        theta=VALUES,
        records=RECORDS,
        cube=np.ones((2, 2, 2)),
        waves=VALUES * 1j,
        gaps=np.array([[1, 2], [3, np.nan]]),
        names=COLUMNS,
        objects=np.array(COLUMNS, dtype=object).reshape(1, 2),
    )
    np.savez(folder / "two.npz", theta=VALUES, outputs=VALUES)
    np.savez(folder / "columns.npz", **dict(zip(COLUMNS, VALUES.T, strict=True)), names=LABELS, cov=np.eye(3))
    np.savez(folder / "ragged.npz", a=[1, 2], b=[1, 2, 3])
    savemat(folder / "runs.mat", {"theta": VALUES, "names": np.array(["a", "long"]), "cell": {"a": 1}})
    with h5py.File(folder / "runs.h5", "w") as file:
        file["one/bare"], file["records"] = VALUES.astype("f4"), RECORDS
        for name, attributes in {
            "columns": {"Columns": COLUMNS, "index": np.array(LABELS, dtype="S8")},
            "joined": {"names": np.bytes_(", ".join(COLUMNS).encode())},
            "miscounted": {"names": list("abcd")},
        }.items():
            file.create_dataset(name, data=VALUES).attrs.update(attributes)
        file.create_dataset("huge", (10**6, 10**6), "f8", chunks=(10, 10))
        file.create_dataset("wide", (10**6,), "S1000000", chunks=(1,))
        file.create_virtual_dataset("virtual", h5py.VirtualLayout((3, 2), "f8"))
    frame = xr.DataArray(pd.DataFrame(VALUES, index=list(LABELS), columns=list(COLUMNS)), name="theta")
    frame.to_netcdf(folder / "labelled.nc", engine="h5netcdf")
    packed = {"theta": {"dtype": "i2", "scale_factor": 0.25, "_FillValue": -99}}
    frame.where(frame != 4).to_netcdf(folder / "packed.nc", engine="h5netcdf", encoding=packed)
    xr.Dataset({"a": ("i", VALUES[:, 0]), "b": ("i", VALUES[:, 1])}).to_netcdf(
        folder / "set.nc", engine="h5netcdf"
    )
    for name in ("text.npy", "text.npz", "text.h5", "text.mat"):
        (folder / name).write_text("a,b\n1.5,-2\n3,4\n5,6.25\n")
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    with (folder / "huge.npy").open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, header)
    with zipfile.ZipFile(folder / "huge.npz", "w") as archive:
        archive.write(folder / "huge.npy", "a.npy")
    return folder


@pytest.mark.parametrize(
    ("address", "columns", "labels"),
    [
        ("bare.npy", (), None),
        ("records.npy", COLUMNS, LABELS),
        ("one.npz", (), None),
        ("many.npz:theta", (), None),
        ("many.npz:records", COLUMNS, LABELS),
        ("columns.npz", COLUMNS, LABELS),
        ("runs.mat:theta", (), None),
        ("text.mat", ("a", "b"), None),
        ("runs.h5:/one/bare", (), None),
        ("runs.h5:one", (), None),
        ("runs.h5:records", COLUMNS, LABELS),
        ("runs.h5:columns", COLUMNS, LABELS),
        ("runs.h5:joined", COLUMNS, None),
        ("labelled.nc", COLUMNS, LABELS),
        ("set.nc", ("a", "b"), None),
    ],
)
def test_values_and_names_come_back(saved, address, columns, labels):
    table = read_table(saved / address)
    assert (table.columns, table.labels, table.values.dtype) == (columns, labels, float)
    assert_array_equal(table.values, VALUES)


def test_netcdf_is_unpacked_and_its_gaps_are_missing(saved):
    table = read_table(saved / "packed.nc:theta", allow_missing=True)
    assert_array_equal(table.values, np.where(VALUES == 4, np.nan, VALUES))


@pytest.mark.parametrize(
    ("kind", "fill"), [("f8", 1.875 * 2**122), ("f4", 1.875 * 2**122), ("i4", -2147483647)]
)
def test_runs_that_netcdfs_library_never_wrote_are_missing(tmp_path, kind, fill):
    with h5py.File(tmp_path / "runs.nc", "w") as file:
        file.create_dataset("outputs", (2, 2), kind, fillvalue=fill)[0] = [0, 7]
    assert_array_equal(
        read_table(tmp_path / "runs.nc", allow_missing=True).values, [[0, 7], [np.nan, np.nan]]
    )


@pytest.mark.parametrize("valid", [{"valid_range": [0, 6]}, {"valid_min": [0], "valid_max": 6}])
def test_values_outside_netcdfs_valid_range_are_missing(tmp_path, valid):
    with h5py.File(tmp_path / "runs.nc", "w") as file:
        file.create_dataset("outputs", data=VALUES).attrs.update(valid)
    table = read_table(tmp_path / "runs.nc", allow_missing=True)
    assert_array_equal(table.values, [[1.5, np.nan], [3, 4], [5, np.nan]])


@pytest.mark.parametrize(("rows", "chunks"), [(0, None), (2, (1, 2)), (3, None), (3, (2, 2))])
def test_zeros_that_were_never_written_are_warned_of(tmp_path, caplog, rows, chunks):
    with h5py.File(tmp_path / "runs.h5", "w") as file:
        file.create_dataset("outputs", (3, 2), "f8", chunks=chunks)[:rows] = VALUES[:rows]
    read_table(tmp_path / "runs.h5")
    assert ("never written" in caplog.text) == (rows < 3)


def test_a_field_for_each_of_a_thousand_observables(tmp_path):
    frame = pd.DataFrame(np.arange(2000.0).reshape(2, -1)).add_prefix("observable_")
    np.save(tmp_path / "wide.npy", frame.to_records(index=False))
    table = read_table(tmp_path / "wide.npy")
    assert table.columns == tuple(frame.columns)
    assert_array_equal(table.values, frame)


def test_lists_of_names(saved):
    (saved / "names.txt").write_text("# observables\r\nη/s\r\n\r\n v2[0 5]\r\n")
    assert read_names(saved / "many.npz:names") == read_names(saved / "names.txt") == COLUMNS
    assert read_names(saved / "runs.mat:names") == ("a", "long")
    with pytest.raises(InputError, match="expected one array of text"):
        read_names(saved / "bare.npy")


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("absent.h5:a", "cannot be read .No such file"),
        ("absent.mat:a", "cannot be read .No such file"),
        ("pickled.npy", "pickled objects, which are never loaded"),
        ("many.npz:objects", "pickled objects, which are never loaded"),
        ("many.npz:Theta", 'no array "Theta". Did you mean "theta"'),
        ("runs.h5:/one/bar", 'Did you mean "one/bare"'),
        ("two.npz", '"theta", "outputs". Name the array after a colon'),
        ("ragged.npz", r'"b" has the shape \(3,\) and "a" has 2'),
        ("many.npz:cube", r"found the shape \(2, 2, 2\)"),
        ("many.npz:waves", "expected real numbers, but found values of the type complex"),
        ("many.npz:names", "expected real numbers, but found text"),
        ("many.npz:gaps", "row 2, column 2: found nan"),
        ("runs.mat:cell", "found a struct array"),
        ("runs.h5:miscounted", '"names" has 4 names'),
        ("runs.h5:virtual", "virtual dataset"),
        ("runs.h5:huge", "1,000,000,000,000 cells, but the limit is 100,000,000"),
        ("runs.h5:wide", "bytes, but the limit"),
        ("huge.npy", "cells, but the limit"),
        ("huge.npz", "cells, but the limit"),
        *((f"text.{suffix}", "of another kind") for suffix in ("npy", "npz", "h5", "mat:a")),
    ],
)
def test_refusals_are_quick_and_name_the_cause(saved, address, words):
    began = time.process_time()
    with pytest.raises(InputError, match=f"{address.partition(':')[0]}.*{words}"):
        read_table(saved / address)
    assert time.process_time() - began < 1


@pytest.mark.parametrize("address", ["bare.npy", "one.npz", "runs.mat:theta", "runs.h5:one"])
@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS"])
def test_size_limits(saved, monkeypatch, address, limit):
    monkeypatch.setattr(limits, limit, 5)
    with pytest.raises(InputError, match="the limit is 5"):
        read_table(saved / address)


@settings(derandomize=True, database=None, deadline=None, max_examples=80)
@given(st.sampled_from(["bare.npy", "one.npz", "columns.npz", "labelled.nc"]), st.floats(0, 0.99))
def test_a_file_that_is_cut_short_is_always_refused(saved, name, share):
    whole = (saved / name).read_bytes()
    (cut := saved / f"cut-{name}").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(InputError):
        read_table(cut)
