"""From a case list or a study to findings.csv and a page for each patient."""

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

from nodulekit.cohort.case_batches import Failure, attempt
from nodulekit.cohort.described_nodules import DESCRIBING_COLUMNS
from nodulekit.cohort.patient_cases import PatientCases, by_patient, read_listing
from nodulekit.cohort.store.pending import without_paths
from nodulekit.cohort.tables.csv_files import cell_text, write_rows
from nodulekit.cohort.tables.naming import UNNAMED, Naming
from nodulekit.features.engine import FeatureEngine
from nodulekit.features.findings.findings import Findings
from nodulekit.models.model import Model
from nodulekit.outputs import Outputs
from nodulekit.parallel.tasks import Workers, results_in_order
from nodulekit.pipeline import Assessment, ExtractionSettings, assess_nodule, extraction_of
from nodulekit.progress import Progress, no_progress
from nodulekit.reports.dicom.writing import dicom_files, without_source, write_dicom
from nodulekit.reports.paragraph import latest_lung_rads
from nodulekit.reports.patient import write_patient_report
from nodulekit.screening.judgement import JUDGEMENT_COLUMNS
from nodulekit.screening.patient import DOUBTFUL_MATCH
from nodulekit.screening.reading import PatientRead, Reading, read_patient
from nodulekit.screening.suggestions import why_unfit
from nodulekit.segmentation.measurements import Measurements
from nodulekit.storage import remove_stale
from nodulekit.workflows.drafts import drafts_in, page_name, publish
from nodulekit.workflows.engines import feature_engine
from nodulekit.workflows.patient_following import followed
from nodulekit.workflows.patient_loading import LoadedPatient

FINDINGS_FILE, DICOM_FOLDER = "findings.csv", "dicom"
COLUMNS = tuple(
    dict.fromkeys(
        (
            *("case_id", "patient_id", "nodule_id", "scan_date", "presence"),
            *("center_l", "center_p", "center_s", "side", "lobe", "slice_number"),
            *(each.name for each in fields(Measurements)),
            *(each.name for each in fields(Findings)),
            *("change", "doubling_time_days", "doubling_time_low_days", "doubling_time_high_days"),
            *("diameter_change_mm", "volume_change", "mass_change", "scan_lung_rads"),
            *JUDGEMENT_COLUMNS,
            *("image_score", "image_prediction", *DESCRIBING_COLUMNS, "suggested"),
            *("outline_source", "review", "problem", "synthetic", "report"),
        )
    )
)
SECONDS_A_ROW = 0.6
UNPLACED = (
    "A row that could not be used names neither its patient nor its scan, so it may be a nodule "
    "that this report lacks. See findings.csv."
)


@dataclass
class ReportSummary:
    """`categories` counts the patients by their latest Lung-RADS. `files` are within the folder."""

    rows: list[dict[str, str]] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    categories: Counter[str] = field(default_factory=Counter)
    failures: list[Failure] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    not_in_dicom: list[tuple[str, str]] = field(default_factory=list)
    private_columns: Sequence[str] = ()

    def add(self, other: "ReportSummary") -> None:
        self.rows += other.rows
        self.files += other.files
        self.categories += other.categories
        self.failures += other.failures
        self.warnings += other.warnings
        self.not_in_dicom += other.not_in_dicom


@dataclass(frozen=True, eq=False)
class _Job:
    model: Model
    settings: ExtractionSettings
    engine: FeatureEngine
    origin: Path | None
    drafts: Path
    dicom: bool
    warnings: tuple[str, ...]


def report(
    cases: Path | str,
    out: Path | str,
    model_path: Path | str | None = None,
    dicom: bool = False,
    naming: Naming = UNNAMED,
    workers: Workers | None = None,
    progress: Progress = no_progress,
    *,
    overwrite: bool = False,
    keep: Sequence[Path] = (),
) -> ReportSummary:
    """Each task is one patient, so a process holds the scans of only one at a time."""
    out, model, listing = Path(out), Model.load(model_path), read_listing(Path(cases), naming)
    patients, table = by_patient(listing.cases), out / FINDINGS_FILE
    settings = extraction_of(model)
    settings = replace(settings, segmenter=listing.segmenter or settings.segmenter)
    expected = [out / name for each in patients for name in _files_of(each, dicom)]
    run, keep = (model.settings, model.patients_digest), [Path(cases), *keep]
    Outputs([table, *expected], run, overwrite, keep)  # Refuses now, and not after the work.
    is_unplaced = any(not (each.patient_id or each.cases[0].image) for each in patients)

    with drafts_in(out, table) as drafts:
        shared = (model, settings, feature_engine(settings), listing.origin, drafts, dicom)
        job = _Job(*shared, (UNPLACED,) * is_unplaced)
        seconds_each = SECONDS_A_ROW * len(listing.cases) / len(patients)
        on_crash = functools.partial(_all_failed, job=job)
        results = results_in_order(
            _report_patient, patients, workers, job, progress, seconds_each, on_crash
        )
        summary = ReportSummary(private_columns=listing.private_columns)
        for result in results:
            summary.add(result)
        files = [out / name for name in summary.files]
        outputs = Outputs([table, *dict.fromkeys([*expected, *files])], run, overwrite, keep)
        with outputs.writing(part for each in results for part in _lasting(each)):
            remove_stale(*expected)
            write_rows(table, COLUMNS, ([row.get(n, "") for n in COLUMNS] for row in summary.rows))
            for name, file in zip(summary.files, files, strict=True):
                publish(drafts / name, file)
    return summary


def _lasting(result: ReportSummary) -> list[object]:
    """What a rerun may not change unasked. Mending a row may change its patient's others."""
    marked = (row for row in result.rows if row["presence"] == "marked")
    measured: list[object] = [(row["case_id"], row["volume_mm3"]) for row in marked]
    is_open = result.failures or any(row["presence"] == DOUBTFUL_MATCH for row in result.rows)
    return measured if is_open else [*measured, *result.rows]


def _page_of(patient_id: str, patient: PatientCases) -> Path:
    """A patient and another patient's case may share an id."""
    return Path(page_name(patient_id or f"case {patient.name}"))


def _dicom_folder(page: Path) -> Path:
    return Path(DICOM_FOLDER, page.stem)


def _files_of(patient: PatientCases, dicom: bool) -> list[Path]:
    """As far as the rows tell. What an earlier run wrote there must not pass for this one's."""
    page, scans = (
        _page_of(patient.patient_id, patient),
        {(c.image, c.series) for c in patient.cases},
    )
    return [page, *dicom_files(_dicom_folder(page), len(scans) if dicom else 0)]


def _report_patient(patient: PatientCases, job: _Job) -> ReportSummary:
    result = attempt(patient.cases[0], _read_and_write, patient, job)
    return _all_failed(patient, result.cause, job) if isinstance(result, Failure) else result


def _all_failed(patient: PatientCases, cause: str, job: _Job) -> ReportSummary:
    public = cause
    for case in patient.cases:
        public = without_paths(public, case, job.origin)
    rows = [_failed_row(case.case_id, patient.patient_id, public) for case in patient.cases]
    failures = [Failure(case.case_id, cause) for case in patient.cases]
    return ReportSummary(rows, [], Counter([""]), failures)


def _failed_row(case_id: str, patient_id: str, cause: str) -> dict[str, str]:
    return {"case_id": case_id, "patient_id": patient_id, "presence": "unknown", "problem": cause}


def _read_and_write(patient: PatientCases, job: _Job) -> ReportSummary:
    loaded = LoadedPatient(job.settings, job.engine, job.origin)
    loaded.load(patient)
    summary = ReportSummary(failures=loaded.failures)
    for person in followed(patient.patient_id, loaded):
        read, page = read_patient(person), _page_of(person.patient_id, patient)
        scores = {
            (each.exam, each.finding.nodule_id): score
            for each in read.readings
            if (score := _score(each, loaded, job))
        }
        warnings = (*job.warnings, *loaded.warnings)
        write_patient_report(job.drafts / page, read, scores, job.model, warnings)
        summary.files.append(page)
        if job.dicom:
            summary.add(_write_dicom(patient, read, loaded, job.drafts, _dicom_folder(page)))
        summary.categories[latest_lung_rads(read).category] += 1
        for each in read.readings:
            score = scores.get((each.exam, each.finding.nodule_id))
            summary.rows.append(_row(read, each, score) | {"report": page.name})
        summary.rows += [
            _failed_row(each.case_id, person.patient_id, each.problem)
            | {"scan_date": cell_text(exam.date), "report": page.name}
            for exam, each in loaded.unread
            if exam in person.exams
        ]
    summary.warnings = [f"{patient.name}: {warning}" for warning in loaded.warnings]
    return summary


def _write_dicom(
    patient: PatientCases, read: PatientRead, loaded: LoadedPatient, drafts: Path, folder: Path
) -> ReportSummary:
    """What cannot be written as DICOM costs neither the page nor the rows."""
    sources = {exam: scan.series for exam, scan in loaded.sources.items()}
    written = attempt(patient.cases[0], write_dicom, drafts / folder, read, sources)
    causes = [written.cause] if isinstance(written, Failure) else without_source(read, sources)
    return ReportSummary(
        files=[] if isinstance(written, Failure) else [folder / file.name for file in written],
        not_in_dicom=[(patient.name, f"no DICOM output: {cause}") for cause in causes],
    )


def _score(reading: Reading, loaded: LoadedPatient, job: _Job) -> Assessment | None:
    exam, finding = reading.exam, reading.finding
    if finding.nodule is None or why_unfit(finding):
        return None
    own = (cells for each, cells in loaded.columns.items() if each.nodule is finding.nodule)
    columns = next(own, {**exam.cells})
    return assess_nodule(exam.scan, finding.nodule, job.model, columns, job.engine)


def _row(read: PatientRead, reading: Reading, score: Assessment | None) -> dict[str, str]:
    finding, patient_id, said = reading.finding, read.patient.patient_id, score and score.prediction
    nodule = finding.nodule
    estimated = {"outline_source": nodule.source, **vars(nodule.findings)} if nodule else {}
    cells = {name: cell_text(each) for name, each in estimated.items()} | reading.cells()
    return cells | {
        "case_id": finding.case_id or f"{patient_id}:{reading.exam.date}:{finding.nodule_id}",
        "patient_id": patient_id,
        "scan_lung_rads": read.lung_rads(reading.exam).category,
        # Without a prediction the score is left out, since it would be read as one.
        "image_score": cell_text(said.score) if said and said.word else "",
        "image_prediction": said.word if said else "",
        "synthetic": reading.exam.cells.get("synthetic", ""),
    }
