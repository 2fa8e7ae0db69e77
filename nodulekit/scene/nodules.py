"""A nodule in the scene: a hidden node that ties its scan, mark, outline and table together."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from nodulekit.cohort.scene_nodules import (
    MARK,
    NODULE_STATE,
    OUTLINE,
    SCAN,
    TABLE,
    NoduleState,
    voxels_key,
)
from nodulekit.errors import InputError, NoNoduleError
from nodulekit.imaging.acquisition import ACQUISITION_COLUMNS
from nodulekit.imaging.alignment import align
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.point import Mark
from nodulekit.imaging.volume import Volume
from nodulekit.scene.editor import release_from_editor
from nodulekit.scene.rois import ROI_CLASS, mark_from_node, stop_placing
from nodulekit.scene.scans import scan_of
from nodulekit.scene.segments import outline_from_segment
from nodulekit.scene.state import (
    has_state,
    nodes_of,
    parameter_node,
    read_state,
    remove_node,
    remove_referenced,
    write_state,
)
from nodulekit.screening.cells import FINDING_COLUMNS
from nodulekit.screening.description import PatientFacts
from nodulekit.screening.patient import Presence

MODULE_NAME = "NoduleRadiomics"
CURRENT = "Nodule"
"""The role in which the module's parameter node refers to the chosen nodule."""
STUDY = "Study"
"""The entry of that node that names the study's folder."""
SCAN_COLUMNS = ("patient_id", "scan_date", "synthetic", *ACQUISITION_COLUMNS, *vars(PatientFacts()))
"""What all nodules of one scan share."""


@dataclass(frozen=True)
class SceneNodule:
    """A view of the nodule's node, which holds everything. A deleted part is None."""

    node: Any

    @property
    def name(self) -> str:
        return str(self.node.GetName())

    @property
    def volume(self) -> Any:
        return self.node.GetNodeReference(SCAN)

    @property
    def markup(self) -> Any:
        """The node of its mark: an ROI, or a list of one point."""
        return self.node.GetNodeReference(MARK)

    @property
    def roi(self) -> Any:
        return self.markup if self.markup is not None and self.markup.IsA(ROI_CLASS) else None

    @property
    def segmentation(self) -> Any:
        return self.node.GetNodeReference(OUTLINE)

    @property
    def table(self) -> Any:
        return self.node.GetNodeReference(TABLE)

    @property
    def state(self) -> NoduleState:
        return read_state(self.node, NODULE_STATE, NoduleState.from_dict) or NoduleState()

    @property
    def segment_id(self) -> str:
        return self.state.segment_id

    @property
    def segment(self) -> Any:
        node = self.segmentation
        return None if node is None else node.GetSegmentation().GetSegment(self.segment_id)

    @property
    def is_gone(self) -> bool:
        """Whether the user has deleted its scan, or both its mark and its outline."""
        if self.node.GetScene() is None or self.volume is None:
            return True
        return self.markup is None and self.segment is None

    @property
    def owns_outline(self) -> bool:
        return OUTLINE in self.state.own_roles

    @property
    def is_unseen(self) -> bool:
        """It is known from another scan, was not found on this one, and nobody has drawn it."""
        return self.markup is not None and self.state.is_unseen and self.drawn_outline() is None

    def forget_readers_words(self) -> None:
        """Its type, lobe, calcium and confirmation were said of another structure."""
        columns = self.state.columns
        self.change(columns=columns | {name: "" for name in FINDING_COLUMNS if name in columns})

    def rename(self, name: str) -> None:
        """With the parts that are named after it."""
        before = self.name
        if name == before:
            return
        own = [self.node.GetNodeReference(role) for role in (TABLE, *self.state.own_roles)]
        for part in filter(None, [self.node, *own, self.segment if self.owns_outline else None]):
            if part.GetName().startswith(before):
                part.SetName(name + part.GetName().removeprefix(before))

    def keep_columns(self, cells: Mapping[str, str]) -> None:
        """Store cells as they are typed. Those that describe the scan go to all its nodules."""
        shared = {name: cell for name, cell in cells.items() if name in SCAN_COLUMNS}
        for each in all_nodules(self.node.GetScene()):
            if each.volume is self.volume and not each.is_gone:
                each.change(columns=each.state.columns | dict(cells if each == self else shared))

    def change(self, **changes: Any) -> None:
        write_state(self.node, NODULE_STATE, replace(self.state, **changes).to_dict())

    def attach(self, role: str, node: Any, is_own: bool = False) -> None:
        self.node.SetNodeReferenceID(role, node.GetID())
        others = [each for each in self.state.own_roles if each != role]
        self.change(own_roles=(*others, role) if is_own else tuple(others))

    def remove(self) -> None:
        """With the nodes that were made for it. The user's own box or segment stays."""
        own_roles = self.state.own_roles
        if MARK in own_roles and self.markup is not None:
            stop_placing(self.markup)
        elif self.markup is not None:
            self.markup.SetDisplayVisibility(True)
        if self.owns_outline and self.segment is not None:
            self.segmentation.RemoveSegment(self.segment_id)
        is_used = self.segmentation and self.segmentation.GetSegmentation().GetNumberOfSegments()
        if is_used and self.owns_outline:
            # The segments that the user added stay, but must not show on the next patient.
            self.segmentation.SetDisplayVisibility(False)
            release_from_editor(self.segmentation)
        remove_referenced(self.node, TABLE, *(r for r in own_roles if r != OUTLINE or not is_used))
        remove_node(self.node)

    def mark(self) -> Mark:
        if self.markup is None:
            raise InputError(f"{self.name} has no point or box; add the nodule again, with one")
        return mark_from_node(self.markup, self.volume)

    def drawn_outline(self) -> Outline | None:
        """What the segment holds now, on its own grid."""
        if self.segment is not None:
            with contextlib.suppress(NoNoduleError):
                return outline_from_segment(self.segmentation, self.segment_id, self.volume)
        return None

    def was_edited(self, drawn: Outline | None) -> bool:
        """Erasing it all counts, since that is how a correction may begin."""
        return self.segment is not None and voxels_key(drawn) != self.state.origin.voxels


@dataclass(frozen=True, eq=False)
class NoduleInput:
    """The arguments of `pipeline.assess`. `columns` hold ids and acquisition, never the label."""

    name: str
    scan: Volume
    region: Mark | Outline
    corrected: bool
    columns: dict[str, str]


def new_nodule(volume_node: Any, name: str) -> SceneNodule:
    node = volume_node.GetScene().AddNewNodeByClass("vtkMRMLScriptedModuleNode", name)
    node.SetNodeReferenceID(SCAN, volume_node.GetID())
    nodule = SceneNodule(node)
    nodule.change()
    return nodule


def all_nodules(scene: Any) -> list[SceneNodule]:
    """Those that are gone included."""
    nodes = nodes_of(scene, "vtkMRMLScriptedModuleNode")
    return [SceneNodule(node) for node in nodes if has_state(node, NODULE_STATE)]


def current_nodule(scene: Any) -> SceneNodule | None:
    """The one that is chosen in Nodule Radiomics."""
    node = parameter_node(scene, MODULE_NAME).GetNodeReference(CURRENT)
    return None if node is None or SceneNodule(node).is_gone else SceneNodule(node)


def nodule_input(nodule: SceneNodule) -> NoduleInput:
    """Its mark, unless there is none or a person has corrected the outline."""
    scan, drawn = scan_of(nodule.volume).volume, nodule.drawn_outline()
    corrected = nodule.was_edited(drawn)
    require_seen(nodule)
    region: Mark | Outline
    if nodule.markup is not None and not corrected:
        region = nodule.mark()
    else:
        region = align(required(drawn), scan)
    columns = {name: cell for name, cell in nodule.state.columns.items() if name != "label"}
    columns["case_id"] = columns.get("case_id") or nodule.name
    return NoduleInput(nodule.name, scan, region, corrected, columns)


def require_seen(nodule: SceneNodule) -> None:
    if nodule.is_unseen and nodule.state.presence == Presence.ABSENT.value:
        raise NoNoduleError("the blue rays show where it would be. If you see it, press Move")
    if nodule.is_unseen:
        raise InputError(nodule.state.note)


def required(drawn: Outline | None) -> Outline:
    if drawn is None:
        raise NoNoduleError("the outline was erased or deleted; draw it, or outline it again")
    return drawn
