"""Finding a patient's nodules on the other scans, and the reader's word on each match."""

import contextlib
import itertools
import re
import uuid
from dataclasses import replace
from typing import Any

from nodulekit.errors import InputError
from nodulekit.imaging.point import Point
from nodulekit.pipeline import ExtractionSettings
from nodulekit.scene import rois
from nodulekit.scene.nodules import SceneNodule
from nodulekit.scene.scans import scan_of
from nodulekit.scene.state import write_state
from nodulekit.screening.cells import CONFIRMED_MATCH
from nodulekit.screening.following import OUR_IDS, Following, name_nodules
from nodulekit.screening.patient import Exam, Presence
from nodulekit.workflows.engines import feature_engine
from nodulekit.workflows.patient_loading import is_same_scan
from NoduleRadiomicsLib import marking
from NoduleRadiomicsLib.patients import (
    OUTDATED,
    SAME_PATIENT,
    ResultOf,
    ScenePatient,
    doubt_false_ties,
    forget_confirmed_tie,
    name_as_listed,
    patient_of,
    scans_of_patient,
    twin_on,
)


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
    doubt_false_ties(found.patient)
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
    name_as_listed(found)
    if first := found.doubles.get(nodule):
        raise InputError(f"{nodule.name} marks the same nodule as {first.name}; remove one of them")
    finding = next(each for each, node in found.nodules.items() if node == nodule)
    found.patient.exams.append(Exam(scan_of(nodule.volume).volume, findings=[replace(finding)]))
    finding.nodule_id = ""
    name_nodules(found.patient)
    _name(nodule, finding.nodule_id)
    forget_confirmed_tie(nodule)
    nodule.change(presence="", note="", sought_mm=())


def confirm_tie(nodule: SceneNodule, result_of: ResultOf) -> None:
    """If anything speaks against its id, the reader's word counts until a mark is moved."""
    scans = scans_of_patient(nodule.volume)
    if not any(twin_on(node, nodule) for node in scans if node is not nodule.volume):
        return
    with contextlib.suppress(InputError):  # A mistyped date must not keep an outline unaccepted.
        found = patient_of(scans, result_of)
        doubt_false_ties(found.patient)
        if not any(
            n == nodule and f.presence is Presence.UNKNOWN for f, n in found.nodules.items()
        ):
            return
        exams, nodule_id = found.patient.exams, nodule.state.columns["nodule_id"].strip()
        place = exams.index(found.exam_of(nodule.volume))
        twins = (each.finding(nodule_id) for each in exams[:place][::-1] + exams[place + 1 :])
        place_mm = next((each.center_mm for each in twins if each and each.nodule), None)
        nodule.keep_columns({CONFIRMED_MATCH: "yes"})
        nodule.change(sought_mm=() if place_mm is None else tuple(place_mm.tolist()))


def _set_apart(found: ScenePatient, own_scans: list[Any]) -> set[str]:
    """Scans that were followed apart each count from N1. Returns the ids that the others get."""
    numbered = [each for each in found.nodules if OUR_IDS.fullmatch(each.nodule_id)]
    others = [each for each in numbered if found.nodules[each].volume not in own_scans]
    if others == numbered:
        return set()
    for finding in others:
        finding.nodule_id = f"other {finding.nodule_id}"
    return {finding.nodule_id for finding in others}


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
