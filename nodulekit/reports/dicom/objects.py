"""The SEG and the SR (TID 1500) of one scan."""

from collections.abc import Sequence
from typing import Any

import highdicom as hd
from pydicom.dataset import Dataset

from nodulekit.imaging.dicom.segmentation import SERIES_NUMBER, PlacedSegment, segmentation
from nodulekit.imaging.dicom.source import MAKER, Source, instance_arguments, uid_of
from nodulekit.reports.dicom import codes
from nodulekit.reports.dicom.content import (
    Entry,
    lung_rads_items,
    measurement_group,
    segment_description,
    texts,
)
from nodulekit.screening.lung_rads import LungRads
from nodulekit.screening.patient import Presence

RESEARCH_ONLY = (
    "Unverified research output, not for diagnosis. A program made the measurements, categories "
    "and risks. It did not search the scan, and reports only the nodules that were marked."
)


def scan_objects(
    source: Source, entries: Sequence[Entry], category: LungRads
) -> tuple[Dataset | None, Dataset]:
    """There is no SEG if no nodule is seen."""
    segments: dict[Entry, PlacedSegment] = {}
    for entry in entries:
        if nodule := entry.finding.nodule:
            segments[entry] = PlacedSegment(
                segment_description(entry, nodule, len(segments) + 1),
                *source.voxels(
                    nodule.outline, nodule.measurements.mean_hu, entry.finding.nodule_id
                ),
            )
    title = "Lung nodule outlines (research, unverified)"
    seg = segmentation(source, list(segments.values()), title) if segments else None
    groups, used = [], []
    for entry in entries:
        if seg and entry in segments:
            planes = segments[entry].planes
            images = _images(hd.sr.SourceImageForSegmentation, source, planes)
            number = segments[entry].description.SegmentNumber
            segment = hd.sr.ReferencedSegment(
                seg.SOPClassUID, seg.SOPInstanceUID, number, source_images=images
            )
            groups.append(measurement_group(entry, segment))
        else:
            place_mm, planes = entry.finding.expected_mm, []
            if entry.finding.presence is Presence.ABSENT and place_mm is not None:
                planes = source.planes_at(place_mm[None]).tolist()
            images = _images(hd.sr.SourceImageForMeasurementGroup, source, planes)
            groups.append(measurement_group(entry, images=images))
        used += planes
    report = hd.sr.EnhancedSR(
        evidence=[*source.images(used or [0]), *([seg] if seg else [])],
        content=_root(groups, category),
        **instance_arguments(SERIES_NUMBER + 1, "Lung nodule measurements (research, unverified)"),
    )
    scheme = Dataset()
    scheme.CodingSchemeDesignator, scheme.CodingSchemeName = codes.PRIVATE, f"Terms of {MAKER}"
    report.CodingSchemeIdentificationSequence = [scheme]
    return seg, source.sign(report)


def _images(kind: Any, source: Source, planes: Sequence[int]) -> list[Any]:
    images = [(source.image(plane), source.frame_number(plane)) for plane in planes]
    return [kind(each.SOPClassUID, each.SOPInstanceUID, n and [n]) for each, n in images]


def _root(groups: Sequence[Any], category: LungRads) -> Any:
    device = hd.sr.DeviceObserverIdentifyingAttributes(uid_of("observer"), MAKER)
    observer = hd.sr.ObserverContext(hd.sr.CodedConcept.from_code(codes.DEVICE), device)
    # highdicom insists on a group, though the template also allows evaluations alone.
    spare = hd.sr.MeasurementsAndQualitativeEvaluations(hd.sr.TrackingIdentifier(identifier="-"))
    root = hd.sr.MeasurementReport(
        hd.sr.ObservationContext(observer_device_context=observer),
        codes.CT,
        groups or [spare],
    )[0]
    if not groups:
        del root.ContentSequence[-1]
    of_scan: Any = hd.sr.ContainerContentItem(codes.EVALUATIONS, relationship_type="CONTAINS")
    of_scan.ContentSequence = [*texts({codes.COMMENT: RESEARCH_ONLY}), *lung_rads_items(category)]
    root.ContentSequence.append(of_scan)
    return root
