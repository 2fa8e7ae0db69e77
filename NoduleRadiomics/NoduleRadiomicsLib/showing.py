"""Which scan and nodule are in view, and which of their parts are shown."""

import contextlib
from typing import Any

import numpy as np

from nodulekit.cohort.scene_nodules import SCAN
from nodulekit.errors import InputError
from nodulekit.features.maps import feature_maps
from nodulekit.imaging.volume import Floats
from nodulekit.pipeline import Nodule
from nodulekit.progress import Progress
from nodulekit.scene import overlay, views
from nodulekit.scene.analysis import last_outcome
from nodulekit.scene.frames import world_point
from nodulekit.scene.nodules import CURRENT, MODULE_NAME, SceneNodule, all_nodules, current_nodule
from nodulekit.scene.scans import scan_of
from nodulekit.scene.state import parameter_node
from nodulekit.segmentation.measurements import calipers_mm
from NoduleRadiomicsLib.marking import forget_move, is_being_drawn

COMPARED = "Compared"
"""The role in which the module's parameter node refers to the scan in the right view."""
BRUSH_IN_DIAMETERS, WIDEST_BRUSH_MM, LEAST_BRUSH_PIXELS = 0.2, 8.0, 2


def select(scene: Any, volume_node: Any, nodule: SceneNodule | None) -> None:
    parameters = parameter_node(scene, MODULE_NAME)
    if parameters.GetNodeReference(SCAN) is not volume_node:
        show_outlines_of(scene, volume_node)
        for each in all_nodules(scene):
            forget_move(each)
    if parameters.GetNodeReference(SCAN) is not volume_node or current_nodule(scene) != nodule:
        _show_needed_marks(scene, volume_node, nodule)
        _show_surface_of(scene, nodule)
    was_modifying = parameters.StartModify()
    if volume_node is not None and parameters.GetNodeReference(COMPARED) is volume_node:
        parameters.SetNodeReferenceID(COMPARED, parameters.GetNodeReferenceID(SCAN))
    parameters.SetNodeReferenceID(SCAN, volume_node and volume_node.GetID())
    parameters.SetNodeReferenceID(CURRENT, nodule and nodule.node.GetID())
    parameters.EndModify(was_modifying)


def show_mark(nodule: SceneNodule, is_shown: bool) -> None:
    """A mark is shown only to be adjusted, since it would hide a small nodule."""
    if nodule.markup is not None:
        nodule.markup.SetDisplayVisibility(is_shown)
    if nodule.roi is not None and is_shown:
        nodule.roi.GetDisplayNode().SetHandlesInteractive(True)


def _show_surface_of(scene: Any, current: SceneNodule | None) -> None:
    """The 3D view is a close-up of one nodule, which others would stand in front of."""
    for each in all_nodules(scene):
        if each.owns_outline and each.segmentation and each.segmentation.GetDisplayNode():
            each.segmentation.GetDisplayNode().SetVisibility3D(each == current)
            if each == current and each.segment is not None:
                each.segmentation.CreateClosedSurfaceRepresentation()


def show_map(
    nodule: SceneNodule, result: Nodule, feature: str, radius: int, progress: Progress
) -> Any:
    """It is drawn again only if the result has changed, or the views that show this scan."""
    scene = nodule.volume.GetScene()
    node, wanted = overlay.overlay_node(scene), (result, feature, radius, views.slice_layers(scene))
    if getattr(node, "nodulekit_shows", None) != wanted:
        scan, settings = scan_of(nodule.volume).volume, result.settings
        # A parameter file's value for the voxels outside would be drawn over the scan.
        method = (radius, settings.features, settings.parameters)
        maps = feature_maps(scan, result.outline, feature, *method, progress, outside=np.nan)
        values = maps[feature]
        if np.isnan(values.array).all():
            raise InputError(f"{nodule.name} has too few voxels for this map; choose another")
        node = overlay.show_overlay(nodule.volume, values, feature.partition("_")[2])
        node.nodulekit_shows = wanted
    return node


def is_box_shown(nodule: SceneNodule | None) -> bool:
    return bool(nodule and nodule.roi and nodule.roi.GetDisplayVisibility())


def show_scan(volume_node: Any, through_lps_mm: Floats | None = None) -> None:
    views.replace_loaders_window(volume_node)
    views.show_scan(volume_node)
    if through_lps_mm is not None:
        views.jump_to(volume_node.GetScene(), world_point(through_lps_mm, volume_node))


def zoom_to(nodule: SceneNodule) -> None:
    """To the slice that it was measured in. One that has no place is left alone."""
    with contextlib.suppress(InputError):
        center_lps, diameter_mm = place_of(nodule)
        scan = nodule.volume
        _show_surface_of(scan.GetScene(), nodule)  # It may have had no outline when chosen.
        views.zoom_to(scan.GetScene(), world_point(center_lps, scan), diameter_mm)


def brush_mm(nodule: SceneNodule) -> float:
    wanted_mm = 0.0
    with contextlib.suppress(InputError):
        wanted_mm = min(BRUSH_IN_DIAMETERS * place_of(nodule)[1], WIDEST_BRUSH_MM)
    return float(max(wanted_mm, LEAST_BRUSH_PIXELS * min(nodule.volume.GetSpacing())))


def place_of(nodule: SceneNodule) -> tuple[Floats, float]:
    """The centre and diameter of its outline, or else of its mark."""
    if isinstance(result := last_outcome(nodule), Nodule):
        extent_mm = np.ptp(result.outline.tight().corners_mm(), axis=0).max()
        return calipers_mm(result.outline).mean(axis=(0, 1)), float(extent_mm)
    mark = nodule.mark()
    return mark.center_mm, float(np.ptp(mark.corners_mm(), axis=0).max())


def show_parts_of(scene: Any, volume_node: Any, compared: Any) -> None:
    """Of the scan that is `compared`, the outlines show, and the places where none was found."""
    show_outlines_of(scene, volume_node, compared)
    _show_needed_marks(scene, volume_node, current_nodule(scene))
    for each in all_nodules(scene):
        if compared is not None and each.volume is compared and each.is_unseen:
            show_mark(each, True)


def show_outlines_of(scene: Any, volume_node: Any, compared: Any = None) -> None:
    """Other scans' outlines are hidden, lest they be taken for this patient's."""
    # This scan's come last, since a segment of the user's own may serve two scans.
    for each in sorted(all_nodules(scene), key=lambda each: each.volume is volume_node):
        is_here = each.volume is not None and each.volume in (volume_node, compared)
        if not is_here and is_being_drawn(each):
            each.remove()
        elif each.segment is not None and (display := each.segmentation.GetDisplayNode()):
            display.SetSegmentVisibility(each.segment_id, is_here or each.owns_outline)
            if each.owns_outline:
                display.SetVisibility(is_here)


def _show_needed_marks(scene: Any, volume_node: Any, current: SceneNodule | None) -> None:
    """Those of this scan's nodules that have no outline, and one that is being adjusted."""
    nodules = [each for each in all_nodules(scene) if each.markup is not None]
    needed = [
        each.markup
        for each in nodules
        if each.volume is volume_node
        and (each.table is None or (each == current and is_box_shown(each)))
    ]
    for each in nodules:
        show_mark(each, each.markup in needed)
