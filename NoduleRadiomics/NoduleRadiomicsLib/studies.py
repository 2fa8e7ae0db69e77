"""Nodules of the scene to and from the cases of a study. No node's name or file goes into one."""

import contextlib
import enum
import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from nodulekit.cohort.case_batches import load_case, region_of
from nodulekit.cohort.cases import Case
from nodulekit.cohort.discovery.scene_cases import stored_scan
from nodulekit.cohort.fingerprints import center_of
from nodulekit.cohort.scene_nodules import Origin, StudyLink, voxels_key
from nodulekit.cohort.store.study import CaseExistsError, Study
from nodulekit.cohort.store.study_case import StudyCase
from nodulekit.cohort.tables.columns import checked_cells
from nodulekit.errors import InputError
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.point import Mark
from nodulekit.pipeline import ExtractionSettings, Nodule
from nodulekit.progress import long_step
from nodulekit.scene.analysis import set_outline
from nodulekit.scene.nodules import SceneNodule
from nodulekit.scene.scans import scan_of
from nodulekit.scene.state import has_state, nodes_of, read_state, remove_node, write_state
from nodulekit.scene.volumes import add_volume_node
from NoduleRadiomicsLib import marking

OPENED_FROM = "study_scan"
"""State on a volume node that was loaded for a study's case, and goes when the next one comes."""


class UnsavedChangesError(InputError):
    """Going on would lose work that is not in the study yet."""


class Standing(enum.Enum):
    """How a nodule stands to its case in the study. OVERTAKEN: that has a newer outline."""

    ABSENT, UNSAVED, SAVED, OVERTAKEN = range(4)


def link_to(study: Study | None, nodule: SceneNodule) -> StudyLink | None:
    link = nodule.state.link
    return link if link and study and Path(link.folder) == study.folder else None


def is_saved(nodule: SceneNodule, result: Nodule) -> bool:
    link = nodule.state.link
    outline = voxels_key(result.outline, scan_of(nodule.volume).volume)
    if link is None or link.is_behind:
        return False
    return link.outline == outline and not _changed_cells(nodule, link)


def standing(study: Study | None, nodule: SceneNodule, result: Nodule) -> Standing:
    """A colleague may have changed its case, and a reopened scene may be older than the study."""
    link = link_to(study, nodule)
    record = study.store.record(link.case_id) if study and link else None
    if not (study and record and record.values):
        return Standing.ABSENT
    if not study.fingerprint(record.case_id, scan_of(nodule.volume).volume):
        return Standing.ABSENT
    if not is_saved(nodule, result):
        return Standing.UNSAVED
    stored, shown = record.values.columns, result.measurements
    is_same = all(
        math.isclose(float(stored[name]), getattr(shown, name))
        for name in ("volume_mm3", "mean_hu")
    )
    return Standing.SAVED if is_same else Standing.OVERTAKEN


def next_case_id(study: Study | None, patient_id: str) -> str:
    ids = (f"{patient_id}-N{number}" for number in itertools.count(1))
    return next(each for each in ids if study is None or each not in study)


def save_nodule(study: Study, nodule: SceneNodule, result: Nodule, overwrite: bool) -> str:
    """Add the nodule, or bring its case up to date. Returns the study's notice, normally empty."""
    scan, columns = scan_of(nodule.volume).volume, dict(nodule.state.columns)
    typed_id, link = columns.pop("case_id", "").strip(), link_to(study, nodule)
    cells = checked_cells(columns)
    study.catch_up()
    if link and not _still_holds(study, link, nodule, result):
        link = None
    if link and typed_id != link.case_id:
        raise InputError(
            f"this nodule is in the study as {link.case_id}, and must not be there twice; "
            "to give it another id, delete that case first"
        )
    if not (link or cells.get("patient_id")):
        raise InputError("give a patient id first: a code of your own, and never a name")
    case_id = typed_id or next_case_id(study, cells["patient_id"])
    if link is None:
        if case_id in study and not overwrite:
            is_same = _is_same_nodule(study, case_id, nodule, result)
            loss = "" if is_same else ", which is another nodule and would lose its label"
            raise CaseExistsError(f"the study already has a case {case_id}{loss}")
        notice = _add(study, case_id, cells, nodule, result)
    else:
        notice = _save_changes(study, link, nodule, result, overwrite)
    outline, was_opened = voxels_key(result.outline, scan), bool(link and link.was_opened)
    saved = StudyLink(str(study.folder), case_id, outline, cells, was_opened)
    nodule.change(columns=cells | {"case_id": case_id}, link=saved)
    return notice


def require_saved(nodules: list[SceneNodule], result_of: Callable[[SceneNodule], Nodule]) -> None:
    for nodule in nodules:
        if marking.is_being_drawn(nodule) or nodule.is_unseen:
            continue
        with contextlib.suppress(InputError):
            if is_saved(nodule, result_of(nodule)):
                continue
        raise UnsavedChangesError(f"the changes to {nodule.name} are not saved in the study")


def open_case(scene: Any, study: Study, case_id: str, settings: ExtractionSettings) -> SceneNodule:
    """The case as a nodule. The one that was open before stays if this one cannot be read."""
    stored = study.case(case_id)
    case = stored.case
    if case.image is None:
        raise InputError(f"the study does not say where the scan of {case_id} is")
    loaded = long_step(load_case)(stored.outlined)
    case, scan, outline = replace(loaded.case, mask=case.mask), loaded.scan, loaded.region
    assert isinstance(outline, Outline)
    earlier = opened_scans(scene)
    place = {"file": str(case.image), "series": case.series, "grid": scan.ijk_to_lps.tolist()}
    volume = next((n for n in earlier if read_state(n, OPENED_FROM, dict) == place), None)
    if volume is None:
        volume = add_volume_node(scene, scan, "CT")
        # Without the suffix that makes a name unique, which would look like part of the id.
        volume.SetName(f"CT of {case.columns.get('patient_id') or case_id}")
        write_state(volume, OPENED_FROM, place)
    for node in earlier:
        for each in marking.nodules_on(node):
            each.remove()
        if node is not volume:
            remove_node(node)

    nodule = marking.blank_nodule(volume, case_id)
    mark = None
    if not case.mask:
        with contextlib.suppress(InputError):  # The outline can be checked without its mark.
            mark = region_of(case, loaded.source)
    if isinstance(mark, Mark):
        marking.give_mark(nodule, mark)
    set_outline(nodule, outline, _origin(stored), settings)
    if stored.corrected:
        nodule.change(origin=Origin())
    columns = dict(case.columns)
    if nodule_type := stored.overruled.get("nodule_type"):
        columns["nodule_type"] = nodule_type
    link = StudyLink(str(study.folder), case_id, voxels_key(outline, scan), columns, True)
    nodule.change(
        columns=columns | {"case_id": case_id},
        link=replace(link, is_behind=stored.outline_changed),
    )
    return nodule


def opened_scans(scene: Any) -> list[Any]:
    return [n for n in nodes_of(scene, "vtkMRMLScalarVolumeNode") if has_state(n, OPENED_FROM)]


def note_saved_cells(nodule: SceneNodule, link: StudyLink, cells: dict[str, str]) -> None:
    """The study's case was changed directly, so the open nodule follows."""
    saved = replace(link, columns=link.columns | cells)
    nodule.change(columns=nodule.state.columns | cells, link=saved)


def _still_holds(study: Study, link: StudyLink, nodule: SceneNodule, result: Nodule) -> bool:
    """Since the scene was saved, its case may have been removed and the id given to another."""
    scan = scan_of(nodule.volume).volume
    return _is_same_nodule(study, link.case_id, nodule, result) or (
        study.fingerprint(link.case_id, scan) is not None
        and voxels_key(study.outline(link.case_id, scan), scan) == link.outline
    )


def _is_same_nodule(study: Study, case_id: str, nodule: SceneNodule, result: Nodule) -> bool:
    known = study.fingerprint(case_id, scan_of(nodule.volume).volume)
    return known is not None and known.is_marked_at(center_of(result.outline))


def _save_changes(
    study: Study, link: StudyLink, nodule: SceneNodule, result: Nodule, overwrite: bool
) -> str:
    """Only what was changed here is written, so that a colleague's label is not undone."""
    scan, case_id = scan_of(nodule.volume).volume, link.case_id
    changed = checked_cells(_changed_cells(nodule, link))
    is_as_left = voxels_key(study.outline(case_id, scan), scan) == link.outline
    is_new = voxels_key(result.outline, scan) != link.outline
    if is_new and not (is_as_left or overwrite):
        raise CaseExistsError(f"somebody has changed the outline of {case_id} in the meantime")
    if is_new and not link.was_opened:
        # A box that was dragged to another nodule starts the case again, with the cells as shown.
        if not _is_same_nodule(study, case_id, nodule, result):
            changed = checked_cells(
                {n: c for n, c in nodule.state.columns.items() if n != "case_id"}
            )
        return _add(study, case_id, changed, nodule, result)
    notice = study.set_columns(case_id, **changed) if changed else ""
    # Also if only the box was moved: a rerun of the case list would bring back the old one.
    stored = study.case(case_id)
    if is_new or (is_as_left and stored.outline_changed):
        notice = study.correct(case_id, result, scan)
    elif is_as_left and stored.review and (nodule.state.origin.is_accepted or not result.review):
        notice = study.accept(case_id)
    return notice


def _add(
    study: Study, case_id: str, cells: dict[str, str], nodule: SceneNodule, result: Nodule
) -> str:
    scan = scan_of(nodule.volume).volume
    case = Case(case_id, long_step(stored_scan)(scan, study.folder), columns=cells)
    with contextlib.suppress(InputError):  # An outline stands, whatever became of its mark.
        case = case.with_mark(nodule.mark())
    return study.add(case, result, result.settings, scan, replace=True, discard_correction=True)


def _changed_cells(nodule: SceneNodule, link: StudyLink) -> dict[str, str]:
    cells = nodule.state.columns.items()
    return {n: cell for n, cell in cells if n != "case_id" and cell != link.columns.get(n, "")}


def _origin(stored: StudyCase) -> Origin:
    review = tuple(filter(None, stored.review.split("; ")))
    return Origin(stored.results["outline_source"], review)
