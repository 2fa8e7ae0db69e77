"""A patient's record: the scans, and what each one shows of each nodule."""

import datetime
import enum
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from nodulekit.imaging.point import Mark
from nodulekit.imaging.volume import Floats, Volume
from nodulekit.pipeline import Nodule
from nodulekit.screening.location import Chest, Location
from nodulekit.segmentation.regions import center_and_radius_mm

DOUBTFUL_MATCH = "doubtful"
"""What a table's `presence` says of a doubtful match."""
SAME_NODULE_DICE = 0.5


class Presence(enum.Enum):
    MARKED = "marked"
    """A person marked it on this scan, or confirmed the match."""
    MATCHED = "matched"
    """It was found from another scan, and nobody has confirmed that."""
    ABSENT = "absent"
    """Its place is on this scan, and no nodule is seen there."""
    UNKNOWN = "unknown"
    """This scan says nothing about it, as when it does not cover the place."""


@dataclass(eq=False)
class Finding:
    """One nodule on one scan. The findings of one lesion over time share a `nodule_id`.

    Where there is no `nodule`, `expected_mm` is where it would be, and `note` says why. Beside a
    nodule, a `note` says why it may not be the one that has its id on the other scans.
    `cells` are the reader's columns, such as a `lobe` that overrules the suggested one.
    `mark` is set for a match, and gives its outline again. `problem` is why its case failed.
    If it was looked for, `sought_mm` is the centre of the outline that it was looked from.
    """

    nodule: Nodule | None
    nodule_id: str = ""
    case_id: str = ""
    presence: Presence = Presence.MARKED
    cells: Mapping[str, str] = field(default_factory=dict)
    expected_mm: Floats | None = None
    mark: Mark | None = None
    note: str = ""
    problem: str = ""
    sought_mm: Floats | None = None

    @property
    def is_doubtful_match(self) -> bool:
        """It may be another structure, so nothing rests on it until a reader confirms it."""
        return bool(self.nodule and self.note)

    def overlaps(self, other: "Finding") -> bool:
        """Whether the two mark one nodule. Both must be on one scan."""
        if self.nodule is None or other.nodule is None:
            return False
        return self.nodule.outline.dice(other.nodule.outline) > SAME_NODULE_DICE

    @property
    def center_mm(self) -> Floats | None:
        return center_and_radius_mm(self.nodule.outline)[0] if self.nodule else self.expected_mm


@dataclass(eq=False)
class Exam:
    """One scan. `cells` hold its acquisition parameters and the patient's facts at that time.

    Where `scan` is one even stretch of an uneven series, `slices_mm` has a point of each slice.
    """

    scan: Volume
    date: datetime.date | None = None
    cells: Mapping[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    slices_mm: Floats | None = None

    @functools.cached_property
    def chest(self) -> Chest:
        return Chest.of(self.scan)

    def locate(self, center_mm: Floats) -> Location:
        location = self.chest.locate(center_mm)
        if self.slices_mm is None:
            return location
        from_head = self.slices_mm[np.argsort(-self.slices_mm[:, 2])]
        gaps_mm = (from_head - center_mm) @ np.cross(*self.scan.direction.T[:2])
        number = 1 + int(np.abs(gaps_mm).argmin())
        return replace(location, slice_number=number, slice_count=len(from_head))

    def finding(self, nodule_id: str) -> Finding | None:
        return next((each for each in self.findings if each.nodule_id == nodule_id), None)

    def days_since(self, other: "Exam") -> int | None:
        return (self.date - other.date).days if self.date and other.date else None


@dataclass(eq=False)
class Patient:
    """`exams` are put in order of date, with the undated ones last."""

    patient_id: str
    exams: list[Exam]

    def __post_init__(self) -> None:
        self.exams = sorted(self.exams, key=lambda exam: exam.date or datetime.date.max)

    def of_same_day(self, exam: Exam) -> list[Exam]:
        """Crops or series of one visit say things about one state of the patient."""
        return [each for each in self.exams if each is exam or each.days_since(exam) == 0]

    @property
    def nodule_ids(self) -> list[str]:
        ids = (finding.nodule_id for exam in self.exams for finding in exam.findings)
        return list(dict.fromkeys(filter(None, ids)))
