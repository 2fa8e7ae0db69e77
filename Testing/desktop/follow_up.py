"""A follow-up by mouse: on the synthetic pair, and on a real chest with a simulated later scan."""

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
from NoduleRadiomicsLib import patients
from Testing.desktop.looks import check_in_view
from Testing.desktop.tutorial import real_cases


def on_the_phantoms(user):
    ui = user.ui
    user.click(ui.samplePairButton)
    user.wait()
    user.click(ui.findButton)
    _look(user, "found")
    assert ui.changeText.text.startswith("Growing")
    for row, name in enumerate(("growing", "stable", "not-found", "new")):
        user.click_row(ui.noduleList, row)
        _look(user, name)

    before = user.red.sliceLogic().GetSliceOffset(), _view("Yellow").GetSliceOffset()
    _view("Yellow").SetSliceOffset(before[1] + 6)
    assert abs(user.red.sliceLogic().GetSliceOffset() - before[0] - 6) < 1e-6

    user.click_row(ui.noduleList, 0)
    growing, center_mm = user.logic.currentNodule(), user.logic.currentNodule().mark().center_mm
    user.click(ui.moveButton)
    user.wait()
    assert not views.slice_views(user.scene, compared=True)
    user.click_at(user.on_screen(world_point(center_mm + np.array([2, 0, 0]), growing.volume)))
    _look(user, "moved")
    assert growing.state.presence == ""

    user.unfold(ui.guidelinesSection)
    user.wait()
    user.photograph(user.folder / "guidelines.png")
    user.type(ui.ageField, "66")
    user.pick(ui.smokingChoice, "former")
    user.pick(ui.priorCancerChoice, "no")
    user.click(ui.riskButton)
    _look(user, "risk")
    user.click(ui.reportButton, report := user.folder / "report.html")
    user.wait_until(lambda: user.opened == [str(report)])

    user.click(ui.editButton)
    assert not views.slice_views(user.scene, compared=True)
    user.paint(growing)
    user.click(user.panel.editing.done_button)
    _look(user, "edited")
    user.save_scene(user.folder / "scene.mrb")
    user.close_scene()
    assert slicer.app.layoutManager().threeDWidget(0).visible
    assert _view("Yellow").GetViewGroup() == _view("Red").GetViewGroup()
    user.open_scene(user.folder / "scene.mrb")
    _look(user, "reopened")
    user.unfold(ui.followSection)
    user.click(ui.compareButton)
    user.wait()
    assert slicer.app.layoutManager().threeDWidget(0).visible
    shown = [n for n in user.logic.nodules() if n.segment and n.segmentation.GetDisplayVisibility()]
    assert {each.volume for each in shown} == {user.logic.currentScan()}
    assert not user.errors


def on_a_real_chest(user):
    user.window.findChild("ctkCollapsibleButton", "DataProbeCollapsibleWidget").collapsed = True
    ui, cases = user.ui, real_cases("0012")
    user.load_dicom(cases[0].image).SetName("Earlier CT")
    first = [user.point_at(case.box.center_mm) for case in cases[:4]]
    outline = user.logic.result(first[-1]).outline
    later = later_scan(read_scan(cases[0].image).runs[0], VISIT, changed=[(outline, 2.2)])
    write_image(later.scan, path := user.folder / "Later CT.nrrd", compress=False)
    user.load(path)
    user.unfold(ui.followSection)
    user.wait()
    assert ui.otherDate.text == "2000-01-01"
    user.type(ui.thisDate, "2 Jan 2001")
    user.click(ui.findButton)
    user.click_row(ui.noduleList, 3)
    user.panel.scroll_to(ui.followSection)
    _look(user, "found")
    changes = [each.change for each in user.logic.read(user.logic.currentScan()).readings[4:]]
    assert changes == ["stable"] * 3 + ["growing"]
    reading = user.panel.patient.reading_of(user.logic.currentNodule())
    low, high = reading.growth.doubling_time_interval_days
    assert low < 367 / np.log2(2.2) < high
    assert not user.errors


def guidelines_on_a_real_chest(user):
    on_a_real_chest(user)
    ui = user.ui
    ui.followSection.collapsed = True
    user.unfold(ui.guidelinesSection)
    _look(user, "guidelines")
    assert ui.lungRadsTitle.text.startswith("Lung-RADS 4")
    user.click(ui.riskButton)
    _look(user, "risk")
    assert ui.riskText.text.count("%") == 1
    user.type(ui.ageField, "66")
    facts = {ui.sexChoice: "male", ui.smokingChoice: "former", ui.emphysemaChoice: "yes"}
    facts |= {ui.familyChoice: "no", ui.priorCancerChoice: "no", ui.marginChoice: "spiculated"}
    for combo, value in facts.items():
        user.pick(combo, value)
    _look(user, "facts")
    assert ui.riskText.text.count("%") == 3
    user.pick(ui.typeChoice, "non-solid")
    _look(user, "overruled")
    assert ui.lungRadsTitle.text.startswith("Lung-RADS 2")
    assert ui.headline.text.endswith("non-solid")
    user.click(ui.copyButton)
    assert "Spiculated non-solid nodule" in slicer.app.clipboard().text()
    assert not user.errors


def closing_side_by_side(user):
    user.click(user.ui.samplePairButton)
    user.wait()
    user.click(user.ui.findButton)
    _look(user, "found")
    user.close_scene()
    user.click(user.ui.sampleButton)
    user.wait()
    planes = [_view(name).GetOrientation() for name in ("Red", "Green", "Yellow")]
    assert planes == ["Axial", "Coronal", "Sagittal"], planes


def dicom_out_and_in_again(user):
    """Slicer's own DICOM module has no reader for a SEG, so the command's reads it back."""
    case = real_cases("0001_R_1")[0]
    user.load_dicom(case.image)
    outline = user.logic.result(user.point_at(case.box.center_mm)).outline
    user.unfold(user.ui.guidelinesSection)
    user.click(user.ui.dicomButton, user.folder / "documents")
    written = user.folder / "documents" / "nodule-results-1" / "scan-1.seg.dcm"
    user.wait_until(written.exists)
    user.photograph(user.folder / "saved.png")
    scan, found = read_outlined(written, read_scan(case.image), None)
    assert align(outline, scan).dice(found) == 1
    assert not user.errors


def _view(name):
    return slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceNode")


def _look(user, name):
    """Each scan is in its own views with its own outlines, and both are centred on the nodule."""
    user.wait()
    user.pause(0.3)
    user.photograph(user.folder / f"{name}.png")
    check_in_view(user, user.panel)
    assert user.ui.body.minimumWidth < 450
    logic, layouts = user.logic, slicer.app.layoutManager()
    scans = {"Red": logic.currentScan(), "Yellow": logic.comparedScan()}
    for name, scan in scans.items():
        widget = layouts.sliceWidget(name)
        assert widget.visible
        assert widget.mrmlSliceCompositeNode().GetBackgroundVolumeID() == scan.GetID()
        for nodule in logic.nodules():
            display = (nodule.segmentation or nodule.markup).GetDisplayNode()
            is_shown = display.GetVisibility() and display.IsDisplayableInView(_view(name).GetID())
            assert bool(is_shown) == (nodule.volume is scan), (name, nodule.name)
        place = world_point(patients.twin_on(scan, logic.currentNodule()).mark().center_mm, scan)
        center = slicer.util.arrayFromVTKMatrix(_view(name).GetSliceToRAS())[:3, 3]
        assert np.linalg.norm(center - place) < 6, name
