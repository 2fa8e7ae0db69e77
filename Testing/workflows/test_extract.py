import os
import shutil

import numpy as np
import pytest

from nodulekit.cohort.cases import read_cases
from nodulekit.cohort.store.study import Study
from nodulekit.errors import InputError
from nodulekit.imaging.files.images import write_image
from nodulekit.imaging.files.masks import write_outline
from nodulekit.pipeline import ExtractionSettings, analyze
from nodulekit.segmentation.settings import SegmenterSettings
from nodulekit.segmentation.weights import shipped_weights
from nodulekit.workflows.extract import extract
from Testing.cohort.small_cohort import (
    BOX,
    all_bytes,
    ball,
    ball_scan,
    column,
    delete_row,
    read_csv,
    results_of,
    run_extract,
    type_in,
    write_cohort,
    write_csv,
    write_mask,
)

MEAN = "original_firstorder_Mean"


@pytest.fixture
def cases(tmp_path):
    return write_cohort(tmp_path / "data", label=["benign", "", ""])


@pytest.fixture
def study(cases, tmp_path):
    return extract(cases, tmp_path / "study").study


def voxels(study):
    return [round(float(cell)) for cell in column(study, "volume_mm3")]


def test_a_bad_case_fails_alone_with_its_cause(tmp_path, capsys):
    cases = write_cohort(tmp_path, "a")
    good = {"image": "scan0.nrrd", **BOX}
    (tmp_path / "text.nrrd").write_text("no image", "utf-8")
    faults = {
        "missing": ({"image": "gone.nrrd"}, "gone.nrrd"),
        "damaged": ({"image": "text.nrrd"}, "text.nrrd"),
        "empty": ({"size_l": 0}, "no nodule found"),
        "outside": ({"center_l": 500}, "outside"),
        "typo": ({"size_p": "1o"}, "not a number"),
    }
    rows = [{"case_id": name} | good | cells for name, (cells, _) in faults.items()]
    write_csv(cases, [*rows, {"case_id": "good"} | good])
    assert run_extract(cases, tmp_path / "study", "--segmenter", "otsu") == 1
    assert column(tmp_path / "study", "case_id") == ["good"]
    causes = {
        row["case_id"]: row["cause"] for row in read_csv(tmp_path / "study/records/failures.csv")
    }
    assert list(causes) == list(faults)
    assert all(cause in causes[name] for name, (_, cause) in faults.items())
    public = [row["cause"] for row in read_csv(tmp_path / "study/failures.csv")]
    assert [cause.split(":")[0] for cause in public[::4]] == [
        "cannot read the scan",
        "the case list, row 6, size_p",
    ]
    assert "1 computed, 0 already done, 5 failed" in capsys.readouterr().out


def test_awkward_ids_stay_text_and_inside_the_study(tmp_path):
    ids = ["../x", "a/b", "a\\b", "=1+1", "<b>", "007", "7", "Ab", "aB", "CON", "é 肺", 'x,"y"\nz']
    ids.append("long" * 100)
    cases = write_cohort(tmp_path / "my données", ids)
    study = tmp_path / "out" / "étude 1"
    assert run_extract(cases, study) == 0
    assert list(study.parent.iterdir()) == [study]
    assert Study(study).table().case_ids.tolist() == ids
    assert column(study, "case_id")[3] == "'=1+1"
    names = {path.name.casefold() for path in (study / "masks").iterdir()}
    assert len(names) == len(ids)
    assert {"007.seg.nrrd", "é 肺.seg.nrrd"} <= names
    assert "con.seg.nrrd" not in names
    assert [Study(study).outline(each).array.sum() for each in ids] == voxels(study)
    assert "&lt;b&gt;" in (study / "contact_sheet.html").read_text(encoding="utf-8")


def test_a_rerun_computes_nothing_and_changes_nothing(cases, study):
    before, summary = results_of(study), extract(cases, study)
    assert (summary.computed, summary.reused) == (0, 3)
    assert results_of(study) == before


def test_a_changed_scan_is_noticed_although_its_size_and_time_are_the_same(tmp_path):
    cases, scan = write_cohort(tmp_path), tmp_path / "scan0.nrrd"
    write_image(ball_scan(3, seed=0), scan, compress=False)
    before, stat = column(extract(cases, tmp_path / "study").study, "mean_hu"), scan.stat()
    write_image(ball_scan(3, seed=9), scan, compress=False)
    os.utime(scan, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert scan.stat().st_size == stat.st_size
    assert extract(cases, tmp_path / "study").computed == 1
    assert column(tmp_path / "study", "mean_hu")[0] != before[0]


def test_a_changed_mask_or_box_is_computed_again(cases, study):
    write_mask(ball(2), cases.with_name("mask0.nrrd"))
    type_in(cases, 1, mask="", **BOX)
    assert extract(cases, study).computed == 2
    assert voxels(study)[0] == ball(2).array.sum()
    type_in(cases, 1, size_s=11)
    assert extract(cases, study).computed == 1


def test_a_case_whose_scan_is_gone_is_reported_and_keeps_its_row(cases, study):
    Study(study).set_columns("b", label="malignant")
    away = cases.with_name("scan1.nrrd").rename(cases.with_name("away"))
    assert run_extract(cases, study) == 1
    assert column(study, "case_id") == ["a", "b", "c"]
    away.rename(cases.with_name("scan1.nrrd"))
    assert run_extract(cases, study) == 0
    assert column(study, "label") == ["benign", "malignant", ""]
    assert read_csv(study / "failures.csv") == []


def test_a_new_mark_that_fails_takes_the_old_numbers_out_of_the_table(cases, study):
    type_in(cases, 1, mask="", **BOX | {"size_l": 0})
    assert run_extract(cases, study) == 1
    assert column(study, "case_id") == ["a", "c"]


def test_without_the_scans_an_edited_outline_costs_only_its_own_row(cases, study):
    rows, mask = read_csv(study / "features.csv"), study / "masks/a.seg.nrrd"
    away = cases.parent.rename(cases.parent.with_name("away"))
    write_outline(ball(2), mask, "a")
    assert [each.case_id for each in extract(study, study).failures] == ["a"]
    assert Study(study).table().numbers(MEAN).tolist() == [float(row[MEAN]) for row in rows[1:]]
    away.rename(cases.parent)
    assert extract(study, study).failures == ()
    assert (voxels(study)[0], column(study, "label")[0]) == (ball(2).array.sum(), "benign")


def test_a_corrected_type_outlives_new_numbers_and_copies(cases, study, tmp_path):
    type_in(study / "features.csv", 0, nodule_type="Part-solid")
    write_mask(ball(2), cases.with_name("mask0.nrrd"))
    assert extract(cases, study).computed == 1
    for folder in (study, extract(study, tmp_path / "copy").study):
        assert column(folder, "nodule_type") == ["part-solid", "solid", "solid"]
        assert "part-solid" in (folder / "contact_sheet.html").read_text("utf-8")


def test_a_deleted_row_and_an_erased_cell_do_not_come_back_from_the_list(cases, study):
    type_in(study / "features.csv", 0, label="")
    delete_row(study / "features.csv", "b")
    summary = extract(cases, study)
    assert (summary.removed, summary.reused) == (1, 2)
    assert (column(study, "case_id"), column(study, "label")) == (["a", "c"], ["", ""])
    assert b"benign" not in all_bytes(study)
    shutil.rmtree(study / "records/removed")
    assert extract(cases, study).computed == 1


@pytest.mark.parametrize("work", ["typed", "corrected", "listed no longer"])
def test_a_sheet_cut_at_the_end_of_a_row_costs_nobodys_work(cases, study, work):
    sheet = study / "features.csv"
    if work == "typed":
        type_in(sheet, 1, label="malignant")
    elif work == "corrected":
        write_outline(ball(2), study / "masks/b.seg.nrrd", "b")
    else:
        type_in(cases, 1, label="malignant")
        extract(cases, study)
        delete_row(cases, "b")
    extract(study, study)
    before = all_bytes(study, "[mr]*/*")
    sheet.write_bytes(b"".join(sheet.read_bytes().splitlines(keepends=True)[:2]))
    for out in (study, study.with_name("copy")):
        with pytest.raises(InputError, match="lacks the row of b,"):
            extract(study, out)
    assert all_bytes(study, "[mr]*/*") == before


def test_a_renamed_list_corrects_a_patient_and_brings_no_deleted_row_back(cases, study):
    delete_row(study / "features.csv", "b")
    assert extract(study, study).deleted == 1
    type_in(cases, 0, patient_id="right")
    extract(cases.rename(cases.with_name("final.csv")), study)
    assert column(study, "patient_id") == ["right", "p2"]


def test_paths_and_unnamed_columns_stay_in_the_records(tmp_path):
    own = {"reader": ["Erika"] * 3, "site": ["north"] * 3}
    cases = write_cohort(tmp_path / "Jane Roe", series=["1.2.840.113619.2"] * 3, **own)
    cases.with_name("mask1.nrrd").unlink()
    cases.with_name("scan2.nrrd").write_text("damaged", "utf-8")
    summary = extract(cases, tmp_path / "study", keep_columns=["site"])
    assert (len(summary.failures), summary.unnamed_columns) == (2, ("reader",))
    public = all_bytes(summary.study, "*")
    assert not [t for t in (b"Jane", b".nrrd", b"Erika", b"1.2.840") if t in public]
    assert column(summary.study, "site") == ["north"]
    assert Study(summary.study).table().column("reader").tolist() == ["Erika"]


def test_other_settings_are_refused_and_the_studys_own_can_be_named(cases, tmp_path, capsys):
    study = tmp_path / "study"
    assert run_extract(cases, study, "--bin-width", 10) == 0
    before = results_of(study)
    assert run_extract(cases, study) == 2
    assert "features.bin_width_hu (10.0 and 25.0)" in capsys.readouterr().err
    assert run_extract(cases, study, "--settings", study / "settings.json") == 0
    assert results_of(study) == before


def test_an_option_changes_one_setting_of_the_study_that_is_extracted_again(cases, tmp_path):
    assert run_extract(cases, tmp_path / "one", "--bin-count", 16, "--no-hu-range") == 0
    assert run_extract(tmp_path / "one", tmp_path / "other", "--bin-width", 10) == 0
    used = Study(tmp_path / "other").settings().features
    assert (used.bin_width_hu, used.bin_count, used.range_hu) == (10, None, None)


def test_a_label_changed_in_the_list_arrives_and_one_typed_in_the_study_stays(cases, study):
    type_in(study / "features.csv", 0, label="malignant")
    type_in(cases, 2, label="benign")
    assert extract(cases, study).computed == 0
    assert column(study, "label") == ["malignant", "", "benign"]


def test_another_list_may_add_cases_but_not_give_a_known_id_to_another_patient(cases, study):
    [row, *_] = read_csv(cases)
    other = write_csv(cases.with_name("more.csv"), [row | {"case_id": "d"}])
    assert extract(other, study).unlisted == 3
    write_csv(other, [row | {"patient_id": "someone else"}])
    for listed in (other, read_cases(other)):
        with pytest.raises(InputError, match="already has a, for other patients"):
            extract(listed, study)


def test_an_edited_outline_is_measured_again_and_outlives_a_changed_mask(cases, study):
    edited = study / "masks/a.seg.nrrd"
    write_outline(ball(2), edited, "a")
    content = edited.read_bytes()
    with pytest.raises(InputError, match="outline of a was edited"):
        Study(study).table()
    write_mask(ball(5), cases.with_name("mask0.nrrd"))
    assert extract(cases, study).corrected == 1
    assert edited.read_bytes() == content
    assert Study(study).table().numbers("volume_mm3")[0] == ball(2).array.sum()
    assert column(study, "outline_source") == ["corrected", "given", "given"]
    edited.unlink()
    extract(cases, study)
    assert voxels(study)[0] == ball(5).array.sum()


def test_a_study_extracted_with_other_settings_keeps_its_labels_and_corrections(study, tmp_path):
    write_outline(ball(2), study / "masks/a.seg.nrrd", "a")
    Study(study).set_columns("b", label="malignant")
    assert run_extract(study, tmp_path / "finer", "--bin-width", 10) == 0
    shutil.rmtree(study)
    assert run_extract(tmp_path / "finer", tmp_path / "finer") == 0
    assert column(tmp_path / "finer", "label") == ["benign", "malignant", ""]
    assert Study(tmp_path / "finer").case("a").corrected
    assert voxels(tmp_path / "finer")[0] == ball(2).array.sum()


def test_a_copied_correction_follows_its_original_until_it_is_corrected_itself(study, tmp_path):
    copy = tmp_path / "copy"
    for radius_mm in (2, 4):
        write_outline(ball(radius_mm), study / "masks/a.seg.nrrd", "a")
        extract(study, copy)
        assert voxels(copy)[0] == ball(radius_mm).array.sum()
    write_outline(ball(5), copy / "masks/a.seg.nrrd", "a")
    for _ in range(2):
        extract(study, copy)
        assert voxels(copy)[0] == ball(5).array.sum()


def test_a_long_contact_sheet_comes_in_pages_and_spares_the_users_own(cases, study, monkeypatch):
    def shown():
        pages = sorted(study.glob("contact_sheet*.html"))
        return {page.name: page.read_text(encoding="utf-8").count("<img") for page in pages}

    foreign = {"contact_sheet-2.html": 3, "contact_sheet-2024.html": 3}
    for name in foreign:
        shutil.copy(study / "contact_sheet.html", study / name)
    with monkeypatch.context() as patch:
        patch.setattr("nodulekit.cohort.store.contact_sheet.NODULES_A_PAGE", 2)
        patch.setattr("nodulekit.cohort.store.study.RECORDS_HELD", 1)
        extract(cases, study)
    assert shown() == {"contact_sheet.html": 2, "contact_sheet-3.html": 1} | foreign
    assert 'href="contact_sheet.html"' in (study / "contact_sheet-3.html").read_text("utf-8")
    extract(cases, study)
    assert shown() == {"contact_sheet.html": 3} | foreign


def test_a_study_from_a_release_with_other_columns_takes_new_cases_and_is_brought_up_to_date(
    cases, tmp_path, monkeypatch
):
    def earlier_analyze(*arguments, **keywords):
        nodule = analyze(*arguments, **keywords)
        nodule.features.values["original_glcm_Retired"] = nodule.features.values.pop(MEAN)
        return nodule

    study = Study(tmp_path / "study")
    with monkeypatch.context() as patch:
        patch.setattr("nodulekit.cohort.store.batch.__version__", "0.0.1")
        patch.setattr("nodulekit.cohort.store.pending.analyze", earlier_analyze)
        extract(write_csv(cases.with_name("first.csv"), read_csv(cases)[:2]), study.folder)
    extract(write_csv(cases.with_name("last.csv"), read_csv(cases)[2:]), study.folder)
    assert np.isnan(study.table().numbers(MEAN)).tolist() == [True, True, False]
    assert study.table().column("missing").tolist() == column(study.folder, "missing")
    assert "another release" in column(study.folder, "missing")[0]

    assert extract(study.folder, study.folder).computed == 2
    fresh = Study(extract(cases, tmp_path / "fresh").study).table()
    assert study.table().names == fresh.names
    np.testing.assert_array_equal(study.table().values, fresh.values)


@pytest.mark.parametrize("moved", ["alone", "with the scans"])
def test_a_moved_study_finds_its_scans(cases, study, tmp_path, moved):
    (tmp_path / "elsewhere").mkdir()
    for folder in [study] if moved == "alone" else [study, cases.parent]:
        shutil.move(folder, tmp_path / "elsewhere")
    assert extract(tmp_path / "elsewhere/study", tmp_path / "elsewhere/study").failures == ()


def test_real_dicom_series_give_their_protocol_unless_the_list_says_otherwise(real_data, tmp_path):
    rows = read_csv(real_data / "dicom/cases.csv")
    rows = [row | {"image": real_data / "dicom" / row["image"]} for row in (rows[0], rows[-2])]
    rows[0]["kernel"] = "bone"
    assert run_extract(write_csv(tmp_path / "cases.csv", rows), tmp_path / "study") == 0
    assert column(tmp_path / "study", "manufacturer") == ["GE MEDICAL SYSTEMS", "PHILIPS"]
    assert column(tmp_path / "study", "kernel") == ["BONE", "B"]
    assert column(tmp_path / "study", "contrast") == ["yes", ""]


def test_a_study_keeps_the_shipped_weights_that_it_was_begun_with(tmp_path):
    *_, other_weights = shipped_weights()
    begun = ExtractionSettings(SegmenterSettings(weights_sha256=other_weights))
    assert begun != ExtractionSettings()
    study = extract(write_cohort(tmp_path / "first", "a"), tmp_path / "study", begun).study
    assert extract(write_cohort(tmp_path / "second", "b"), study).computed == 1
    assert Study(study).settings() == begun
