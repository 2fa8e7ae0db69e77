"""A follow-up by mouse: on the synthetic pair, or on a real chest with simulated later scans."""

from dataclasses import replace

import numpy as np
import slicer

from nodulekit.imaging.alignment import align
from nodulekit.imaging.files.images import write_image
from nodulekit.imaging.files.masks import read_outlined
from nodulekit.imaging.scan import read_scan
from nodulekit.phantoms.follow_up import VISIT
from nodulekit.phantoms.later import later_scan
from nodulekit.scene import views
from nodulekit.scene.frames import world_point
from nodulekit.scene.scans import scan_of
from nodulekit.scene.state import remove_node
from NoduleRadiomicsLib import patients
from Testing.desktop.looks import check_in_view
from Testing.desktop.tutorial import real_cases

GROWING, STABLE, GONE, LAST = range(4)
"""The rows of the list. The last is new on the phantom, and stable on the real chest."""


def three_scans(user, is_real):
    (on_a_real_chest if is_real else _on_the_phantoms)(user)
    _step_through(user, ["growing", "stable", "not found", "stable" if is_real else "new"])
    _guidelines(user)
    _save(user, is_real)
    _correct_matches(user)
    _add_a_scan(user)
    _reopen(user)


def _on_the_phantoms(user):
    """As step 9 of the tutorial."""
    user.click(user.ui.samplePairButton)
    user.wait()
    user.click(user.ui.findButton)
    _look(user, "found")


def on_a_real_chest(user):
    ui, cases = user.ui, [real_cases(f"0012_R_{number}")[0] for number in (3, 4, 2, 10)]
    user.load_dicom(cases[0].image).SetName("Earlier CT")
    outlines = [user.logic.result(user.point_at(case.box.center_mm)).outline for case in cases]
    _load_later_scan(user, "Later CT", VISIT, [(outlines[GROWING], 2.2), (outlines[GONE], 0)])
    user.unfold(ui.followSection)
    user.choose_row(ui.otherScanChoice, 0)
    assert (ui.otherScanChoice.currentText, ui.otherDate.text) == ("Earlier CT", "2000-01-01")
    user.type(ui.thisDate, "2 Jan 2001")
    user.click(ui.findButton)
    _look(user, "found")
    reading = user.panel.patient.reading_of(user.logic.currentNodule())
    low, high = reading.growth.doubling_time_interval_days
    assert low < 367 / np.log2(2.2) < high


def _load_later_scan(user, name, visit, changed=()):
    later = later_scan(scan_of(user.logic.currentScan()).volume, visit, changed=changed)
    write_image(later.scan, path := user.folder / f"{name}.nrrd", compress=False)
    return user.load(path)


def _status(user, row):
    user.wait()
    return user.ui.noduleList.item(row, 3).text()


def _step_through(user, changes):
    assert user.ui.changeText.text.startswith("Growing")
    assert [_status(user, row).split(",")[0] for row in range(4)] == changes
    for name in ("stable", "not-found", "last"):
        user.click(user.ui.nextButton)
        _look(user, name)
    before = user.red.sliceLogic().GetSliceOffset(), _view("Yellow").GetSliceOffset()
    _view("Yellow").SetSliceOffset(before[1] + 6)
    assert abs(user.red.sliceLogic().GetSliceOffset() - before[0] - 6) < 1e-6
    user.click_row(user.ui.noduleList, GROWING)


def _guidelines(user):
    ui = user.ui
    user.unfold(ui.guidelinesSection)
    _look(user, "guidelines")
    assert ui.lungRadsTitle.text.startswith("Lung-RADS 4")
    assert ui.lobeChoice.currentText.endswith("(auto)")
    for combo in slicer.util.findChildren(ui.guidelineFields, className="QComboBox"):
        assert combo.fontMetrics().width(combo.currentText) + 28 < combo.width, combo.currentText
    user.click(ui.riskButton)
    _look(user, "risk")
    assert ui.riskText.text.count("%") == 1
    user.type(ui.ageField, "66")
    facts = {ui.sexChoice: "male", ui.smokingChoice: "former", ui.emphysemaChoice: "yes"}
    facts |= {ui.familyChoice: "no", ui.priorCancerChoice: "no", ui.marginChoice: "spiculated"}
    facts |= {ui.lobeChoice: "RUL", ui.pleuraChoice: "no", ui.calciumChoice: "no"}
    for combo, value in facts.items():
        user.pick(combo, value)
    _look(user, "facts")
    assert ui.riskText.text.count("%") == 3
    user.pick(ui.typeChoice, "part-solid")
    user.type(ui.solidSizeField, "3")
    _look(user, "overruled")
    assert ui.headline.text.endswith("part-solid")
    user.click(ui.copyButton)
    assert "Spiculated part-solid nodule" in slicer.app.clipboard().text()
    user.type(ui.solidSizeField, "")
    user.pick(ui.typeChoice, "")


def _save(user, is_real):
    """Slicer's own DICOM module has no reader for a SEG, so the command's reads it back."""
    ui = user.ui
    assert ui.dicomButton.enabled == is_real
    if is_real:
        user.click(ui.dicomButton, user.folder / "documents")
        user.wait_until(lambda: user.panel.jobs.text.startswith("Saved"))
        _look(user, "dicom")
        written = user.folder / "documents" / "nodule-results-1" / "scan-1.seg.dcm"
        scan, found = read_outlined(written, read_scan(real_cases("0012")[0].image), "N1")
        earlier = user.logic.nodules(user.logic.comparedScan())[GROWING]
        assert align(user.logic.result(earlier).outline, scan).dice(found) == 1
    user.fold(ui.guidelinesSection)
    user.click(ui.reportButton, report := user.folder / "follow-up.html")
    user.wait_until(lambda: str(report) in user.opened)


def _move(user, row, center_mm):
    def press_move():
        user.click(user.ui.moveButton)
        user.pause(0.5)
        assert not views.slice_views(user.scene, compared=True)

    user.click_row(user.ui.noduleList, row)
    user.point_at(center_mm, start=press_move)


def _correct_matches(user):
    ui, logic = user.ui, user.logic
    later, earlier = logic.currentScan(), logic.comparedScan()
    here, there = ([n.mark().center_mm for n in logic.nodules(scan)] for scan in (later, earlier))
    assert _status(user, GROWING) == "growing, unconfirmed"
    user.click(ui.acceptButton)
    assert _status(user, GROWING) == "growing"
    _move(user, STABLE, here[STABLE] + (1, 0, 0))
    _look(user, "moved")
    assert _status(user, STABLE) == "stable"

    # The reader ties the nodule that has gone to a distant one, and insists.
    user.click_row(ui.noduleList, LAST)
    user.click(ui.removeButton)
    _move(user, GONE, here[LAST])
    user.photograph(user.folder / "follow-up-false-tie.png")
    assert _status(user, GONE).startswith("not compared")
    assert (ui.checkFlag.visible, ui.checkFlag.text) == (True, "Check match")
    user.click(ui.acceptButton)
    assert not _status(user, GONE).startswith("not compared")

    # That does not outlast a move of the earlier mark.
    user.pick_node(ui.scanSelector, earlier)
    _look(user, "earlier")
    assert (logic.currentNodule().name, logic.comparedScan()) == ("Nodule 3", later)
    user.click_row(ui.noduleList, GROWING)
    user.click(ui.removeButton)
    _move(user, GONE - 1, there[GROWING])
    user.pick_node(ui.scanSelector, later)
    user.photograph(user.folder / "follow-up-lapsed.png")
    assert _status(user, GONE).startswith("not compared")
    user.click(ui.unlinkButton)
    assert not ui.unlinkButton.enabled
    user.click(ui.removeButton)
    user.click_row(ui.noduleList, GROWING)
    user.click(ui.removeButton)
    user.click(ui.findButton)
    assert [_status(user, row).split(",")[0] for row in range(2)] == ["stable", "growing"]


def _add_a_scan(user):
    ui, second = user.ui, user.logic.currentScan()
    third = _load_later_scan(user, "Third CT", replace(VISIT, breath_mm=-4, ripple_mm=0))
    user.choose_row(ui.otherScanChoice, 1)
    user.type(ui.thisDate, "2026-03-04")
    user.click(ui.findButton)
    _look(user, "third")
    assert (user.logic.currentScan(), ui.historyGrid.rowCount) == (third, 3)
    assert _status(user, 0).startswith("stable")
    user.choose_row(ui.otherScanChoice, 0)
    _look(user, "third-beside-first")
    assert user.logic.comparedScan().GetName() == ui.otherScanChoice.itemText(0)
    user.pick_scan(second)
    remove_node(third)
    user.wait()
    for is_beside in (False, True):
        user.click(ui.compareButton)
        assert bool(views.slice_views(user.scene, compared=True)) == is_beside


def _reopen(user):
    ui, layouts = user.ui, slicer.app.layoutManager()
    user.click(ui.editButton)
    assert not views.slice_views(user.scene, compared=True)
    user.paint(user.logic.currentNodule())
    user.click(user.panel.editing.done_button)
    _look(user, "edited")
    user.save_scene(user.folder / "scene.mrb")
    user.close_scene()
    assert layouts.threeDWidget(0).visible
    assert _view("Yellow").GetViewGroup() == _view("Red").GetViewGroup()
    planes = [_view(name).GetOrientation() for name in ("Red", "Green", "Yellow")]
    assert planes == ["Axial", "Coronal", "Sagittal"], planes
    user.open_scene(user.folder / "scene.mrb")
    _look(user, "reopened")
    user.click(ui.compareButton)
    user.wait()
    assert layouts.threeDWidget(0).visible
    shown = [n for n in user.logic.nodules() if n.segment and n.segmentation.GetDisplayVisibility()]
    assert {each.volume for each in shown} == {user.logic.currentScan()}
    user.fold(ui.followSection)


def _view(name):
    return slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceNode")


def _look(user, name):
    """Each scan is in its own views with its own outlines, and both are centred on the nodule."""
    user.wait()
    user.pause(0.3)
    user.photograph(user.folder / f"follow-up-{name}.png")
    check_in_view(user, user.panel)
    assert user.ui.body.minimumWidth < 450
    logic, layouts = user.logic, slicer.app.layoutManager()
    scans = {"Red": logic.currentScan(), "Yellow": logic.comparedScan()}
    for name, scan in scans.items():
        widget = layouts.sliceWidget(name)
        assert (widget.visible, _view(name).GetOrientation()) == (True, "Axial")
        assert widget.mrmlSliceCompositeNode().GetBackgroundVolumeID() == scan.GetID()
        for nodule in logic.nodules():
            display = (nodule.segmentation or nodule.markup).GetDisplayNode()
            is_shown = display.GetVisibility() and display.IsDisplayableInView(_view(name).GetID())
            assert bool(is_shown) == (nodule.volume is scan), (name, nodule.name)
        place = world_point(patients.twin_on(scan, logic.currentNodule()).mark().center_mm, scan)
        center = slicer.util.arrayFromVTKMatrix(_view(name).GetSliceToRAS())[:3, 3]
        assert np.linalg.norm(center - place) < 6, name
