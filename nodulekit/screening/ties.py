"""Checking that the marks to which a reader gave one `nodule_id` can be one nodule.

Lists often number each scan's nodules afresh, and two different nodules would then show growth.
"""

from collections import defaultdict
from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np

from nodulekit.imaging.outline import Outline
from nodulekit.screening.cells import CONFIRMED_MATCH
from nodulekit.screening.location import Chest
from nodulekit.screening.matching import TOLERANCE_MM, pair_up
from nodulekit.screening.patient import Exam, Finding, Presence
from nodulekit.screening.registration import DifferentChestsError, Registration, register
from nodulekit.screening.warp import Warp
from nodulekit.segmentation.regions import center_and_radius_mm

TOO_FAR = "it lies {off_mm:.0f} mm from the nodule that has the same nodule_id on {date}"
OTHER_CHEST = "its scan does not seem to show the same chest as the scan of {date}"
UNLIKE_CROP = "its surroundings do not match those of the earlier nodule with its nodule_id"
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
    """Each mark that the scans do not show to be the earlier nodule with its id, and why.

    `exams` are in order of date. A match that the reader has confirmed is not checked.
    """
    tied: dict[str, list[tuple[Exam, Outline]]] = defaultdict(list)
    for exam in (each for each in exams if each.date):
        for finding in list(exam.findings):
            if not (finding.nodule_id and finding.nodule and finding.presence is Presence.MARKED):
                continue
            now = exam, finding.nodule.outline
            earlier = [each for each in tied[finding.nodule_id] if each[0].date != exam.date]
            is_open = earlier and finding.cells.get(CONFIRMED_MATCH) != "yes"
            if is_open and (cause := _why_not_one(*earlier[-1], *now)):
                yield exam, finding, cause
            else:
                tied[finding.nodule_id].append(now)


def _why_not_one(earlier: Exam, before: Outline, later: Exam, now: Outline) -> str:
    try:
        registration = registered(earlier, later)
    except DifferentChestsError:
        is_crop = earlier.chest.is_crop or later.chest.is_crop
        return UNLIKE_CROP if is_crop else OTHER_CHEST.format(date=earlier.date)
    (start_mm, radius_mm), (end_mm, later_radius_mm) = map(center_and_radius_mm, (before, now))
    off_mm = float(np.linalg.norm(registration.warp(start_mm) - end_mm))
    # The warp alone settles most ties, and `pair_up` is slower as it looks at the surroundings.
    is_near = off_mm < TOLERANCE_MM + max(radius_mm, later_radius_mm)
    if is_near or pair_up(registration, [before], [now]):
        return ""
    return TOO_FAR.format(off_mm=off_mm, date=earlier.date)
