"""The findings and the impression of a patient's latest scan, to paste into a radiology report."""

from nodulekit.pages import unless_path
from nodulekit.screening import sentences
from nodulekit.screening.description import rounded
from nodulekit.screening.lung_rads import LungRads, scan_lung_rads
from nodulekit.screening.patient import Exam, Presence
from nodulekit.screening.reading import PatientRead, Reading
from nodulekit.screening.suggestions import why_unfit

UNCONFIRMED = "It was matched automatically, and no reader has confirmed the match."


def findings_paragraph(read: PatientRead) -> str:
    """Plain text, with one line for each nodule. The nodule that matters most comes first."""
    lines, said = [], latest_lung_rads(read)
    for exam in latest_exams(read):
        readings = by_importance(read.on(exam))
        compared = " and ".join(sorted({str(each.before.date) for each in readings if each.before}))
        heading = scan_name(read, exam) + (compared and f", compared with {compared}")
        findings = [*map(_finding, readings)] or ["No nodule is marked on this scan."]
        lines += [f"FINDINGS ({heading})", *findings, ""]
    impression = f"{category_name(said)}. {grounds(read)} {said.next_step}"
    return "\n".join([*lines, "IMPRESSION", impression.strip()])


def latest_exams(read: PatientRead) -> list[Exam]:
    """Every scan that may be the latest: those of the last date, and those without a date."""
    exams = read.patient.exams
    last = max((exam.date for exam in exams if exam.date), default=None)
    latest = [exam for exam in exams if exam.date in (last, None)]
    return [exam for exam in latest if read.on(exam)] or latest[:1]


def latest_readings(read: PatientRead) -> list[Reading]:
    return by_importance([each for exam in latest_exams(read) for each in read.on(exam)])


def latest_lung_rads(read: PatientRead) -> LungRads:
    """Where it is not known which scan is the latest, the highest category counts."""
    return scan_lung_rads(each.judgement.lung_rads for each in latest_readings(read))


def scan_name(read: PatientRead, exam: Exam) -> str:
    """Such as "CT of 2025-03-04". Scans of one date, or of none, are numbered."""
    alike = [each for each in read.patient.exams if each.date == exam.date]
    number = f" {alike.index(exam) + 1}" * (len(alike) > 1)
    return f"CT{number} of {exam.date}" if exam.date else f"CT{number} without a date"


def by_importance(readings: list[Reading]) -> list[Reading]:
    def weight(reading: Reading) -> tuple[str, float]:
        said = reading.judgement.lung_rads
        return said.category or said.at_least, reading.description.mean_diameter_mm or 0

    return sorted(readings, key=weight, reverse=True)


def grounds(read: PatientRead) -> str:
    """The rule behind a scan's category, and the nodule that it applies to."""
    said, readings = latest_lung_rads(read), latest_readings(read)
    for reading in readings if readings[1:] else ():
        own = reading.judgement.lung_rads
        if own.category == said.category != "" and said.rule.startswith(own.rule):
            size_mm = rounded(reading.description.mean_diameter_mm or 0)
            about = ", ".join(filter(None, [f"{size_mm} mm", sentences.lobe_or_side(reading)]))
            name = unless_path(reading.finding.nodule_id)
            return f"{name} ({about}) sets the category. {said.rule}"
    return said.rule


def category_name(said: LungRads) -> str:
    if said.category:
        return f"Lung-RADS {said.category} ({said.name})"
    return "No Lung-RADS category"


def kind(reading: Reading) -> str:
    """Such as "spiculated solid nodule"."""
    described, nodule = reading.description, reading.finding.nodule
    is_mass = nodule and nodule.measurements.is_mass
    margin = "" if reading.is_suggested("margin") else described.margin
    return " ".join(filter(None, [margin, described.nodule_type, "mass" if is_mass else "nodule"]))


def _finding(reading: Reading) -> str:
    finding, where = reading.finding, sentences.place(reading)
    parts = [f"{unless_path(finding.nodule_id)}{f', {where}' * bool(where)}:"]
    if unfit := why_unfit(finding):
        return " ".join([*parts, unfit])
    if finding.nodule:
        found, described = finding.nodule.measurements, reading.description
        parts.append(
            f"{kind(reading).capitalize()}, {sentences.axes(found)} "
            f"(mean {rounded(found.mean_diameter_mm)} mm), {found.volume_mm3:,.0f} mm³."
        )
        if described.nodule_type == "part-solid" and described.solid_size_mm:
            parts.append(f"Its solid part measures {sentences.solid_part(described)}.")
        if reading.is_suggested("benign_calcification"):
            parts.append("It is calcified throughout (suggested).")
        elif described.benign_calcification:
            parts.append("It has a benign pattern of calcium, or contains fat.")
        if described.juxtapleural:
            parts.append("It is juxtapleural.")
    parts.append(sentences.change(reading, brief=True))
    parts += ["Unconfirmed match."] * (finding.presence is Presence.MATCHED)
    if category := reading.judgement.lung_rads.category:
        parts.append(f"Lung-RADS {category}.")
    return " ".join(filter(None, parts))
