"""The scans of one patient in the scene, as the record that the screening read works on."""

import contextlib
import datetime
import itertools
import re
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nodulekit.cohort.tables.columns import checked_cells
from nodulekit.errors import InputError
from nodulekit.imaging.point import Point
from nodulekit.pipeline import ExtractionSettings, Nodule
from nodulekit.scene import rois
from nodulekit.scene.analysis import is_at
from nodulekit.scene.nodules import SceneNodule
from nodulekit.scene.scans import scan_of
from nodulekit.scene.state import nodes_of, read_state, write_state
from nodulekit.screening.cells import CONFIRMED_MATCH
from nodulekit.screening.following import OUR_IDS, Following, name_nodules
from nodulekit.screening.location import Chest
from nodulekit.screening.patient import Exam, Finding, Patient, Presence
from nodulekit.screening.reading import PatientRead, Reading, read_patient
from nodulekit.screening.ties import false_ties
from nodulekit.workflows.engines import feature_engine
from nodulekit.workflows.patient_loading import is_same_scan
from NoduleRadiomicsLib import marking

SAME_PATIENT = "patient"
"""State on the volume nodes that were found to show one chest."""
NO_OUTLINE = "its mark has no outline; mark it again, draw the outline, or remove it"
OUTDATED = "its mark on another scan has been moved; press Find nodules again"
FALSE_TIE = "press Move or Unlink, or Accept if it is the same nodule"
ResultOf = Callable[[SceneNodule], Nodule]


@dataclass(frozen=True, eq=False)
class ScenePatient:
    patient: Patient
    volumes: dict[Exam, Any]
    nodules: dict[Finding, SceneNodule]
    doubles: dict[SceneNodule, SceneNodule]
    """Each second mark of a nodule on one scan, with the mark that counts."""

    def exam_of(self, volume_node: Any) -> Exam:
        return next(exam for exam, node in self.volumes.items() if node is volume_node)

    def reading_of(self, read: PatientRead, nodule: SceneNodule | None) -> Reading | None:
        ids = [finding.nodule_id for finding, each in self.nodules.items() if each == nodule]
        found = read.of(ids[0]) if ids else []
        return next((r for r in found if nodule and self.volumes[r.exam] is nodule.volume), None)


def scans_of_patient(volume_node: Any) -> list[Any]:
    """Those that were followed from one another, or that have one patient id."""

    def keys(node: Any) -> set[str]:
        token = (read_state(node, SAME_PATIENT, dict) or {}).get("key", "")
        return {token, marking.given_columns(node).get("patient_id", "").strip()} - {""}

    own = keys(volume_node)
    scans = nodes_of(volume_node.GetScene(), "vtkMRMLScalarVolumeNode")
    return [node for node in scans if node is volume_node or own & keys(node)]


def twin_on(volume_node: Any, nodule: SceneNodule | None) -> SceneNodule | None:
    """The same nodule on another scan of the patient."""
    wanted = nodule and nodule.state.columns.get("nodule_id")
    others = marking.nodules_on(volume_node) if wanted else []
    return next((each for each in others if each.state.columns.get("nodule_id") == wanted), None)


def date_text(volume_node: Any) -> str:
    """As it was typed, or else as DICOM has it."""
    series = scan_of(volume_node).series
    typed = marking.given_columns(volume_node).get("scan_date")
    return typed if typed is not None else series.details.date if series else ""


def patient_of(volume_nodes: list[Any], result_of: ResultOf) -> ScenePatient:
    ids = {marking.given_columns(n).get("patient_id", "").strip() for n in volume_nodes} - {""}
    if len(ids) > 1:
        raise InputError(
            f"the scans have the patient ids {' and '.join(sorted(ids))}; choose a scan of the "
            "same patient, or correct the id"
        )
    volumes = {}
    nodules: dict[Finding, SceneNodule] = {}
    doubles: dict[SceneNodule, SceneNodule] = {}
    for node in volume_nodes:
        cells = marking.scan_columns(node) | checked_cells({"scan_date": date_text(node).strip()})
        date = datetime.date.fromisoformat(cells["scan_date"]) if cells["scan_date"] else None
        exam = Exam(scan_of(node).volume, date, cells)
        exam.chest = _chest_of(node)
        placed = itertools.filterfalse(marking.is_being_drawn, marking.nodules_on(node))
        marks = {_finding(nodule, result_of): nodule for nodule in placed}
        doubles |= _doubles(marks)
        nodules |= (kept := {f: nodule for f, nodule in marks.items() if nodule not in doubles})
        exam.findings = list(kept)
        volumes[exam] = node
    while outdated := [each for each in nodules if _is_outdated(each, nodules)]:
        for each in outdated:
            each.nodule, each.presence, each.sought_mm = None, Presence.UNKNOWN, None
            each.note = each.problem = OUTDATED
    return ScenePatient(Patient("".join(ids), list(volumes)), volumes, nodules, doubles)


def read(found: ScenePatient) -> PatientRead:
    _name_as_listed(found)
    _doubt_false_ties(found.patient)
    return read_patient(found.patient)


def follow(volume_node: Any, other: Any, result_of: ResultOf, settings: ExtractionSettings) -> None:
    """Tie the two scans together, and look for each one's nodules on the patient's other scans.

    What was not seen is looked for afresh, as the user may have marked it since.
    """
    if other is volume_node:
        raise InputError("a scan cannot be compared with itself; choose an earlier or later one")
    own = scans_of_patient(volume_node)
    found = patient_of(list(dict.fromkeys([*own, *scans_of_patient(other)])), result_of)
    if not any(finding.nodule for finding in found.nodules):
        raise InputError("no nodule is marked yet; add the nodules on one of the two scans first")
    for one, later in itertools.combinations(found.patient.exams, 2):
        if later.days_since(one) and is_same_scan(one.scan, later.scan):
            raise InputError(
                f"the scans of {one.date} and {later.date} have the very same voxels, so they "
                "cannot show a change; load the right scan"
            )
    afresh = {f: n for f, n in found.nodules.items() if n.is_unseen or f.problem == OUTDATED}
    if drawn := next(filter(marking.why_not_move, afresh.values()), None):
        raise InputError(
            f"{drawn.name} has a corrected outline, and its mark on another scan has been moved; "
            "press Accept or Unlink on it first"
        )
    for exam in found.patient.exams:
        exam.findings = [each for each in exam.findings if each not in afresh]
    made_up = _set_apart(found, own)
    _doubt_false_ties(found.patient)
    following = Following(found.patient, settings, feature_engine(settings), made_up)
    following.run()
    if failure := following.failures.get((found.exam_of(volume_node), found.exam_of(other))):
        raise failure
    key = uuid.uuid4().hex
    for exam, node in found.volumes.items():
        write_state(node, SAME_PATIENT, {"key": key})
        # A saved scene no longer knows its DICOM files.
        cells = {"scan_date": exam.cells["scan_date"], "patient_id": found.patient.patient_id}
        cells = {name: cell for name, cell in cells.items() if cell}
        # The facts may so far be kept only with nodules that are about to be removed.
        marking.keep_scan_columns(node, marking.given_columns(node) | cells)
    for nodule in afresh.values():
        nodule.remove()
    _keep_findings(found)


def unlink(nodule: SceneNodule, result_of: ResultOf) -> None:
    """It gets an id of its own, so that it is not joined to that nodule again."""
    found = patient_of(scans_of_patient(nodule.volume), result_of)
    _name_as_listed(found)
    if first := found.doubles.get(nodule):
        raise InputError(f"{nodule.name} marks the same nodule as {first.name}; remove one of them")
    finding = next(each for each, node in found.nodules.items() if node == nodule)
    found.patient.exams.append(Exam(scan_of(nodule.volume).volume, findings=[replace(finding)]))
    finding.nodule_id = ""
    name_nodules(found.patient)
    _name(nodule, finding.nodule_id)
    nodule.change(presence="", note="")


def confirm_tie(nodule: SceneNodule, result_of: ResultOf) -> None:
    """If its place or its scan speaks against its id, the reader's word counts from now on."""
    scans = scans_of_patient(nodule.volume)
    if not any(twin_on(node, nodule) for node in scans if node is not nodule.volume):
        return
    with contextlib.suppress(InputError):  # A mistyped date must not keep an outline unaccepted.
        found = patient_of(scans, result_of)
        if any(found.nodules[each] == nodule for _, each, _ in false_ties(found.patient.exams)):
            nodule.change(columns=nodule.state.columns | {CONFIRMED_MATCH: "yes"})


def _doubt_false_ties(patient: Patient) -> None:
    for _exam, each, cause in false_ties(patient.exams):
        each.expected_mm, each.nodule, each.presence = each.center_mm, None, Presence.UNKNOWN
        each.note = each.problem = f"{cause}; {FALSE_TIE}"


def _doubles(marks: dict[Finding, SceneNodule]) -> dict[SceneNodule, SceneNodule]:
    """The mark that is followed counts, or else a corrected one, or else the first."""
    ranked = sorted(
        marks, key=lambda f: (not f.nodule_id, not (f.nodule and f.nodule.source == "corrected"))
    )
    doubles: dict[SceneNodule, SceneNodule] = {}
    for first, second in itertools.combinations(ranked, 2):
        if marks[first] not in doubles and first.overlaps(second):
            doubles.setdefault(marks[second], marks[first])
    return doubles


def _name_as_listed(found: ScenePatient) -> None:
    """A nodule that has no id yet goes by its name in the panel's list."""
    taken = set(found.patient.nodule_ids)
    for finding, nodule in found.nodules.items():
        if not finding.nodule_id and (name := _id_like(nodule.name)) not in taken:
            finding.nodule_id = name
            taken.add(name)


def _set_apart(found: ScenePatient, own_scans: list[Any]) -> set[str]:
    """Scans that were followed apart each count from N1. Returns the ids that the others get."""
    numbered = [each for each in found.nodules if OUR_IDS.fullmatch(each.nodule_id)]
    others = [each for each in numbered if found.nodules[each].volume not in own_scans]
    if others == numbered:
        return set()
    for finding in others:
        finding.nodule_id = f"other {finding.nodule_id}"
    return {finding.nodule_id for finding in others}


def _is_outdated(finding: Finding, nodules: dict[Finding, SceneNodule]) -> bool:
    """Whether the mark that it was looked from has since been moved to another structure."""
    if finding.sought_mm is None:
        return False
    twins = [f for f in nodules if f is not finding and f.nodule_id == finding.nodule_id]
    if any(each.nodule and is_at(each.nodule.outline, finding.sought_mm) for each in twins):
        return False
    return any(each.nodule and each.presence is Presence.MARKED for each in twins)


def _keep_findings(found: ScenePatient) -> None:
    for exam, volume_node in found.volumes.items():
        for finding in exam.findings:
            nodule = found.nodules.get(finding)
            if nodule is None and (place_mm := finding.center_mm) is not None:
                nodule = marking.blank_nodule(volume_node)
                marking.give_mark(nodule, finding.mark or Point(place_mm))
                sought_mm = () if finding.sought_mm is None else finding.sought_mm.tolist()
                nodule.change(
                    presence=finding.presence.value, note=finding.note, sought_mm=tuple(sought_mm)
                )
            if nodule is not None:
                _name(nodule, finding.nodule_id)


def _name(nodule: SceneNodule, nodule_id: str) -> None:
    """One nodule has one name on all its scans. A name that the user or a study gave stays."""
    nodule.change(columns=nodule.state.columns | {"nodule_id": nodule_id})
    if re.fullmatch(r"Nodule \d+", nodule.name):
        nodule.rename(re.sub(r"^N(?=\d+$)", "Nodule ", nodule_id))
    if nodule.is_unseen:
        rois.pin_and_label(nodule.markup, f"{nodule.name}\nnot seen")


def _id_like(name: str) -> str:
    return re.sub(r"^Nodule (?=\d+$)", "N", name)


def _finding(nodule: SceneNodule, result_of: ResultOf) -> Finding:
    state = nodule.state
    nodule_id, case_id = (state.columns.get(n, "").strip() for n in ("nodule_id", "case_id"))
    finding = Finding(None, nodule_id, case_id, cells=state.columns)
    if nodule.is_unseen:
        finding.expected_mm = nodule.mark().center_mm
    else:
        try:
            # Outlining a moved mark changes the columns, so they are read after it.
            finding.nodule, finding.cells = result_of(nodule), nodule.state.columns
        except InputError:
            # Not the error's own words, which may hold the name of a node, and so the patient's.
            return replace(finding, presence=Presence.UNKNOWN, note=NO_OUTLINE, problem=NO_OUTLINE)
    if nodule.is_unseen or state.presence == Presence.MATCHED.value:
        finding.presence, finding.note = Presence(state.presence), state.note
        finding.sought_mm = np.array(state.sought_mm) if state.sought_mm else None
    return finding


def _chest_of(node: Any) -> Chest:
    """Kept on the node, as the map takes a second to make."""
    scan, (stamp, chest) = scan_of(node), getattr(node, "nodulekit_chest", (None, None))
    if chest is None or stamp != scan.stamp:
        node.nodulekit_chest = scan.stamp, (chest := Chest.of(scan.volume))
    return chest
