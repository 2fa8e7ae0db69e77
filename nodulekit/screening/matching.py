"""Finding a known nodule on another scan of the patient, earlier or later."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from nodulekit.errors import NoNoduleError
from nodulekit.imaging.box import MAX_BOX_EDGE_MM, Box
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.point import Mark, Point
from nodulekit.imaging.volume import Floats, Volume
from nodulekit.screening.registration import OutsideScanError, Registration
from nodulekit.screening.sampling import covers, cube_of_points
from nodulekit.screening.trace import SCALES, find_trace
from nodulekit.segmentation.regions import center_and_radius_mm, snug_box
from nodulekit.segmentation.segment import Segmentation, segment
from nodulekit.segmentation.settings import SegmenterSettings
from nodulekit.threads import one_blas_thread

NOT_FOUND = "no nodule is seen at its place on this scan"
OUTSIDE = "its place lies outside this scan"
AT_EDGE = "its place lies at the very edge of this scan"
UNSURE_NOT_FOUND = "something lies at its place that could not be told from a vessel or the wall"
UNSURE_MATCH = "it is hard to tell from a vessel or the wall"
UNLIKE_MATCH = "what lies there is much smaller than the nodule, or beside its place"
TOLERANCE_MM, EDGE_MM, REMNANT_MM = 3.0, 2.0, 2.0
# Limits on a Trace's `kept` and `likeness`.
KEPT_WHOLE, KEPT_MOSTLY, KEPT_PARTLY = 0.8, 0.66, 0.4
ALIKE, UNLIKE = 0.93, 0.75


@dataclass(frozen=True, eq=False)
class Match:
    """`expected_mm` is the nodule's place on the other scan, whether or not it is there.

    `segment(target, mark)` outlines it. Without a mark, `note` says why: it is not there, or with
    `is_outside` the scan does not reach that far. With a mark, a note makes the match doubtful.
    """

    expected_mm: Floats
    mark: Mark | None
    note: str = ""
    is_outside: bool = False


@one_blas_thread()
def find_again(
    registration: Registration, outline: Outline, segmenter: SegmenterSettings | None = None
) -> Match:
    """Look on the registration's target for the nodule that `outline` shows on its source."""
    center_mm, radius_mm = center_and_radius_mm(outline)
    try:
        expected_mm = registration.to_target(center_mm, radius_mm)
    except OutsideScanError as outside:
        return Match(outside.expected_mm, None, OUTSIDE, is_outside=True)
    trace = find_trace(registration, outline, expected_mm)
    is_there = trace.kept >= KEPT_WHOLE
    is_smaller = trace.kept >= KEPT_MOSTLY and trace.likeness >= ALIKE and trace.scale <= 1
    scan, diameter_mm = registration.target.scan, min(2 * radius_mm * trace.scale, MAX_BOX_EDGE_MM)
    clicks = [Point(trace.center_mm, diameter_mm), Point(trace.center_mm)]
    # What is left of a nodule looks much like a vessel, so there the segmenter must agree.
    for click in clicks if is_there else clicks[:1] if trace.likeness >= UNLIKE else ():
        if (found := _outlined_at(scan, click, segmenter)) and not found.is_doubtful:
            # Where the nodule has gone, the segmenter may still accept a neighbour of its place.
            off_mm = np.linalg.norm(center_and_radius_mm(found.outline)[0] - expected_mm)
            is_remnant = trace.kept >= KEPT_PARTLY and off_mm <= max(REMNANT_MM, radius_mm / 2)
            return Match(expected_mm, click, "" if is_there or is_remnant else UNLIKE_MATCH)
    # A fit at the largest scale has found no margin, as in a collapsed or consolidated lung.
    if (is_there or is_smaller) and trace.scale < SCALES[-1]:
        # Where a click runs into a vessel, a box of the nodule's known shape holds the outline in.
        known = snug_box(outline)
        size_mm = np.minimum(known.size_mm * trace.scale, MAX_BOX_EDGE_MM)
        for mark in (Box(trace.center_mm, size_mm, known.axes), clicks[0]):
            if _outlined_at(scan, mark, segmenter):
                return Match(expected_mm, mark, UNSURE_MATCH)
    if not covers(scan, expected_mm + cube_of_points(1, EDGE_MM)).all():
        return Match(expected_mm, None, AT_EDGE, is_outside=True)
    is_unsure = is_there or (trace.kept >= KEPT_PARTLY and trace.likeness >= UNLIKE)
    return Match(expected_mm, None, UNSURE_NOT_FOUND if is_unsure else NOT_FOUND)


def pair_up(
    registration: Registration, on_source: Sequence[Outline], on_target: Sequence[Outline]
) -> list[tuple[int, int]]:
    """Which outlines of the two scans show the same nodule, as pairs of indices, one to one."""
    others = [center_and_radius_mm(outline) for outline in on_target]
    gaps = np.ones((len(on_source), len(on_target)))
    for row, (center_mm, radius_mm) in enumerate(map(center_and_radius_mm, on_source)):
        try:
            expected_mm = registration.to_target(center_mm, radius_mm)
        except OutsideScanError as outside:
            expected_mm = outside.expected_mm
        for column, (other_mm, other_radius_mm) in enumerate(others):
            allowed_mm = TOLERANCE_MM + max(radius_mm, other_radius_mm)
            gaps[row, column] = min(float(np.linalg.norm(other_mm - expected_mm)) / allowed_mm, 1)
    rows, columns = optimize.linear_sum_assignment(gaps)
    return [(int(r), int(c)) for r, c in zip(rows, columns, strict=True) if gaps[r, c] < 1]


def _outlined_at(
    scan: Volume, mark: Mark, segmenter: SegmenterSettings | None
) -> Segmentation | None:
    """None if the segmenter finds nothing there, or turns to something beside the mark."""
    if not covers(scan, mark.center_mm):
        return None
    try:
        found = segment(scan, mark, segmenter)
    except NoNoduleError:
        return None
    center_mm, radius_mm = center_and_radius_mm(found.outline)
    is_centered = np.linalg.norm(center_mm - mark.center_mm) <= max(TOLERANCE_MM, 0.6 * radius_mm)
    return found if is_centered else None
