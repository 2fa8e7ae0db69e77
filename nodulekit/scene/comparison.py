"""Two scans of a patient side by side, in slice views that move together."""

from typing import Any

import numpy as np
import slicer
import vtk

from nodulekit.imaging.volume import Floats
from nodulekit.scene.result_views import close_charts_and_tables
from nodulekit.scene.views import COMPARED
from nodulekit.scene.watcher import Watcher

# The views of Slicer's own layout. With one of ours, a scene or a restart would show no views.
LEFT, RIGHT, RIGHT_PLANE = "Red", "Yellow", "Sagittal"
LAYOUT_BEFORE = "nodulekit.before_comparing"
OWN_VIEW_GROUP = 1


class Comparison:
    """The current scan is on the left. Each view follows the other, also into another plane."""

    def __init__(self, scene: Any) -> None:
        self._scene, self._shift_mm, self._is_copying = scene, np.zeros(3), False
        self._watchers: list[Watcher] = []

    def show(self, volume_node: Any, shift_mm: Floats) -> None:
        """`shift_mm` leads from a place on the current scan to the same place on this one (RAS)."""
        self.let_go()
        close_charts_and_tables(self._scene)
        layout, left, right = self._layout(), self._view(LEFT), self._view(RIGHT)
        if not (layout and left and right):
            return
        if not layout.GetAttribute(LAYOUT_BEFORE):
            layout.SetAttribute(LAYOUT_BEFORE, str(layout.GetViewArrangement()))
            layout.SetViewArrangement(layout.SlicerLayoutSideBySideView)
        right.SetAttribute(COMPARED, "yes")
        # So that a jump in one scan does not go to the same coordinates in the other.
        right.SetViewGroup(OWN_VIEW_GROUP)
        # Loading a scan turns each view to its default plane, and the left one would follow.
        right.SetDefaultOrientation(left.GetDefaultOrientation())
        self._right_layers().SetBackgroundVolumeID(volume_node.GetID())
        self._shift_mm = shift_mm
        self._copy(left, right, 1)
        self._follow(left, right, 1)
        self._follow(right, left, -1)

    def was_left(self) -> bool:
        """Whether the user has chosen another layout since."""
        if (layout := self._layout()) is None or not layout.GetAttribute(LAYOUT_BEFORE):
            return False
        return bool(layout.GetViewArrangement() != layout.SlicerLayoutSideBySideView)

    def end(self, current_scan: Any) -> None:
        """Go back to the earlier layout, with the current scan in every view."""
        self.let_go()
        layout, left, right = self._layout(), self._view(LEFT), self._view(RIGHT)
        if left and right and right.GetAttribute(COMPARED):
            right.RemoveAttribute(COMPARED)
            right.SetViewGroup(left.GetViewGroup())
            self._right_layers().SetBackgroundVolumeID(current_scan and current_scan.GetID())
            right.SetDefaultOrientation(RIGHT_PLANE)
            right.SetOrientationToDefault()
            right.JumpSliceByCentering(*slicer.util.arrayFromVTKMatrix(left.GetSliceToRAS())[:3, 3])
        if layout and (before := layout.GetAttribute(LAYOUT_BEFORE)):
            if not self.was_left():
                layout.SetViewArrangement(int(before))
            layout.RemoveAttribute(LAYOUT_BEFORE)

    def let_go(self) -> None:
        while self._watchers:
            self._watchers.pop().let_go()

    def _layout(self) -> Any:
        return self._scene.GetFirstNodeByClass("vtkMRMLLayoutNode")

    def _view(self, name: str) -> Any:
        return self._scene.GetSingletonNode(name, "vtkMRMLSliceNode")

    def _right_layers(self) -> Any:
        return self._scene.GetSingletonNode(RIGHT, "vtkMRMLSliceCompositeNode")

    def _follow(self, leader: Any, follower: Any, sign: int) -> None:
        self._watchers.append(Watcher(lambda: self._copy(leader, follower, sign)))
        self._watchers[-1].watch([leader], vtk.vtkCommand.ModifiedEvent)

    def _copy(self, leader: Any, follower: Any, sign: int) -> None:
        # A closing or loading scene sets each view to a plane of its own.
        if self._is_copying or self._scene.IsClosing() or self._scene.IsImporting():
            return
        to_ras = slicer.util.arrayFromVTKMatrix(leader.GetSliceToRAS())
        to_ras[:3, 3] += sign * self._shift_mm
        # The same millimetres per pixel, also if the two views differ in size.
        pixel_mm = np.divide(leader.GetFieldOfView(), leader.GetDimensions())
        self._is_copying = True
        try:
            with slicer.util.NodeModify(follower):
                follower.GetSliceToRAS().DeepCopy(slicer.util.vtkMatrixFromArray(to_ras))
                follower.SetFieldOfView(*(pixel_mm * follower.GetDimensions()))
                follower.SetXYZOrigin(*leader.GetXYZOrigin())
                follower.UpdateMatrices()
        finally:
            self._is_copying = False
