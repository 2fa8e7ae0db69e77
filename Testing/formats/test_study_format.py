"""Every later release must open study-v1, two phantoms as the first release stored them.

Made once, in an empty folder, and never to be made again:

    python -c "from pathlib import Path; from nodulekit.phantoms.cohort import *; \
        write_cohort(Path('phantoms'), 2)"
    nodulekit extract phantoms/cases.csv --segmenter otsu --out study-v1

The contact sheet was deleted, and the path in each record's `anchor` made /study-v1.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from nodulekit.cohort.cases import Case
from nodulekit.cohort.feature_tables import read_feature_table
from nodulekit.cohort.store.study import Study
from nodulekit.features.anchored_names import SPICULATION, STEADY_FEATURES
from nodulekit.imaging.files.images import read_image, write_image
from nodulekit.imaging.files.masks import write_outline
from nodulekit.imaging.volume import Volume
from nodulekit.models.fitting import features_to_learn_from
from nodulekit.models.settings import TrainingSettings
from nodulekit.pipeline import analyze
from nodulekit.workflows.extract import extract
from nodulekit.workflows.merge import merge
from nodulekit.workflows.predict import predict
from Testing.cohort.small_cohort import all_bytes, ball, ball_scan, read_csv, type_in, write_csv

STORED = Path(__file__).with_name("study-v1")
IDS = ["synthetic-0-001", "synthetic-0-002"]


@pytest.fixture
def study(tmp_path):
    return Study(shutil.copytree(STORED, tmp_path / "study"))


def test_it_gives_its_numbers_labels_boxes_and_outlines(study):
    table, rows = read_feature_table(study.folder), read_csv(STORED / "features.csv")
    assert (table.case_ids.tolist(), table.labels.tolist()) == (IDS, [0, 1])
    assert len(table.names) > 107
    np.testing.assert_array_equal(table.values, [[float(r[n]) for n in table.names] for r in rows])
    assert len(table.slices.owner) == len(read_csv(STORED / "slices.csv"))
    for case, row in zip(study.cases(), rows, strict=True):
        outline = study.outline(case.case_id)
        assert not case.corrected
        assert case.case.box.size_mm[0] == float(row["size_l"])
        volume_mm3 = outline.array.sum() * outline.spacing_mm.prod()
        assert volume_mm3 == pytest.approx(float(row["volume_mm3"]))


def test_it_takes_typed_labels_and_new_cases_and_can_be_merged(study, tmp_path):
    type_in(study.folder / "features.csv", 0, label="malignant")
    settings, scan = study.settings(), ball_scan(4)
    assert settings.segmenter.method == "otsu"
    assert study.add(Case("new"), analyze(scan, ball(4), settings), settings, scan) == ""
    merge([study.folder], tmp_path / "merged")
    labels = {row["case_id"]: row["label"] for row in read_csv(tmp_path / "merged/features.csv")}
    assert labels == dict.fromkeys(IDS, "malignant") | {"new": ""}


@pytest.fixture(params=["site-v1", "site-v2"])
def site(request, tmp_path):
    """A study that lies beside its scans and its case list. See make_study.py."""
    return shutil.copytree(STORED.with_name(request.param), tmp_path / "site")


def kept(study):
    names = ("case_id", "label", "site", "outline_source", "volume_mm3", "mean_hu")
    table = Study(study).table()
    return [table.column(name).tolist() for name in names]


def test_a_stored_sheet_is_known_to_be_unedited_until_it_is_edited(site):
    store = Study(site / "study").store
    assert not store.tables.sheet_was_edited()
    type_in(site / "study/features.csv", 0, label="malignant")
    assert store.tables.sheet_was_edited()


def test_a_study_comes_through_an_upgrade_and_a_rerun_whole(site):
    study, rows = site / "study", read_csv(site / "study/features.csv")
    before = kept(study)
    assert before[1:4] == [
        ["benign", "malignant", ""],
        ["north"] * 3,
        ["otsu", "given", "corrected"],
    ]
    Study(study).publish()
    assert b"Jane Roe" not in all_bytes(study)
    assert b".nrrd" not in all_bytes(study, "*")
    assert [
        each.case_id
        for each in extract(site / "cases.csv", study, Study(study).settings()).failures
    ] == ["failed"]
    assert kept(study) == before
    # A spreadsheet has had the stored file open all along.
    write_csv(study / "features.csv", [*rows[:2], rows[2] | {"label": "benign"}])
    assert Study(study).set_columns("boxed") == ""
    assert kept(study)[1] == ["benign", "malignant", "benign"]


@pytest.mark.parametrize("edited", [[], ["boxed", "given"]])
@pytest.mark.parametrize("is_own", [True, False])
def test_a_study_is_measured_on_its_own_scans_and_no_others(site, is_own, edited):
    study = site / "study"
    for case_id in edited:
        write_outline(ball(2), study / f"masks/{case_id}.seg.nrrd", case_id)
    if not is_own:
        for number in range(3):
            write_image(ball_scan(3 + number / 2, seed=9), site / f"scan{number}.nrrd")
    summary = extract(study, study)
    refused = [each for each in summary.failures if "is not the scan" in each.cause]
    assert (summary.computed, len(refused)) == ((3, 0) if is_own else (0, 3))


def test_the_picture_tells_a_stranger_whose_nodule_has_the_same_density(site):
    scan = read_image(site / "scan1.nrrd")
    write_image(
        Volume(np.where(ball(3.5).array, scan.array, -500), scan.ijk_to_lps), site / "scan1.nrrd"
    )
    assert [each.case_id for each in extract(site / "study", site / "study").failures] == ["given"]


def test_a_format_1_correction_that_was_edited_again_is_measured_only_where_it_was_made(tmp_path):
    study = shutil.copytree(STORED.with_name("site-v1"), tmp_path / "site") / "study"
    write_outline(ball(2), study / "masks/corrected.seg.nrrd", "corrected")
    assert [each.case_id for each in extract(study, study).failures] == ["corrected"]
    study = shutil.copytree(STORED.with_name("site-v1"), tmp_path / "home") / "study"
    for path in study.glob("records/c*.json"):
        path.write_text(path.read_text("utf-8").replace("/site/study", study.as_posix()), "utf-8")
    write_outline(ball(2), study / "masks/corrected.seg.nrrd", "corrected")
    assert extract(study, study).failures == ()


def test_predict_uses_the_first_ready_model_until_every_row_has_the_steady_features(site):
    study = Study(site / "study")
    named = predict(study.folder, site / "named.csv", "ready-1")
    settings, scan = study.settings(), ball_scan(4)
    study.add(Case("new"), analyze(scan, ball(4), settings), settings, scan)
    mixed = predict(study.folder, site / "mixed.csv")
    assert mixed.model == "ready-1"
    assert any("ready-1 gave these scores" in note for note in mixed.notes)
    scores = {each.case_id: each.score for each in mixed.predictions}
    assert 0 < scores.pop("new") < 1
    assert scores == pytest.approx({each.case_id: each.score for each in named.predictions})
    assert SPICULATION not in features_to_learn_from(study.table(), TrainingSettings())

    extract(site / "cases.csv", study.folder, settings)
    assert predict(study.folder, site / "again.csv").model == ""
    assert features_to_learn_from(study.table(), TrainingSettings()) == list(STEADY_FEATURES)


def test_a_rerun_checks_the_rows_of_an_earlier_release_and_keeps_what_people_gave(site):
    study = Study(site / "study")
    type_in(study.folder / "features.csv", 0, label="malignant", nodule_type="part-solid")
    correction = (study.folder / "masks/corrected.seg.nrrd").read_bytes()
    before = kept(study.folder)
    assert extract(site / "cases.csv", study.folder, study.settings()).computed == 3
    rows = read_csv(study.folder / "features.csv")
    assert all("faults" in row for row in rows)
    assert (kept(study.folder), rows[0]["nodule_type"]) == (before, "part-solid")
    assert (study.folder / "masks/corrected.seg.nrrd").read_bytes() == correction
    assert extract(site / "cases.csv", study.folder, study.settings()).computed == 0
