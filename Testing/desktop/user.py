"""A person at the three panels in desktop Slicer. The test host's `User` is its twin."""

import numpy as np
import qt
import slicer

from nodulekit.scene import rois, views
from nodulekit.scene.frames import world_point
from nodulekit.segmentation.measurements import calipers_mm
from Testing.desktop.desk import COMMAND, Desk

MODULE = "NoduleRadiomics"


class User(Desk):
    def __init__(self, folder, python, screen, theme, module):
        super().__init__(python, screen, theme)
        self.folder, self.scene, self._patients = folder, slicer.mrmlScene, {}
        (folder / "documents").mkdir(exist_ok=True)
        slicer.app.defaultScenePath = (folder / "documents").as_posix()
        qt.QSettings().setValue("Developer/SelfTestDisplayMessageDelay", 100)
        self.go_to(module)

    panel = property(lambda self: slicer.util.getModuleWidget(MODULE))
    ui = property(lambda self: self.panel.ui)
    logic = property(lambda self: self.panel.logic)
    module = property(lambda self: slicer.util.selectedModule())
    red = property(lambda self: slicer.app.layoutManager().sliceWidget("Red"))

    def go_to(self, module):
        slicer.util.selectModule(module)
        self.settle()
        return slicer.util.getModuleWidget(module)

    def reload(self):
        self.panel.onReload()
        self.wait()

    def wait(self):
        """Until the panel has noticed, by itself, what was done in the scene."""
        self.wait_until(lambda: not (self.panel.timer.active or self.panel.steps.timer.active))

    def wait_for_job(self, panel):
        self.wait_until(lambda: not panel.jobs.running, seconds=600)
        self.pause(0.2)

    # Controls

    def click_row(self, table, row):
        table.scrollToItem(item := table.item(row, 0))
        self.click(table.viewport(), at=table.visualItemRect(item).center())

    def pick(self, combo, value):
        self.choose_row(combo, combo.findData(value))

    def pick_scan(self, volume):
        self.pick_node(self.ui.scanSelector, volume)

    def pick_node(self, selector, node):
        row = [selector.nodeFromIndex(row) for row in range(selector.nodeCount())].index(node)
        self.choose_row(selector.findChild("QComboBox"), row + selector.noneEnabled)
        self.wait()

    def type_path(self, field, path):
        if self.ui.studySection.isAncestorOf(field):
            self.unfold(self.ui.studySection)
        self.type(field, str(path))
        self.press("tab")
        if qt.QApplication.activePopupWidget():
            self.press("esc")

    def unfold(self, section):
        if section.collapsed:
            self.click(section, at=qt.QPoint(40, 10))
            self.pause(0.2)  # The panel scrolls to it.
            self.wait()

    def fold(self, section):
        if not section.collapsed:
            self.click(section, at=qt.QPoint(40, 10))

    def open_tab(self, page, tabs=None):
        if tabs is None:
            self.unfold(self.ui.studySection)
            tabs = self.ui.studyTabs
        self.click(tabs.tabBar(), at=tabs.tabBar().tabRect(tabs.indexOf(page)).center())

    # Views

    def on_screen(self, ras_mm):
        """Where the red view shows a point."""
        view = self.red.sliceView()
        to_ras = slicer.util.arrayFromVTKMatrix(self.red.mrmlSliceNode().GetXYToRAS())
        x, y = np.linalg.solve(to_ras, [*ras_mm, 1])[:2] / view.devicePixelRatioF()
        point = qt.QPoint(round(x), view.height - 1 - round(y))
        assert view.rect.contains(point), "the red view does not show the point"
        return view.mapToGlobal(point)

    def add(self, box, start=None):
        """Find the box's middle slice, and click two corners there."""
        scan = self.logic.currentScan()
        self.click(self.ui.wholeScanButton)
        self.red.sliceLogic().SetSliceOffset(world_point(box.center_mm, scan)[2])
        (start or (lambda: self.click(self.ui.boxButton)))()
        for side in (-0.5, 0.5):
            corner = box.center_mm + side * box.size_mm * (1, 1, 0)
            self.click_at(self.on_screen(world_point(corner, scan)))
        self.wait()
        return self.logic.currentNodule()

    def point_at(self, center_mm, start=None):
        """Find the point's slice, and click there."""
        ras_mm = world_point(center_mm, self.logic.currentScan())
        self.click(self.ui.wholeScanButton)
        self.red.sliceLogic().SetSliceOffset(ras_mm[2])
        (start or (lambda: self.click(self.ui.addButton)))()
        self.click_at(self.on_screen(ras_mm))
        self.wait()
        return self.logic.currentNodule()

    def give_up_drawing(self):
        view = self.red.sliceView()
        self.click_at(view.mapToGlobal(view.rect.center()), "right")

    def widen_box(self, nodule):
        """Drag the handle in the middle of one side."""
        self.wait()
        box = rois.box_from_node(nodule.roi, nodule.volume)
        self.logic.showNodule(nodule)
        views.jump_to(self.scene, world_point(box.center_mm, nodule.volume))
        self.settle()
        sides = (box.center_mm + box.size_mm * (share, 0, 0) for share in (0.5, 0.55, 0.62))
        self.drag(*(self.on_screen(world_point(side, nodule.volume)) for side in sides))
        assert rois.box_from_node(nodule.roi, nodule.volume).size_mm[0] > box.size_mm[0]

    def paint(self, nodule):
        """One short stroke outwards from an end of the long axis."""
        start, end = calipers_mm(nodule.drawn_outline())[0]
        # An effect's options widen the panel, and so move the views, a moment after they appear.
        before = None
        while before != (before := self.on_screen(world_point(end, nodule.volume))):
            self.do(("move", before.x(), before.y()))
            self.pause(0.4)
        stroke = (end + share * (end - start) for share in (-0.05, 0.05, 0.1))
        self.drag(*(self.on_screen(world_point(point, nodule.volume)) for point in stroke))

    # Files

    def load(self, path):
        volume = slicer.util.loadVolume(str(path))
        self.wait()
        return volume

    def load_dicom(self, folder):
        """With the DICOM module's database and loader."""
        from DICOMLib import DICOMUtils

        database = self.folder / "dicom-database"
        if not database.exists():
            DICOMUtils.openTemporaryDatabase(str(database))
        if folder not in self._patients:
            DICOMUtils.importDicom(str(folder))
            [self._patients[folder]] = {*slicer.dicomDatabase.patients()} - {
                *self._patients.values()
            }
        [node_id] = DICOMUtils.loadPatientByUID(self._patients[folder])
        self.wait()
        return self.scene.GetNodeByID(node_id)

    def save_scene(self, path):
        assert slicer.util.saveScene(str(path))

    def open_scene(self, path):
        slicer.util.loadScene(str(path))

    def close_scene(self):
        self.press(COMMAND, "w")
        self.wait_until(lambda: not self.scene.GetFirstNodeByClass("vtkMRMLVolumeNode"), seconds=20)
