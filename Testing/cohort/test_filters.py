"""Conditions on rows, from the command line and from Python."""

import json
import operator
import re

import numpy as np
import pytest

from nodulekit.cohort.feature_tables import TableSource, read_feature_table
from nodulekit.cohort.tables.csv_files import read_rows
from nodulekit.cohort.tables.filters import selected
from nodulekit.commands.options.harmonization import HARMONIZATION
from nodulekit.commands.options.reading import read_options
from nodulekit.errors import InputError
from Testing.commands import nodulekit
from Testing.models.tables import risk_table, saved

pytestmark = pytest.mark.usefixtures("undrawn_figures")

TABLE = """case_id,manufacturer,slice_thickness,scan_date,size<6,band,original_glcm_Id
a,Siemens,1.25,31.01.2019,yes,<6,0.1
b,GE,2.50,01.02.2020,no,6-8,0.2
c,,3,,no,NA,0.3
d,Philips,,01.03.2021,yes,<6,
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "table.csv").write_text(TABLE)
    return tmp_path / "table.csv"


@pytest.mark.parametrize(
    ("where", "kept", "unknown"),
    [
        ("manufacturer!=SIEMENS", "bd", 1),
        ("Manufacturer ! = siemens", "bd", 1),
        (["manufacturer!=GE", "manufacturer!=Philips"], "a", 1),
        (["manufacturer=GE", "manufacturer=Philips"], "bd", 1),
        ("manufacturer=", "c", 0),
        ("manufacturer!=", "abd", 0),
        ("slice_thickness<=2.5", "ab", 1),
        ("slice_thickness<2,5", "a", 1),
        ("slice_thickness!=2.5", "ac", 1),
        (["slice_thickness>1.25", "slice_thickness<3"], "b", 1),
        ({"slice_thickness>": 2.5}, "c", 1),
        ([("slice_thickness", ">=", 2.5)], "bc", 1),
        ("scan_date>=2020-02-01", "bd", 1),
        ("original_glcm_Id>0.15", "bc", 1),
        ("size<6=yes", "ad", 0),
        ("band=<6", "ad", 1),
        ("band!=<6", "b", 1),
        (["case_id!=a", "band=<6"], "d", 1),
    ],
)
def test_a_condition_keeps_its_rows_and_an_empty_cell_meets_none(path, where, kept, unknown):
    table = read_feature_table(TableSource(path, where=where))
    [record] = table.filters
    assert "".join(table.case_ids) == kept
    assert (record.nodules, record.matched, record.unknown) == (4, len(kept), unknown)


@pytest.mark.parametrize(
    "where",
    [
        *("manufacturer", "=GE", "manufacturer==GE", "manufacturer~=GE", "!manufacturer=GE"),
        *("manufacturer<>GE", "manufacturer!==GE", "manufacturer^=GE", "manufacturer*=GE"),
        *("manufacturer:=GE", "manufacturer-=GE", "manufacturer!=Simens", "manufacturer>GE"),
        *("manufacturer\N{NOT EQUAL TO}GE", "manufacturer!=GE,Philips", "manufacturer=!GE"),
        *("slice_thickness=<2.5", "slice_thickness=>2.5", "slice_thickness<<3", "band<7"),
        *("slice_thickness<", "1<slice_thickness<=3", "slice_thickness<1,250", "scan_date>2020"),
        *({"manufacturer": []}, {"slice_thickness": "<=2.5"}, [("band", "in", "6-8")], 3),
    ],
)
def test_anything_else_is_refused(path, where):
    with pytest.raises(InputError):
        read_feature_table(TableSource(path, where=where))


def test_comparisons_agree_with_pythons_own():
    random, table = np.random.default_rng(0), risk_table(60)
    sizes = [float(cell) for cell in table.column("long_axis_mm")]
    tests = {"=": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
    for limit in random.choice(sorted(set(sizes))[1:-1], 10):
        for sign, name in tests.items():
            expected = [getattr(operator, name)(size, limit) for size in sizes]
            assert selected(table, [f"long_axis_mm{sign}{limit}"], "where")[0].tolist() == expected


@pytest.mark.parametrize("text", ["kvp!=120", "kvp<=120", "kvp>=120", "kvp==120", "!kvp=120"])
@pytest.mark.parametrize("option", ["reference", "cut_points"])
def test_an_option_that_assigns_takes_no_comparison(option, text):
    with pytest.raises(InputError, match="no other operator"):
        read_options(HARMONIZATION, {option: text})


@pytest.mark.parametrize(
    "words",
    [
        "--join a.csv --join b.csv",
        "--label-column a --label-column b",
        "--batch kvp --reference kvp=100 --reference KVP=120",
        "--batch kvp --cut-points kvp=100 --cut-points kvp=120",
    ],
)
def test_a_second_value_never_replaces_the_first(path, capsys, words):
    assert nodulekit("train", path, *words.split(), "--out", path.parent / "out") == 2
    assert re.search("takes one, not 2|two values for one column", capsys.readouterr().err)


def test_each_result_records_its_filters(tmp_path, capsys):
    table = risk_table(60)
    path, where = saved(table, tmp_path / "table.csv"), ("--where", "long_axis_mm<=12")
    sentence = f"long_axis_mm<=12 were used: {(table.numbers('long_axis_mm') <= 12).sum()} of 60."
    harmonized, model, scores = (tmp_path / name for name in ("harmonized", "model", "scores.csv"))
    assert nodulekit("harmonize", path, *where, "--batch", "site", "--out", harmonized) == 0
    assert sentence in capsys.readouterr().out
    assert "long_axis_mm&lt;=12" in (harmonized / "report.html").read_text("utf-8")

    assert nodulekit("train", harmonized, "--test-where", "rating>3.5", "--out", model) == 0
    said, page = capsys.readouterr().out, (model / "report.html").read_text("utf-8")
    assert sentence in said
    assert "The test set was the nodules with rating>3.5" in said
    methods = page.partition("<h2>Methods</h2>")[2]
    assert "long_axis_mm&lt;=12" in methods
    assert "rating&gt;3.5" in methods
    filters = json.loads((model / "metrics.json").read_text("utf-8"))["filters"]
    assert [each["condition"] for each in filters] == ["long_axis_mm<=12", "rating>3.5"]

    predict = ("predict", path, "--model", model, "--out", scores, "--overwrite")
    assert nodulekit(*predict, "--where", "site!=north") == 0
    assert read_rows(tmp_path / "scores.filters.csv")[0]["condition"] == "site!=north"
    assert nodulekit(*predict) == 0
    assert not (tmp_path / "scores.filters.csv").exists()
