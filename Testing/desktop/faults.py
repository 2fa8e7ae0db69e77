"""What has gone wrong, or could, in desktop Slicer alone. The scans are real chests."""

import numpy as np
import qt
import slicer

from nodulekit.cohort.cases import read_cases
from nodulekit.cohort.store.study import Study
from nodulekit.imaging.scan import read_scan
from nodulekit.imaging.volume import Volume
from nodulekit.panel.self_tests import MODULES, simulated_table_node
from nodulekit.scene.overlay import overlay_node
from nodulekit.scene.state import remove_node
from nodulekit.scene.volumes import untransformed_volume
from Testing.desktop.desk import COMMAND
from Testing.desktop.looks import check_in_view
from Testing.desktop.tutorial import case_list_of, real_cases, real_data
from Testing.imaging.files import square_stack, write_nifti
from Testing.NoduleHarmonize.sites import own_workbook
from Testing.NoduleRadiomics.actions import assert_table_is
from Testing.walk import agreement
from Testing.walk.walk import ACTIONS, Walk

LEGEND_MANAGER = "vtkMRMLColorLegendDisplayableManager"


def _check(user):
    user.wait()
    agreement.check(user.panel)
    check_in_view(user, user.panel)
    assert not user.errors


def _mark(user, name):
    case = real_cases(name)[0]
    user.load_dicom(case.image)
    return user.add(case.box)


def _run_batch(user, study, case_list):
    user.type_path(user.ui.studyFolder, study)
    user.open_tab(user.ui.batchPage)
    user.click(user.ui.runListButton, case_list)
    user.wait_until(lambda: user.panel.jobs.running)


def removing_after_saving_and_reopening(user):
    _mark(user, "0001_R_1")
    user.save_scene(user.folder / "scene.mrb")
    for reopens in (False, True):
        if reopens:
            user.close_scene()
            user.open_scene(user.folder / "scene.mrb")
        _check(user)
        user.click(user.ui.removeButton)
        _check(user)
        assert not user.logic.nodules()


def marks_that_follow_deleted_ones(user):
    """Slicer warns if a node has a deleted one's address, and more observers than that had."""
    for closes in (False, True):
        for observers in range(40):
            roi = slicer.vtkMRMLMarkupsROINode()
            for _ in range(observers):
                roi.AddObserver("UserEvent", print)
            user.scene.AddNode(roi)
            user.scene.Clear(0) if closes else remove_node(roi)
            del roi
            user.settle()


def removing_what_segment_editor_held(user):
    first, second = _mark(user, "0001_R_1"), _mark(user, "0003_R_2")
    user.click(user.ui.editButton)
    paint = slicer.util.getModuleWidget("SegmentEditor").editor.activeEffect()
    assert (paint.name, paint.integerParameter("BrushDiameterIsRelative")) == ("Paint", 0)
    assert 3 < paint.doubleParameter("BrushAbsoluteDiameter") < 8
    user.click(user.panel.editing.done_button)
    user.go_to("SegmentEditor")
    assert user.red.mrmlSliceCompositeNode().GetBackgroundVolumeID() == second.volume.GetID()
    user.go_to("NoduleRadiomics")
    for nodule in (second, first):
        scan = nodule.volume
        assert user.logic.currentScan() is scan
        user.click(user.ui.removeButton)
        _check(user)
        assert user.logic.currentScan() is scan
        if nodule == second:
            user.add(real_cases("0003_R_2")[0].box)
            user.pick_scan(first.volume)


def batches_and_the_scene(user):
    old, new = user.folder / "old", user.folder / "new"
    _mark(user, "0001_R_1")
    user.type_path(user.ui.studyFolder, old)
    user.type(user.ui.patientId, "P1")
    user.click(user.ui.saveButton)
    # The crops make the batch long enough to be running still, also when the clicks are slow.
    cases = {each.case_id: each for each in read_cases(real_data() / "lidc" / "cases.csv")[:400]}
    cases |= {each.case_id: each for each in real_cases()}
    _run_batch(user, new, case_list := case_list_of(user, cases.values()))
    user.click(user.panel.jobs.cancel_button)
    user.close_scene()
    assert user.ui.studyFolder.currentPath == str(new)

    user.click(user.ui.runListButton, case_list)
    user.wait_until(lambda: user.panel.jobs.running)
    user.close_scene()
    assert user.panel.jobs.running
    check_in_view(user, user.panel)
    user.wait_for_job(user.panel)
    assert (len(Study(old).cases()), len(Study(new).cases())) == (1, len(cases))
    # Each step removes a scan that the views show. The masses must give the command's digits.
    listed = [each.case_id for each in user.logic.cases()]
    for case in real_cases():
        user.click_row(user.ui.caseList, listed.index(case.case_id))
        user.click(user.ui.openButton)
        _check(user)
        assert_table_is(user.logic.currentNodule(), agreement.study_rows(new)[case.case_id])


def after_a_restart(user):
    """Runs in the folder of `batches_and_the_scene`."""
    assert not hasattr(slicer.modules, "NoduleRadiomicsWidget")
    assert user.go_to("NoduleHarmonize").tables.sources() == [user.folder / "new"]
    assert user.go_to("NoduleTrain").training.tables.sources() == [user.folder / "new"]


def hasty_keys(user):
    """Presses that come while a case loads must neither nest nor accept what was not seen."""
    _run_batch(user, study := user.folder / "study", case_list_of(user, real_cases()))
    user.wait_for_job(user.panel)
    ui, flagged = user.ui, [each.case_id for each in Study(study).cases() if each.review]
    assert len(flagged) > 1
    user.click(ui.nextButton)
    user.do(*[("keys", COMMAND, "enter")] * 4)
    _check(user)
    assert [each.case_id for each in Study(study).cases() if each.review] == flagged[1:]
    user.click(ui.editButton)
    user.click(user.panel.editing.done_button)
    user.do(*[("keys", "n")] * 4)
    _check(user)
    assert ui.caseList.item(ui.caseList.currentRow(), 0).text() == user.logic.currentNodule().name


def a_green_view_alone(user):
    first, second = _mark(user, "0001_R_1"), _mark(user, "0003_R_2")
    slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpGreenSliceView)
    green = slicer.app.layoutManager().sliceWidget("Green").mrmlSliceCompositeNode()
    green.SetBackgroundVolumeID(first.volume.GetID())
    user.wait()
    assert (user.logic.currentNodule(), second.segmentation.GetDisplayVisibility()) == (first, 0)


def a_chart_in_a_saved_scene(user):
    panel = user.go_to("NoduleHarmonize")
    panel.tables.set_sources([simulated_table_node()])
    user.pause(0.5)
    user.click(panel.ui.harmonizeButton)
    user.wait_for_job(panel)
    user.save_scene(user.folder / "scene.mrb")
    user.close_scene()
    user.open_scene(user.folder / "scene.mrb")
    user.pause(0.5)
    chart = slicer.app.layoutManager().plotWidget(0).plotView().chart()
    names = [chart.GetPlot(index).GetLabel() for index in range(chart.GetNumberOfPlots())]
    assert names == ["Before", "After"], names
    assert chart.GetAxis(1).GetTickLabels().GetValue(0) == "Manufacturer"


def reloading_and_self_tests(user):
    _mark(user, "0001_R_1")
    user.type_path(user.ui.studyFolder, study := user.folder / "study")
    user.type(user.ui.patientId, "P1")
    user.click(user.ui.saveButton)
    for name in MODULES:
        old = user.go_to(name)
        old.onReload()
        assert type(slicer.util.getModuleWidget(name)) is not type(old)
        assert type(slicer.util.getModuleWidget(name).logic) is not type(old.logic)
    user.go_to("NoduleRadiomics")
    user.reload()
    _mark(user, "0003_R_2")
    _check(user)
    for name in MODULES:
        user.go_to(name).onReloadAndTest()
        user.settle()
    assert not user.errors
    assert user.go_to("NoduleRadiomics").ui.studyFolder.currentPath == str(study)


def text_after_coming_back(user):
    """Slicer keeps a stale height for a module that was left."""
    for name in (*MODULES, "Data", "NoduleRadiomics"):
        user.go_to(name)
    user.unfold(user.ui.studySection)
    _mark(user, "A0001")
    user.click(user.ui.scoreButton)
    _check(user)


def tick_boxes(user):
    user.go_to("NoduleTrain").train_on(real_data() / "lidc" / "pyradiomics.csv")
    check = slicer.util.getModuleWidget("NoduleTrain").ui.harmonizeCheck
    user.reach(check)
    picture = check.grab().toImage()
    greys = [qt.QColor(picture.pixel(x, check.height // 2)).lightness() for x in range(15)]
    assert np.ptp(greys) > 60


def random_walk(user, seed, steps):
    done = Walk(user, user.folder, seed).run(steps, lambda action: print("step:", action))
    print(dict(done))
    assert set(done) == set(ACTIONS)
    assert not user.errors


def a_workbook_of_ones_own(user):
    panel = user.go_to("NoduleHarmonize")
    ui = panel.tables.ui
    user.click(ui.addFileButton, own_workbook(user.folder / "mine.xlsx"))
    user.wait_until(lambda: "“Sheet”" in panel.ui.harmonizeHint.text, seconds=30)
    user.photograph(user.folder / "workbook-asked.png")
    for field, text in (
        (ui.sheetEdit, "new"),
        (ui.patientColumnEdit, "Person"),
        (ui.labelColumnEdit, "Dx"),
        (ui.negativeLabelEdit, "scar"),
        (ui.positiveLabelEdit, "adeno, squamous"),
    ):
        user.type(field, text)
        user.pause(1)
        assert field.text == text
    user.wait_until(lambda: "16 benign, 32 malignant" in ui.summary.text, seconds=30)
    user.photograph(user.folder / "workbook-read.png")
    user.click(panel.ui.harmonizeButton)
    user.wait_for_job(panel)
    assert panel.logic.harmonizedTable().GetNumberOfRows() == 48
    assert not user.errors


def the_square_view_of_a_tilted_scan(user):
    """A case list's marks and masks are placed by what we take Slicer to show."""
    tilted = [[0.7, 0, 0, -9], [0, 0.64, 0, 20], [0, -0.3, 1.5, 70], [0, 0, 0, 1]]
    scan = Volume(np.random.default_rng(0).integers(-1000, 100, (12, 20, 16), np.int16), tilted)
    path = write_nifti(user.folder / "tilted.nii", scan.array, scan.ijk_to_lps, square_stack(scan))
    shown = untransformed_volume(user.load(path)).ijk_to_lps
    np.testing.assert_allclose(read_scan(path).shown, shown, atol=1e-3)


def a_saved_and_a_cancelled_map(user):
    ui = user.ui
    _mark(user, "0001_R_1")
    user.unfold(ui.featuresSection)
    user.pick(ui.mapChoice, "firstorder_Entropy")
    _check(user)
    user.photograph(user.folder / "map.png")
    user.save_scene(user.folder / "scene.mrb")
    user.close_scene()
    user.open_scene(user.folder / "scene.mrb")
    _check(user)
    legend = slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(overlay_node(user.scene))
    drawn = user.red.sliceView().displayableManagerByClassName(LEGEND_MANAGER)
    assert drawn.GetColorLegendActor(legend).GetVisibility()

    # The map of a mass takes long enough to cancel.
    _mark(user, "A0001")
    watch, cancelled = qt.QTimer(), []

    def cancel():
        if (dialog := qt.QApplication.activeModalWidget()) and not cancelled:
            cancelled.append(dialog.grab().save(str(user.folder / "progress.png")))
            user.press_in(dialog.findChild("QPushButton"))

    watch.connect("timeout()", cancel)
    watch.start(300)
    user.pick(ui.mapChoice, "glcm_MCC")
    _check(user)
    watch.stop()
    assert (cancelled, ui.mapChoice.currentIndex) == ([True], 0)
