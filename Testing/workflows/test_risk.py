"""nodulekit risk, on tables as users save them."""

import openpyxl
import pandas as pd
import pytest

import nodulekit
from nodulekit.cli.main import main
from nodulekit.cohort.tables.csv_files import read_rows
from nodulekit.segmentation.faults import Fault

TABLE = """\
patient_id,nodule_id,scan_date,long_axis_mm,short_axis_mm,nodule_type,margin,lobe,change,age
007,1,2021-03-20,7.125,6.5,solid,smooth,RUL,growing,61
007,1,2020-03-20,5.125,4.5,solid,smooth,RUL,,60
007,2,2021-03-20,4.5,4,non-solid,,,new,61
008,1,2021-03-20,6.5,6,solid,spiculated,LLL,,70
"""


def run(tmp_path, text, *more, encoding="utf-8"):
    (table := tmp_path / "nodules.csv").write_text(text, encoding=encoding)
    status = main(["risk", str(table), "--out", str(out := tmp_path / "out.csv"), *more])
    return status, read_rows(out) if out.exists() else []


def column(rows, name):
    return [row[name] for row in rows]


def with_column(name, cells):
    lines = zip(TABLE.splitlines(), [name, *cells], strict=True)
    return "".join(f"{line},{cell}\n" for line, cell in lines)


def test_rows_keep_their_order_and_a_nodule_is_compared_with_its_earlier_scan(tmp_path):
    status, rows = run(tmp_path, TABLE.replace("growing", ""))
    assert status == 0
    assert column(rows, "patient_id") == ["007", "007", "007", "008"]
    assert column(rows, "lung_rads") == ["4A", "2", "2", "3"]
    assert column(rows, "scan_lung_rads") == ["4A", "2", "4A", "3"]
    assert all(0 < float(cell) < 0.2 for cell in column(rows, "cancer_risk"))
    assert rows[0]["brock"] == ""
    assert "sex" in rows[0]["brock_note"]


def test_one_id_in_both_lungs_gives_no_growth(tmp_path):
    status, rows = run(tmp_path, TABLE.replace("RUL,growing", "LUL,"))
    assert (status, column(rows, "lung_rads")) == (1, ["", "", "2", "3"])
    assert "both lungs" in rows[0]["problem"]


def test_nodules_without_a_patient_are_not_linked(tmp_path):
    rows = run(tmp_path, TABLE.replace("growing", "").replace("007,", ","))[1]
    assert column(rows, "lung_rads") == ["3", "2", "2", "3"]


def test_a_table_from_a_german_spreadsheet_gives_the_same_rows(tmp_path):
    clean = run(tmp_path, TABLE)
    typed = TABLE.replace(",", ";").replace(".", ",").replace("long_axis_mm", "Long axis (mm)")
    typed = typed.replace("2021-03-20", "20.03.2021").replace("non-solid", " GGO ")
    typed = "Screening\n\n" + typed.replace("nodule_type", "Type").replace(";4;", ";4 mm;")
    assert run(tmp_path, typed, "--overwrite", encoding="utf-16") == clean


def test_a_workbook_gives_the_same_rows(tmp_path):
    book = openpyxl.Workbook()
    for line in TABLE.splitlines():
        book.active.append([float(cell) if "." in cell else cell for cell in line.split(",")])
    book.save(tmp_path / "book.xlsx")
    assert main(["risk", str(tmp_path / "book.xlsx"), "--out", str(tmp_path / "book.csv")]) == 0
    assert read_rows(tmp_path / "book.csv") == run(tmp_path, TABLE)[1]


def test_a_bad_row_fails_alone_and_leaves_its_scan_without_a_category(tmp_path, capsys):
    status, rows = run(tmp_path, TABLE.replace("non-solid", "cystic"))
    assert status == 1
    assert column(rows, "lung_rads") == ["4A", "2", "", "3"]
    assert column(rows, "scan_lung_rads") == ["", "2", "", "3"]
    assert rows[2]["cancer_risk"] == ""
    assert "'cystic'" in rows[2]["problem"]
    assert "row 4: nodule_type cannot be 'cystic'" in capsys.readouterr().err


def test_an_unclear_date_fails_only_rows_that_must_be_compared(tmp_path):
    rows = run(
        tmp_path, TABLE.replace("2021-03-20", "03/04/2021").replace("2020-03-20", "03/04/2020")
    )[1]
    assert column(rows, "lung_rads") == ["", "", "2", "3"]
    assert "the day or the month" in rows[0]["problem"]


def test_a_file_that_is_cut_short_fails_its_last_row(tmp_path):
    assert "cut short" in run(tmp_path, TABLE[:-22])[1][-1]["problem"]


@pytest.mark.parametrize(
    ("name", "cell"),
    [("Patient name", "Doe"), ("DOB", "1950-01-0"), ("who", "Doe"), ("image", "Doe/ct")],
)
def test_names_and_birth_dates_stay_behind(name, cell, tmp_path, capsys):
    text = with_column(name, [f"{cell}{n}" for n in range(1, 5)]).replace(",70,", ",1950-01-02,")
    assert run(tmp_path, text)[0] == 1
    written = (tmp_path / "out.csv").read_text() + "".join(capsys.readouterr())
    assert "Doe" not in written.replace(str(tmp_path), "")
    assert "1950" not in written.replace(str(tmp_path), "")


def test_own_columns_pass_if_they_are_harmless_or_named(tmp_path):
    assert column(run(tmp_path, with_column("round", "1021"))[1], "round") == list("1021")
    text = with_column("remark", ["=1+1", "see biopsy", "", "x"])
    rows = run(tmp_path, text, "--keep-columns", "remark", "--overwrite")[1]
    assert column(rows, "remark") == ["=1+1", "see biopsy", "", "x"]
    assert "'=1+1" in (tmp_path / "out.csv").read_text()


def test_its_own_output_reads_back_and_a_readers_category_is_kept(tmp_path):
    rows = run(tmp_path, TABLE)[1]
    assert run(tmp_path, (tmp_path / "out.csv").read_text(), "--overwrite") == (0, rows)
    rows = run(tmp_path, with_column("Lung-RADS", ["4X", "2", "2", "3"]), "--overwrite")[1]
    assert (rows[0]["lung_rads"], rows[0]["given_lung_rads"]) == ("4A", "4X")


def test_a_history_that_a_corrected_size_has_outdated_is_made_again(tmp_path):
    text = with_column("diameter_growth_mm", ["2", "", "", ""]).replace("5.125,4.5", "7,6.2")
    row = run(tmp_path, text)[1][0]
    assert (row["diameter_growth_mm"], row["lung_rads"]) == ("0.2", "3")


def test_sizes_of_what_may_not_be_a_nodule_are_not_judged(tmp_path):
    rows = run(tmp_path, with_column("review", ["", "", "", Fault.DOUBTFUL.flag]))[1]
    assert (rows[3]["lung_rads"], Fault.DOUBTFUL.flag in rows[3]["problem"]) == ("", True)


def test_confirming_a_nodule_does_not_make_the_size_of_a_cut_one_right(tmp_path):
    lines = with_column("faults", ["", "", "doubtful", "cut"]).splitlines()
    text = "\n".join([lines[0] + ",confirmed_nodule", *(line + ",yes" for line in lines[1:])])
    rows = run(tmp_path, text)[1]
    assert rows[2]["lung_rads"]
    assert (rows[3]["lung_rads"], Fault.CUT.flag in rows[3]["problem"]) == ("", True)


def test_nothing_is_destroyed_unasked(tmp_path):
    first = run(tmp_path, TABLE)
    assert run(tmp_path, TABLE) == first
    assert run(tmp_path, other := TABLE.replace("6.5", "9")) == (2, first[1])
    table = str(tmp_path / "nodules.csv")
    assert main(["risk", table, "--out", table, "--overwrite"]) == 2
    assert (tmp_path / "nodules.csv").read_text() == other


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("case_id,size\na,4\n", "no column long_axis_mm"),
        (TABLE.splitlines()[0], "no rows"),
        (with_column("Margin ", "abcd"), "rename or delete one"),
    ],
)
def test_an_unusable_table_is_refused(text, cause, tmp_path, capsys):
    assert run(tmp_path, text) == (2, [])
    assert cause in capsys.readouterr().err


def test_a_frame_comes_back_with_its_own_index():
    frame = pd.DataFrame(
        {"long_axis_mm": [4, 7, None, -1], "nodule_type": "solid", "emphysema": [True, False] * 2},
        index=[9, 3, 3, 1],
    )
    with pytest.warns(UserWarning, match="long_axis_mm cannot be"):
        result = nodulekit.risk(frame)
    assert result.index.equals(frame.index)
    assert result.lung_rads.fillna("").tolist() == ["2", "3", "", ""]
    assert result.cancer_risk.notna().tolist() == [True, True, False, False]
    assert result.brock.dtype == float


def test_a_readers_type_and_margin_in_a_study_count_before_ours(tmp_path):
    table = (
        "long_axis_mm,nodule_type,solid_size_mm,margin,given_nodule_type,given_margin\n"
        "12,non-solid,0,smooth,Solid,spiculated\n"
        "12,non-solid,0,smooth,,4\n"
        "12,solid,12,smooth,part-solid,\n"
    )
    _status, rows = run(tmp_path, table)
    assert column(rows, "lung_rads") == ["4A", "2", ""]
    assert column(rows, "margin") == ["spiculated", "smooth", "smooth"]


def test_a_readers_solid_size_is_not_averaged_with_our_short_axis(tmp_path):
    table = (
        "long_axis_mm,nodule_type,solid_size_mm,solid_short_axis_mm,given_solid_size_mm\n"
        "14,part-solid,7,3,\n"
        "14,part-solid,7,3,8\n"
    )
    assert column(run(tmp_path, table)[1], "lung_rads") == ["3", "4B"]
