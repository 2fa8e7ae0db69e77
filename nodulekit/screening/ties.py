"""Checking that the marks to which a reader gave one `nodule_id` can be one nodule.

Lists often number each scan's nodules afresh, and two different nodules would then show growth.
"""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np

from nodulekit.imaging.outline import Outline
from nodulekit.screening.cells import CONFIRMED_MATCH
from nodulekit.screening.location import Chest
from nodulekit.screening.patient import Exam, Finding, Presence
from nodulekit.screening.registration import DifferentChestsError, Registration, register
from nodulekit.screening.warp import Warp
from nodulekit.segmentation.regions import center_and_radius_mm

# Far beyond what the registration misses by, so that only another nodule lies farther off.
FARTHEST_TIE_MM = 15.0
TOO_FAR = "it lies {off_mm:.0f} mm from the nodule that has the same nodule_id on {date}"
OTHER_CHEST = "its scan does not seem to show the same chest as the scan of {date}"
UNCHECKED = "the crops could not be aligned, so only its nodule_id ties it to the earlier nodule"
# The panel reads a patient again after every change. No value here keeps a scan alive.
_known = WeakKeyDictionary[Chest, WeakKeyDictionary[Chest, tuple[Warp, float] | str]]()


def registered(source: Exam, target: Exam) -> Registration:
    """As `register`, but each pair of scans is aligned only once."""
    one, other = source.chest, target.chest
    if one in _known.get(other, ()):
        return registered(target, source).reversed()
    known = _known.setdefault(one, WeakKeyDictionary())
    if other not in known:
        try:
            found = register(one, other)
            known[other] = found.warp, found.likeness
        except DifferentChestsError as error:
            known[other] = str(error)
    if isinstance(result := known[other], str):
        raise DifferentChestsError(result)
    return Registration(one, other, *result)


def false_ties(exams: list[Exam]) -> Iterator[tuple[Exam, Finding, str]]:
    """Each mark that cannot be the earlier nodule with its id, and why. `exams` are in order.

    A crop may hold too few vessels to be aligned. The reader's id then stands, with a note.
    """
    last: dict[str, tuple[Exam, Outline]] = {}
    for exam in (each for each in exams if each.date):
        for finding in list(exam.findings):
            if not (finding.nodule_id and finding.nodule and finding.presence is Presence.MARKED):
                continue
            now = finding.nodule.outline
            (earlier, before), cause = last.get(finding.nodule_id, (exam, now)), ""
            if earlier.date != exam.date and finding.cells.get(CONFIRMED_MATCH) != "yes":
                try:
                    if off_mm := _too_far_mm(registered(earlier, exam).warp, before, now):
                        cause = TOO_FAR.format(off_mm=off_mm, date=earlier.date)
                except DifferentChestsError:
                    if earlier.chest.is_crop or exam.chest.is_crop:
                        finding.note = UNCHECKED
                    else:
                        cause = OTHER_CHEST.format(date=earlier.date)
            if cause:
                yield exam, finding, cause
            else:
                last[finding.nodule_id] = exam, now


def _too_far_mm(warp: Warp, before: Outline, now: Outline) -> float:
    """How far the later outline lies from the earlier one's place, or 0 if it is near enough."""
    (start_mm, radius_mm), (end_mm, later_radius_mm) = map(center_and_radius_mm, (before, now))
    off_mm = float(np.linalg.norm(warp(start_mm) - end_mm))
    return off_mm if off_mm > FARTHEST_TIE_MM + max(radius_mm, later_radius_mm) else 0.0
