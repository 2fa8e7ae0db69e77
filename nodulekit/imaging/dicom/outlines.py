"""The segments of DICOM SEG and RTSTRUCT files.

highdicom reads no RTSTRUCT, and its last release for Slicer 5.10's pydicom gives a SEG's frames
neither as a volume nor from a label map. So the frames are placed here, by the code that places CT.
"""

import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.errors import InputError, NoNoduleError
from nodulekit.imaging.alignment import LoneFrames
from nodulekit.imaging.dicom.contours import PlanarContours
from nodulekit.imaging.dicom.frames import Frame, read_dataset, read_frames, reading_dicom
from nodulekit.imaging.dicom.pixels import PixelReader
from nodulekit.imaging.dicom.series import SAME_PLACE_MM, heights_mm
from nodulekit.imaging.dicom.volumes import allowed_offset_mm, grid_of, require_in_line
from nodulekit.imaging.limits import require_size_within_limit
from nodulekit.imaging.outline import EMPTY_OUTLINE, Outline
from nodulekit.imaging.segments import Segment

_CONTOUR_DATA = 0x30060050


def dicom_segments(path: Path) -> list[Segment]:
    with reading_dicom(path):
        header = read_dataset(path)
        if "StructureSetROISequence" in header:
            return _structures(path, header)
        if "SegmentSequence" in header:
            return _segments(path, header)
    raise InputError(f"{path} is DICOM, but not a SEG or RTSTRUCT; give the file of the outline")


def _segments(path: Path, header: Any) -> list[Segment]:
    uids = [item.get("SeriesInstanceUID") for item in header.get("ReferencedSeriesSequence") or []]
    uids.append(header.get("FrameOfReferenceUID"))
    background = 0 if header.get("SegmentationType") == "LABELMAP" else None
    return [
        Segment(
            str(item.SegmentNumber),
            _name(item.get("SegmentLabel"), header),
            functools.partial(_read_segment, path, header, int(item.SegmentNumber)),
            uids=frozenset(map(str, filter(None, uids))),
        )
        for item in header.SegmentSequence
        if item.SegmentNumber != background
    ]


def _read_segment(path: Path, header: Any, number: int) -> Outline:
    with reading_dicom(path):
        kind = header.get("SegmentationType")
        own = [
            index
            for index in range(len(header.PerFrameFunctionalGroupsSequence))
            if kind == "LABELMAP"
            or _macro(header, index, "SegmentIdentificationSequence").ReferencedSegmentNumber
            == number
        ]
        frames = read_frames(path, header, own)
        if own and not (frames and all(frame.is_placed for frame in frames)):
            raise InputError(
                "its frames are missing, or do not say where they lie; export it again"
            )
        if not own:
            raise NoNoduleError(EMPTY_OUTLINE)
        frames = [frames[index] for index in np.argsort(heights_mm(frames))]
        measures = _macro(header, own[0], "PixelMeasuresSequence")
        places, step_mm = _places(frames, measures)
        grid = grid_of(frames, places[-1] + 1, step_mm)
        require_size_within_limit(grid.size, path)
        require_in_line(frames, grid, path)
        half = int(header.get("MaximumFractionalValue") or 1) / 2 if kind == "FRACTIONAL" else 0.5
        array, pixels = np.zeros(grid.array.shape, dtype=bool), PixelReader()
        for frame, place in zip(frames, places, strict=True):
            values = pixels.stored_values(frame)
            array[place] |= values == number if kind == "LABELMAP" else values >= half
        # Two frames may be neighbours in the grid, or have an empty one left out between them.
        needed = 1 if measures.get("SpacingBetweenSlices") else 2
        is_sure = np.count_nonzero(np.diff(places) == 1) >= needed
        return (Outline if is_sure else LoneFrames)(array, grid.ijk_to_lps).tight()


def _places(frames: Sequence[Frame], measures: Any) -> tuple[list[int], float]:
    """Each frame's slice in an even grid, and about that grid's spacing.

    Empty frames are usually left out, so the frames' own distances are the last resort.
    """
    stated = [measures.get(keyword) for keyword in ("SpacingBetweenSlices", "SliceThickness")]
    heights = heights_mm(frames) - heights_mm(frames)[0]
    distances = np.diff(heights, prepend=0)
    apart = np.sort(distances[distances > SAME_PLACE_MM])
    nearest = [apart[apart < 1.5 * apart[0]].mean()] if len(apart) else [1.0]
    for step_mm in [*(abs(float(value)) for value in stated if value), *nearest]:
        steps = np.rint(distances / step_mm)
        places, allowed_mm = steps.cumsum(), allowed_offset_mm(frames, step_mm)
        if np.count_nonzero(steps) == len(apart) and (
            np.abs(distances - steps * step_mm).max() <= 2 * allowed_mm
            and np.abs(heights - places * heights[-1] / max(places[-1], 1)).max() <= allowed_mm
        ):
            return places.astype(np.int64).tolist(), float(step_mm)
    raise InputError("its frames are unevenly spaced; export it again from an evenly spaced series")


def _macro(header: Any, index: int, keyword: str) -> Any:
    """A frame's own functional group, or else the one that all frames share."""
    own = header.PerFrameFunctionalGroupsSequence[index].get(keyword)
    return (own or header.SharedFunctionalGroupsSequence[0].get(keyword))[0]


def _structures(path: Path, header: Any) -> list[Segment]:
    """Structures that enclose nothing, such as marker points, are left out."""
    contours = {
        int(item.ReferencedROINumber): [
            contour
            for contour in item.get("ContourSequence") or []
            if str(contour.get("ContourGeometricType")).startswith("CLOSED")
        ]
        for item in header.get("ROIContourSequence") or []
    }
    series = [
        each.get("SeriesInstanceUID")
        for frame in header.get("ReferencedFrameOfReferenceSequence") or []
        for study in frame.get("RTReferencedStudySequence") or []
        for each in study.get("RTReferencedSeriesSequence") or []
    ]
    return [
        Segment(
            str(int(item.ROINumber)),
            _name(item.get("ROIName"), header),
            functools.partial(_read_contours, path, contours[int(item.ROINumber)]),
            uids=frozenset(
                map(str, filter(None, [*series, item.get("ReferencedFrameOfReferenceUID")]))
            ),
        )
        for item in header.StructureSetROISequence
        if contours.get(int(item.ROINumber))
    ]


def _read_contours(path: Path, contours: Sequence[Any]) -> PlanarContours:
    with reading_dicom(path):
        # As bytes, because pydicom makes an object of each number, and a body has a million.
        values = [contour.get_item(_CONTOUR_DATA).value for contour in contours]
        numbers = [v.strip(b"\0 ").split(b"\\") if isinstance(v, bytes) else v for v in values]
        polygons = [np.array(each, dtype=np.float64).reshape(-1, 3) for each in numbers]
        if not all((np.abs(polygon) < 1e6).all() for polygon in polygons):
            raise ValueError("not a position")
        is_xor = any(each.ContourGeometricType == "CLOSEDPLANAR_XOR" for each in contours)
        return PlanarContours(tuple(polygons), is_xor)


def _name(label: object, header: Any) -> str:
    """Nothing if it holds the patient's name or birth date: the number then stands for it."""
    name = str(label or "").strip()
    private = re.findall(r"[^\W\d_]{2,}", str(header.get("PatientName") or "").casefold())
    private += re.findall(r"\d{8}", str(header.get("PatientBirthDate") or ""))
    words = re.findall(r"[^\W\d_]+", name.casefold())
    joined = "".join(filter(str.isalnum, name.casefold()))
    return "" if any(p in words or (len(p) > 3 and p in joined) for p in private) else name
