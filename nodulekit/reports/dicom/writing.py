"""A patient's read as DICOM files for PACS: the only outputs that carry the patient's identity."""

import contextlib
import os
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from nodulekit.errors import InputError, ResultExistsError
from nodulekit.reports.paragraph import scan_name
from nodulekit.screening.following import OUR_IDS
from nodulekit.screening.lung_rads import LungRads, scan_lung_rads
from nodulekit.screening.patient import Exam, Finding, Presence
from nodulekit.screening.reading import PatientRead, Reading
from nodulekit.storage import atomic_path, remove_stale

if TYPE_CHECKING:
    from nodulekit.imaging.dicom.series import Series

SAME_PLACE_MM = 5
# In PACS, category 1 would clear a scan that may only have been loaded for comparison.
_UNMARKED = LungRads("", "No nodule is marked on this series, so no category is given.")


def dicom_files(folder: Path, scan_count: int) -> list[Path]:
    """All that `write_dicom` may write or delete: each scan's SEG and SR, in order of date."""
    numbers = range(1, scan_count + 1)
    return [Path(folder) / f"scan-{n}.{kind}.dcm" for n in numbers for kind in ("seg", "sr")]


def without_source(read: PatientRead, sources: Mapping[Exam, "Series | None"]) -> list[str]:
    """A message for each scan that `write_dicom` leaves out."""
    return [
        f"the {scan_name(read, exam)} was not read from DICOM files, so it has no study that a SEG "
        "or SR could belong to; give its DICOM series"
        for exam in read.patient.exams
        if not sources.get(exam)
    ]


def write_dicom(
    folder: Path,
    read: PatientRead,
    sources: Mapping[Exam, "Series | None"],
    overwrite: bool = False,
) -> list[Path]:
    """An SR for each scan that has a source, and a SEG if it shows a nodule. Use one `folder` for
    each patient. If one file cannot be made, none is written.
    """
    if not any(map(sources.get, read.patient.exams)):
        raise InputError(next(iter(without_source(read, sources)), "this patient has no scan"))
    # The warnings of pydicom and highdicom may quote the header.
    with warnings.catch_warnings(action="ignore"):
        contents = dict(_contents(Path(folder), read, sources))
    for path in contents:
        if os.path.lexists(path) and not overwrite:
            raise ResultExistsError(f"{path} exists")
    written = {path: content for path, content in contents.items() if content}
    with contextlib.ExitStack() as drafts:
        for path, content in written.items():
            drafts.enter_context(atomic_path(path)).write_bytes(content)
        remove_stale(*(contents.keys() - written.keys()))
    return list(written)


def _contents(
    folder: Path, read: PatientRead, sources: Mapping[Exam, "Series | None"]
) -> Iterator[tuple[Path, bytes | None]]:
    # Slicer 5.10 has no highdicom until it is asked for, and loading it takes a second.
    from nodulekit.imaging.dicom.series import Series
    from nodulekit.imaging.dicom.source import Source, encoded, uid_of
    from nodulekit.reports.dicom.content import Entry
    from nodulekit.reports.dicom.objects import scan_objects

    paths, person = dicom_files(folder, len(read.patient.exams)), None
    keys = _tracking_keys(read, sources)
    # Each even stretch of a series with a gap is an exam of its own, but PACS knows one scan.
    by_series = defaultdict(list)
    for exam in read.patient.exams:
        if series := sources.get(exam):
            by_series[series.frames].append(exam)
    for frames, exams in by_series.items():
        source = Source(Series(frames), f"the {scan_name(read, exams[0])}")
        # Anonymizers give many people one id, or none, so it does not tell them apart by itself.
        person = person or (
            read.patient.patient_id,
            source.text("PatientID") or source.text("StudyInstanceUID"),
            source.text("PatientBirthDate"),
        )
        entries = [
            Entry(*said, uid_of(*person, *keys[name]), rank)
            for rank, name in enumerate(read.patient.nodule_ids)
            if (said := _said_of(read, name, exams))
        ]
        visit = {*exams, *read.patient.of_same_day(exams[0])}
        categories = [each.judgement.lung_rads for each in read.readings if each.exam in visit]
        category = scan_lung_rads(categories) if categories else _UNMARKED
        seg, report = scan_objects(source, entries, category)
        first = 2 * read.patient.exams.index(exams[0])
        yield paths[first], encoded(seg) if seg else None
        yield paths[first + 1], encoded(report)


def _said_of(
    read: PatientRead, nodule_id: str, exams: list[Exam]
) -> tuple[Finding, Reading | None] | None:
    """By the stretch of the scan that knows most of the nodule."""
    readings = {each.exam: each for each in read.of(nodule_id)}
    found = [
        (finding, readings.get(exam))
        for exam in exams
        if (finding := readings[exam].finding if exam in readings else exam.finding(nodule_id))
    ]
    return min(
        found,
        key=lambda each: (each[0].nodule is None, each[0].presence is Presence.UNKNOWN),
        default=None,
    )


def _tracking_keys(
    read: PatientRead, sources: Mapping[Exam, "Series | None"]
) -> dict[str, tuple[str, ...]]:
    """Each scene and list counts from N1, so such a nodule is known by where it was first seen."""
    keys: dict[str, tuple[str, ...]] = {}
    for name in read.patient.nodule_ids:
        key: tuple[str, ...] = ("nodule", name)
        if OUR_IDS.fullmatch(name):
            found = [(exam, each) for exam in read.patient.exams if (each := exam.finding(name))]
            exam, first = min(found, key=lambda each: each[1].nodule is None)
            scan = series.uid if (series := sources.get(exam)) else str(exam.date)
            place_mm = first.center_mm
            place = name if place_mm is None else (place_mm // SAME_PLACE_MM).astype(int).tolist()
            key = ("place", scan, str(place))
        keys[name] = (*key, name) if key in keys.values() else key
    return keys
