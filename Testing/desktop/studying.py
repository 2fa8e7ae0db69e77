"""The manual's "Build a study" by mouse: its three tabs, and the four kinds of batch."""

import qt
import slicer

from nodulekit.cohort.cases import read_cases
from nodulekit.cohort.store.study import Study
from nodulekit.phantoms.cohort import write_cohort
from nodulekit.phantoms.scan import make_phantom
from nodulekit.pipeline import analyze
from nodulekit.scene.scans import scan_of
from NoduleRadiomicsLib.marking import SAMPLE
from Testing.desktop.looks import check_in_view
from Testing.desktop.tutorial import case_list_of, real_cases, real_data
from Testing.walk.agreement import study_rows

CASES = 8


def a_study(user, is_real):
    study = user.folder / "desk" / "nodule-study"
    if is_real:
        case = real_cases("0001_R_1")[0]
        user.load_dicom(case.image)
        crops = read_cases(real_data() / "lidc" / "cases.csv")[-CASES + 2 :]
        box, case_list = case.box, case_list_of(user, [*crops, *real_cases("Lung_Dx")])
    else:
        user.click(user.ui.sampleButton)
        box, case_list = make_phantom(SAMPLE).box, write_cohort(user.folder / "cohort", CASES)
    user.add(box)
    _add_to(user, study)
    _batches(user, study, case_list)
    _review(user, study)
    _change_a_case(user, study)


def _look(user, name):
    user.wait()
    user.photograph(user.folder / f"study-{name}.png")
    check_in_view(user, user.panel)
    assert user.ui.body.minimumWidth < 450


def _add_to(user, study):
    ui = user.ui
    study.parent.mkdir()
    (study.parent / "letter.txt").touch()
    user.unfold(ui.studySection)
    assert not ui.saveButton.enabled
    typed = {ui.patientId: "P1", ui.caseId: "first", ui.noduleId: "a", ui.scanDate: "2024-03-31"}
    for field, text in typed.items():
        user.type(field, text)
    user.pick(ui.stageChoice, "later")
    user.click(ui.acquisitionGroup, at=qt.QPoint(40, 8))
    user.type(ui.kernel, "B70f")
    user.pick(ui.contrastChoice, "yes")
    _look(user, "fields")
    user.click(ui.saveButton, study.parent, True)
    user.wait_until(lambda: not ui.saveButton.enabled)
    user.pick(ui.labelChoice, "malignant")
    user.click(ui.saveButton)
    _look(user, "added")
    wanted = {"patient_id": "P1", "nodule_id": "a", "scan_date": "2024-03-31", "stage": "later"}
    wanted |= {"kernel": "B70F", "contrast": "yes", "label": "malignant"}
    assert wanted.items() <= study_rows(study)["first"].items()


def _run(user, button, *answers):
    user.open_tab(user.ui.batchPage)
    user.panel.jobs.say("")
    user.click(button, *answers)
    user.wait_until(lambda: user.panel.jobs.text or user.errors)
    assert not user.errors


def _batches(user, study, case_list):
    ui, jobs, nodule = user.ui, user.panel.jobs, user.logic.currentNodule()
    scenes, files, other = (user.folder / name for name in ("scenes", "files", "other"))
    for folder in (scenes, files):
        folder.mkdir()
    user.save_scene(scenes / "one.mrb")
    assert slicer.util.saveNode(nodule.volume, str(files / "P2.nrrd"), {"useCompression": 0})
    assert slicer.util.saveNode(nodule.roi, str(files / "P2.mrk.json"))
    user.close_scene()

    user.open_tab(ui.batchPage)
    user.click(ui.runListButton, case_list)
    user.wait_until(lambda: jobs.running)
    user.click(jobs.cancel_button)
    _look(user, "cancelled")
    assert len(study_rows(study)) < 1 + CASES
    _run(user, ui.runListButton, case_list)
    _look(user, "batch")
    assert len(study_rows(study)) == 1 + CASES

    _run(user, ui.pairButton, files, paired := user.folder / "paired.csv")
    _look(user, "paired")
    assert [each.image for each in read_cases(paired)] == [files / "P2.nrrd"]
    assert user.opened[-1] == str(paired)
    user.click(ui.sheetButton)
    assert user.opened[-1].startswith(str(study))

    user.type_path(ui.studyFolder, other)
    _run(user, ui.runScenesButton, scenes)
    _look(user, "scenes")
    assert study_rows(other)["first"]["label"] == "malignant"
    assert (user.folder / "other-scenes.csv").exists()
    user.open_tab(ui.batchPage)
    user.click(ui.prefixIds, at=qt.QPoint(8, ui.prefixIds.height // 2))
    _run(user, ui.mergeButton, study)
    _look(user, "merged")
    assert set(study_rows(other)) >= {
        f"{study.name}_{each.case_id}" for each in read_cases(case_list)
    }
    user.type_path(ui.studyFolder, study)
    user.click(jobs.close_button)


def _review(user, study):
    ui, listed = user.ui, Study(study).cases(flagged_first=True)
    ids = [each.case_id for each in listed]
    user.open_tab(ui.casesPage)
    assert [ui.caseList.item(row, 0).text() for row in range(len(ids))] == ids
    user.click(ui.nextButton)
    _look(user, "next")
    user.click(ui.acceptButton)
    user.wait()
    assert (study_rows(study)[ids[0]]["review"], user.logic.currentNodule().name) == ("", ids[1])

    user.click_row(ui.caseList, 2)
    user.do(("hold", "shift"))
    user.click_row(ui.caseList, 3)
    user.do(("let go", "shift"))
    user.pick(ui.bulkChoice, "label=benign")
    user.click(ui.bulkButton)
    _look(user, "labelled")
    assert [study_rows(study)[each]["label"] for each in ids[2:4]] == ["benign"] * 2
    user.click(ui.removeCaseButton, False)
    user.click(ui.removeCaseButton, True)
    user.wait()
    assert set(study_rows(study)) == {*ids[:2], *ids[4:]}
    user.click_row(ui.caseList, 2)
    user.click(ui.openButton)
    assert user.logic.currentNodule().name == ids[4]
    user.pause(0.6)
    user.click_row(ui.caseList, 3)
    user.do(*[("press", "left"), ("release", "left")] * 2)
    user.wait_until(lambda: user.logic.currentNodule().name == ids[5], seconds=30)


def _change_a_case(user, study):
    ui, logic = user.ui, user.logic

    def paint():
        user.click(ui.editButton)
        user.paint(logic.currentNodule())
        user.click(user.panel.editing.done_button)
        return logic.result(logic.currentNodule()).measurements.volume_mm3

    def stored_mm3():
        return float(study_rows(study)[logic.currentNodule().name]["volume_mm3"])

    assert paint() > stored_mm3()
    user.click(ui.revertButton, True)
    user.wait()
    assert not ui.saveCaseButton.enabled

    # Meanwhile, a colleague gives the case another outline and another label.
    painted_mm3, nodule, colleague = paint(), logic.currentNodule(), Study(study)
    scan = scan_of(nodule.volume).volume
    outline = colleague.outline(nodule.name, scan)
    outline.array[outline.array.any(axis=(1, 2)).argmax()] = False
    colleague.correct(nodule.name, analyze(scan, outline, corrected=True), scan)
    colleague.set_columns(nodule.name, stage="", label="malignant")
    user.click(ui.saveCaseButton, False)
    assert stored_mm3() < painted_mm3
    user.click(ui.saveCaseButton, True)
    _look(user, "saved")
    row = study_rows(study)[nodule.name]
    assert (stored_mm3(), row["stage"], row["label"]) == (painted_mm3, "", "malignant")
