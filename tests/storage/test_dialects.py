"""A table that pandas or NumPy has written, with any ordinary options, reads back equal or is refused."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bandhpc.core.errors import InputError
from bandhpc.storage.tables import read_table

NAMES = ["a", "D", "e1", "η/s", "v2[0 5]", "T (MeV)", "A+C", "x,y", 'say "pT"', "5-10%", "index", "source"]
FORMATS = ["%r", "%.3f", "%.6g", "%12.4E", "%.0f", "%+.2f"]

repeatable = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("dialects") / "table"


def random_frame(rng, *, gaps):
    """Its columns may count, repeat or look like thousands, and its rows may fill more than one block."""
    rows, names = rng.choice([1, 2, 3, 7, 40]), rng.choice(NAMES, rng.integers(1, 5), replace=False)
    kinds = [
        lambda: rng.standard_normal(rows) * 10.0 ** rng.integers(-12, 12),
        lambda: rng.integers(1000, 999_999, rows) / 1000,
        lambda: rng.integers(-5, 2000, rows) * 1.0,
        lambda: np.arange(rows) + 1.0,
        lambda: np.zeros(rows),
    ]
    frame = pd.DataFrame({str(name): kinds[rng.integers(len(kinds))]() for name in names})
    return frame.mask(rng.random(frame.shape) < gaps)


def assert_equal_or_refused(path, text, frame, number_format, labels):
    """Returns whether it was read."""
    path.write_bytes(text.encode())
    try:
        table = read_table(path, numeric=list(frame), allow_missing=True)
    except InputError as error:
        assert str(path) in str(error)
        return False
    expected = frame.map(lambda value: float(number_format % value)).to_numpy()
    if labels is None:  # a row of nothing is left to the caller, who is told of its line
        expected = expected[~np.isnan(expected).all(axis=1)] if len(table.values) < len(frame) else expected
        assert len(table.values) + len(table.empty_lines) >= len(frame)
    assert (table.columns, table.labels) == (tuple(frame), labels), text
    assert_array_equal(table.values, expected, text)
    return True


@repeatable
@given(st.integers(0, 2**32).map(np.random.default_rng))
def test_pandas(path, rng):
    frame, number_format = random_frame(rng, gaps=rng.choice([0, 0, 0.3])), str(rng.choice(FORMATS))
    separator, mark = str(rng.choice(list(",;\t "))), str(rng.choice(list("..,")))
    if separator == " " and mark == ",":  # a comma in the header too would make it a table of two readings
        frame.columns = frame.columns.str.replace(",", "")
    label = rng.choice(["", "{}", "run_{}", "run {}"])
    labels = tuple(label.format(row) for row in rng.permutation(len(frame))) if label else None
    missing = str(rng.choice(["NaN", "NA", *[""] * (separator != " ")]))
    cells = frame.map(
        lambda value: missing if np.isnan(value) else (number_format % value).replace(".", mark)
    )
    text = cells.set_axis(labels or frame.index).to_csv(
        sep=separator,
        index=bool(labels),
        index_label=rng.choice([None, "run"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]).item(),
        lineterminator=str(rng.choice(["\n", "\r\n"])),
    )
    was_read = assert_equal_or_refused(path, text, frame, number_format, labels)
    assert (
        was_read or mark == "," or separator != "," or frame.shape[1] == 1 or frame.isna().any(axis=None)
    ), text


@repeatable
@given(st.integers(0, 2**32).map(np.random.default_rng))
def test_numpy(path, rng):
    frame, number_format = random_frame(rng, gaps=rng.choice([0, 0.3])), str(rng.choice(FORMATS[1:]))
    separator, text = str(rng.choice([",", ", ", ";", "\t", " ", "   "])), io.StringIO()
    frame.columns = [name.replace(",", "").replace('"', "").replace(" ", "_") for name in frame]
    np.savetxt(
        text, frame, number_format, separator, header=separator.join(frame), comments=rng.choice(["# ", ""])
    )
    was_read = assert_equal_or_refused(path, text.getvalue(), frame, number_format, None)
    assert was_read or separator == ";", text.getvalue()
