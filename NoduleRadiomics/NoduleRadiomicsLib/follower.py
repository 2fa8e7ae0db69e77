"""Keeping every nodule's result current while the user works in the scene. No Qt here."""

import logging
from collections.abc import Callable
from typing import Any

import vtk

from nodulekit.errors import NodulekitError
from nodulekit.pipeline import Nodule
from nodulekit.scene import marks, rois, views
from nodulekit.scene.nodules import SceneNodule
from nodulekit.scene.state import nodes_of
from nodulekit.scene.watcher import Watcher
from NoduleRadiomicsLib import marking, patients, showing, wording
from NoduleRadiomicsLib.logic import NoduleRadiomicsLogic
from NoduleRadiomicsLib.side_by_side import SideBySide

SCAN_CLASS = "vtkMRMLScalarVolumeNode"


def ct_scans(scene: Any) -> list[Any]:
    """Without label maps, feature maps and other kinds of volume."""
    listed = (node for node in nodes_of(scene, SCAN_CLASS) if not node.GetHideFromEditors())
    return [node for node in listed if node.GetClassName() == SCAN_CLASS]


class Follower:
    """Calls `on_change` whenever something may have changed. `catch_up` finds out what did."""

    def __init__(self, logic: NoduleRadiomicsLogic, on_change: Callable[[], None]) -> None:
        self.logic = logic
        self.outcomes: dict[SceneNodule, Nodule | str] = {}
        """The result of each nodule whose mark is placed, or why it has none."""
        self._watcher = Watcher(on_change)
        self._marked: dict[bool, tuple[Any, ...]] = {}
        self.side_by_side = SideBySide(logic.scene)
        self._segmentation_ids: list[str] = []
        self._last_in_view = ""

    def result_of(self, nodule: SceneNodule | None) -> Nodule | None:
        outcome = self.outcomes.get(nodule) if nodule else None
        return outcome if isinstance(outcome, Nodule) else None

    def catch_up(self, is_on_screen: bool, is_editing: bool = False) -> None:
        """Behind another module, results and outlines are kept true, but no view is moved."""
        self._watcher.let_go()
        try:
            marking.tidy_up(self.logic.scene)
            self._follow_the_view()
            before, nodules = self.outcomes, self.logic.nodules()
            self.outcomes = {n: self._outcome(n) for n in nodules if not marking.is_being_drawn(n)}
            if is_on_screen:
                self._turn_to_what_changed(before)
                if scan := self.logic.currentScan():
                    views.replace_loaders_window(scan)
            self._compare(is_on_screen)
            self._keep_outlines_shown()
            self._draw_marks(is_editing)
        finally:
            self._observe()

    def let_go(self) -> None:
        self._watcher.let_go()
        self.side_by_side.let_go()

    def _outcome(self, nodule: SceneNodule) -> Nodule | str:
        try:
            return self.logic.result(nodule)
        except NodulekitError as error:
            return str(error)
        except Exception as error:
            # A dialog here would open again with every move of the mouse.
            logging.exception("a nodule could not be analyzed")
            return f"something unexpected went wrong ({error}); please report Slicer's error log"

    def _follow_the_view(self) -> None:
        """The scan that the user sees must be the one that is measured, also after loading."""
        scene, scan = self.logic.scene, self.logic.currentScan()
        in_view = views.scan_in_view(scene)
        if in_view and in_view.GetClassName() == SCAN_CLASS:
            if in_view.GetID() != self._last_in_view or scan is None:
                scan, self._last_in_view = in_view, in_view.GetID()
        elif scan is None:
            scan = next(reversed(ct_scans(scene)), None)
        self.logic.selectScan(scan)

    def _turn_to_what_changed(self, before: dict[SceneNodule, Nodule | str]) -> None:
        own = self.logic.nodules(self.logic.currentScan())
        changed = [n for n in own if before.get(n) != self.outcomes.get(n)]
        if len(changed) == 1:
            showing.select(self.logic.scene, changed[0].volume, changed[0])
            if changed[0] not in before:
                showing.zoom_to(changed[0])

    def _keep_outlines_shown(self) -> None:
        """Slicer's slice controllers hide a segment when they move on to its segmentation.

        They do that whenever the one that they had is removed, or a scene is loaded.
        """
        ids = [node.GetID() for node in nodes_of(self.logic.scene, "vtkMRMLSegmentationNode")]
        if ids != self._segmentation_ids:
            self._segmentation_ids = ids
            scan, other = self.logic.currentScan(), self.side_by_side.other
            showing.show_outlines_of(self.logic.scene, scan, other)

    def _compare(self, is_on_screen: bool) -> None:
        """Not while a mark is placed, since a click on the other scan would land on this one."""
        logic = self.logic
        if self.side_by_side.was_left():
            logic.compare(None)
        is_placing = any(marking.is_being_drawn(n) or marking.next_mark(n) for n in logic.nodules())
        other = logic.comparedScan() if is_on_screen and not is_placing else None
        self.side_by_side.show(logic.currentScan(), logic.currentNodule(), other)

    def _draw_marks(self, is_editing: bool) -> None:
        """Calipers would be in the way of a brush or of a box's handles."""
        current, other = self.logic.currentNodule(), self.side_by_side.other
        is_clear = not (is_editing or showing.is_box_shown(current))
        self._draw_marks_of(self.logic.currentScan(), current if is_clear else None, False)
        if other is not None:
            self._draw_marks_of(other, patients.twin_on(other, current), True)
        else:
            has_names = bool(self._marked[False][0])
            marks.remove_marks(self.logic.scene, only_compared=has_names)

    def _draw_marks_of(self, scan: Any, chosen: SceneNodule | None, compared: bool) -> None:
        scene = self.logic.scene
        results = {n: r for n in self.outcomes if n.volume is scan and (r := self.result_of(n))}
        texts, measured = {each: each.name for each in results}, None
        if chosen in results:
            measured = results[chosen].outline
            texts[chosen] += f"\n{wording.size(results[chosen])} mm"
            if self.side_by_side.other is not None:
                texts[chosen] += f"\n{patients.date_text(scan)}"
        named = [(texts[each], result.outline) for each, result in results.items()]
        wanted = (named, measured, marks.axial_view_ids(scene, compared))
        is_drawn = marks.COMPARED * compared + marks.NAMES in marks.mark_nodes(scene)
        if scan is not None and (wanted != self._marked.get(compared) if is_drawn else named):
            marks.draw_marks(scan, named, measured, compared)
        self._marked[compared] = wanted

    def _observe(self) -> None:
        scene = self.logic.scene
        nodes = [self.logic.getParameterNode(), *rois.mouse_nodes(scene), self.logic.currentScan()]
        nodes += nodes_of(scene, "vtkMRMLSliceCompositeNode") + nodes_of(scene, "vtkMRMLLayoutNode")
        for each in self.logic.nodules():
            nodes += [each.node, each.volume, each.markup, each.segmentation]
            nodes.append(marking.next_mark(each))
        self._watcher.watch(nodes, vtk.vtkCommand.AnyEvent)
        self._watcher.watch([scene], scene.NodeAddedEvent, scene.NodeRemovedEvent)
