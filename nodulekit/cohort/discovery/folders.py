"""Looking through an annotator's folder for scans, marks and outlines."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from nodulekit.errors import InputError
from nodulekit.imaging.dicom.folders import is_dicom, may_be_dicom
from nodulekit.imaging.dicom.frames import Frame, read_frames
from nodulekit.imaging.dicom.outlines import dicom_segments
from nodulekit.imaging.dicom.patient import DicomPatient
from nodulekit.imaging.dicom.series import ct_series, no_series
from nodulekit.imaging.dicom.volumes import grid_of
from nodulekit.imaging.files.images import header_file, is_image_file, read_header, read_image
from nodulekit.imaging.files.label_images import label_segments
from nodulekit.imaging.files.rois import ROI_SUFFIXES, read_mark
from nodulekit.imaging.hounsfield import as_ct
from nodulekit.imaging.lazy_volume import empty_grid
from nodulekit.imaging.point import Mark
from nodulekit.imaging.segments import Segment, segment_names
from nodulekit.imaging.volume import Floats, Volume

_OWN_SUFFIXES = (*ROI_SUFFIXES, ".mrb")

MAX_NODULE_MM = 150.0
"""A larger segment is an organ, such as the lungs or the body in a radiotherapy plan."""


@dataclass(frozen=True, eq=False)
class FoundScan:
    path: Path
    size: tuple[int, ...]
    ijk_to_lps: Floats
    series: str = ""
    series_uid: str = ""
    frame_of_reference: str = ""
    patient: DicomPatient = field(default_factory=DicomPatient)

    def holds(self, point_mm: Floats) -> bool:
        ijk = empty_grid(self.size, self.ijk_to_lps).to_ijk(point_mm)
        return bool(((ijk >= -0.5) & (ijk <= np.array(self.size) - 0.5)).all())


@dataclass(frozen=True, eq=False)
class FoundNodule:
    """A `mark`, or one segment of a mask. `grid` is a label image's own, as `grid_key` gives it."""

    path: Path
    corners_mm: Floats
    mark: Mark | None = None
    segment: str = ""
    uids: frozenset[str] = frozenset()
    grid: tuple[float, ...] = ()

    @property
    def center_mm(self) -> Floats:
        return np.asarray(self.corners_mm.mean(axis=0))


@dataclass(frozen=True)
class LeftOut:
    path: Path
    reason: str


Finding = FoundScan | FoundNodule | LeftOut


def places_to_examine(top: Path) -> list[Path]:
    """Every image and ROI file below `top`, and every folder that may hold DICOM."""
    places: list[Path] = []
    for folder, below, names in os.walk(top):
        # A study's masks are this product's own results, not an annotator's.
        is_study = "settings.json" in names and "features.csv" in names
        below[:] = sorted(n for n in below if n[0] != "." and not (is_study and n == "masks"))
        files = [Path(folder, name) for name in sorted(names) if name[0] != "."]
        own = [f for f in files if is_image_file(f) or f.name.lower().endswith(_OWN_SUFFIXES)]
        places += filter(Path.is_file, dict.fromkeys(map(header_file, own)))
        if any(may_be_dicom(file.name) and file.is_file() and is_dicom(file) for file in files):
            places.append(Path(folder))
    return places


def examine(place: Path) -> list[Finding]:
    try:
        if place.is_dir():
            return list(_examine_dicom(place))
        if place.suffix.lower() == ".mrb":
            return [LeftOut(place, "a Slicer scene; nodulekit scenes reads these")]
        if is_image_file(place):
            return _examine_image(place)
        mark = read_mark(place)
        return [FoundNodule(place, mark.corners_mm(), mark)]
    except InputError as error:
        return [LeftOut(place, str(error))]


def grid_key(size: tuple[int, ...], ijk_to_lps: Floats) -> tuple[float, ...]:
    """Equal for grids that differ by no more than file formats round them."""
    # The odd shift moves the rounding's edges off the round numbers that scanners use.
    return (*size, *np.floor(ijk_to_lps[:3].ravel() * 100 + 0.4371).tolist())


def _examine_image(path: Path) -> list[Finding]:
    header = read_header(path)
    grid, as_scan = header.grid, ""
    if "Segment0_ID" not in header.fields:
        try:
            as_ct(read_image(path, header), path)
            return [FoundScan(path, _size(grid), grid.ijk_to_lps)]
        except InputError as error:
            as_scan = f"{error} "
    try:
        segments = label_segments(path, header)
    except InputError as error:
        raise InputError(f"{as_scan}{error}") from error
    return list(_nodules(path, segments, grid_key(_size(grid), grid.ijk_to_lps)))


def _examine_dicom(folder: Path) -> Iterator[Finding]:
    frames: list[Frame] = []
    for path in sorted(folder.iterdir()):
        if not (may_be_dicom(path.name) and path.is_file() and is_dicom(path)):
            continue
        try:
            planes = read_frames(path)
            if planes and planes[0].modality != "SEG":
                frames += planes
            else:
                yield from _nodules(path, dicom_segments(path))
        except InputError as error:
            yield LeftOut(path, str(error))
    found = ct_series(frames)
    if frames and not found:
        yield LeftOut(folder, str(no_series(frames, folder)))
    for series in found:
        grid, details = grid_of(series.one_for_each_place()), series.details
        name = series.name if len(found) > 1 else ""
        references = series.uid, details.frame_of_reference, details.patient
        yield FoundScan(folder, _size(grid), grid.ijk_to_lps, name, *references)


def _nodules(
    path: Path, segments: list[Segment], grid: tuple[float, ...] = ()
) -> Iterator[Finding]:
    if not segments:
        yield LeftOut(path, "an empty mask")
    for segment, name in zip(segments, segment_names(segments), strict=True):
        try:
            corners = segment.read().corners_mm()
        except InputError as error:
            yield LeftOut(path, f"segment {name}: {error}")
            continue
        if (edge := np.ptp(corners, axis=0).max()) > MAX_NODULE_MM:
            yield LeftOut(path, f"segment {name} is {edge:.0f} mm long, too large for a nodule")
        else:
            picked = name if len(segments) > 1 else ""
            yield FoundNodule(path, corners, segment=picked, uids=segment.uids, grid=grid)


def _size(grid: Volume) -> tuple[int, ...]:
    return tuple(grid.size.tolist())
