"""One patient's rows to scans with findings. A row that fails leaves a finding that says so."""

import datetime
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from nodulekit.cohort.case_batches import Failure, attempt, load_case, read_scan_of
from nodulekit.cohort.cases import Case
from nodulekit.cohort.patient_cases import PatientCases, StoredCase
from nodulekit.cohort.store.pending import without_paths
from nodulekit.cohort.store.records import CORRECTED
from nodulekit.errors import InputError
from nodulekit.features.engine import FeatureEngine
from nodulekit.features.roles import is_confirmed
from nodulekit.imaging.lazy_volume import empty_grid
from nodulekit.imaging.outline import Outline
from nodulekit.imaging.point import Mark
from nodulekit.imaging.scan import Scan
from nodulekit.imaging.volume import Volume
from nodulekit.pipeline import ExtractionSettings, Nodule, analyze
from nodulekit.screening.cells import FACT_COLUMNS, read_cells
from nodulekit.screening.patient import Exam, Finding, Presence
from nodulekit.segmentation.faults import unsettled
from nodulekit.segmentation.segment import Segmentation

FAILED = "its row could not be used, and findings.csv gives the cause"
MOST_STRETCHES = 3


@dataclass(eq=False)
class LoadedPatient:
    """An exam without a `source` is a scan that could not be read. `columns` are by finding.

    `unmarked` are the rows that name only a scan, each with its exam and why it failed, if it did.
    `unread` has those of them that failed, and that are no finding of the patient.
    """

    settings: ExtractionSettings
    engine: FeatureEngine
    origin: Path | None
    exams: list[Exam] = field(default_factory=list)
    sources: dict[Exam, Scan] = field(default_factory=dict)
    columns: dict[Finding, dict[str, str]] = field(default_factory=dict)
    unmarked: list[tuple[Case, Exam, str]] = field(default_factory=list)
    unread: list[tuple[Exam, Finding]] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    _disputed: set[tuple[Exam, str]] = field(default_factory=set)

    def load(self, patient: PatientCases) -> None:
        by_scan, failed = defaultdict(list), []
        for case in patient.cases:
            by_scan[case.image, case.series].append(case)
        # Earlier dates first, so that of two rows with one scan it is the later that fails.
        for cases in sorted(by_scan.values(), key=lambda rows: min(map(_listed_date, rows))):
            scan = attempt(cases[0], read_scan_of, replace(cases[0], problem=""))
            for case in _with_shared_date(cases):
                result = Failure(case.case_id, case.problem) if case.problem else scan
                if isinstance(result, Scan):
                    result = attempt(case, self._add, case, result) or result
                if isinstance(result, Failure):
                    failed.append((case, result.cause, scan))
        for case, cause, scan in failed:
            exam = self._place_of_failed(case, scan)
            if case.is_unmarked:
                self.unmarked.append((case, exam, cause))
            else:
                exam.findings.append(self.failed(case, cause, exam))
        for exam, name in sorted(self._disputed, key=lambda each: each[1]):
            exam.cells = {other: cell for other, cell in exam.cells.items() if other != name}
            self.warnings.append(f"The rows of one scan disagree on {name}, so it is not used.")

    def failed(self, case: Case, cause: str, exam: Exam) -> Finding:
        """Note the failure, and return what stands for the row on its scan."""
        self.failures.append(Failure(case.case_id, cause))
        nodule_id = case.columns.get("nodule_id", "")
        nodule_id = "" if exam.finding(nodule_id) else nodule_id
        unknown = Finding(None, nodule_id, case.case_id, Presence.UNKNOWN, note=FAILED)
        return replace(unknown, problem=without_paths(cause, case, self.origin))

    def _add(self, case: Case, scan: Scan) -> None:
        if case.is_unmarked:
            stretches = sorted(scan.runs, key=lambda run: -run.size[2])[:MOST_STRETCHES]
            exams = [self._exam(case, scan, run) for run in stretches]
            self.unmarked.append((case, exams[0], ""))
            return
        loaded = load_case(case, scan)
        exam = self._exam(case, loaded.source, loaded.scan)
        nodule_id = case.columns.get("nodule_id", "")
        if nodule_id and (other := exam.finding(nodule_id)):
            raise InputError(
                f"{other.case_id} on the same scan has the nodule_id {nodule_id} too; use one id "
                "only for the same nodule on different scans"
            )
        nodule = self._analyzed(case, exam.scan, loaded.region)
        cells = read_cells(case.columns)[1] | {"nodule_id": nodule_id}
        finding = Finding(nodule, nodule_id, case.case_id, cells=cells)
        for other in exam.findings:
            if other.overlaps(finding):
                raise InputError(
                    f"it marks the same nodule as {other.case_id}; keep one of the two rows"
                )
        exam.findings.append(finding)
        self.columns[finding] = loaded.columns

    def _analyzed(self, case: Case, scan: Volume, region: Mark | Outline) -> Nodule:
        if not (isinstance(case, StoredCase) and isinstance(region, Outline)):
            confirmed = is_confirmed(case.columns)
            return analyze(scan, region, self.settings, self.engine, confirmed=confirmed)
        is_drawn = case.source in ("given", CORRECTED)
        nodule = analyze(
            scan, region if is_drawn else Segmentation(region), self.settings, self.engine
        )
        own = () if case.is_accepted else nodule.segmentation.review
        segmentation = replace(nodule.segmentation, review=(*case.review, *own))
        faults = unsettled(nodule.faults, case.is_accepted)
        return replace(nodule, segmentation=segmentation, source=case.source, faults=faults)

    def _exam(self, case: Case, source: Scan, volume: Volume) -> Exam:
        """The exam that has these voxels, with the row's cells. It is added if there is none."""
        date, cells = _date(_listed_date(case) or source.date), read_cells(case.columns)[0]
        exam = next((each for each in self.sources if is_same_scan(each.scan, volume)), None)
        if exam and date and exam.date not in (None, date):
            raise InputError(
                f"its scan has the very same voxels as that of {exam.date}, so it cannot show a "
                "change; correct the image or the scan_date"
            )
        if exam is None:
            header = {name: cell for name, cell in source.acquisition.items() if cell}
            exam = Exam(volume, date, header)
            if source.span_mm and source.series:
                slices = source.series.one_for_each_place()
                exam.slices_mm = np.array([each.position_mm for each in slices])
            self.exams.append(exam)
            self.sources[exam] = source
        facts = (name for name in FACT_COLUMNS if name in cells)
        self._disputed |= {(exam, n) for n in facts if exam.cells.get(n, cells[n]) != cells[n]}
        exam.date, exam.cells = exam.date or date, {**exam.cells, **cells}
        return exam

    def _place_of_failed(self, case: Case, scan: Scan | Failure) -> Exam:
        """Its scan if that can be used, and else an empty one of its date."""
        bare = replace(case, columns={"scan_date": _listed_date(case)})
        # Nothing is looked for on a scan that a study's case has not confirmed as its own.
        if isinstance(scan, Scan) and (scan in self.sources.values() or not case.identities):
            own = attempt(case, self._exam, bare, scan, scan.runs[0])
            if isinstance(own, Exam):
                return own
        date = attempt(case, _date, _listed_date(case) or getattr(scan, "date", ""))
        date = None if isinstance(date, Failure) else date
        known = (e for e in self.exams if e.date == date and (date or e not in self.sources))
        if (exam := next(known, None)) is None:
            self.exams.append(exam := Exam(empty_grid((1, 1, 1), np.eye(4)), date))
        return exam


def _listed_date(case: Case) -> str:
    return case.columns.get("scan_date", "")


def _with_shared_date(cases: list[Case]) -> list[Case]:
    """Of one scan's rows, one may give the date for all. The earliest come first."""
    dates = set(map(_listed_date, cases)) - {""}
    shared = {"scan_date": dates.pop()} if len(dates) == 1 else {}
    return sorted(
        (replace(each, columns={**each.columns, **shared}) for each in cases), key=_listed_date
    )


def _date(text: str) -> datetime.date | None:
    try:
        return datetime.date.fromisoformat(text) if text else None
    except ValueError:
        raise InputError("its scan_date is no date; write it as 2024-01-31") from None


def is_same_scan(one: Volume, other: Volume) -> bool:
    """Whatever their files are called. One slice tells most scans apart, without reading more."""
    if one is other:
        return True
    one, other = one.in_lps_order(), other.in_lps_order()
    if (one.size != other.size).any() or not np.allclose(one.ijk_to_lps, other.ijk_to_lps):
        return False
    middle = one.size * (0, 0, 1) // 2
    parts = [(middle, middle + one.size * (1, 1, 0) + (0, 0, 1)), (0 * middle, one.size)]
    return all(np.array_equal(one.crop(*part).array, other.crop(*part).array) for part in parts)
