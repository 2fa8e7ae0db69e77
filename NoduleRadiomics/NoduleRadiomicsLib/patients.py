"""The scans of one patient in the scene, as the record that the screening read works on."""

import datetime
import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nodulekit.cohort.tables.columns import checked_cells
from nodulekit.errors import InputError
from nodulekit.pipeline import Nodule
from nodulekit.scene.analysis import is_at
from nodulekit.scene.nodules import SceneNodule
from nodulekit.scene.scans import scan_of
from nodulekit.scene.state import nodes_of, read_state
from nodulekit.screening.cells import CONFIRMED_MATCH
from nodulekit.screening.location import Chest
from nodulekit.screening.patient import Exam, Finding, Patient, Presence
from nodulekit.screening.reading import PatientRead, Reading, read_patient
from nodulekit.screening.ties import false_ties
from NoduleRadiomicsLib import marking

SAME_PATIENT = "patient"
"""State on the volume nodes that were found to show one chest."""
NO_OUTLINE = "its mark has no outline; mark it again, draw the outline, or remove it"
OUTDATED = "its mark on another scan has been moved; press Find nodules again"
FALSE_TIE = "press Move or Unlink, or Accept if it is the same nodule"
LAPSED = f"the mark that it was matched with has been moved; {FALSE_TIE}"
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
            forget_confirmed_tie(nodules[each])
            # A mark that the reader has confirmed is never replaced by a new search.
            _doubt(each, LAPSED if each.presence is Presence.MARKED else OUTDATED)
    return ScenePatient(Patient("".join(ids), list(volumes)), volumes, nodules, doubles)


def read(found: ScenePatient) -> PatientRead:
    name_as_listed(found)
    doubt_false_ties(found.patient)
    return read_patient(found.patient)


def forget_confirmed_tie(nodule: SceneNodule) -> None:
    if nodule.state.columns.get(CONFIRMED_MATCH):
        nodule.keep_columns({CONFIRMED_MATCH: ""})


def doubt_false_ties(patient: Patient) -> None:
    for _exam, each, cause in false_ties(patient.exams):
        _doubt(each, f"{cause.replace('_id', ' id')}; {FALSE_TIE}")


def _doubt(finding: Finding, cause: str) -> None:
    finding.expected_mm, finding.nodule, finding.sought_mm = finding.center_mm, None, None
    finding.presence, finding.note, finding.problem = Presence.UNKNOWN, cause, cause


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


def name_as_listed(found: ScenePatient) -> None:
    """A nodule that has no id yet goes by its name in the panel's list."""
    taken = set(found.patient.nodule_ids)
    for finding, nodule in found.nodules.items():
        if not finding.nodule_id and (name := _id_like(nodule.name)) not in taken:
            finding.nodule_id = name
            taken.add(name)


def _is_outdated(finding: Finding, nodules: dict[Finding, SceneNodule]) -> bool:
    """Whether the mark that it was looked from, or tied to, now marks another structure."""
    if finding.sought_mm is None:
        return False
    twins = [f for f in nodules if f is not finding and f.nodule_id == finding.nodule_id]
    if any(each.nodule and is_at(each.nodule.outline, finding.sought_mm) for each in twins):
        return False
    return any(each.nodule and each.presence is Presence.MARKED for each in twins)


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
