"""A study as the panel and the console use it."""

import base64
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from nodulekit.cohort.cases import Case
from nodulekit.cohort.feature_tables import read_feature_table
from nodulekit.cohort.store.study import CaseExistsError, Study
from nodulekit.errors import InputError
from nodulekit.features.settings import FeatureSettings
from nodulekit.pipeline import ExtractionSettings, analyze
from nodulekit.storage import write_text
from Testing.cohort.small_cohort import (
    add_ball,
    all_bytes,
    ball,
    ball_scan,
    column,
    read_csv,
    results_of,
    type_in,
    write_csv,
)


@pytest.fixture
def study(tmp_path):
    study = Study(tmp_path / "study")
    add_ball(study, "a", 4, patient_id="007", label="Benign")
    add_ball(study, "b", 5, patient_id="008")
    return study


def test_the_table_holds_exactly_what_was_computed_and_what_the_files_show(study, tmp_path):
    nodule, table = analyze(ball_scan(5), ball(5)), study.table()
    assert dict(zip(table.names, table.values[1], strict=True)) == nodule.features.values
    np.testing.assert_array_equal(
        table.slices.values[table.slices.owner == 1], nodule.slices.values
    )
    shutil.copytree(study.folder, tmp_path / "files", ignore=shutil.ignore_patterns("records"))
    files = read_feature_table(tmp_path / "files")
    np.testing.assert_equal(
        (dict(files.columns), files.values, files.slices.values, files.extraction),
        (dict(table.columns), table.values, table.slices.values, table.extraction),
    )
    assert (table.patient_ids.tolist(), table.labels.tolist()) == (["007", "008"], [0, -1])


def test_a_known_id_is_replaced_only_when_asked_and_keeps_its_label(study):
    with pytest.raises(CaseExistsError):
        add_ball(study, "a", 6)
    add_ball(study, "a", 6, replace=True, scan=ball_scan(4))
    assert study.outline("a").array.sum() == ball(6).array.sum()
    assert column(study.folder, "label") == ["benign", ""]


def test_an_id_given_to_another_scan_takes_nothing_along(study):
    opened = read_csv(study.folder / "features.csv")
    add_ball(study, "a", 6, replace=True)
    assert study.case("a").case.columns == {}
    opened[0]["label"] = "malignant"
    write_csv(study.folder / "features.csv", opened)
    assert study.publish().case_ids == ["b", "a"]
    assert column(study.folder, "label") == ["", ""]


def test_an_outline_of_another_scan_is_no_correction(study):
    with pytest.raises(InputError, match="not the scan of a"):
        study.correct("a", analyze(ball_scan(5), ball(3), corrected=True), ball_scan(5))


def test_a_corrected_outline_is_not_replaced_by_a_computed_one(study):
    study.correct("a", analyze(ball_scan(4), ball(3), corrected=True), ball_scan(4))
    with pytest.raises(InputError, match="corrected by hand"):
        add_ball(study, "a", 6, replace=True)
    assert study.case("a").corrected
    assert study.outline("a").array.sum() == ball(3).array.sum()


def test_several_changes_are_made_together_or_not_at_all(study):
    with pytest.raises(InputError, match="'perhaps'"):
        study.set_many({"a": {"label": "malignant"}, "b": {"label": "perhaps"}})
    assert study.table().labels.tolist() == [0, -1]


@pytest.mark.parametrize("columns", [{"patient name": "Jane"}, {"note": "DOE^JANE"}, {"DOB": "1"}])
def test_a_name_or_birth_date_is_refused(study, columns):
    with pytest.raises(InputError, match="name or birth date"):
        study.set_columns("a", **columns)


def test_the_quality_rule_follows_a_thickness_typed_later(tmp_path):
    scan, outline = ball_scan(4), ball(4)
    fine = [type(each)(each.array, np.diag([0.7, 0.7, 1, 1])) for each in (scan, outline)]
    study = Study(tmp_path)
    study.add(Case("a"), analyze(*fine), ExtractionSettings(), fine[0])
    assert column(tmp_path, "scan_quality_rule") == ["yes"]
    study.set_columns("a", slice_thickness="5")
    assert column(tmp_path, "scan_quality_rule") == ["no"]


def test_a_removed_case_leaves_no_trace(study):
    study.set_columns("a", note="seen by Dr Roe")
    study.publish(contact_sheet=True)
    picture = base64.b64encode(study.case("a").thumbnail)
    assert picture in (study.folder / "contact_sheet.html").read_bytes()
    study.remove("a")
    assert {row["case_id"] for row in read_csv(study.folder / "slices.csv")} == {"b"}
    assert [path.name for path in (study.folder / "masks").iterdir()] == ["b.seg.nrrd"]
    assert "1 nodule," in (study.folder / "contact_sheet.html").read_text("utf-8")
    assert not [trace for trace in (picture, b"Dr Roe") if trace in all_bytes(study.folder)]


def test_the_contact_sheet_puts_flagged_nodules_first(study):
    type_in(study.folder / "features.csv", 1, review="<i>too round")
    assert study.publish(contact_sheet=True).flags == {"b": 1}
    page = (study.folder / "contact_sheet.html").read_text("utf-8")
    assert "2 nodules, 1 flagged" in page
    assert page.index(">b<") < page.index("&lt;i&gt;too round") < page.index(">a<")


def test_other_settings_are_refused_even_if_the_outlines_were_deleted(study):
    shutil.rmtree(study.folder / "masks")
    other = ExtractionSettings(features=FeatureSettings(bin_width_hu=10))
    with pytest.raises(InputError, match=r"features.bin_width_hu \(25.0 and 10\)"):
        study.add(Case("c"), analyze(ball_scan(4), ball(4), other), other, ball_scan(4))


@pytest.mark.parametrize(
    "names",
    [
        *(["features.csv"], ["slices.csv"], ["failures.csv"], ["contact_sheet.html"]),
        *(["settings.json"], ["settings.json", "records/2024.txt"], ["records/failures.csv"]),
    ],
)
def test_a_folder_with_someone_elses_files_is_not_made_a_study(tmp_path, names):
    for name in names:
        write_text(tmp_path / name, "mine")
    before = results_of(tmp_path)
    with pytest.raises(InputError, match="is not a study"):
        add_ball(Study(tmp_path), "a")
    assert results_of(tmp_path) == before


def test_while_excel_holds_the_table_a_case_is_stored_and_shown_later(study, monkeypatch):
    def replace_unless_held(draft, path, replace=os.replace):
        if path.name == "features.csv":
            raise PermissionError(13, "The file is being used by another process")
        replace(draft, path)

    def open_unless_held(path, mode="r", *others, opened=Path.open, **keywords):
        if path.name == "features.csv" and "+" in mode:
            raise PermissionError(13, "The file is being used by another process")
        return opened(path, mode, *others, **keywords)

    with monkeypatch.context() as patch:
        patch.setattr("nodulekit.storage.SECONDS_TO_WAIT_FOR_A_FILE", 0)
        patch.setattr(Path, "open", open_unless_held)
        patch.setattr(os, "replace", replace_unless_held)
        assert "Close it" in add_ball(study, "c")
    assert column(study.folder, "case_id") == ["a", "b"]
    assert study.table().case_ids.tolist() == ["a", "b", "c"]
    assert study.set_columns("c", label="1") == ""
    assert column(study.folder, "label") == ["benign", "", "malignant"]


@pytest.mark.parametrize("name", ["features.csv", "slices.csv"])
def test_a_deleted_table_costs_nothing(study, name):
    study.publish()
    before, slices = results_of(study.folder), study.table().slices.values
    (study.folder / name).unlink()
    np.testing.assert_array_equal(study.table().slices.values, slices)
    study.publish()
    assert results_of(study.folder) == before


def changed(change):
    def damage(text):
        change(document := json.loads(text))
        return json.dumps(document)

    return damage


@pytest.mark.parametrize(
    ("pattern", "damage", "cause"),
    [
        ("settings.json", lambda text: text[:50], "damaged"),
        ("settings.json", changed(lambda d: d.update(format_version=2)), "update nodulekit"),
        ("settings.json", changed(lambda d: d["extraction"].update(features=3)), "damaged"),
        ("records/c*.json", lambda text: "", "damaged"),
        ("records/c*.json", changed(lambda d: d["fingerprint"].update(mark_mm=[1])), "damaged"),
        ("records/c*.json", changed(lambda d: d.update(token="a b")), "damaged"),
        ("records/c*.json", changed(lambda d: d.update(format_version=3)), "update nodulekit"),
        ("records/c*.json", changed(lambda d: d.update(mask="../x.seg.nrrd")), "damaged"),
        ("records/c*.json", changed(lambda d: d["values"].update(features="1")), "damaged"),
        (
            "records/c*.json",
            lambda text: text.replace('"features": "', '"features": "-.'),
            "damaged",
        ),
        ("records/c*.json", changed(lambda d: d.update(case_id="z")), "renamed, copied or damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_by_name(study, pattern, damage, cause):
    path = min(study.folder.glob(pattern))
    path.write_text(damage(path.read_text("utf-8")), "utf-8")
    with pytest.raises(InputError, match=f"{path.name}.*{cause}"):
        read_feature_table(study.folder)
