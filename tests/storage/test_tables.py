"""A table as people save it reads as the clean one does, or is refused with its place."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bandhpc.core.errors import InputError
from bandhpc.storage.tables import limits, read_table

NAMES = ("a", "dNch_deta[ 5 10]")
VALUES = [[1.5, -2.0], [0.003, 4000.0], [5.0, 6.25]]
CLEAN = "a,dNch_deta[ 5 10]\n1.5,-2\n0.003,4000\n5,6.25\n"

repeatable = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table"

    def read(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


SAME_TABLE = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "comma and tab": CLEAN.replace(",", ",\t"),
    "padded": CLEAN.replace(",", " , ").replace("\n", " \n "),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on rows only": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "margins": ",,,\n," + CLEAN.replace("\n", ",\n,"),
    "comments": "# made on Monday, 3 runs\n\n" + CLEAN.replace("-2\n", "-2 # good\n  # 7,8\n\n"),
    "header in a comment": "# runs\n# " + CLEAN.replace(",", " "),
    "all quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("0.003", "3e-3").replace("6.25", '"6,25"'),
    "fortran exponents": CLEAN.replace("0.003", "3.0D-03"),
    "typeset minus": CLEAN.replace("-", "\u2212"),
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_ordinary_forms_give_the_same_table(read, form):
    table = read(SAME_TABLE[form])
    assert (table.columns, table.labels) == (NAMES, None)
    assert_array_equal(table.values, VALUES)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        (",a,b\n0,1,2\n7,3,4\n9,5,6", ("0", "7", "9")),
        ("Unnamed: 0,a,b\n0,1,2\n7,3,4\n9,5,6", ("0", "7", "9")),
        ("Run ID,a,b\n10,1,2\n7,3,4\n9,5,6", ("10", "7", "9")),
        ("a,b,run\n1,2,10\n3,4,7\n5,6,9", ("10", "7", "9")),
        ("job,a,b\n2,1,2\n1,3,4\n3,5,6", ("2", "1", "3")),
        ("job,a,b\nx 1,1,2\ny,3,4\nz,5,6", ("x 1", "y", "z")),
        (",job,a,b\n0,x,1,2\n1,y,3,4\n2,z,5,6", ("x", "y", "z")),
        ('"a" "b"\n"1" 1 2\n"2" 3 4\n"3" 5 6', ("1", "2", "3")),
        ("    a b\nx[0 5] 1 2\ny 3 4\nz 5 6", ("x[0 5]", "y", "z")),
    ],
)
def test_row_labels_are_never_read_as_numbers(read, text, labels):
    table = read(text)
    assert (table.columns, table.labels) == (("a", "b"), labels)
    assert_array_equal(table.values, [[1, 2], [3, 4], [5, 6]])


@pytest.mark.parametrize("top", ["", "# made on Monday\n", "Runs of May\n"])
def test_bare_numbers_are_a_table_where_names_are_not_needed(read, top):
    table = read(f"{top}1.5,,2\n3,,4\n", numeric=["a", "b", "c"], allow_nameless=True, allow_missing=True)
    assert (table.columns, table.labels) == ((), None)
    assert_array_equal(table.values, [[1.5, np.nan, 2], [3, np.nan, 4]])


@pytest.mark.parametrize("top", ["0,1\n", "# b a c\n", "b a\n"])
def test_what_may_be_a_header_is_never_dropped_or_taken_for_a_run(read, top):
    with pytest.raises(InputError):
        read(f"{top}1.5,2\n3,4\n", numeric=["a", "b"], allow_nameless=True)


def test_a_comment_of_numbers_is_a_header_and_never_a_run(read):
    table = read("# 0.5 1.5\n1 2\n3 4\n", allow_nameless=True)
    assert (table.columns, table.values.tolist()) == (("0.5", "1.5"), [[1, 2], [3, 4]])


def test_a_column_known_to_be_numeric_is_never_taken_for_labels(read):
    table = read("index,b\n1,2\n2,4\n3,6", numeric=["index"])
    assert (table.columns, table.labels) == (("index", "b"), None)


def test_missing_cells_are_nan_where_allowed(read):
    table = read("a,b\n1,\n#N/A,2\n,\nNA, nan\n\n", allow_missing=True)
    assert_array_equal(table.values, [[1, np.nan], [np.nan, 2], [np.nan, np.nan]])
    assert (table.lines, table.empty_lines) == ((2, 3, 5), (4,))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "found nothing"),
        ("a,b\n", "only one line"),
        ("1,2\n3,4\n", 'line 1: expected a header of names, but found "1,2"'),
        ("My runs\na b\n1 2\n3 4\n", "line 1.*titles"),
        ("a,b\nGeV,fm\n1,2\n", "line 1.*units"),
        ("a,b,a\n1,2,3\n", 'line 1: "a" appears 2 times'),
        ("a,,b\n1,2,3\n", "line 1, column 2: expected a name"),
        ("a,b\n1,2\n\n3\n", "line 4: expected 2 cells.*found 1"),
        ("a,b\n1,2\n3,4,5\n", "line 3: expected 2 cells.*found 3"),
        ("a,b\n1,5,2\n7,5,4\n9,1,3\n", "line 2: expected 2 cells.*found 3"),
        ("a b\n1 601 2\n1 294 4\n", "line 2: expected 2 cells.*found 3"),
        ("a,b,\n1,2,\n3,4,\n5,\n", "line 4: expected 2 cells"),
        ('a,b\n"1,601",2\n', 'line 2, column "a": found "1,601".*thousands'),
        ("a\tb\n1,601\t2\n", 'found "1,601".*thousands'),
        ("a;b\n1.601;2\n", 'found "1.601".*beyond doubt'),
        ("a;b\n1,5;2\n3;1.601\n", 'line 3, column "b": found "1.601"'),
        ("a,b\n1,2\n3,4\noops,6\n", 'line 4, column "a": found "oops"'),
        ("a,b\n1,2\n#DIV/0!,4\n", 'line 3, column "a": found "#DIV/0!"'),
        ("a,b\n1,0_5\n", 'found "0_5"'),
        ("a,b\n1,5%\n", 'found "5%"'),
        ("a,b\n1,inf\n", 'found "inf", but expected a finite number'),
        ("a,b\n1,1e999\n", 'found "1e999"'),
        ("a,b\n1,2\n# \xb5b\n".encode("latin-1"), "line 3: expected UTF-8 text, but found the byte 0xb5"),
        ("a,b\n1,2\n".encode("utf-16"), "line 1: expected UTF-8"),
    ],
)
@pytest.mark.parametrize("allow_missing", [False, True])
def test_refusals_name_the_place_and_the_cause(read, content, message, allow_missing):
    with pytest.raises(InputError, match=f"table.*{message}"):
        read(content, allow_missing=allow_missing)


@pytest.mark.parametrize(("cell", "found"), [("", "an empty cell"), ("NaN", '"NaN"')])
def test_missing_cells_are_refused_by_default(read, cell, found):
    with pytest.raises(InputError, match=f'line 3, column "a": found {found}'):
        read(f"a,b\n1,2\n{cell},4\n")


@pytest.mark.parametrize(
    "content",
    [
        "Runs of 3 May\nsecond try,,\n\nname,a,b\nx,1,2\ny,3,4\n",
        "sep=;\nname;a;b\nx;1;2\ny;3;4\n",
        "name\t\ta\tb\nx\t\t\t1\t2\ny\t3\t\t4\n",
        "name a b\nx\t1 2\ny 3 4\n",
        "a,b,Name\n1,2,x\n3,4,y\n",
        "name,a,unit,b,Remarks\nx,1,GeV,2,checked twice\ny,3,fm,4,\n",
    ],
)
def test_titles_and_remarks_are_skipped_and_names_may_stand_anywhere(read, content):
    table = read(content)
    assert (table.columns, table.labels, table.values.tolist()) == (("a", "b"), ("x", "y"), [[1, 2], [3, 4]])


def test_an_absent_file_or_a_folder_is_refused(tmp_path):
    for path in (tmp_path / "absent", tmp_path):
        with pytest.raises(InputError, match="cannot be read"):
            read_table(path)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS"])
def test_size_limits(read, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 5)
    with pytest.raises(InputError, match="the limit is 5"):
        read(CLEAN)


@st.composite
def saved_tables(draw):
    """Names, labels, values, and the cells and separator of one way to save them."""
    name = st.builds("{}{}".format, st.sampled_from(["v", "η/s", "A/(A+C)", "y[ 5 10]"]), st.integers(0, 99))
    names = draw(st.lists(name, min_size=2, max_size=5, unique=True))
    row = st.lists(st.floats(-1e300, 1e300), min_size=len(names), max_size=len(names))
    values = draw(st.lists(row, min_size=3, max_size=6))
    separator = draw(st.sampled_from([",", ", ", ";", "\t", " ", "    "]))
    mark = "." if "," in separator else draw(st.sampled_from(".,"))
    cells = [names, *([f"{value:.17e}".replace(".", mark) for value in row] for row in values)]
    labels = draw(st.sampled_from([None, "{}", "run_{}"]))
    if labels:
        labels = tuple(labels.format(i) for i in range(len(values)))
        corner = draw(st.sampled_from(["", "run"]))
        cells = [[label, *row] for label, row in zip((corner, *labels), cells, strict=True)]
    return tuple(names), labels, values, cells, separator


@repeatable
@given(saved_tables(), st.sampled_from(["\n", "\r\n", "\n\n", "\n# a note, 1; 2\n"]), st.booleans())
def test_any_table_survives_any_way_of_saving_it(read, saved, line_end, trailing):
    names, labels, values, cells, separator = saved
    table = read("".join(separator.join(row) + separator * trailing + line_end for row in cells))
    assert (table.columns, table.labels) == (names, labels)
    assert_array_equal(table.values, values)


@repeatable
@given(saved_tables(), st.data(), st.booleans(), st.booleans())
def test_a_lost_or_extra_cell_is_always_refused(read, saved, data, lost, trailing):
    *_, cells, separator = saved
    row = cells[data.draw(st.integers(1, len(cells) - 1))]
    column = data.draw(st.integers(0, len(row) - 1))
    row[column : column + 1] = [] if lost else [row[column], "7"]
    with pytest.raises(InputError):
        read("".join(separator.join(row) + separator * trailing + "\n" for row in cells), allow_missing=True)


@settings(repeatable, max_examples=600)
@given(st.lists(st.sampled_from([*'ab12.,;#"[ \t\n\n\0', "nan", "a,b\n", "1,2\n"]), max_size=25).map("".join))
def test_any_text_is_read_or_refused_without_a_crash(read, text):
    try:
        table = read(text)
    except InputError:
        return
    assert table.values.shape == (len(table.lines), len(table.columns))
    assert np.isfinite(table.values).all()
