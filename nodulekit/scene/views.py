"""Bringing scans into view. It goes through MRML nodes, so it is harmless with no views."""

from typing import Any

import numpy as np
import slicer

from nodulekit.imaging.volume import UNIT_CORNERS, Floats
from nodulekit.scene.result_views import close_charts_and_tables
from nodulekit.scene.state import nodes_of

LUNG_WINDOW_HU, LUNG_LEVEL_HU = 1500.0, -600.0
AIR_BELOW_HU = -800.0
WINDOW_WAS_SET = "nodulekit.window"
COMPARED = "nodulekit.compared"
"""Marks a slice view that shows another scan than the current one, and follows its twin."""
LEAST_FIELD_MM, FIELD_IN_DIAMETERS, FIELD_3D_IN_DIAMETERS = 50.0, 2.5, 2.2


def slice_views(scene: Any, compared: bool = False) -> list[Any]:
    """Those of the current scan, or those of the scan that it is compared with."""
    found = nodes_of(scene, "vtkMRMLSliceNode")
    return [view for view in found if bool(view.GetAttribute(COMPARED)) == compared]


def slice_layers(scene: Any) -> list[Any]:
    others = {view.GetLayoutName() for view in slice_views(scene, compared=True)}
    found = nodes_of(scene, "vtkMRMLSliceCompositeNode")
    return [each for each in found if each.GetLayoutName() not in others]


def show_scan(volume_node: Any) -> None:
    """Make the scan the background of the slice views."""
    for view in slice_layers(volume_node.GetScene()):
        view.SetBackgroundVolumeID(volume_node.GetID())


def scan_in_view(scene: Any) -> Any:
    """The background of the first slice view in the layout, normally the red one."""
    slices = nodes_of(scene, "vtkMRMLSliceNode")
    on_screen = {view.GetLayoutName() for view in slices if view.IsMappedInLayout()}
    first = min(
        slice_layers(scene), key=lambda view: view.GetLayoutName() not in on_screen, default=None
    )
    return first and scene.GetNodeByID(first.GetBackgroundVolumeID() or "")


def set_lung_window(volume_node: Any) -> None:
    volume_node.CreateDefaultDisplayNodes()
    display = volume_node.GetDisplayNode()
    display.SetAutoWindowLevel(False)
    display.SetWindowLevel(LUNG_WINDOW_HU, LUNG_LEVEL_HU)
    display.SetAttribute(WINDOW_WAS_SET, str(display.GetNumberOfWindowLevelPresets()))


def replace_loaders_window(volume_node: Any) -> None:
    """Give a CT the lung window once, unless the user has chosen a window.

    Slicer's automatic window hides ground glass, and a DICOM header's often turns lungs black.
    """
    display, image = volume_node.GetDisplayNode(), volume_node.GetImageData()
    if display is None or image is None or image.GetScalarRange()[0] > AIR_BELOW_HU:
        return
    # The DICOM loader adds the header's windows after the scan is shown, so their count is noted.
    presets = display.GetNumberOfWindowLevelPresets()
    is_headers = presets and (display.GetWindow(), display.GetLevel()) == (
        display.GetWindowPreset(0),
        display.GetLevelPreset(0),
    )
    is_loaders = display.GetAutoWindowLevel() or is_headers
    if is_loaders and display.GetAttribute(WINDOW_WAS_SET) != str(presets):
        set_lung_window(volume_node)


def jump_to(scene: Any, ras_mm: Floats) -> None:
    """Centre the slices on a point, and turn the 3D views' cameras about it."""
    close_charts_and_tables(scene)
    for view in slice_views(scene):
        view.JumpSliceByCentering(*ras_mm)
    for camera in nodes_of(scene, "vtkMRMLCameraNode"):
        shift = ras_mm - np.array(camera.GetFocalPoint())
        camera.SetPosition(*(camera.GetPosition() + shift))
        camera.SetFocalPoint(*ras_mm)
        camera.ResetClippingRange()


def zoom_to(scene: Any, ras_mm: Floats, diameter_mm: float) -> None:
    """Show a nodule with its surroundings in the slices, and its surface in the 3D views."""
    close_charts_and_tables(scene)
    field_mm = max(LEAST_FIELD_MM, FIELD_IN_DIAMETERS * diameter_mm)
    for view in slice_views(scene):
        _set_field(view, field_mm, field_mm)
    for view in nodes_of(scene, "vtkMRMLViewNode"):
        view.SetBoxVisible(False)
        view.SetAxisLabelsVisible(False)
        view.SetOrientationMarkerType(
            view.GetOrientationMarkerType() or view.OrientationMarkerTypeAxes
        )
    half_mm = FIELD_3D_IN_DIAMETERS * diameter_mm / 2
    for camera in nodes_of(scene, "vtkMRMLCameraNode"):
        distance_mm = half_mm / np.tan(np.radians(camera.GetViewAngle() / 2))
        towards = np.array(camera.GetCamera().GetDirectionOfProjection())
        camera.SetPosition(*(camera.GetFocalPoint() - distance_mm * towards))
        camera.SetParallelScale(half_mm)
    jump_to(scene, ras_mm)


def zoom_out(volume_node: Any) -> None:
    """Fit the scan into each slice view. A view stays on its slice, if the scan has that one."""
    bounds = [0.0] * 6
    volume_node.GetRASBounds(bounds)
    low, high = np.reshape(bounds, (3, 2)).T
    corners = low + UNIT_CORNERS * (high - low)
    for view in slice_views(volume_node.GetScene()):
        to_ras = slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())
        local = (corners - to_ras[:3, 3]) @ to_ras[:3, :3]
        middle = local.mean(axis=0)
        if local[:, 2].min() <= 0 <= local[:, 2].max():
            middle[2] = 0
        _set_field(view, *np.ptp(local, axis=0)[:2])
        view.JumpSliceByCentering(*(to_ras[:3, 3] + to_ras[:3, :3] @ middle))


def _set_field(view: Any, width_mm: float, height_mm: float) -> None:
    width, height, depth = view.GetFieldOfView()
    scale = max(width_mm / width, height_mm / height)
    view.SetFieldOfView(width * scale, height * scale, depth)
    # Zooming with the mouse leaves the view panned.
    view.SetSliceOrigin(0, 0, 0)
