"""Docs/nodule-radiomics.md by mouse and keyboard, control by control. This has the first scan."""

import json

import numpy as np
import slicer

from nodulekit.imaging.box import Box
from nodulekit.imaging.files.images import write_image
from nodulekit.phantoms.follow_up import follow_up_pair
from nodulekit.scene import rois
from nodulekit.scene.overlay import overlay_node
from nodulekit.scene.segments import add_outline_node, write_outline_to_segment
from nodulekit.scene.state import remove_node
from Testing.desktop import desk, follow_up, studying
from Testing.desktop.desk import COMMAND
from Testing.desktop.looks import check_in_view
from Testing.desktop.tutorial import real_cases
from Testing.walk import agreement

AORTA_MM, PHANTOMS_HEART_MM = np.array([9.5, 29.0, -145.0]), np.array([8.0, -38.0, 0.0])


def the_whole_page(user, is_real):
    for part in (one_scan, follow_up.three_scans, studying.a_study):
        part(user, is_real)
        assert not user.errors
        user.close_scene()


def one_scan(user, is_real):
    if is_real:
        cases = [real_cases(f"0012_R_{number}")[0] for number in (4, 3, 9)]
        boxes, display = [c.box for c in cases], user.load_dicom(cases[0].image).GetDisplayNode()
        assert display.GetNumberOfWindowLevelPresets() > 0
    else:
        phantom = follow_up_pair()[0]
        write_image(phantom.scan, path := user.folder / "Phantom.nrrd", compress=False)
        boxes = [Box(mark.center_mm, (12, 12, 12)) for mark in phantom.marks.values()]
        display = user.load(path).GetDisplayNode()
    assert (display.GetWindow(), display.GetLevel()) == (1500, -600)
    _mark(user, boxes)
    _step(user)
    _correct(user)
    _score_and_report(user)
    _doubt(user, AORTA_MM if is_real else PHANTOMS_HEART_MM)
    _use_what_exists(user, boxes[2])
    _features(user)
    _advanced(user)


def _look(user, name):
    user.wait()
    user.photograph(user.folder / f"reading-{name}.png")
    agreement.check(user.panel)
    check_in_view(user, user.panel)


def _volume_mm3(user):
    return user.logic.result(user.logic.currentNodule()).measurements.volume_mm3


def _mark(user, boxes):
    ui = user.ui

    def field_mm():
        return min(user.red.mrmlSliceNode().GetFieldOfView()[:2])

    user.click(ui.addButton)
    assert ui.addButton.text == "Cancel"
    user.give_up_drawing()
    user.wait()
    assert (ui.addButton.text, user.logic.nodules()) == ("Add nodule", [])
    user.point_at(boxes[0].center_mm)
    _look(user, "marked")
    assert field_mm() < 60
    user.press("w")
    assert field_mm() > 200
    user.point_at(boxes[1].center_mm, start=lambda: user.press("a"))
    display = user.logic.currentScan().GetDisplayNode()
    display.SetWindowLevel(400, 40)
    user.click(ui.lungWindowButton)
    assert display.GetWindow() == 1500

    user.add(boxes[2])
    user.click(ui.removeButton)
    *sides_mm, depth_mm = user.add(boxes[2], start=lambda: user.press("b")).roi.GetSize()
    assert np.isclose(depth_mm, min(sides_mm))
    _look(user, "box")


def _step(user):
    ui, nodules = user.ui, user.logic.nodules()

    def is_at(row):
        user.wait()
        return user.logic.currentNodule() == nodules[row]

    for key, row in (("p", 1), ("p", 0), ("n", 1)):
        user.press(key)
        assert is_at(row)
    for button, row in ((ui.previousButton, 0), (ui.nextButton, 1), (ui.acceptButton, 2)):
        user.click(button)
        assert is_at(row)
    _look(user, "accepted")
    assert ui.noduleList.item(1, 3).text() == "accepted"
    user.click_row(ui.noduleList, 0)
    assert is_at(0)

    # A field or a list that has the focus keeps its letters.
    user.unfold(ui.studySection)
    user.type(ui.patientId, "anpew")
    user.press(COMMAND, "enter")
    assert is_at(1)
    assert [each.state.origin.is_accepted for each in nodules] == [True, True, False]
    assert ui.patientId.text == "anpew"
    user.click(ui.patientId)
    user.do(*[("keys", "tab")] * 3, ("keys", "e"))
    assert (user.module, ui.stageChoice.currentText) == ("NoduleRadiomics", "early")
    user.fold(ui.studySection)
    user.click_row(ui.noduleList, 0)
    user.go_to("Data")
    user.press("a")
    assert user.logic.nodules() == nodules
    user.go_to("NoduleRadiomics")


def _correct(user):
    ui, nodule = user.ui, user.logic.currentNodule()
    user.click(ui.adjustButton)
    user.widen_box(nodule)
    _look(user, "adjusting")
    user.click(ui.acceptButton)
    assert (ui.adjustButton.checked, user.logic.currentNodule()) == (False, nodule)

    automatic_mm3 = _volume_mm3(user)
    user.click(ui.editButton)
    user.paint(nodule)
    user.click(user.panel.editing.done_button)
    assert (painted_mm3 := _volume_mm3(user)) > automatic_mm3
    user.press("e")
    user.press("n")
    user.click(
        slicer.util.getModuleWidget("SegmentEditor").editor.findChild("QToolButton", "Erase")
    )
    user.paint(nodule)
    user.photograph(user.folder / "reading-erasing.png")
    user.press(COMMAND, "enter")
    _look(user, "corrected")
    assert (user.module, user.logic.currentNodule()) == ("NoduleRadiomics", nodule)
    assert (erased_mm3 := _volume_mm3(user)) < painted_mm3
    user.click(ui.againButton, False)
    assert _volume_mm3(user) == erased_mm3
    user.click(ui.againButton, True)
    assert _volume_mm3(user) == automatic_mm3


def _score_and_report(user):
    ui = user.ui
    assert not ui.verdict.visible
    user.click(ui.scoreButton)
    _look(user, "score")
    assert ui.verdict.text.endswith("suspicion")
    assert not ui.scoreDetails.visibleRegion().isEmpty()
    user.click(ui.scoreButton)
    assert not ui.verdict.visible
    user.click(ui.reportButton, "")
    assert user.asked_in == slicer.app.defaultScenePath
    user.click(ui.reportButton, report := user.folder / "report.html")
    user.wait_until(lambda: str(report) in user.opened)


def _doubt(user, no_nodule_mm):
    ui, nodule = user.ui, user.point_at(no_nodule_mm)
    _look(user, "doubted")
    if ui.scoreButton.enabled:
        user.click(ui.scoreButton)
        assert not ui.verdict.text.endswith("suspicion")
    user.click(ui.confirmButton)
    _look(user, "confirmed")
    assert (ui.scoreButton.enabled, ui.confirmButton.visible) == (True, False)
    user.click(ui.adjustButton)
    user.widen_box(nodule)
    user.wait()
    assert not nodule.state.columns["confirmed_nodule"]
    user.click(ui.removeButton)


def _use_what_exists(user, box):
    ui, logic, scan = user.ui, user.logic, user.logic.currentScan()
    user.click_row(ui.noduleList, 2)
    outline = logic.result(logic.currentNodule()).outline
    user.click(ui.removeButton)

    roi = rois.write_box_to_node(user.scene.AddNewNodeByClass(rois.ROI_CLASS), box, scan)
    user.wait()
    user.click(ui.useRoiButton)
    user.wait()
    assert (logic.currentNodule().roi, roi.GetDisplayVisibility()) == (roi, 0)
    user.click(ui.removeButton)
    assert (roi.GetScene(), roi.GetDisplayVisibility()) == (user.scene, 1)
    remove_node(roi)

    segmentation, segment_id = add_outline_node(scan, "My own")
    write_outline_to_segment(segmentation, segment_id, outline, scan)
    user.wait()
    user.pick_node(ui.segmentSelector.findChild("qMRMLNodeComboBox"), segmentation)
    user.choose_row(ui.segmentSelector.findChild("QComboBox", "comboBox_Segment"), 1)
    user.photograph(user.folder / "reading-existing.png")
    user.click(ui.useSegmentButton)
    user.fold(ui.existingSection)
    assert logic.result(logic.currentNodule()).outline.dice(outline) == 1
    user.click(ui.removeButton)
    assert segmentation.GetSegmentation().GetSegment(segment_id)
    remove_node(segmentation)
    user.click_row(ui.noduleList, 0)


def _features(user):
    ui = user.ui
    user.unfold(ui.featuresSection)
    user.pick(ui.mapChoice, "firstorder_Entropy")
    _look(user, "map")
    narrow = np.nanmean(slicer.util.arrayFromVolume(overlay_node(user.scene)))
    user.type(ui.mapRadius, "3\n")
    user.wait()
    assert np.nanmean(slicer.util.arrayFromVolume(overlay_node(user.scene))) > narrow
    user.pick(ui.mapChoice, "")
    _look(user, "features")
    user.fold(ui.featuresSection)


def _advanced(user):
    ui = user.ui

    def values():
        user.wait()
        return user.logic.result(user.logic.currentNodule()).features.values

    user.unfold(ui.advancedSection)
    user.pick(ui.filterChoice, "wavelet log")
    assert np.isfinite(values()["wavelet-LLH_glcm_Id"])
    _look(user, "filters")
    path = user.folder / "mean.json"
    path.write_text(json.dumps({"featureClass": {"firstorder": ["Mean"]}}), "utf-8")
    user.type_path(ui.parameterFile, path)
    assert [name for name in values() if name.startswith(("original", "wavelet"))] == [
        "original_firstorder_Mean"
    ]
    _look(user, "parameters")
    user.type_path(ui.parameterFile, "")
    user.pick(ui.filterChoice, "")
    user.pick(ui.methodChoice, "screening-paper")
    _look(user, "paper")
    assert user.logic.result(user.logic.currentNodule()).source == "otsu"
    user.pick(ui.methodChoice, "")

    # PyRadiomics comes with another extension, which this Slicer need not have.
    user.pick(ui.engineChoice, "pyradiomics")
    user.wait()
    user.photograph(user.folder / "reading-engine.png")
    assert user.logic.currentNodule().table or "SlicerRadiomics" in ui.outlineWarning.text
    user.pick(ui.engineChoice, "nodulekit")
    user.wait()
    desk.NOT_OURS += ("SlicerRadiomics",)  # Slicer logs the text of every error dialog.
    user.click(ui.verifyButton)
    user.wait_until(lambda: user.errors or ui.comparison.text)
    assert ui.comparison.text or "SlicerRadiomics" in user.errors.pop()
    user.fold(ui.advancedSection)
    _look(user, "again")
