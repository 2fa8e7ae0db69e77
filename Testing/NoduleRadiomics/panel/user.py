"""A person at the Nodule Radiomics panel on the test host. `Testing.desktop.user` is its twin."""

import slicer

from nodulekit.scene import rois, views
from Testing.NoduleRadiomics.actions import LPS_TO_RAS, erase_a_slice, moved
from Testing.scene.mrml import draw

MODULE = "NoduleRadiomics"


class User:
    def __init__(self, host):
        self.host, self.scene = host, host.scene
        self.red = self.scene.GetFirstNodeByClass("vtkMRMLSliceCompositeNode")
        self.slice = self.scene.GetFirstNodeByClass("vtkMRMLSliceNode")
        self.go_to(MODULE)

    panel = property(lambda self: self.host.panel(MODULE))
    ui = property(lambda self: self.panel.ui)
    logic = property(lambda self: self.panel.logic)
    module = property(lambda self: self.host.selected_modules[-1])

    def go_to(self, module):
        self.host.open(module)

    def reload(self):
        self.host.reload(MODULE)
        self.wait()

    def wait(self):
        """Until the panel has noticed, by itself, what was done in the scene."""
        self.host.wait_until(lambda: not (self.panel.timer.active or self.panel.steps.timer.active))

    def click(self, button, *answers):
        self.host.answers.extend(answers)
        self.host.click(button)
        assert not self.host.answers, "a question was expected"

    def click_row(self, table, row):
        table.selectRow(row)
        self.host.click_cell(table, row)

    def look_at(self, volume):
        """As Slicer does after loading a scan."""
        views.show_scan(volume)
        self.wait()
        return volume

    def load(self, path):
        return self.look_at(
            self.scene.logics["Volumes"].AddArchetypeVolume(str(path), path.stem, 0)
        )

    def pick_scan(self, volume):
        self.host.pick(self.ui.scanSelector, volume)

    def add(self, box):
        self.click(self.ui.boxButton)
        nodule = self.logic.currentNodule()
        draw(nodule.roi, *box.corners_mm()[[0, 7]] * LPS_TO_RAS)
        self.wait()
        return nodule

    def point_at(self, center_mm):
        self.click(self.ui.addButton)
        nodule = self.logic.currentNodule()
        draw(nodule.markup, center_mm * LPS_TO_RAS)
        self.wait()
        return nodule

    def give_up_drawing(self):
        rois.mouse_nodes(self.scene)[1].SwitchToViewTransformMode()

    def widen_box(self, nodule):
        box = moved(rois.box_from_node(nodule.roi, nodule.volume), scale=1.1)
        rois.write_box_to_node(nodule.roi, box, nodule.volume)

    def paint(self, nodule):
        erase_a_slice(nodule)

    def save_scene(self, path):
        assert self.scene.WriteToMRB(str(path))

    def close_scene(self):
        self.scene.Clear(0)

    def open_scene(self, path):
        assert slicer.mrmlScene.ReadFromMRB(str(path), False)

    def type(self, field, text):
        assert field.enabled
        field.selectAll()
        field.insert(text)
        self.host.settle()

    def type_path(self, field, path):
        self.unfold(self.ui.studySection)
        field.currentPath = str(path)

    def pick(self, combo, value):
        self.host.choose(combo, value)
        self.wait()

    def unfold(self, section):
        section.collapsed = False
        self.wait()

    def open_tab(self, page):
        self.unfold(self.ui.studySection)
        self.ui.studyTabs.setCurrentWidget(page)
        self.host.settle()


def rows_of(table):
    columns = range(table.columnCount)
    return [[table.item(row, column).text() for column in columns] for row in range(table.rowCount)]


def move(user, nodule, box):
    rois.write_box_to_node(nodule.roi, box, nodule.volume)
    user.wait()
