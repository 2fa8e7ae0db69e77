"""A loaded patient's nodules followed over time, with the checks that a list's ids need."""

import itertools
from collections.abc import Iterator

from nodulekit.cohort.cases import UNNAMED_ROW, Case
from nodulekit.cohort.discovery.patients import UNCONFIRMED
from nodulekit.pages import unless_path
from nodulekit.screening.cells import CONFIRMED_MATCH, read_cells
from nodulekit.screening.following import Following
from nodulekit.screening.patient import Exam, Finding, Patient, Presence
from nodulekit.screening.ties import UNLIKE_CROP, false_ties
from nodulekit.workflows.patient_loading import LoadedPatient

FALSE_TIE = (
    "correct the image, the mark or the ids, or if it is the same nodule, write yes under "
    f"{CONFIRMED_MATCH}"
)
NOTHING_TO_LOOK_FOR = (
    "the row marks no nodule, and none is known to look for. Give it a point, box, roi or mask; or "
    "give it a patient_id and a scan_date, and mark the nodule on a scan of another date"
)


def followed(patient_id: str, loaded: LoadedPatient) -> list[Patient]:
    """One patient, or several if the id is a guess that the scans do not bear out."""
    whole = Following(Patient(patient_id, loaded.exams), loaded.settings, loaded.engine)
    parts = [whole]
    if patient_id.endswith(UNCONFIRMED) and len(people := _people(whole, loaded)) > 1:
        stem = patient_id.removesuffix(UNCONFIRMED)
        parts = [
            Following(Patient(f"{stem}-{n}{UNCONFIRMED}", exams), loaded.settings, loaded.engine)
            for n, exams in enumerate(people, start=1)
        ]
        loaded.warnings.append(
            "The patient_id is a guess, and its scans do not show one chest, so they are reported "
            "apart. If they are one patient's, delete -unconfirmed from the id."
        )
    for following in parts:
        _follow(following, loaded)
    return [following.patient for following in parts]


def _people(following: Following, loaded: LoadedPatient) -> list[list[Exam]]:
    people: list[list[Exam]] = []
    for exam in filter(loaded.sources.__contains__, following.patient.exams):
        fits = (each for each in people if any(following.registration(e, exam) for e in each[::-1]))
        if (person := next(fits, None)) is None:
            people.append(person := [])
        person.append(exam)
    # A scan that could not be read may be anybody's, and must not leave a report looking complete.
    if people:
        people[-1] += [exam for exam in loaded.exams if exam not in loaded.sources]
    return people


def _follow(following: Following, loaded: LoadedPatient) -> None:
    patient = following.patient
    dated = [exam for exam in patient.exams if exam.date and exam in loaded.sources]
    for exam, finding, cause in false_ties(dated):
        if cause == UNLIKE_CROP:
            # A crop may only hold too few vessels, so the page shows both for the reader to decide.
            finding.note = cause
            loaded.warnings.append(
                f"{unless_path(finding.nodule_id)} on {exam.date} is not compared with its earlier "
                f"scan. If it is the same nodule, write yes under {CONFIRMED_MATCH} in its row."
            )
        else:
            exam.findings.remove(finding)
            failed = loaded.failed(Case(finding.case_id), f"{cause}; {FALSE_TIE}", exam)
            exam.findings.append(failed)
    following.run(dated if len({exam.date for exam in dated}) > 1 else [])
    for exam in dated:
        exam.findings = [each for each in exam.findings if not _is_double(each, exam, patient)]
    for earlier, later in itertools.combinations(dated, 2):
        error = following.failures.get((earlier, later))
        # Crops of different nodules have nothing in common, which is no news.
        if error and not (earlier.chest.is_crop and later.chest.is_crop):
            loaded.warnings.append(
                f"The scans of {earlier.date} and {later.date} were not matched: {error}."
            )
    for case, exam, cause in loaded.unmarked:
        if exam in patient.exams and (cause := cause or _settle_unmarked_row(case, exam, patient)):
            _fail_unmarked_row(case, exam, cause, patient, loaded)


def _marked(nodule_id: str, exams: list[Exam]) -> Iterator[tuple[Exam, Finding]]:
    found = ((exam, exam.finding(nodule_id)) for exam in exams)
    return ((exam, finding) for exam, finding in found if finding and finding.nodule)


def _is_double(finding: Finding, exam: Exam, patient: Patient) -> bool:
    """A match on a second series or crop of one day would report the nodule twice."""
    that_day = [each for _, each in _marked(finding.nodule_id, patient.of_same_day(exam))]
    return finding.presence is Presence.MATCHED and finding is not min(
        that_day, key=lambda each: each.presence is Presence.MATCHED
    )


def _settle_unmarked_row(case: Case, exam: Exam, patient: Patient) -> str:
    """Give the row's id and cells to what was found for it. Returns why it failed, if it did."""
    wanted = case.columns.get("nodule_id", "")
    others = (each for other in patient.exams if other.days_since(exam) for each in other.findings)
    if not any(each.nodule and wanted in ("", each.nodule_id) for each in others):
        return NOTHING_TO_LOOK_FOR
    found = [
        each
        for other in patient.of_same_day(exam)
        for each in other.findings
        if not (each.problem or each.presence is Presence.MARKED) and wanted in ("", each.nodule_id)
    ]
    for finding in found:
        if not case.case_id.startswith(UNNAMED_ROW):
            finding.case_id = case.case_id + f":{finding.nodule_id}" * (len(found) > 1)
        finding.cells = read_cells(case.columns)[1] if wanted else finding.cells
    is_blind = found and all(each.presence is Presence.UNKNOWN for each in found)
    return found[0].note if is_blind else ""


def _fail_unmarked_row(
    case: Case, exam: Exam, cause: str, patient: Patient, loaded: LoadedPatient
) -> None:
    """It stands for no nodule, unless the latest scan would otherwise look clear."""
    failed = loaded.failed(case, cause, exam)
    steps = [(exam.days_since(each) or 0, each) for each in patient.exams]
    is_latest = all(days >= 0 for days, _ in steps)
    if is_latest and not any(days > 0 and each.findings for days, each in steps):
        exam.findings.append(failed)
    else:
        loaded.unread.append((exam, failed))
        loaded.warnings.append(f"On the scan of {exam.date}, no nodule could be looked for.")
