"""Adding nodules to a scene."""

import itertools
from collections.abc import Mapping
from typing import Any

from nodulekit.cohort.scene_nodules import MARK, OUTLINE, TABLE, Origin, voxels_key
from nodulekit.imaging.box import Box
from nodulekit.imaging.point import Mark
from nodulekit.phantoms.settings import PhantomSettings
from nodulekit.scene import rois
from nodulekit.scene.nodules import SCAN_COLUMNS, SceneNodule, all_nodules, new_nodule
from nodulekit.scene.scans import scan_of
from nodulekit.scene.segments import find_segment, outline_from_segment
from nodulekit.scene.state import (
    PART,
    nodes_of,
    read_state,
    remove_node,
    remove_referenced,
    write_state,
)

SAMPLE = PhantomSettings(diameter_mm=14, irregularity=0.6, whole_chest=True)
NEXT_MARK = PART
KNOWN_COLUMNS = "columns"
"""State on a volume node that has no DICOM files to say how it was made."""


def nodules_on(volume_node: Any) -> list[SceneNodule]:
    found = all_nodules(volume_node.GetScene())
    return [each for each in found if each.volume is volume_node and not each.is_gone]


def given_columns(volume_node: Any) -> dict[str, str]:
    """What has been said of the scan, or with any of its nodules."""
    columns = read_state(volume_node, KNOWN_COLUMNS, dict) or {}
    for sibling in nodules_on(volume_node)[:1]:
        columns |= {n: cell for n, cell in sibling.state.columns.items() if n in SCAN_COLUMNS}
    return dict(columns)


def scan_columns(volume_node: Any) -> dict[str, str]:
    return scan_of(volume_node).acquisition | given_columns(volume_node)


def keep_scan_columns(volume_node: Any, cells: Mapping[str, str]) -> None:
    """Also for a scan that has no nodule yet."""
    known = read_state(volume_node, KNOWN_COLUMNS, dict) or {}
    write_state(volume_node, KNOWN_COLUMNS, known | dict(cells))
    for nodule in nodules_on(volume_node)[:1]:
        nodule.keep_columns(cells)


def blank_nodule(volume_node: Any, name: str = "") -> SceneNodule:
    """With the ids and acquisition parameters of its scan, but no mark or outline yet."""
    columns = scan_columns(volume_node)
    taken = {each.name for each in all_nodules(volume_node.GetScene())}
    names = (f"Nodule {number}" for number in itertools.count(1))
    nodule = new_nodule(volume_node, name or next(n for n in names if n not in taken))
    nodule.change(columns=columns)
    return nodule


def give_mark(nodule: SceneNodule, mark: Mark) -> None:
    """In place of the one that it had."""
    node = _add_markup(nodule, isinstance(mark, Box))
    rois.write_mark_to_node(node, mark, nodule.volume)
    if MARK in nodule.state.own_roles:
        remove_referenced(nodule.node, MARK)
    nodule.attach(MARK, node, is_own=True)
    nodule.change(presence="", note="")


def why_not_move(nodule: SceneNodule) -> str:
    """A person's outline stays where it is, so a new mark would only seem to move the nodule."""
    if nodule.segment is not None and not nodule.owns_outline:
        return "its outline is a segment of your own; remove the nodule, and add it again"
    if (drawn := nodule.drawn_outline()) is not None and nodule.was_edited(drawn):
        return "its corrected outline would stay where it is; press Outline again first"
    return ""


def move(nodule: SceneNodule, mark: Mark) -> None:
    if nodule.drawn_outline() is None:
        nodule.forget_readers_words()
        # An erased outline counts as a correction, which no mark would replace.
        nodule.change(origin=Origin())
    give_mark(nodule, mark)
    nodule.change(sought_mm=())


def ask_to_move(nodule: SceneNodule) -> None:
    """The user's next click replaces its mark. Until then, and if none comes, that stays."""
    forget_move(nodule)
    rois.start_placing(node := _add_markup(nodule, is_box=False))
    nodule.node.SetNodeReferenceID(NEXT_MARK, node.GetID())
    node.SetSaveWithScene(False)


def next_mark(nodule: SceneNodule) -> Any:
    return nodule.node.GetNodeReference(NEXT_MARK)


def forget_move(nodule: SceneNodule) -> None:
    if node := next_mark(nodule):
        rois.stop_placing(node)
        remove_referenced(nodule.node, NEXT_MARK)


def _finish_move(nodule: SceneNodule, node: Any) -> None:
    if not rois.is_being_placed(node):
        move(nodule, rois.mark_from_node(node, nodule.volume))
        forget_move(nodule)
    elif not rois.is_waiting_for_clicks(node):
        forget_move(nodule)


def ask_for_mark(nodule: SceneNodule, is_box: bool) -> None:
    """The user's next click places the point, or the next two draw the box."""
    rois.start_placing(node := _add_markup(nodule, is_box))
    nodule.attach(MARK, node, is_own=True)


def _add_markup(nodule: SceneNodule, is_box: bool) -> Any:
    if is_box:
        return rois.add_roi_node(nodule.volume.GetScene(), f"{nodule.name} box")
    return rois.add_point_node(nodule.volume.GetScene(), f"{nodule.name} point")


def nodule_of_markup(volume_node: Any, markup: Any) -> SceneNodule:
    rois.mark_from_node(markup, volume_node)
    nodule = next((each for each in nodules_on(volume_node) if each.markup is markup), None)
    if nodule is None:
        nodule = blank_nodule(volume_node)
        nodule.attach(MARK, markup)
    return nodule


def nodule_of_segment(volume_node: Any, segmentation_node: Any, segment: str | None) -> SceneNodule:
    segment_id = find_segment(segmentation_node, segment)
    for each in nodules_on(volume_node):
        if each.segmentation is segmentation_node and each.segment_id == segment_id:
            return each
    outline = outline_from_segment(segmentation_node, segment_id, volume_node)
    nodule = blank_nodule(volume_node)
    nodule.attach(OUTLINE, segmentation_node)
    nodule.change(segment_id=segment_id, origin=Origin("given", voxels=voxels_key(outline)))
    return nodule


def is_being_drawn(nodule: SceneNodule) -> bool:
    is_new = nodule.segmentation is None and MARK in nodule.state.own_roles
    return is_new and nodule.markup is not None and rois.is_being_placed(nodule.markup)


def tidy_up(scene: Any) -> None:
    """Finish a move. Forget marks that the user gave up placing, and nodules that are gone.

    What is left of their mark and outline stays in the scene as ordinary nodes, hidden, since the
    views may show another patient next.
    """
    for nodule in all_nodules(scene):
        if nodule.is_gone:
            for node in filter(None, map(nodule.node.GetNodeReference, nodule.state.own_roles)):
                node.SetDisplayVisibility(False)
            remove_referenced(nodule.node, TABLE)
            remove_node(nodule.node)
        elif is_being_drawn(nodule) and not rois.is_waiting_for_clicks(nodule.markup):
            nodule.remove()
        elif node := next_mark(nodule):
            _finish_move(nodule, node)


def newest_unused_roi(scene: Any) -> Any:
    used = [each.roi for each in all_nodules(scene)]
    unused = [roi for roi in nodes_of(scene, rois.ROI_CLASS) if roi not in used]
    return unused[-1] if unused else None
