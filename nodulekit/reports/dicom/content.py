"""What the SEG and the SR say of one nodule."""

import cmath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import highdicom as hd
from pydicom.sr.coding import Code

from nodulekit import __version__
from nodulekit.features.roles import is_confirmed
from nodulekit.imaging.dicom.source import MAKER
from nodulekit.pipeline import Nodule
from nodulekit.reports.dicom import codes
from nodulekit.reports.paragraph import UNCONFIRMED
from nodulekit.screening import sentences
from nodulekit.screening.description import rounded
from nodulekit.screening.lung_rads import LungRads
from nodulekit.screening.patient import Finding, Presence
from nodulekit.screening.reading import Reading
from nodulekit.screening.suggestions import OVERRULED, why_unfit

_OUTLINES = {
    "given": "The outline was given, and was not made by this program.",
    "corrected": "A reader corrected the outline.",
}
_AUTOMATIC_OUTLINE = "The outline was made automatically, and no reader has corrected it."
_LABEL_BYTES, _DESCRIPTION_BYTES = 64, 1024


@dataclass(frozen=True, eq=False)
class Entry:
    """There is no `reading` on the scans before the nodule appeared.

    `rank` is its place among all the patient's nodules.
    """

    finding: Finding
    reading: Reading | None
    tracking_uid: str
    rank: int

    @property
    def kind(self) -> Code:
        nodule = self.finding.nodule
        return codes.MASS if nodule and nodule.measurements.is_mass else codes.NODULE

    @property
    def site(self) -> tuple[Code, Code | None]:
        """The lobe or the lung, and its side."""
        if self.reading is None:
            return codes.LUNG, None
        if lobe := self.reading.description.lobe:
            return codes.LOBES[lobe[1]], codes.SIDES[lobe[0]]
        side = self.reading.location.side if self.reading.location else ""
        return codes.LUNG, codes.SIDES.get(side[:1].upper())


def segment_description(entry: Entry, nodule: Nodule, number: int) -> Any:
    finding, method = entry.finding, nodule.settings.segmenter.method
    made = "SEMIAUTOMATIC"
    if nodule.source == "given":
        made = "MANUAL"
    elif finding.presence is Presence.MATCHED and nodule.source != "corrected":
        made = "AUTOMATIC"
    family = codes.LEARNED if method == "learned" else codes.THRESHOLDED
    algorithm = hd.AlgorithmIdentificationSequence(f"{MAKER} {method}", family, __version__)
    label = " ".join(finding.nodule_id.replace("\\", "/").split())
    site, side = entry.site
    description = hd.seg.SegmentDescription(
        number,
        _cut(label, _LABEL_BYTES),
        codes.ABNORMAL_STRUCTURE,
        entry.kind,
        made,
        None if made == "MANUAL" else algorithm,
        tracking_uid=entry.tracking_uid,
        tracking_id=finding.nodule_id,
        anatomic_regions=[site],
    )
    if side:
        modifier = hd.sr.CodedConcept.from_code(side)
        description.AnatomicRegionSequence[0].AnatomicRegionModifierSequence = [modifier]
    # Steps of the golden angle keep the hues apart, however many nodules there are.
    color = cmath.rect(55, 2.4 * entry.rank + 1.5)
    lab = hd.color.CIELabColor(70, color.real, color.imag)
    description.RecommendedDisplayCIELabValue = list(lab.value)
    description.SegmentDescription = _cut(" ".join(_provenance(finding)), _DESCRIPTION_BYTES)
    return description


def measurement_group(entry: Entry, segment: Any = None, images: Any = None) -> Any:
    """TID 1411 for a nodule with a `segment`, and TID 1501 for one that is not seen on `images`."""
    finding, reading = entry.finding, entry.reading
    judged = None if why_unfit(finding) else reading
    content: dict[str, Any] = {
        "tracking_identifier": hd.sr.TrackingIdentifier(entry.tracking_uid, finding.nodule_id),
        "finding_category": codes.ABNORMAL_STRUCTURE,
        "finding_type": entry.kind,
        "finding_sites": [hd.sr.FindingSite(*entry.site)],
        "algorithm_id": hd.sr.AlgorithmIdentification(MAKER, __version__),
        "measurements": list(_measurements(judged)) if judged else None,
    }
    group = (
        hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
            referenced_segment=segment, **content
        )
        if segment
        else hd.sr.MeasurementsAndQualitativeEvaluations(source_images=images, **content)
    )
    items = [coded(codes.PRESENCE, _presence(finding)), *(_evaluations(judged) if judged else ())]
    remarks = [*_provenance(finding), *(_remarks(judged) if judged else ())]
    group[0].ContentSequence.extend([*items, *texts({codes.COMMENT: " ".join(remarks)})])
    return group


def coded(name: Code, value: Code) -> Any:
    return hd.sr.CodeContentItem(name, value, relationship_type="CONTAINS")


def texts(by_name: Mapping[Code, str]) -> list[Any]:
    return [
        hd.sr.TextContentItem(name, text, relationship_type="CONTAINS")
        for name, text in by_name.items()
        if text
    ]


def lung_rads_items(said: LungRads) -> list[Any]:
    category = [coded(codes.LUNG_RADS, codes.CATEGORIES[said.category])] if said.category else []
    return [*category, *texts({codes.LUNG_RADS_RULE: said.rule, codes.FOLLOW_UP: said.next_step})]


def _cut(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")


def _presence(finding: Finding) -> Code:
    if why_unfit(finding):
        return codes.UNDETERMINED
    return codes.PRESENT if finding.nodule else codes.ABSENT


def _measurements(reading: Reading) -> Iterator[Any]:
    """Sizes are rounded as the guidelines round them, so that they agree with the category."""
    if reading.finding.nodule is None:
        return
    found, described = reading.finding.nodule.measurements, reading.description
    number = hd.sr.Measurement
    yield number(codes.LONG_AXIS, rounded(found.long_axis_mm), codes.MM)
    yield number(codes.SHORT_AXIS, rounded(found.short_axis_mm), codes.MM)
    yield number(codes.DIAMETER, rounded(found.mean_diameter_mm), codes.MM, derivation=codes.MEAN)
    yield number(codes.VOLUME, rounded(found.volume_mm3), codes.MM3, method=codes.SUM_OF_VOXELS)
    yield number(codes.ATTENUATION, rounded(found.mean_hu), codes.HU, derivation=codes.MEAN)
    if described.nodule_type == "part-solid" and described.solid_size_mm:
        yield number(codes.SOLID_SIZE, rounded(described.solid_size_mm), codes.MM)
        if described.solid_short_axis_mm:
            yield number(codes.SOLID_MEAN, rounded(described.solid_mean_mm), codes.MM)
    if growth := reading.growth:
        if growth.days:
            yield number(codes.INTERVAL, growth.days, codes.DAYS)
        yield number(codes.DIAMETER_CHANGE, round(growth.diameter_change_mm, 1) + 0, codes.MM)
        yield number(codes.VOLUME_CHANGE, rounded(100 * growth.volume_change), codes.PERCENT)
        yield number(codes.MASS_CHANGE, rounded(100 * growth.mass_change), codes.PERCENT)
    if described.doubling_time_days:
        yield number(codes.DOUBLING_TIME, round(described.doubling_time_days), codes.DAYS)
    said = reading.judgement
    for name, estimate, method in (
        (codes.CANCER_RISK, said.cancer_risk, codes.SCREENING_MODEL),
        (codes.BROCK, said.brock, None),
        (codes.MAYO, said.mayo, None),
    ):
        if estimate.value is not None:
            yield number(name, float(f"{100 * estimate.value:.3g}"), codes.PERCENT, method=method)


def _evaluations(reading: Reading) -> Iterator[Any]:
    described, said = reading.description, reading.judgement
    for name, values, word in (
        (codes.TYPE, codes.TYPES, described.nodule_type),
        (codes.MARGIN, codes.MARGINS, described.margin),
        (codes.CHANGE, codes.CHANGES, reading.change),
    ):
        if word in values:
            yield coded(name, values[word])
    yield from lung_rads_items(said.lung_rads)
    yield from texts({codes.FLEISCHNER: said.fleischner.advice})


def _provenance(finding: Finding) -> Iterator[str]:
    """What is automatic, unconfirmed or in doubt."""
    if unfit := why_unfit(finding):
        yield unfit
    if (nodule := finding.nodule) is None:
        if not unfit:
            yield "No nodule was found in its place on this scan."
        return
    if finding.presence is Presence.MATCHED:
        yield UNCONFIRMED
    yield _OUTLINES.get(nodule.source, _AUTOMATIC_OUTLINE)
    if is_confirmed(finding.cells):
        yield "A reader confirmed the nodule."
    if flags := "; ".join(nodule.review):
        yield f"To review: {flags}."


def _remarks(reading: Reading) -> Iterator[str]:
    if suggested := [name for name in OVERRULED if reading.is_suggested(name)]:
        names = ", ".join(suggested).replace("_", " ")
        yield f"Suggested automatically, and not confirmed: {names}."
    if change := sentences.change(reading):
        yield change
    said = reading.judgement
    for name, each in (
        ("Cancer risk", said.cancer_risk),
        ("Brock", said.brock),
        ("Mayo", said.mayo),
    ):
        if each.value is not None and each.note:
            yield f"{name}: {each.note}"
