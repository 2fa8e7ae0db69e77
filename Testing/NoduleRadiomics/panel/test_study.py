import pytest
import slicer

from nodulekit.cohort.store.study import Study
from nodulekit.imaging.files.images import write_image
from nodulekit.imaging.files.masks import write_outline
from nodulekit.panel.places import remember_study
from nodulekit.scene import rois
from nodulekit.segmentation.faults import Fault
from NoduleRadiomicsLib.logic import NoduleRadiomicsLogic
from Testing.host.host import MODULES
from Testing.NoduleRadiomics.actions import (
    add_scan,
    assert_table_is,
    box_cells,
    erase_a_slice,
    moved,
    phantom,
    read_rows,
    save_node,
    write_cases,
)
from Testing.NoduleRadiomics.panel.user import rows_of
from Testing.scene.mrml import new_scene


@pytest.fixture
def cases(tmp_path):
    """Three cases. Otsu's method flags the second, whose box is too small."""
    rows = []
    for seed, scale in enumerate((1.2, 0.6, 1.2)):
        write_image(phantom(seed).scan, tmp_path / f"{seed}.nrrd", compress=False)
        cells = {"case_id": f"<b>{seed}", "patient_id": seed, "image": f"{seed}.nrrd"}
        rows.append(cells | box_cells(moved(phantom(seed).box, scale=scale)))
    return write_cases(tmp_path / "cases.csv", *rows)


@pytest.fixture
def study(cases, tmp_path):
    logic = NoduleRadiomicsLogic(new_scene())
    logic.setMethod("screening-paper")
    logic.setStudy(tmp_path / "study")
    logic.runBatch(cases, jobs=1)
    return tmp_path / "study"


def review(user, study):
    user.ui.studyFolder.currentPath = str(study)
    user.open_tab(user.ui.casesPage)


def test_an_annotator_adds_one_patient_after_another(user, nodule, tmp_path):
    ui, study = user.ui, tmp_path / "étude"
    assert ui.saveHint.text == "Type a patient id first."
    user.type(ui.patientId, "007")
    user.pick(ui.labelChoice, "malignant")
    user.pick(ui.contrastChoice, "no")
    user.type(ui.scanDate, "soon")
    user.click(ui.saveButton, "")
    user.click(ui.saveButton, study)
    assert "scan_date" in user.host.take_error()
    user.type(ui.scanDate, "2024-03-31")
    user.click(ui.saveButton)
    row = read_rows(study / "features.csv")["007-N1"]
    assert_table_is(nodule, row)
    assert (row["label"], row["contrast"], row["scan_date"]) == ("malignant", "no", "2024-03-31")
    assert (ui.caseId.text, ui.caseId.readOnly, ui.saveButton.enabled) == ("007-N1", True, False)
    assert rows_of(ui.noduleList)[0][3].endswith("in the study")

    user.pick(ui.stageChoice, "later")
    assert rows_of(ui.noduleList)[0][3].endswith("not saved")
    user.click(ui.saveButton)
    assert read_rows(study / "features.csv")["007-N1"]["stage"] == "later"

    user.scene.Clear(0)
    user.look_at(add_scan(user.scene, seed=1))
    second = user.add(phantom(1).box)
    assert (ui.patientId.text, ui.labelChoice.currentText) == ("", "unknown")
    user.type(ui.patientId, "008")
    user.type(ui.caseId, "007-N1")
    user.click(ui.saveButton, False)
    assert read_rows(study / "features.csv")["007-N1"]["patient_id"] == "007"
    user.type(ui.caseId, "008-N1")
    user.click(ui.saveButton)
    assert_table_is(second, read_rows(study / "features.csv")["008-N1"])


def test_a_folder_with_other_files_is_not_filled_with_a_study(user, nodule, tmp_path):
    (tmp_path / "letter.txt").touch()
    user.type(user.ui.patientId, "P")
    user.click(user.ui.saveButton, tmp_path, True)
    assert list(read_rows(tmp_path / "nodule-study" / "features.csv")) == ["P-N1"]
    assert not (tmp_path / "scans").exists()


def test_an_outline_file_that_was_edited_elsewhere_can_be_taken_in(user, study):
    case = Study(study).case("<b>1")
    write_outline(phantom(1).outline, case.outline_path, "edited")
    review(user, study)
    nodule = user.logic.openCase("<b>1")
    user.wait()
    user.click(user.ui.saveCaseButton)
    assert_table_is(nodule, read_rows(study / "features.csv")["<b>1"])
    assert not user.ui.saveCaseButton.enabled


def test_a_reviewer_steps_through_flagged_cases_first_and_corrects_them(user, study):
    ui = user.ui
    review(user, study)
    order = [row[0] for row in rows_of(ui.caseList)]
    assert order == ["<b>1", "<b>0", "<b>2"]
    assert "Otsu" in ui.methodNote.text
    user.click(ui.nextButton)
    nodule = user.logic.currentNodule()
    assert_table_is(nodule, read_rows(study / "features.csv")["<b>1"])
    assert user.red.GetBackgroundVolumeID() == nodule.volume.GetID()
    assert ui.outlineWarning.text.startswith("Please check")
    assert not any([ui.scorePanel.visible, ui.previousButton.enabled, ui.saveCaseButton.enabled])

    voxels = erase_a_slice(nodule)
    user.click(ui.nextButton, False)
    assert user.logic.currentNodule() == nodule
    user.click(ui.nextButton, True)
    assert user.logic.currentNodule().name == "<b>0"
    assert rows_of(ui.caseList)[0] == ["<b>1", "", "", "corrected"]
    assert user.logic.study().outline("<b>1").array.sum() == voxels

    erase_a_slice(user.logic.currentNodule())
    user.wait()
    user.click(ui.revertButton, True)
    user.click(ui.addButton)
    user.click(ui.nextButton)
    assert not ui.nextButton.enabled
    assert [case.case_id for case in user.logic.cases() if case.corrected] == ["<b>1"]
    assert user.scene.GetNumberOfNodesByClass("vtkMRMLScalarVolumeNode") == 1


def test_a_case_whose_scan_is_lost_does_not_block_the_round(user, study, tmp_path):
    review(user, study)
    (tmp_path / "0.nrrd").unlink()
    user.click(user.ui.nextButton)
    user.click(user.ui.nextButton)
    assert "0.nrrd" in user.host.take_error()
    user.click(user.ui.nextButton)
    assert user.logic.currentNodule().name == "<b>2"


def test_cases_are_labelled_and_deleted_without_being_opened(user, study):
    ui = user.ui
    review(user, study)
    masks = {path: path.read_bytes() for path in (study / "masks").iterdir()}
    assert ui.bulkButton.toolTip == "Select a case first."
    ui.caseList.selectAll()
    user.pick(ui.bulkChoice, "label=benign")
    user.click(ui.bulkButton)
    assert {row["label"] for row in read_rows(study / "features.csv").values()} == {"benign"}
    assert "Without a label: 0" in ui.casesSummary.text
    assert masks == {path: path.read_bytes() for path in masks}

    ui.caseList.selectRow(1)
    user.click(ui.openButton)
    user.click(ui.removeCaseButton, False)
    user.click(ui.removeCaseButton, True)
    assert [row[0] for row in rows_of(ui.caseList)] == ["<b>1", "<b>2"]
    assert not ui.removeCaseButton.enabled
    user.click(ui.nextButton)
    assert [each.name for each in user.logic.nodules()] == ["<b>2"]


def test_a_damaged_study_is_named_and_raises_no_dialog(user, nodule, study):
    (study / "settings.json").write_text("{")
    review(user, study)
    user.wait()
    assert "settings.json" in user.ui.outlineWarning.text


def test_a_batch_can_be_cancelled_and_finished_with_the_consoles_numbers(user, cases, study):
    ui, out = user.ui, study.with_name("by panel")
    user.open_tab(ui.batchPage)
    assert ui.batchHint.text == "Choose the study's folder above first."
    ui.studyFolder.currentPath = str(out)
    user.pick(ui.methodChoice, "screening-paper")
    user.click(ui.runListButton, cases)
    assert not ui.runScenesButton.enabled
    user.click(user.panel.jobs.cancel_button)
    assert "cancelled" in user.panel.jobs.message.text

    with cases.open("a") as file:
        file.write("lost,9,gone.nrrd,0,0,0,9,9,9\n")
    user.click(ui.runListButton, cases)
    user.host.wait_for_job(user.panel)
    assert "1 failed" in user.panel.jobs.message.text
    assert "gone.nrrd" in user.panel.jobs.text
    assert read_rows(out / "features.csv") == read_rows(study / "features.csv")
    assert len(rows_of(ui.caseList)) == 3
    user.open_tab(ui.batchPage)
    user.click(ui.sheetButton)
    assert user.host.opened == [str(out / "contact_sheet.html")]


def test_a_batch_that_fails_says_why_and_shows_no_cases(user, tmp_path):
    user.ui.studyFolder.currentPath = str(tmp_path / "study")
    user.host.run_jobs_here()
    user.open_tab(user.ui.batchPage)
    user.click(user.ui.runScenesButton, tmp_path)
    user.host.wait_for_job(user.panel)
    assert "holds no saved scene" in user.host.take_error()
    assert not user.ui.sheetButton.enabled


def test_a_folder_is_paired_and_another_study_merged_in(user, study, tmp_path):
    ui, folder, scene = user.ui, tmp_path / "annotated", new_scene()
    folder.mkdir()
    write_image(phantom().scan, folder / "scan.nrrd")
    roi = rois.write_box_to_node(rois.add_roi_node(scene, "R"), phantom().box, add_scan(scene))
    save_node(roi, folder / "R.mrk.json")
    user.open_tab(ui.batchPage)
    user.click(ui.pairButton, folder, folder / "list.csv")
    user.host.wait_for_job(user.panel)
    [row] = read_rows(folder / "list.csv").values()
    assert (row["image"], row["roi"]) == ("scan.nrrd", "R.mrk.json")
    assert user.host.opened == [str(folder / "list.csv")]

    ui.studyFolder.currentPath = str(tmp_path / "all")
    ui.prefixIds.checked = True
    user.click(ui.mergeButton, study)
    user.host.wait_for_job(user.panel)
    assert [row[0].startswith("study") for row in rows_of(ui.caseList)] == [True] * 3


def test_a_stopped_batch_keeps_its_folder_and_a_running_one_outlasts_the_scene(user, cases, study):
    ui, out = user.ui, study.with_name("new")
    review(user, study)
    user.click(ui.nextButton)
    user.click(ui.acceptButton)
    ui.studyFolder.currentPath = str(out)
    user.open_tab(ui.batchPage)
    user.click(ui.runListButton, cases)
    user.click(user.panel.jobs.cancel_button)
    user.close_scene()
    assert ui.studyFolder.currentPath == str(out)

    user.click(ui.runListButton, cases)
    user.close_scene()
    user.open_tab(ui.nodulePage)
    user.host.wait_for_job(user.panel)
    assert user.panel.jobs.text.startswith("new: 3 computed")
    assert ui.studyTabs.currentWidget() == ui.nodulePage


def test_a_scene_of_another_study_says_so(user, nodule, tmp_path):
    user.type_path(user.ui.studyFolder, tmp_path / "first")
    user.save_scene(tmp_path / "scene.mrb")
    user.type_path(user.ui.studyFolder, tmp_path / "second")
    user.close_scene()
    user.open_scene(tmp_path / "scene.mrb")
    assert user.ui.studyFolder.currentPath == str(tmp_path / "first")
    assert user.panel.jobs.text.startswith("The study is now first")


def test_an_accepted_outline_is_flagged_no_longer_and_is_no_correction(user, cases, study):
    ui, before = user.ui, read_rows(study / "features.csv")["<b>1"]
    review(user, study)
    assert not ui.acceptButton.enabled
    user.click(ui.nextButton)
    assert (ui.checkFlag.visible, ui.stepLabel.text) == (True, "Case 1 of 3")
    user.click(ui.acceptButton)
    assert (user.logic.currentNodule().name, ui.stepLabel.text) == ("<b>0", "Case 2 of 3")
    user.logic.runBatch(cases, jobs=1)
    assert before["review"]
    after = read_rows(study / "features.csv")["<b>1"]
    assert after == before | {"review": "", "study_row": after["study_row"]}
    user.click(ui.previousButton)
    assert not ui.checkFlag.visible


def test_accepting_a_mask_with_a_fault_reaches_the_study_and_saving_alone_does_not(logic, tmp_path):
    middle = int(phantom().scan.to_ijk(phantom().box.center_mm)[2])
    write_image(phantom().scan.crop((0, 0, 0), (999, 999, middle + 1)), tmp_path / "half.nrrd")
    write_outline(phantom().outline, tmp_path / "mask.seg.nrrd", "nodule")
    row = {"case_id": "cut", "patient_id": "P", "image": "half.nrrd", "mask": "mask.seg.nrrd"}
    logic.setStudy(tmp_path / "study")
    logic.runBatch(write_cases(tmp_path / "cases.csv", row), jobs=1)
    logic.addToStudy(nodule := logic.openCase("cut"))
    assert logic.study().case("cut").review == Fault.CUT.flag
    logic.acceptOutline(nodule)
    logic.addToStudy(nodule)
    after = read_rows(tmp_path / "study" / "features.csv")["cut"]
    assert (after["review"], after["faults"]) == ("", "cut")


def test_a_nodule_is_not_said_to_be_in_a_study_that_has_since_changed(user, nodule, tmp_path):
    ui = user.ui
    user.type(ui.patientId, "P")
    user.click(ui.saveButton, tmp_path / "study")
    colleague = NoduleRadiomicsLogic(new_scene())
    colleague.setStudy(tmp_path / "study")
    erase_a_slice(theirs := colleague.openCase("P-N1"))
    colleague.addToStudy(theirs)
    user.go_to("NoduleRadiomics")
    assert rows_of(ui.noduleList)[0][3] == "the study has another outline"
    colleague.removeCase("P-N1")
    user.go_to("NoduleRadiomics")
    assert rows_of(ui.noduleList)[0][3] == ""
    user.click(ui.saveButton)
    assert_table_is(nodule, read_rows(tmp_path / "study" / "features.csv")["P-N1"])


def test_the_other_panels_and_the_self_tests_after_a_restart(host, study):
    remember_study(str(study))
    assert host.open("NoduleHarmonize").tables.sources() == [study]
    host.run_jobs_here()
    for name in MODULES:
        host.open(name)
        getattr(slicer.modules, f"{name}Instance").runTest()
    assert host.open("NoduleRadiomics").ui.studyFolder.currentPath == str(study)


def test_accept_saves_a_nodule_that_is_in_the_study(user, nodule, tmp_path):
    user.type(user.ui.patientId, "P")
    user.click(user.ui.saveButton, tmp_path / "study")
    erase_a_slice(nodule)
    user.click(user.ui.acceptButton)
    assert user.logic.study().case("P-N1").corrected
    assert not user.ui.acceptButton.enabled


def test_a_review_goes_on_after_the_open_case_was_removed_from_view(user, study):
    review(user, study)
    user.click(user.ui.nextButton)
    user.open_tab(user.ui.nodulePage)
    user.click(user.ui.removeButton)
    user.click(user.ui.nextButton)
    assert user.ui.stepLabel.text == "Case 2 of 3"
