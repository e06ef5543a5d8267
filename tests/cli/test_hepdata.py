"""HEPData's tables in each of its formats, against W worked out by hand."""

import csv
import io
import json
import re
import time
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bandhpc as bh
from bandhpc.cli.files.data import DataFiles
from bandhpc.cli.keys.section import Section
from bandhpc.storage.tables import limits

SPECTRA = """\
independent_variables:
- header: {name: PT, units: GeV}
  values: [{low: 0, high: 2}, {low: 2, high: 4, value: 2.5}, {low: 4, high: .inf}]
dependent_variables:
- header: {name: dN/dPT, units: 1/GeV}
  qualifiers: [{name: RE, value: pions}]
  values:
  - {value: 10, errors: [{symerror: 1, label: stat}, {symerror: 20%, label: 'sys,eff'}]}
  - {value: 2e1, errors: [{asymerror: {plus: 3, minus: -1}, label: Stat}, {symerror: -3, label: 'sys,eff'}]}
  - {value: '-'}
- header: {name: dN/dPT, units: 1/GeV}
  qualifiers: [{name: RE, value: kaons}]
  values:
  - {value: 4, errors: [{symerror: 0.5, label: stat}]}
  - {value: -5, errors: [{symerror: 20%, label: stat}, {asymerror: {plus: '', minus: -2}, label: 'sys,pid'}]}
  - {value: 6, errors: [{symerror: 2, label: stat}, {asymerror: {plus: 1, minus: 3}, label: 'sys,pid'}]}
"""
SPECTRA_CSV = """\
#: name: Table 1
#: description: Spectra, for
2.76, 5.02, and more
#: data_file: spectra.yaml
#: RE,,,pions
PT [GeV],PT [GeV] LOW,PT [GeV] HIGH,dN/dPT [1/GeV],stat +,stat -,"sys,eff +","sys,eff -"
1.0,0,2,10,1,-1,20%,-20%
2.5,2,4,20.0,3,-1,-3,3
inf,4,inf,-,0,0,0,0

#: RE,,,kaons
PT [GeV],PT [GeV] LOW,PT [GeV] HIGH,dN/dPT [1/GeV],stat +,stat -,"sys,pid +","sys,pid -"
1.0,0,2,4,0.5,-0.5,0,0
2.5,2,4,-5,20%,-20%,,-2
inf,4,inf,6,2,-2,1,3
"""
STAT, SYS = (
    'errors.stat = { kind = "statistical", sd = "stat" }\n',
    'errors.sys = { kind = "correlated", sd = "sys,*" }\n',
)
STAT_SD, EFFICIENCY, IDENTITY = np.array([[1, 2, 0.5, 1, 2], [2, -3, 0, 0, 0], [0, 0, 0, 1, 2]])
SHIFTS = np.outer(EFFICIENCY, EFFICIENCY) + np.outer(IDENTITY, IDENTITY)
BINS = ["1,0,2", "3,2,4", "inf,4,inf"]
CORRELATION = np.array([[1, 0.5, 0.1], [0.5, 1, -0.2], [0.1, -0.2, 1]])


def as_downloaded(document):
    """The site's JSON: a row a bin, and neighbouring variables of one name under one header."""
    bins, variables = document["independent_variables"][0]["values"], document["dependent_variables"]
    values = [
        {"x": [each], "y": [one["values"][row] | {"group": group} for group, one in enumerate(variables)]}
        for row, each in enumerate(bins)
    ]
    values[2]["y"][0]["errors"] = [{"symerror": 0, "hide": True}]
    return {
        "headers": [{"name": "PT [GeV]", "colspan": 1}, {"name": "dN/dPT [1/GeV]", "colspan": 2}],
        "qualifiers": {
            "RE": [{"value": v, "colspan": 1, "group": i} for i, v in enumerate(["pions", "kaons"])]
        },
        "values": values,
    }


def through_a_spreadsheet(text):
    rows, saved = csv.reader(io.StringIO(text)), io.StringIO()
    padded = ([re.sub(r"(\d)\.(\d)", r"\1,\2", cell) for cell in (row + [""] * 9)[:9]] for row in rows)
    csv.writer(saved, delimiter=";").writerows(padded)
    return f"\ufeff{saved.getvalue()}"


def pairs(matrix, bins=BINS, header="a,a LOW,a HIGH,b,b LOW,b HIGH,entry"):
    """One triangle, from the last bin to the first."""
    order = range(len(bins))[::-1]
    return f"{header}\n" + "".join(
        f"{bins[i]},{bins[j]},{matrix[i, j]}\n" for i in order for j in order if i >= j
    )


FORMS = {
    "a.yaml": SPECTRA,
    "a.json": json.dumps(yaml.safe_load(SPECTRA)),
    "site.json": json.dumps(as_downloaded(yaml.safe_load(SPECTRA))),
    "a.csv": SPECTRA_CSV,
    "sheet.csv": through_a_spreadsheet(SPECTRA_CSV),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hepdata")
    for name, text in FORMS.items():
        (folder / name).write_text(text)

    def read(keys, **files):
        for name, text in files.items():
            (folder / name.replace("_", ".")).write_text(text)
        (folder / "study.toml").write_text(f'format = "hepdata"\n{keys}')
        return DataFiles(Section.read(folder / "study.toml"), []).data()

    return read


@pytest.mark.parametrize("form", FORMS)
def test_every_format_gives_the_same_data(read, form):
    data = read(f'file = {{ pi = "{form}:Pions", K = "{form}:2" }}\n{STAT}{SYS}')
    assert data.names == ("pi[0]", "pi[1]", "K[0]", "K[1]", "K[2]")
    assert data.groups == ("pi", "pi", "K", "K", "K")
    assert (data.y.tolist(), data.x.tolist()) == ([10, 20, 4, -5, 6], [1, 2.5, 1, 2.5, 4])
    assert_allclose(data.cov, np.diag(STAT_SD**2) + SHIFTS)


def test_groups_are_named_as_their_files_and_errors_as_hepdata_names_them(read):
    one = "independent_variables: []\ndependent_variables:\n- header: {name: sigma}\n  values:\n"
    files = {
        "HEPData-ins123-v2-T1_yaml": f"{one}  - {{value: 010, errors: [{{symerror: 3}}, {{symerror: 4}}]}}"
    }
    errors = 'errors.rest = { kind = "statistical", sd = ["error_1", "error_2"] }\nignore = "s*"'
    data = read(f'file = ["HEPData-*.yaml", "a.csv:kaons"]\n{STAT}{errors}', **files)
    assert (data.groups, data.x, data.y[0]) == (("T1", "a.2", "a.2", "a.2"), None, 10)
    assert_allclose(data.sd, [5, 0.5, 1, 2])


def test_an_error_as_a_normalisation_is_a_fraction_of_the_value(read):
    data = read(f'file = "a.yaml:1"\n{STAT}errors.eff = {{ kind = "normalisation", fraction = "sys,eff" }}')
    assert_allclose(data.cov, [[1 + 4, 6], [6, 4 + 9]])


@pytest.mark.parametrize(
    ("key", "matrix"),
    [
        ("covariance", pairs(CORRELATION * np.outer(STAT_SD[2:], STAT_SD[2:]))),
        ("correlation", pairs(100 * CORRELATION)),
        ("correlation", pairs(CORRELATION, ["$1$", "$2$", "$3$"], "Bin,Bin,")),
        ("correlation", "".join(f"bin,c\n0,{a}\n1,{b}\n2,{c}\n\n" for a, b, c in CORRELATION)),
    ],
)
def test_a_matrix_stands_for_the_errors_that_have_no_kind(read, key, matrix):
    pions = 'errors.stat = { kind = "statistical", sd = "stat", groups = ["a.1"] }'
    data = read(f'file = "a.yaml"\n{key} = {{ "a.2" = "m.csv" }}\n{SYS}{pions}', m_csv=matrix)
    correlation = np.eye(5)
    correlation[2:, 2:] = CORRELATION
    assert_allclose(data.cov, correlation * np.outer(STAT_SD, STAT_SD) + SHIFTS)


def test_a_matrix_may_count_through_all_groups_and_several_add(read):
    def counted(matrix):
        return pairs(matrix, "12345", "i,j,cov")

    whole = np.diag(STAT_SD**2), SHIFTS + 0.01
    data = read(
        'file = "a.yaml"\ncovariance = "part*.csv"', part1_csv=counted(whole[0]), part2_csv=counted(whole[1])
    )
    assert_allclose(data.cov, sum(whole))


KAONS, WHOLE = 'file = "a.csv:2"\n', np.diag([0.25, 2, 8])


@pytest.mark.parametrize(
    ("keys", "text", "words"),
    [
        (f'file = "a.yaml"\n{STAT}', "", 'an error "sys,eff". Say how it is correlated'),
        ('file = "a.yaml"\nignore = "stats"', "", 'Did you mean "stat"'),
        ('file = "a.yaml:dN/dPT"', "", "expected one variable .* but found 2"),
        (
            f'file = "a.yaml"\n{STAT}{SYS}errors.eff = {{ kind = "normalisation", fraction = "sys,eff" }}',
            "",
            "count it twice",
        ),
        ('file = "a.root"', "", "a name that ends in"),
        ('file = "m.csv"', SPECTRA_CSV.replace(",10,", ",<10,"), 'line 7: found "<10"'),
        ('file = "m.csv"', SPECTRA_CSV.replace(",10,", ","), "line 7: expected 8 cells"),
        ('file = "m.csv"', SPECTRA_CSV.replace("1.0,0,2,4,0.5,-0.5,0,0\n", ""), "expected 3 rows under it"),
        ('file = "m.csv"', SPECTRA_CSV.replace("stat -", "other -"), "expected HEPData's order"),
        ('file = "m.yaml"', SPECTRA.replace("  - {value: '-'}\n", ""), "variable 1: expected 3 values"),
        (
            'file = "m.yaml"',
            SPECTRA.replace("4, errors", "4, error"),
            'variable 2, value 1: .* found "error"',
        ),
        ('file = "m.yaml"', "name: Table 1\n---\nname: Table 2\n", "expected one table in YAML"),
        ('file = "m.yaml"', "!!python/object/apply:os.getpid []", 'expected "independent_variables"'),
        ('file = "a.yaml"\ncovariance = "m.csv"', pairs(WHOLE), "fit several groups"),
        (f'{KAONS}covariance = "m.csv"', pairs(WHOLE).replace("2,4", "2,5"), "expected the bins of"),
        (
            f'{KAONS}covariance = "m.csv"',
            pairs(WHOLE * 1e6),
            'the sd 500, but .* add up to 0.5.*"correlation"',
        ),
        (f'{KAONS}covariance = "m.csv"\n{STAT}', pairs(WHOLE), r'gives "a.2\[.]" the sd'),
        (f'{KAONS}covariance = "m.csv"\n{STAT}{SYS}', pairs(WHOLE), "would count again"),
        (
            f'{KAONS}covariance = "m.csv"',
            pairs(WHOLE).replace("3,2,4,1,0,2,0.0\n", ""),
            "expected an entry for",
        ),
        (f'{KAONS}covariance = "m.csv"', pairs(WHOLE) + "1,0,2,1,0,2,9\n", "line 8: expected each pair"),
    ],
)
def test_refusals(read, keys, text, words):
    with pytest.raises(bh.InputError, match=words):
        read(keys, m_csv=text, m_yaml=text)


def test_a_small_file_of_aliases_is_held_to_the_size_that_it_stands_for(read, monkeypatch):
    text = (
        "e: &e {symerror: 1}\nv: &v {value: 1, errors: [" + "*e, " * 2000 + "]}\n"
        "d: &d {header: {name: y}, values: [" + "*v, " * 2000 + "]}\n"
        "independent_variables: []\ndependent_variables: [" + "*d, " * 2000 + "]"
    )
    began = time.process_time()
    with pytest.raises(bh.InputError, match="the limit is 5,000,000"):
        read('file = "m.yaml"', m_yaml=text)
    assert time.process_time() - began < 1
    monkeypatch.setattr(limits, "MAX_HEPDATA_BYTES", 5)
    for form in FORMS:
        with pytest.raises(bh.InputError, match="bytes, but the limit is 5"):
            read(f'file = "{form}"')


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(
    st.sampled_from(list(FORMS)),
    st.data(),
    st.sampled_from(["", "-", "x", "[]", "{}", "1e999", "%", "\n", ","]),
)
def test_any_slip_is_read_or_refused_without_a_crash(read, form, draws, slip):
    words = re.split(r"([\w.%]+|\[[^][]*]|\{[^{}]*})", FORMS[form])
    words[draws.draw(st.integers(0, len(words) - 1))] = slip
    name = f"m{Path(form).suffix}"
    try:
        data = read(f'file = "{name}"\n{STAT}{SYS}', **{name: "".join(words)})
    except bh.InputError:
        return
    assert np.isfinite(data.cov).all()
