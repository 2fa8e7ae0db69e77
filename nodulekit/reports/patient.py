"""One page on one patient: the latest scan's category first, and then each nodule in detail."""

import contextlib
import datetime
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from nodulekit.errors import InputError
from nodulekit.features.roles import CONFIRMED
from nodulekit.imaging.volume import Volume
from nodulekit.models.model import Model
from nodulekit.pages import Content, Html, document, tag, unless_path
from nodulekit.pipeline import Assessment
from nodulekit.reports import paragraph
from nodulekit.reports.nodule_section import nodule_section, table, warnings_of
from nodulekit.reports.views import overview
from nodulekit.screening import sentences
from nodulekit.screening.cells import read_cells
from nodulekit.screening.description import rounded
from nodulekit.screening.patient import Exam, Finding, Patient, Presence
from nodulekit.screening.reading import PatientRead, Reading, facts_at, read_patient
from nodulekit.storage import write_text

Scores = Mapping[tuple[Exam, str], Assessment]
SCAN_COLUMNS = {
    "manufacturer": "{}",
    "kernel": "kernel {}",
    "kvp": "{} kVp",
    "slice_thickness": "{} mm slices",
    "contrast": "contrast: {}",
}
FACTS = {
    "age": "age",
    "sex": "sex",
    "smoking": "smoking",
    "family_history": "lung cancer in the family",
    "emphysema": "emphysema",
    "prior_cancer": "earlier cancer",
}
UNCHECKED_COLUMNS = (*SCAN_COLUMNS, "synthetic", CONFIRMED)
ONE_NODULE = (
    "This page covers one nodule on one scan. Other nodules or an earlier scan may change the "
    "category."
)
LEGEND = (
    "Slice 1 is nearest the head. The views show the calipers in blue, the outline in orange, and "
    "an empty place as a dashed ring. Dark blue lies beyond the scan.",
    "Longest is the largest diameter in any plane, and Core is the density of the nodule's inner "
    "half. Spiculation and lobulation are rated from 1 (none) to 5 (marked).",
    "Lung-RADS v2022 and Brock are for nodules found by screening. Fleischner 2017 and Mayo are "
    "for nodules found by chance. The cancer risk was learned from confirmed outcomes in the "
    "National Lung Screening Trial, and holds for screened smokers.",
)


def write_patient_report(
    path: Path,
    read: PatientRead,
    scores: Scores | None = None,
    model: Model | None = None,
    warnings: Sequence[str] = (),
) -> None:
    """`scores` are by exam and nodule_id, and come from `model`, or else from the ready model.

    Of all the cells, the page shows only ids, the acquisition and the facts that the risks use.
    """
    scores, readings = scores or {}, paragraph.latest_readings(read)
    model = (model or Model.load()) if scores else None
    lines = paragraph.findings_paragraph(read).splitlines()
    blocks = [tag("div", each or Html("<br>")) for each in lines]
    pasting = [tag("h2", "For your report"), tag("div.paste", blocks)]
    sections = [
        nodule_section(read, each, scores.get((each.exam, each.finding.nodule_id)), model)
        for each in readings
    ]
    located = _located(read)
    content = tag(
        "main.patient",
        _verdict(read),
        [tag("p.warning", each) for each in warnings],
        located,
        _scans(read),
        # The first sheet is a summary, unless everything fits on it.
        [pasting, sections] if located else [sections, pasting],
        tag("p.legend", tag("b", "How to read this report. "), " ".join(_legend(model))),
    )
    write_text(Path(path), document(_title(read), content, synthetic=_is_synthetic(read, model)))


def write_nodule_report(
    path: Path,
    scan: Volume,
    assessment: Assessment,
    model: Model,
    columns: Mapping[str, str] | None = None,
) -> None:
    """The page for one nodule on one scan. It says that it knows of no other."""
    columns, warnings = columns or {}, [ONE_NODULE]
    try:
        of_exam, of_finding = read_cells(columns)
    except InputError as error:  # The score does not read these cells, so its page must not fail.
        of_exam, of_finding = read_cells({n: columns.get(n, "") for n in UNCHECKED_COLUMNS})
        warnings.append(f"The case's own columns were not used for the guidelines: {error}.")
    name, date = columns.get("nodule_id") or "Nodule", None
    with contextlib.suppress(ValueError):
        date = datetime.date.fromisoformat(columns.get("scan_date", ""))
    finding = Finding(assessment.nodule, name, columns.get("case_id", ""), cells=of_finding)
    exam = Exam(scan, date, of_exam, [finding])
    read = read_patient(Patient("", [exam]))
    write_patient_report(path, read, {(exam, name): assessment}, model, warnings)


def _title(read: PatientRead) -> str:
    cases = (each.finding.case_id for each in read.readings)
    name = read.patient.patient_id or next(filter(None, cases), "")
    return f"Lung nodule report: {unless_path(name)}" if name else "Lung nodule report"


def _is_synthetic(read: PatientRead, model: Model | None) -> bool:
    exams = read.patient.exams
    cells = [exam.cells for exam in exams] + [each.finding.cells for each in read.readings]
    return bool(model and model.synthetic) or any(c.get("synthetic") == "yes" for c in cells)


def _verdict(read: PatientRead) -> Html:
    said, exams = paragraph.latest_lung_rads(read), paragraph.latest_exams(read)
    readings = paragraph.latest_readings(read)
    doubted = [unless_path(each.finding.nodule_id) for each in readings if warnings_of(each)]
    scans = paragraph.scan_name(read, exams[0])
    if exams[1:]:
        scans = f"{len(exams)} scans that may each be the latest, taken together"
    return tag(
        "div.verdict",
        tag("p.category", paragraph.category_name(said)),
        tag("p.lead", tag("b", "Usual next step: "), said.next_step) if said.next_step else None,
        tag("p", f"{scans}. {paragraph.grounds(read)}"),
        tag("p", f"Check {', '.join(doubted)} below before you rely on this.") if doubted else None,
    )


def _located(read: PatientRead) -> Html | None:
    readings = paragraph.latest_readings(read)
    overviews = [*filter(None, (_overview(read, each) for each in paragraph.latest_exams(read)))]
    if not (overviews or readings[1:]):
        return None
    listed = table(("", "Place", "Size", "Change", "Lung-RADS"), [*map(_line, readings)])
    return tag("div.row", overviews and tag("div.overview", overviews), tag("div.listed", listed))


def _overview(read: PatientRead, exam: Exam) -> Html | None:
    places = [
        (unless_path(each.finding.nodule_id), center_mm, each.finding.nodule is None)
        for each in read.on(exam)
        if (center_mm := each.finding.center_mm) is not None
    ]
    if not places or exam.chest.is_crop:
        return None
    caption = tag("figcaption", f"{paragraph.scan_name(read, exam)}, from the front")
    return tag("figure", overview(exam, places), caption)


def _line(reading: Reading) -> list[Content]:
    described, finding = reading.description, reading.finding
    size_mm = described.mean_diameter_mm
    change = "not known" if finding.presence is Presence.UNKNOWN else reading.change
    change = "doubtful match" if finding.is_doubtful_match else change
    number = f"slice {reading.location.slice_number}" if reading.location else ""
    suggested = "suggested" * reading.is_suggested("lobe")
    return [
        unless_path(finding.nodule_id),
        _two_lines(sentences.lobe_or_side(reading), "; ".join(filter(None, [suggested, number]))),
        _two_lines(f"{rounded(size_mm)} mm", described.nodule_type) if size_mm else "",
        _two_lines(change, "match not confirmed" * (finding.presence is Presence.MATCHED)),
        tag("b", reading.judgement.lung_rads.category or "none"),
    ]


def _two_lines(first: str, second: str) -> Content:
    return [tag("div", first), tag("div.note", second)]


def _scans(read: PatientRead) -> Html:
    rows = []
    for exam in read.patient.exams:
        protocol = (
            text.format(cell)
            for name, text in SCAN_COLUMNS.items()
            if (cell := exam.cells.get(name))
        )
        category = read.lung_rads(exam).category if read.on(exam) else ""
        spacing_mm = exam.scan.in_lps_order().spacing_mm[2]
        otherwise = f"slices {spacing_mm:.3g} mm apart" if exam.scan.size.min() > 1 else "not known"
        rows.append([paragraph.scan_name(read, exam), ", ".join(protocol) or otherwise, category])
    facts = facts_at(read.patient, read.patient.exams[-1]).cells()
    known = "; ".join(f"{name}: {facts[column]}" for column, name in FACTS.items() if facts[column])
    patient = tag("p.note", f"Risk factors: {known}.") if known else None
    return tag("div.together", table(("Scan", "Protocol", "Lung-RADS"), rows), patient)


def _legend(model: Model | None) -> Iterator[str]:
    yield from LEGEND
    if model:
        trained = f"{model.nodules} nodules of {model.patients} patients"
        suspicion = (
            " It learned radiologists' suspicion, not pathology, so its score is not a probability"
            " of cancer."
        ) * (model.settings.label_meaning == "suspicion")
        yield f"The image score's model was trained on {trained}.{suspicion}"
