"""A study's features.csv, typed in and saved by a spreadsheet."""

import re
import shutil

import numpy as np
import pytest

from nodulekit.cohort.store.study import Study
from nodulekit.errors import InputError, NodulekitError
from Testing.cohort.small_cohort import (
    add_ball,
    all_bytes,
    column,
    delete_row,
    read_csv,
    type_in,
    write_csv,
)

IDS = ["007", "1-2", "12345678901234567", "Müller", "=1+1"]
MEAN = "original_firstorder_Mean"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("sheet"))
    for number, case_id in enumerate(IDS):
        add_ball(study, case_id, 3 + number / 2, patient_id=f"00{number}", scan_date="2024-02-01")
    study.publish()
    return study


@pytest.fixture
def study(original, tmp_path):
    return Study(shutil.copytree(original.folder, tmp_path / "study"))


@pytest.fixture
def sheet(study):
    return study.folder / "features.csv"


def as_excel_saves(cell, mark):
    spoilt = {"1-2": "02-Jan", "12345678901234567": f"1{mark}23457E+16", "2024-02-01": "2/1/2024"}
    if cell not in spoilt and re.fullmatch(r"-?[\d.]+(e-\d+)?", cell):
        return f"{float(cell):.9G}".replace(".", mark)
    return spoilt.get(cell, cell)


@pytest.mark.parametrize(
    ("mark", "layout"),
    [(".", {"encoding": "utf-8-sig"}), (",", {"delimiter": ";", "encoding": "cp1252"})],
)
def test_typed_labels_are_kept_and_what_excel_spoilt_is_made_good(
    original, study, sheet, mark, layout
):
    rows = [{n: as_excel_saves(cell, mark) for n, cell in row.items()} for row in read_csv(sheet)]
    rows[0] |= {"label": "Malignant", "site": "Köln", "age": f"61{mark}5"}
    write_csv(sheet, rows[::-1], **layout)
    for _ in ("as saved", "as written again"):
        table = study.table()
        assert table.case_ids.tolist() == IDS
        assert table.patient_ids.tolist() == ["000", "001", "002", "003", "004"]
        assert set(table.column("scan_date")) == {"2024-02-01"}
        assert [table.column(n)[0] for n in ("label", "site", "age")] == [
            "malignant",
            "Köln",
            "61.5",
        ]
        np.testing.assert_array_equal(table.values, original.table().values)
        study.publish()


def test_decimal_points_taken_for_thousands_separators_are_made_good(original, study, sheet):
    rows = read_csv(sheet)
    for row in rows:
        row[MEAN] = f"{int(row[MEAN].replace('.', '')):,}".replace(",", ".")
    write_csv(sheet, rows, delimiter=";")
    np.testing.assert_array_equal(study.table().values, original.table().values)


def test_numbers_shown_with_thousands_separators_are_no_edits(original, study, sheet):
    name = "original_firstorder_Energy"
    write_csv(sheet, [row | {name: f"{float(row[name]):,.0f}"} for row in read_csv(sheet)])
    study.publish()
    assert sheet.read_bytes() == (original.folder / "features.csv").read_bytes()


def test_headings_in_capitals_are_no_new_columns(original, study, sheet):
    write_csv(sheet, [{n.upper(): cell for n, cell in row.items()} for row in read_csv(sheet)])
    study.publish()
    assert sheet.read_bytes() == (original.folder / "features.csv").read_bytes()


def test_an_old_sheet_saved_later_undoes_no_newer_label_and_loses_no_newer_case(study, sheet):
    opened = read_csv(sheet)
    study.set_columns("007", label="malignant")
    add_ball(study, "new")
    opened[1]["label"] = "benign"
    write_csv(sheet, opened)
    assert study.table().labels.tolist() == [1, 0, -1, -1, -1, -1]
    study.publish()
    assert column(study.folder, "label") == ["malignant", "benign", "", "", "", ""]


def test_a_label_set_in_the_panel_wins_over_earlier_typing(study, sheet):
    type_in(sheet, 0, label="benign")
    study.set_columns("007", label="malignant")
    assert column(study.folder, "label")[0] == "malignant"


def test_a_deleted_row_leaves_the_study_for_good(study, sheet):
    delete_row(sheet, "007")
    (study.folder / "masks/007.seg.nrrd").unlink()
    assert study.table().case_ids.tolist() == IDS[1:]
    assert study.set_columns("1-2", label="benign") == ""
    assert study.table().case_ids.tolist() == IDS[1:]
    assert "007" not in study


def test_a_case_whose_row_may_have_been_lost_can_still_be_removed(study, sheet):
    delete_row(sheet, "007")
    assert "lacks the row of 007" in study.set_columns("1-2", label="benign")
    assert study.table().case_ids.tolist() == IDS[1:]
    assert study.remove(study.case("007").case_id) == ""
    assert column(study.folder, "label") == ["benign", "", "", ""]


@pytest.mark.parametrize(
    ("first", "later"),
    [({}, {"label": "benign"}), ({"label": "benign"}, {"label": "malignant"}), ({}, {"note": "x"})],
)
def test_an_older_copy_of_the_sheet_undoes_nothing_that_was_typed_since(study, sheet, first, later):
    type_in(sheet, 0, **first)
    older = sheet.read_bytes()
    study.catch_up()
    type_in(sheet, 0, **later)
    study.publish()
    sheet.write_bytes(older)
    with pytest.raises(InputError, match="as in an older copy"):
        study.publish()
    assert study.store.record("007").columns.items() >= later.items()


def test_a_row_deleted_from_a_sheet_that_is_older_than_the_study_is_refused(study, sheet):
    opened = read_csv(sheet)
    add_ball(study, "new")
    write_csv(sheet, opened[1:])
    with pytest.raises(InputError, match="it lacks 007, new"):
        study.publish()
    assert "007" in study


def test_a_sheet_that_is_cut_short_deletes_nothing(study, sheet):
    lines = sheet.read_bytes().splitlines(keepends=True)
    for content in (lines[0], b"".join(lines[:3])[:-500]):
        sheet.write_bytes(content)
        with pytest.raises(InputError, match="cannot take in"):
            study.publish()
        assert len(list(study.store.records())) == len(IDS)


def test_a_deleted_feature_is_left_out_of_the_table_and_never_written_back(study, sheet):
    write_csv(sheet, [{n: c for n, c in row.items() if n != MEAN} for row in read_csv(sheet)])
    assert MEAN not in study.table().names
    assert f"the column {MEAN} cannot be deleted" in study.set_columns("007", label="benign")
    assert MEAN not in study.table().names


@pytest.mark.parametrize("how", ["cell", "column", "call"])
def test_what_is_erased_leaves_every_file(study, sheet, how):
    study.set_columns("007", note="sister of Jane Roe")
    study.set_columns("007", label="benign")
    if how == "column":
        write_csv(sheet, [{n: c for n, c in row.items() if n != "note"} for row in read_csv(sheet)])
    elif how == "cell":
        type_in(sheet, 0, note="")
    assert study.set_columns("007", **{"note": ""} if how == "call" else {}) == ""
    assert b"Jane" not in all_bytes(study.folder)


@pytest.mark.parametrize(
    ("name", "before", "typed", "kept"),
    [
        ("scan_date", "2024-03-11", "2024-11-03", "2024-11-03"),
        ("scan_date", "2024-03-11", "03.11.2024", "2024-11-03"),
        ("biopsy", "2024-03-11", "2024-11-03", "2024-11-03"),
        ("biopsy", "11.03.2024", "03.11.2024", "03.11.2024"),
        ("slices", "1-2", "03-Jan", "03-Jan"),
        ("age", "61.5", "62", "62"),
    ],
)
def test_a_correction_is_not_taken_for_a_spreadsheets_doing(
    study, sheet, name, before, typed, kept
):
    study.set_columns("007", **{name: before})
    type_in(sheet, 0, **{name: typed})
    study.publish()
    assert column(study.folder, name)[0] == kept


def test_a_date_is_read_in_the_order_that_leaves_the_other_dates_unchanged(study, sheet):
    rows = [row | {"scan_date": "2/1/2024"} for row in read_csv(sheet)]
    write_csv(sheet, [rows[0] | {"scan_date": "1/2/2024"}, *rows[1:]])
    assert study.table().column("scan_date").tolist() == ["2024-01-02", *["2024-02-01"] * 4]
    write_csv(sheet, [rows[0] | {"scan_date": "1/2/2024"}, rows[1]])
    with pytest.raises(InputError, match="may lead with the day or the month"):
        study.publish()


def test_a_feature_that_was_typed_over_is_read_as_typed(study, sheet):
    type_in(sheet, 0, **{MEAN: "123456"})
    assert study.table().numbers(MEAN)[0] == 123456


def test_an_unknown_label_is_kept_and_refused_when_it_is_used(study, sheet):
    type_in(sheet, 1, label="unsure")
    study.publish()
    assert column(study.folder, "label")[1] == "unsure"
    with pytest.raises(InputError, match="'unsure' in row '1-2'"):
        study.table()


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"case_id": "renamed"}, "in row 2, the case_id was changed"),
        ({"study_row": "cafe-1-0-5"}, "it lacks 007|row 2 is added"),
        ({MEAN: "123456"}, f"{MEAN} comes from the scan"),
        ({"volume_mm3": "123.5"}, "volume_mm3 comes from the scan"),
        ({"image": "other.nrrd"}, "image comes from the scan"),
        ({"nodule_type": "fluffy"}, "nodule_type is none of"),
        ({"patient name": "Jane"}, "may hold names"),
        ({"wavelet-LLH_glcm_Contrast": "1"}, "did not compute wavelet"),
    ],
)
def test_typing_that_the_study_cannot_take_in_is_never_overwritten(study, sheet, cells, cause):
    type_in(sheet, 0, **cells)
    typed = sheet.read_bytes()
    with pytest.raises(NodulekitError, match=cause):
        study.publish()
    assert re.search(cause, add_ball(study, "new"))
    assert sheet.read_bytes() == typed
    assert "new" in study
