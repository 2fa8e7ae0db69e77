"""The screening read of a patient: each finding with its place, change, categories and risks."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from nodulekit.pipeline import Nodule
from nodulekit.screening.calculators import Estimate
from nodulekit.screening.description import (
    SOLID_PART,
    UNCERTAIN,
    Description,
    PatientFacts,
    rounded,
)
from nodulekit.screening.fleischner import Fleischner
from nodulekit.screening.following import name_nodules
from nodulekit.screening.growth import GROWING, Growth, Sighting, growth
from nodulekit.screening.history import with_history
from nodulekit.screening.judgement import Judgement, judge
from nodulekit.screening.like_with_like import like
from nodulekit.screening.location import Location
from nodulekit.screening.lung_rads import LungRads, scan_lung_rads
from nodulekit.screening.matching import UNSURE_NOT_FOUND
from nodulekit.screening.patient import DOUBTFUL_MATCH, Exam, Finding, Patient, Presence
from nodulekit.screening.suggestions import OVERRULED, suggestions, why_unfit

NEW, NOT_FOUND = "new", "not found"
DAYS_A_YEAR = 365.25
UNDATED = "it cannot be compared with the other scans until each has a scan date"
NEVER_READ = "its row for an earlier scan could not be used, so it has not been looked for"
UNCOMPARED = "it has not been compared with the earlier scan"
RETURNED = "it was seen on {seen}, but not found on {missed}; check that it had really gone"


@dataclass(frozen=True, eq=False)
class Reading:
    """What is said of one finding.

    `earlier` is the nodule on the scan that it is compared with, and `before` is that scan. A new
    nodule has its place there. `suggested` has the lobe, type and margin that were estimated, which
    `description` uses unless the reader has overruled them. `caveat` qualifies the `change`.
    """

    exam: Exam
    finding: Finding
    location: Location | None
    suggested: Mapping[str, str]
    description: Description
    facts: PatientFacts
    judgement: Judgement
    change: str = ""
    growth: Growth | None = None
    before: Exam | None = None
    earlier: Finding | None = None
    caveat: str = ""

    def is_suggested(self, column: str) -> bool:
        return bool(self.suggested.get(column) and not self.finding.cells.get(column))

    def cells(self) -> dict[str, str]:
        """Its row of findings.csv, apart from the patient's id and the image score."""
        finding, date = self.finding, self.exam.date
        cells: dict[str, object] = {
            "case_id": finding.case_id,
            "nodule_id": finding.nodule_id,
            "scan_date": date and date.isoformat(),
            "presence": DOUBTFUL_MATCH if finding.is_doubtful_match else finding.presence.value,
        }
        if (center_mm := finding.center_mm) is not None:
            cells |= {f"center_{a}": mm for a, mm in zip("lps", center_mm.round(2), strict=True)}
        if self.location:
            cells |= {"side": self.location.side, "slice_number": self.location.slice_number}
        measured = asdict(finding.nodule.measurements) if finding.nodule else {}
        cells |= measured | self.description.cells() | self.facts.cells()
        axes = ("long_axis_mm", "short_axis_mm")
        cells |= {name: measured[name] for name in axes if name in measured}
        cells["suggested"] = "; ".join(filter(self.is_suggested, OVERRULED))
        if found := self.growth:
            low, high = found.doubling_time_interval_days or (None, None)
            cells |= {
                "diameter_change_mm": found.diameter_change_mm,
                "volume_change": found.volume_change,
                "mass_change": found.mass_change,
                "doubling_time_low_days": low if self.description.doubling_time_days else None,
                "doubling_time_high_days": high if self.description.doubling_time_days else None,
            }
        notes = (finding.note, self.caveat, *(finding.nodule.review if finding.nodule else ()))
        cells |= self.judgement.cells() | {"review": "; ".join(filter(None, dict.fromkeys(notes)))}
        cells["problem"] = finding.problem
        return {name: "" if cell is None else str(cell) for name, cell in cells.items()}


@dataclass(frozen=True, eq=False)
class PatientRead:
    """`readings` are in order of scan. A nodule has none on the scans before it appeared."""

    patient: Patient
    readings: list[Reading]

    def on(self, exam: Exam) -> list[Reading]:
        return [each for each in self.readings if each.exam is exam]

    def of(self, nodule_id: str) -> list[Reading]:
        return [each for each in self.readings if each.finding.nodule_id == nodule_id]

    def lung_rads(self, exam: Exam) -> LungRads:
        """With the other scans of its day."""
        exams = self.patient.of_same_day(exam)
        return scan_lung_rads(r.judgement.lung_rads for r in self.readings if r.exam in exams)


def read_patient(patient: Patient) -> PatientRead:
    """Of the findings as they are. `Following` first ties them together and completes them."""
    name_nodules(patient)
    readings = [each for name in patient.nodule_ids for each in _read_nodule(patient, name)]
    return PatientRead(patient, sorted(readings, key=lambda each: patient.exams.index(each.exam)))


def facts_at(patient: Patient, exam: Exam) -> PatientFacts:
    """A fact that is given with one scan holds for all, and the age moves with the date."""
    facts: dict[str, Any] = {}
    for other in sorted(patient.exams, key=lambda e: (e is exam, -abs(exam.days_since(e) or 0))):
        given = vars(PatientFacts.from_cells(other.cells)).copy()
        if given["age"] is not None and other is not exam:
            days = exam.days_since(other)
            given["age"] = (
                None if days is None else max(round(given["age"] + days / DAYS_A_YEAR), 1)
            )
        facts |= {name: value for name, value in given.items() if value not in (None, "")}
    return PatientFacts(**facts)


def _read_nodule(patient: Patient, nodule_id: str) -> list[Reading]:
    readings: list[Reading] = []
    for exam in patient.exams:
        finding = exam.finding(nodule_id)
        was_seen = any(_precedes(each.exam, exam) for each in readings)
        if exam is not _best_view(patient, exam, nodule_id) and not _is_own(finding):
            continue
        if finding is None and was_seen:
            note = "it has not been looked for on this scan"
            note = note if any(each.finding.nodule for each in readings) else NEVER_READ
            finding = Finding(None, nodule_id, presence=Presence.UNKNOWN, note=note)
        if finding and (_is_own(finding) or was_seen):
            readings.append(_described(patient, exam, finding, readings))
    dated = [each for each in readings if each.exam.date and not why_unfit(each.finding)]
    completed = with_history([(r.exam.date, r.description) for r in dated if r.exam.date])
    for reading, description in zip(dated, completed, strict=True):
        # Small steps over several scans can add up to growth that no pair of them shows.
        readings[readings.index(reading)] = replace(
            reading,
            description=description,
            change=description.change,
            judgement=judge(description, reading.facts),
        )
    return readings


def _is_own(finding: Finding | None) -> bool:
    """An outlined nodule, or a marked one that could not be read, and so may be anything."""
    return bool(finding and (finding.nodule or finding.problem))


def _best_view(patient: Patient, exam: Exam, nodule_id: str) -> Exam:
    """Of the scans of that day, the one that says most about the nodule."""

    def says(other: Exam) -> tuple[bool, bool]:
        finding = other.finding(nodule_id)
        return _is_own(finding), bool(finding and finding.presence is Presence.ABSENT)

    return max(patient.of_same_day(exam), key=says)


def _described(patient: Patient, exam: Exam, finding: Finding, so_far: list[Reading]) -> Reading:
    center_mm = finding.center_mm
    location = None if center_mm is None else exam.locate(center_mm)
    suggested = suggestions(finding.nodule, location)
    # The lobe is the same on every scan, so the reader names it once.
    named = (e.finding(finding.nodule_id) for e in patient.exams)
    lobe = next(filter(None, (each.cells.get("lobe") for each in named if each)), "")
    finding = replace(finding, cells={**finding.cells, "lobe": finding.cells.get("lobe") or lobe})
    cells = suggested | {name: cell for name in OVERRULED if (cell := finding.cells.get(name))}
    # Our solid part belongs to our type, and our short axis to our long one.
    if cells.get("nodule_type") != suggested.get("nodule_type") or finding.cells.get(SOLID_PART[0]):
        cells |= {name: finding.cells.get(name, "") for name in SOLID_PART}
    that_day = (each for other in patient.of_same_day(exam) for each in other.findings)
    count = finding.cells.get("nodule_count") or len(
        {each.nodule_id for each in that_day if each.nodule and not why_unfit(each)}
    )
    description = Description.from_cells(cells | {"nodule_count": count})
    facts = facts_at(patient, exam)
    reading = Reading(
        exam, finding, location, suggested, description, facts, judge(description, facts)
    )
    if reason := why_unfit(finding):
        none = Estimate(None, reason)
        return replace(
            reading,
            judgement=Judgement(LungRads("", reason, "1"), Fleischner("", reason), *[none] * 3),
        )
    reading = _compared(patient, reading, so_far)
    days = reading.growth.doubling_time_days if reading.growth else None
    description = replace(
        reading.description,
        change=reading.change,
        doubling_time_days=days if reading.change == GROWING else None,
    )
    return replace(reading, description=description, judgement=judge(description, facts))


def _compared(patient: Patient, reading: Reading, so_far: list[Reading]) -> Reading:
    """With the last earlier scan that shows the nodule, or that shows its place to be empty."""
    exam, finding = reading.exam, reading.finding
    if not (earlier_exams := [each for each in patient.exams if _precedes(each, exam)]):
        is_undated = patient.exams[1:] and not all(each.date for each in patient.exams)
        return replace(reading, caveat=UNDATED if is_undated else "")
    so_far = [each for each in so_far if each.exam in earlier_exams]
    outlined = [r for r in so_far if r.finding.nodule and not r.finding.is_doubtful_match]
    if finding.nodule is None and outlined:
        last, doubt = outlined[-1], _doubt(finding)
        return replace(
            reading, change=NOT_FOUND, before=last.exam, earlier=last.finding, caveat=doubt
        )
    before = _best_view(patient, earlier_exams[-1], finding.nodule_id)
    place, new = before.finding(finding.nodule_id), None
    if finding.nodule and place and place.presence is Presence.ABSENT:
        doubt = _doubt(place) and f"on the earlier scan, {_doubt(place)}"
        new = replace(reading, change=NEW, before=before, earlier=place, caveat=doubt)
    if not (seen := [each for each in outlined if not why_unfit(each.finding)]):
        if place and place.is_doubtful_match:
            return replace(reading, change=UNCERTAIN, before=before, earlier=place)
        caveat = UNCOMPARED + (f": {place.note}" if place and place.note else "")
        return new or replace(reading, caveat=caveat)
    # Of one day's series, the one that a person has marked.
    last = max(seen[::-1], key=lambda r: (r.exam.date, r.finding.presence is Presence.MARKED))
    reading = _measured_against(last, reading)
    if new is None:
        return reading
    # One that has come back is not known to have been stable, so it may not step down.
    result = reading if reading.change == GROWING else new
    returned = RETURNED.format(seen=last.exam.date, missed=before.date)
    return replace(result, caveat="; ".join(filter(None, [returned, result.caveat])))


def _doubt(absent: Finding) -> str:
    return absent.note if absent.note == UNSURE_NOT_FOUND else ""


def _measured_against(last: Reading, reading: Reading) -> Reading:
    exam, finding = reading.exam, reading.finding
    assert last.finding.nodule is not None
    assert finding.nodule is not None
    reading = replace(reading, before=last.exam, earlier=last.finding)
    earlier, of_earlier = like(last.finding.nodule, last.exam.scan, finding.nodule)
    later, of_later = like(finding.nodule, exam.scan, last.finding.nodule)
    found = growth(_sighting(earlier, last), _sighting(later, reading))
    if earlier is not last.finding.nodule or later is not finding.nodule:
        reading = replace(reading, description=_with_bias(last, reading, found))
    caveat = "; ".join(filter(None, [of_earlier, of_later, found.caveat]))
    return replace(reading, change=found.change, growth=found, caveat=caveat)


def _with_bias(last: Reading, reading: Reading, found: Growth) -> Description:
    """A generous mask must not hide growth from the guidelines, which read the listed sizes."""
    before, now = last.description, reading.description
    listed_mm = rounded(now.mean_diameter_mm or 0) - rounded(before.mean_diameter_mm or 0)
    now = replace(now, diameter_bias_mm=rounded(listed_mm - rounded(found.diameter_change_mm)))
    if any(
        r.description.solid_size_mm != float(r.suggested["solid_size_mm"]) for r in (last, reading)
    ):
        return now  # A reader's size does not depend on the outline.
    listed_mm = rounded(now.solid_mean_mm) - rounded(before.solid_mean_mm)
    return replace(now, solid_bias_mm=rounded(listed_mm - rounded(found.solid_change_mm)))


def _sighting(nodule: Nodule, reading: Reading) -> Sighting:
    sighting = Sighting.of(nodule, reading.exam.scan, reading.exam.date, reading.exam.cells)
    return replace(sighting, nodule_type=reading.description.nodule_type or sighting.nodule_type)


def _precedes(one: Exam, other: Exam) -> bool:
    return (other.days_since(one) or 0) > 0
