import inspect
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk

import nodulekit
from nodulekit.cli.main import main
from nodulekit.cohort.tables.csv_files import read_rows
from nodulekit.imaging.files.images import to_itk, write_image
from nodulekit.phantoms.cohort import write_cohort
from nodulekit.phantoms.scan import make_phantom
from nodulekit.phantoms.settings import PhantomSettings
from Testing.segmentation.trials import stored_otherwise

pytestmark = pytest.mark.usefixtures("undrawn_figures")

PHANTOM = make_phantom(PhantomSettings(diameter_mm=12, irregularity=0.4))


@pytest.fixture(scope="module")
def case_list(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("cohort"), 30)


@pytest.fixture(scope="module")
def study(case_list):
    assert main(["extract", str(case_list), f"--out={case_list.parent / 'study'}", "--jobs=1"]) == 0
    return case_list.parent / "study"


@pytest.fixture(scope="module")
def rows(study):
    return nodulekit.read_table(study)


def test_the_api_is_small_documented_and_imported_on_first_use():
    assert len(nodulekit.__all__) <= 25
    assert all(inspect.getdoc(getattr(nodulekit, name)) for name in nodulekit.__all__)
    check = (
        "import sys, nodulekit; assert 'numpy' not in sys.modules; nodulekit.assess; "
        "assert not {'pandas', 'sklearn', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", check], check=True)


def test_paths_images_and_our_types_give_one_nodule(tmp_path):
    scan, mask = PHANTOM.scan, PHANTOM.outline.on_grid_of(PHANTOM.scan)
    write_image(scan, tmp_path / "scan.nrrd")
    write_image(mask, tmp_path / "mask.nrrd")
    expected = nodulekit.analyze(scan, mask)
    assert expected.measurements.volume_mm3 == pytest.approx(mask.array.sum() * mask.voxel_mm3)
    turned = to_itk(stored_otherwise(mask, (2, 0, 1), (1, 0, 1)))
    for given in (
        (str(tmp_path / "scan.nrrd"), tmp_path / "mask.nrrd"),
        (to_itk(scan), turned),
        (tmp_path / "scan.nrrd", to_itk(mask)),
    ):
        assert nodulekit.analyze(*given).features.values == pytest.approx(expected.features.values)


def test_a_label_image_with_two_segments_needs_the_choice():
    labels = PHANTOM.outline.on_grid_of(PHANTOM.scan).array.astype(np.uint8) * 2
    labels[0, 0, 0] = 1
    image = to_itk(nodulekit.Volume(labels, PHANTOM.scan.ijk_to_lps))
    with pytest.raises(nodulekit.NodulekitError, match="segment"):
        nodulekit.analyze(PHANTOM.scan, image)
    assert nodulekit.analyze(PHANTOM.scan, image, segment=2).outline.dice(PHANTOM.outline) == 1


@pytest.mark.parametrize(
    ("scan", "region", "cause"),
    [
        (PHANTOM.scan.array, PHANTOM.box, "no geometry"),
        (PHANTOM.scan, (1, 2), "give Point"),
        (sitk.Image(8, 8, sitk.sitkInt16), PHANTOM.box, "one 3D volume"),
        (to_itk(PHANTOM.scan) + 1024, PHANTOM.box, "not a CT in HU"),
    ],
)
def test_what_is_no_scan_or_region_is_refused(scan, region, cause):
    with pytest.raises(nodulekit.NodulekitError, match=cause):
        nodulekit.analyze(scan, region)


def test_a_result_shows_its_facts_and_no_score_without_a_prediction():
    result = nodulekit.assess(PHANTOM.scan, PHANTOM.box)
    assert f"{result.prediction.score:.3g}" in repr(result)
    assert "data:image/png" in result._repr_html_()
    assert len(repr(nodulekit.Model.load())) < 400
    declined = nodulekit.assess(PHANTOM.scan, PHANTOM.box, slice_thickness=8)
    assert declined.prediction.score is not None
    assert "Score" not in repr(declined)


def test_a_frame_of_cases_gives_the_commands_rows_and_leaves_no_file(
    case_list, rows, tmp_path, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(case_list.parent)
    cases = pd.DataFrame(read_rows(case_list)[:3])
    cases["case_id"] = ["007", "08", "lost"]
    cases.loc[2, "image"] = "gone.nrrd"
    with pytest.warns(UserWarning, match="The first is lost: .*gone.nrrd"):
        found = nodulekit.extract(cases.set_index("case_id"), jobs=1)
    assert (list(found.case_id), list(found.attrs["failures"])) == (["007", "08"], ["lost"])
    numbers = ["long_axis_mm", "kvp", *rows.filter(like="original_")]
    assert found[numbers].reset_index(drop=True).equals(rows[numbers][:2])
    assert not list(tmp_path.iterdir())
    with pytest.raises(nodulekit.NodulekitError, match=r"^the DataFrame has no column image"):
        nodulekit.extract(cases.drop(columns="image"))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("family", ["kernel", "lasso-svm", "ffn"])
def test_a_frame_trains_and_scores_as_its_study_does(study, rows, tmp_path, family):
    options = {"model": family, "folds": 3, "jobs": 1} | ({"epochs": 20} if family == "ffn" else {})
    words = [f"--{name}={value}" for name, value in options.items()]
    assert main(["train", str(study), f"--out={tmp_path}", *words]) == 0
    training = nodulekit.train(rows, **options)
    expected = [float(row["score"]) for row in read_rows(tmp_path / "cv_predictions.csv")]
    assert list(training.tables["cv_predictions"].score) == expected
    assert "auc" in set(training.figures.name)
    assert "&lt;html" in training._repr_html_()

    some = rows[::-2]
    scores = nodulekit.predict(some, training.model)
    assert list(scores.case_id) == list(some.case_id)
    assert list(scores.score) == pytest.approx(list(nodulekit.predict(study, tmp_path).score[::-2]))
    assert [each.score for each in training.model.predict(some)] == list(scores.score)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_harmonized_rows_are_never_trained_on_or_scored_as_raw(rows):
    harmonized = nodulekit.harmonize(rows, batch="manufacturer", mode="collective")
    again = nodulekit.harmonize(harmonized, batch="manufacturer", mode="collective")
    pd.testing.assert_frame_equal(again, harmonized)  # It went back to the raw values.
    assert not np.allclose(harmonized.original_glcm_Contrast, rows.original_glcm_Contrast)
    harmonized.attrs.clear()
    with pytest.raises(nodulekit.NodulekitError, match="harmonized"):
        nodulekit.train(harmonized)
    with pytest.raises(nodulekit.NodulekitError, match="harmonized"):
        nodulekit.Model.load().predict(harmonized)


def test_labels_can_come_from_another_frame(rows):
    labels = pd.DataFrame({"Case ID": rows.case_id, "Label": 1})
    joined = nodulekit.read_table(rows.drop(columns="label"), join=labels, where={"stage": "early"})
    assert (set(joined.label), len(joined)) == ({"malignant"}, (rows.stage == "early").sum())


def test_a_joined_frame_is_matched_by_its_ids_and_never_by_row_number(rows):
    numbered = rows.drop(columns="label").assign(case_id=range(len(rows)))
    labels = rows.drop_duplicates("patient_id")[["patient_id", "label"]]
    expected = list(rows.patient_id.map(labels.set_index("patient_id").label))
    for join in (labels[::-1].reset_index(drop=True), labels.set_index("patient_id")):
        assert list(nodulekit.read_table(numbered, join=join).label) == expected
    with pytest.raises(nodulekit.NodulekitError, match="no column case_id"):
        nodulekit.read_table(numbered, join=labels[["label"]])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_result_keeps_the_frames_index_so_that_pandas_aligns_it(rows):
    turned = rows.drop(columns="label")[::-1]
    for given in (turned, turned.set_index(["patient_id", "case_id"])):
        scores = nodulekit.predict(given, where={"stage": "early"})
        found = given.assign(scored=scores.case_id).reset_index().dropna(subset="scored")
        assert list(found.scored) == list(found.case_id) == list(scores.case_id)


def test_concat_cannot_mix_settings_unseen(case_list, rows, monkeypatch):
    monkeypatch.chdir(case_list.parent)
    case = pd.DataFrame(read_rows(case_list)[:1])
    assert len(nodulekit.read_table(pd.concat([nodulekit.extract(case), rows[1:]]))) == len(rows)
    with pytest.raises(nodulekit.NodulekitError, match="different settings"):
        nodulekit.train(pd.concat([nodulekit.extract(case, bin_width=5), rows[1:]]))


@pytest.mark.filterwarnings("ignore:Only")
def test_a_model_in_memory_knows_the_patients_that_it_learned_from(rows):
    model = nodulekit.train(rows, folds=3, jobs=1).model
    with pytest.warns(UserWarning, match="were in the model's training data"):
        nodulekit.predict(rows, model)
