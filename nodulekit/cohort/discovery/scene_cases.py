"""The cases in one saved Slicer scene, with its scan copied out under a name that tells nothing."""

import contextlib
import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from nodulekit.cohort import scene_nodules as kept
from nodulekit.cohort.cases import Case
from nodulekit.cohort.scene_nodules import NoduleState, voxels_key
from nodulekit.cohort.tables.columns import checked_cells
from nodulekit.errors import InputError, NoNoduleError
from nodulekit.imaging.dicom.patient import DicomPatient
from nodulekit.imaging.files.images import read_header, read_image, write_image
from nodulekit.imaging.files.masks import read_segments, write_outline
from nodulekit.imaging.files.rois import read_mark
from nodulekit.imaging.files.scenes import SavedNode, SavedScene, into_scan_frame, open_scene
from nodulekit.imaging.hounsfield import as_ct
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.point import Mark, Point, transformed
from nodulekit.imaging.scan import read_scan
from nodulekit.imaging.volume import Floats, Volume

SCANS_FOLDER = "scans"
_ToScan = Callable[[Floats], Floats]
"""Given a node's matrix to the world, gives the one to its scan's frame."""
_USE_THE_PANEL = "open the scene, add the nodule in Nodule Radiomics, and save it again"


@dataclass(frozen=True, eq=False)
class SceneCase:
    """`marked_as` and `dicom_patient` may identify a person, and must stay out of the study."""

    case: Case
    marked_as: str = ""
    dicom_patient: DicomPatient = field(default_factory=DicomPatient)
    is_corrected: bool = False


@dataclass(frozen=True)
class _Marked:
    node: SavedNode
    scan: SavedNode | None = None
    markup: SavedNode | None = None
    outline: SavedNode | None = None
    state: NoduleState = field(default_factory=NoduleState)


def cases_in_scene(path: Path, key: str, study: Path) -> list[SceneCase]:
    """A case for each nodule, or one that fails with the cause. `key` tells scenes apart."""
    try:
        with open_scene(path) as scene:
            marked = list(_marked_nodules(scene)) or list(_plain_boxes(scene))
            if not marked:
                raise InputError(f"the scene holds no box; {_USE_THE_PANEL}")
            return [_case(scene, each, key, study) for each in marked]
    except InputError as error:
        return failed_scene(key, str(error))


def stored_scan(scan: Volume, study: Path) -> Path:
    """A copy with voxels and geometry alone, named by its content and shared by its nodules.

    It is whole, as PyRadiomics' grid starts at the scan's corner: a crop gives other features.
    """
    whole = scan.with_padding.crop((0, 0, 0), scan.size)
    digest = hashlib.sha256(scan.ijk_to_lps.tobytes() + scan.size.tobytes())
    digest.update(np.ascontiguousarray(whole.array).data)
    path = study / SCANS_FOLDER / f"{digest.hexdigest()[:20]}.nrrd"
    if not path.exists():
        write_image(whole, path, compress=False)
    return path


def failed_scene(key: str, cause: str) -> list[SceneCase]:
    return [SceneCase(Case(_made_up_id(key), problem=cause))]


def _marked_nodules(scene: SavedScene) -> Iterator[_Marked]:
    for node in scene.of_kind("ScriptedModule"):
        if text := node.attribute(kept.STATE_PREFIX + kept.NODULE_STATE):
            state = kept.parse_state(text, kept.NODULE_STATE, NoduleState.from_dict, "a nodule")
            parts = [scene.referenced(node, role) for role in (kept.SCAN, kept.MARK, kept.OUTLINE)]
            if parts[0] and (parts[2] or (parts[1] and not state.is_unseen)):
                yield _Marked(node, parts[0], parts[1], parts[2], state)


def _plain_boxes(scene: SavedScene) -> Iterator[_Marked]:
    """Every ROI but those that Volume Rendering adds for itself."""
    displays = [node for node in scene.nodes.values() if "VolumeRendering" in node.id]
    clipping = {node.reference("roi") or node.fields.get("ROINodeID") for node in displays}
    for node in scene.of_kind("MarkupsROI", "AnnotationROI"):
        if node.id not in clipping:
            yield _Marked(node, markup=node)


def _case(scene: SavedScene, marked: _Marked, key: str, study: Path) -> SceneCase:
    columns, link = dict(marked.state.columns), marked.state.link
    own_id = columns.pop("case_id", "") or (link.case_id if link else "")
    name = marked.node.fields.get("name", "")
    try:
        scan = marked.scan or _scan_of(scene, marked.node)
        scan_to_world = scene.to_world(scan, "the scan")
        text = scan.attribute(kept.STATE_PREFIX + kept.TILT_STATE)
        tilt = kept.parse_state(text, kept.TILT_STATE, kept.parse_tilt, "a scan") if text else None

        def to_scan(to_world: Floats) -> Floats:
            shown = into_scan_frame(to_world, scan_to_world)
            return shown if tilt is None else tilt @ shown

        outline = _drawn_outline(scene, marked, to_scan)
        markup = None if outline else marked.markup
        mark = _mark(scene, markup, to_scan) if markup else None
        image = _copied_scan(scene, scan, to_scan(scan_to_world), study)
        mask = _stored_outline(outline, image) if outline else None
        # With the scan in it, another patient's scene of the same name is another case.
        case_id = own_id or _made_up_id(key, marked.node.id, image.stem)
        case = Case(case_id, image, mask=mask, columns=checked_cells(columns)).with_mark(mark)
    except InputError as error:
        return SceneCase(Case(own_id or _made_up_id(key, marked.node.id), problem=str(error)), name)
    is_corrected = outline is not None and voxels_key(outline) != marked.state.origin.voxels
    return SceneCase(case, name, scene.patient_of(scan), is_corrected)


def _scan_of(scene: SavedScene, roi: SavedNode) -> SavedNode:
    """The one CT that holds the box. What Crop Volume made from it is not the scan."""
    crops = {node.reference("outputVolume") for node in scene.of_kind("CropVolumeParameters")}
    scans = scene.of_kind("Volume")
    scans = [node for node in scans if node.id not in crops] or scans
    if len(scans) > 1:
        scans = [node for node in scans if _is_ct_round(scene, node, roi)]
    if len(scans) != 1:
        raise InputError(f"{len(scans)} CT scans of the scene hold this box; {_USE_THE_PANEL}")
    return scans[0]


def _is_ct_round(scene: SavedScene, node: SavedNode, roi: SavedNode) -> bool:
    # A scan that cannot be placed may be the one, so that error is not swallowed.
    to_world = scene.to_world(node, "a scan")
    box, path = _mark(scene, roi, lambda own: into_scan_frame(own, to_world)), scene.file_of(node)
    with contextlib.suppress(InputError):
        grid = read_header(path).grid
        box.voxel_bounds(Volume(grid.array, into_scan_frame(to_world, to_world) @ grid.ijk_to_lps))
        return bool(read_scan(path))
    return False


def _mark(scene: SavedScene, markup: SavedNode, to_scan: _ToScan) -> Mark:
    mark = read_mark(scene.file_of(markup))
    placing = to_scan(scene.to_world(markup, "the mark"))
    if isinstance(mark, Point):
        name = kept.DIAMETER_STATE
        text = markup.attribute(kept.STATE_PREFIX + name)
        diameter_mm = kept.parse_state(text, name, kept.parse_diameter, "a point") if text else None
        mark = Point(mark.center_mm, diameter_mm)
    return transformed(mark, placing)


def _drawn_outline(scene: SavedScene, marked: _Marked, to_scan: _ToScan) -> Outline | None:
    """The outline if a person corrected it, or if there is no mark to make it from again."""
    segments = read_segments(scene.file_of(marked.outline)) if marked.outline else []
    segment = next((each for each in segments if each.key == marked.state.segment_id), None)
    drawn = None
    with contextlib.suppress(NoNoduleError):
        drawn = segment.read() if segment else None
    if marked.outline is None or not isinstance(drawn, Outline):
        is_emptied = segment and marked.state.origin.voxels
        if marked.markup is None or is_emptied or marked.state.is_unseen:
            raise NoNoduleError(f"its outline was erased; {_USE_THE_PANEL}")
        return None
    if marked.markup and voxels_key(drawn) == marked.state.origin.voxels:
        return None
    matrix = to_scan(scene.to_world(marked.outline, "the outline"))
    return Outline(drawn.array, matrix @ drawn.ijk_to_lps)


def _copied_scan(scene: SavedScene, node: SavedNode, matrix: Floats, study: Path) -> Path:
    """Named by its file's content, so that a rerun need not even unpack the voxels."""
    unpacked = scene.file_of(node)
    text = node.attribute(kept.STATE_PREFIX + kept.GRID_STATE)
    grids = [kept.parse_state(text, kept.GRID_STATE, kept.parse_grid, "a scan")] if text else []
    name = _digest(unpacked.name, str(matrix.tolist()), text)
    path = study / SCANS_FOLDER / f"{name[:20]}.nrrd"
    if not path.exists():
        exact = kept.on_exact_grid(read_image(unpacked), grids)
        scan = as_ct(Volume(exact.array, matrix @ exact.ijk_to_lps), "the scene's scan")
        write_image(scan.with_padding, path, compress=False)
    return path


def _stored_outline(outline: Outline, scan: Path) -> Path:
    name = _digest(voxels_key(outline), str(outline.tight().ijk_to_lps.tolist()))[:12]
    path = scan.with_name(f"{scan.stem}-{name}.seg.nrrd")
    if not path.exists():
        write_outline(outline, path, "Nodule")
    return path


def _made_up_id(*parts: str) -> str:
    return f"scene-{_digest(*parts)[:10]}"


def _digest(*parts: str) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
