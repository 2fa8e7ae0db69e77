import shutil

import pytest
import slicer

from nodulekit.cli.main import main
from nodulekit.cohort.store.study import CaseExistsError, Study
from nodulekit.errors import InputError
from nodulekit.imaging.files.images import read_image, write_image
from nodulekit.imaging.volume import Volume
from nodulekit.scene import rois
from nodulekit.scene.scans import scan_of
from NoduleRadiomicsLib.logic import NoduleRadiomicsLogic
from NoduleRadiomicsLib.studies import Standing, UnsavedChangesError, standing
from Testing import commands
from Testing.NoduleRadiomics.actions import (
    add_scan,
    add_twin_scan,
    assert_table_is,
    count_nodes,
    erase_a_slice,
    moved,
    phantom,
    read_rows,
    table_cells,
)
from Testing.scene.mrml import motion, new_scene, put_under, saved_and_reopened


@pytest.fixture
def study(logic, nodule, tmp_path):
    """A study with the nodule in it, as the case P1-N1."""
    logic.setStudy(tmp_path / "étude 1")
    logic.setColumns(nodule, patient_id="P1", stage="early")
    assert logic.addToStudy(nodule) == ""
    return tmp_path / "étude 1"


def colleague(study):
    logic = NoduleRadiomicsLogic(new_scene())
    logic.setStudy(study)
    return logic


def row_of(study, case_id="P1-N1"):
    return read_rows(study / "features.csv")[case_id]


def test_the_study_has_the_nodules_numbers_and_nothing_of_the_nodes_name(nodule, study):
    assert_table_is(nodule, row_of(study))
    assert (row_of(study)["patient_id"], row_of(study)["stage"]) == ("P1", "early")
    for path in filter(lambda each: each.is_file(), study.rglob("*")):
        assert b"JANE" not in path.read_bytes() + bytes(path.relative_to(study))


def test_a_parameter_file_sees_the_padding_wherever_the_scan_goes(logic, nodule, tmp_path):
    array = slicer.util.arrayFromVolume(nodule.volume)
    array[:, :2] = -3024
    slicer.util.arrayFromVolumeModified(nodule.volume)
    (file := tmp_path / "own.json").write_text('{"setting": {"normalize": true}}')
    logic.setMethod(parameterFile=file)
    logic.setStudy(study := tmp_path / "study")
    logic.setColumns(nodule, patient_id="P1")
    logic.addToStudy(nodule)
    crop, inside = logic.result(nodule).outline.with_scan(scan_of(nodule.volume).volume)
    expected = (crop.array[inside.array].mean() - array.mean()) / array.std(ddof=1)

    (scenes := tmp_path / "scenes").mkdir()
    saved_and_reopened(logic.scene, scenes / "P1.mrb")
    rows = [row_of(study)]
    for command, source in (("extract", study), ("scenes", scenes)):
        out = tmp_path / f"by {command}"
        assert commands.nodulekit(command, source, "--out", out, "--params", file, "--jobs", 1) == 0
        rows += read_rows(out / "features.csv").values()
    other = colleague(study)
    rows.append(other.result(other.openCase("P1-N1")).features.values)
    assert [float(row["original_firstorder_Mean"]) for row in rows] == pytest.approx([expected] * 4)


def test_the_command_recomputes_a_moved_study_to_the_same_numbers(logic, nodule, study, tmp_path):
    put_under(motion((10, 20, 30), (5, 5, 5)), nodule.volume, nodule.roi, nodule.segmentation)
    logic.addToStudy(nodule)
    elsewhere = shutil.move(study, tmp_path / "elsewhere")
    assert main(["extract", str(elsewhere), "--out", str(tmp_path / "again"), "--jobs", "1"]) == 0
    assert_table_is(nodule, row_of(tmp_path / "again"))


def test_a_scans_nodules_share_its_patient_and_one_copy_of_it(logic, tmp_path):
    volume, boxes = add_twin_scan(logic.scene)
    first = logic.addNodule(volume, boxes[0])
    logic.setColumns(first, patient_id="007", label="benign", kernel="b30f")
    second = logic.addNodule(volume, boxes[1])
    logic.setStudy(tmp_path)
    for nodule in (first, second):
        logic.addToStudy(nodule)
    cells = [(c.case_id, *map(c.case.columns.get, ("kernel", "label"))) for c in logic.cases()]
    assert sorted(cells) == [("007-N1", "B30F", "benign"), ("007-N2", "B30F", None)]
    assert len(list((tmp_path / "scans").iterdir())) == 1


def test_a_nodule_needs_a_patient_and_is_never_added_twice(logic, nodule, study):
    logic.addToStudy(nodule)
    logic.setColumns(nodule, case_id="other")
    with pytest.raises(InputError, match="must not be there twice"):
        logic.addToStudy(nodule)
    with pytest.raises(InputError, match="patient id"):
        logic.addToStudy(logic.addNodule(add_scan(logic.scene, seed=1), phantom(1).box))
    assert len(logic.cases()) == 1


def test_a_taken_case_id_is_replaced_only_on_request(logic, nodule, study):
    other = logic.addNodule(add_scan(logic.scene, seed=1), phantom(1).box)
    logic.setColumns(other, patient_id="P1", case_id="P1-N1")
    with pytest.raises(CaseExistsError, match="would lose its label"):
        logic.addToStudy(other)
    logic.addToStudy(other, overwrite=True)
    assert_table_is(other, row_of(study))
    assert "stage" not in row_of(study)

    logic.setColumns(nodule, label="malignant")
    assert standing(logic.study(), nodule, logic.result(nodule)) is Standing.ABSENT
    with pytest.raises(CaseExistsError):
        logic.addToStudy(nodule)
    assert row_of(study)["label"] == ""


def test_a_case_is_not_opened_on_a_strangers_scan(study):
    [copy] = (study / "scans").iterdir()
    own = read_image(copy)
    write_image(Volume(own.array[::-1], own.ijk_to_lps), copy)
    with pytest.raises(InputError, match="not the scan that P1-N1 was outlined on"):
        colleague(study).openCase("P1-N1")


@pytest.mark.parametrize("case_id", ["../x", "a/b", "=1+1", "<b>", "007"])
def test_any_case_id_comes_back_as_typed(logic, nodule, tmp_path, case_id):
    logic.setStudy(tmp_path / "study")
    logic.setColumns(nodule, patient_id="P", case_id=case_id)
    logic.addToStudy(nodule)
    assert colleague(tmp_path / "study").openCase(case_id).name == case_id
    assert [path.name for path in tmp_path.iterdir()] == ["study"]


def test_names_and_unknown_labels_are_refused(logic, nodule):
    for columns in ({"patient_name": "x"}, {"note": "DOE^JANE"}, {"label": "maybe"}):
        with pytest.raises(InputError):
            logic.setColumns(nodule, **columns)


def test_the_studys_settings_apply_and_others_are_refused(logic, nodule, tmp_path):
    logic.setMethod("screening-paper")
    logic.setStudy(tmp_path)
    logic.setColumns(nodule, patient_id="P1")
    logic.addToStudy(nodule)
    other = colleague(tmp_path)
    assert other.result(other.addNodule(add_scan(other.scene), phantom().box)).source == "otsu"
    with pytest.raises(InputError, match="the study has other settings"):
        other.setMethod()


def test_a_correction_in_an_opened_case_survives_a_batch(nodule, study):
    other = colleague(study)
    opened = other.openCase("P1-N1")
    other.result(opened)
    assert table_cells(opened) == table_cells(nodule)
    erase_a_slice(opened)
    with pytest.raises(UnsavedChangesError):
        other.openCase("P1-N1")
    other.addToStudy(opened)
    other.runBatch(study, jobs=1)
    corrected = table_cells(opened)
    assert_table_is(opened, row_of(study))

    opened = other.openCase("P1-N1")
    rois.write_box_to_node(opened.roi, moved(phantom().box, 1), opened.volume)
    other.result(opened)
    assert table_cells(opened) == corrected != table_cells(nodule)
    assert count_nodes(other.scene) == (1, 1, 1)


def test_two_annotators_never_undo_each_others_work_unasked(logic, nodule, study):
    other = colleague(study)
    opened = other.openCase("P1-N1")
    erase_a_slice(opened)
    other.setColumns(opened, label="malignant")
    other.addToStudy(opened)

    logic.setColumns(nodule, stage="later")
    logic.addToStudy(nodule)
    row = row_of(study)
    assert (row["label"], row["stage"], row["outline_source"]) == (
        "malignant",
        "later",
        "corrected",
    )
    logic.setMethod()
    for _ in range(2):
        erase_a_slice(nodule)
    with pytest.raises(CaseExistsError, match="in the meantime"):
        logic.addToStudy(nodule)


def test_a_late_label_needs_no_scan_and_touches_no_outline(nodule, study):
    mask = Study(study).case("P1-N1").outline_path
    before = mask.read_bytes(), mask.stat().st_mtime_ns
    shutil.rmtree(study / "scans")
    other = colleague(study)
    other.labelCases(["P1-N1"], label="malignant")
    assert row_of(study)["label"] == "malignant"
    assert_table_is(nodule, row_of(study))
    assert (mask.read_bytes(), mask.stat().st_mtime_ns) == before
    with pytest.raises(InputError, match="cannot read"):
        other.openCase("P1-N1")


def test_a_removed_case_can_be_added_again_and_merged(logic, nodule, study, tmp_path):
    logic.removeCase("P1-N1")
    assert logic.cases() == []
    logic.setColumns(nodule, case_id="renamed")
    logic.addToStudy(nodule)
    other = colleague(tmp_path / "both")
    assert other.mergeStudy(study).added == 1
    opened = other.openCase("renamed")
    other.result(opened)
    assert table_cells(opened) == table_cells(nodule)
