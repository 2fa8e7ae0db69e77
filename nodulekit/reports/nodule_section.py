"""One nodule's part of a patient's report: views, measurements, change, guidelines and risks."""

from collections.abc import Iterator, Sequence

from nodulekit.models.model import Model
from nodulekit.models.score_warnings import without_flags
from nodulekit.pages import Content, Html, data_uri, tag, unless_path
from nodulekit.pipeline import Assessment, Nodule
from nodulekit.reports.growth_chart import chart_points, growth_chart
from nodulekit.reports.paragraph import UNCONFIRMED, category_name, kind, latest_exams, scan_name
from nodulekit.reports.views import WINDOWS, FindingViews, shared_width_mm
from nodulekit.screening import sentences
from nodulekit.screening.calculators import Estimate
from nodulekit.screening.description import rounded, text_of
from nodulekit.screening.patient import Exam, Finding, Presence
from nodulekit.screening.reading import NOT_FOUND, PatientRead, Reading
from nodulekit.screening.suggestions import why_unfit

OUTLINES = {
    "learned": "automatic",
    "otsu": "Otsu",
    "given": "given",
    "corrected": "corrected",
}
STATED = {
    "nodule_type": "Type",
    "margin": "Margin",
    "benign_calcification": "Benign calcium or fat",
    "juxtapleural": "Juxtapleural",
}
HEADINGS = (
    "Scan",
    "Slice",
    "Axial size",
    "Mean",
    "Longest",
    "Solid part",
    "Volume",
    "Core",
    "Outline",
)


def nodule_section(
    read: PatientRead, reading: Reading, score: Assessment | None, model: Model | None
) -> Html:
    history = read.of(reading.finding.nodule_id)
    if reading.exam.date is None:
        history = [reading]
    history = [each for each in history if each.exam.date or each is reading]
    what = kind(reading) if reading.finding.nodule else reading.change or "not assessed"
    scan = scan_name(read, reading.exam) if latest_exams(read)[1:] else ""
    heading = ", ".join(filter(None, [what, sentences.place(reading), scan]))
    patient_id = unless_path(read.patient.patient_id)
    return tag(
        "section.nodule",
        # A printed sheet must say whose it is.
        tag("p.whose", ", ".join(filter(None, [patient_id, scan_name(read, reading.exam)]))),
        tag("h2", f"{unless_path(reading.finding.nodule_id)}: {heading}"),
        [tag("p.warning", each) for each in warnings_of(reading)],
        tag("div.views", _figures(reading, history)),
        _measurements(history),
        tag("table.facts", _facts(reading), _image_score(score, model) if score else None),
    )


def warnings_of(reading: Reading) -> list[str]:
    finding, unfit = reading.finding, why_unfit(reading.finding)
    doubt = ""
    if nodule := finding.nodule:
        at_edge = ["the outline touches the edge of the scan"] * nodule.touches_scan_edge
        doubt = "; ".join([*nodule.review, *at_edge])
    said = [unfit or UNCONFIRMED * (finding.presence is Presence.MATCHED)]
    said.append(doubt and f"Please check: {doubt}.")
    return [" ".join(filter(None, said))] if any(said) else []


def table(headings: Sequence[str], rows: Sequence[Sequence[Content]]) -> Html:
    """The first cell of a row is its heading."""
    head = tag("thead", tag("tr", [tag("th", each) for each in headings]))
    body = (tag("tr", tag("th", first), [tag("td", c) for c in rest]) for first, *rest in rows)
    return tag("table", head, tag("tbody", body))


def _figures(reading: Reading, history: Sequence[Reading]) -> Iterator[Html]:
    shown = [
        (exam, finding)
        for exam, finding in (*_earlier(reading, history), (reading.exam, reading.finding))
        if finding.nodule or finding.presence is Presence.ABSENT
    ]
    width_mm = shared_width_mm([finding for _, finding in shown])
    views = [(exam, each, FindingViews(exam, each, width_mm)) for exam, each in shown]
    is_dated = [exam for exam, _ in shown] != [reading.exam]
    for window in WINDOWS:
        for exam, finding, view in views:
            caption = f"Axial, {window}" if finding.nodule else f"Empty place, {window}"
            yield _figure(view.picture("axial", window), caption, exam if is_dated else None)
    for exam, _, view in [each for each in views if each[1].nodule][-1:]:
        for plane in ("coronal", "sagittal"):
            yield _figure(view.picture(plane), plane.capitalize(), exam if is_dated else None)
    if len(chart_points(history)[1]) > 1:
        source = data_uri("image/png", growth_chart(history, scale=2))
        yield tag("figure.chart", tag("img", src=source, alt="The nodule's size over time"))


def _earlier(reading: Reading, history: Sequence[Reading]) -> list[tuple[Exam, Finding]]:
    """What it was compared with or, failing that, the last scan before that shows it."""
    if reading.before and reading.earlier:
        return [(reading.before, reading.earlier)]
    before = (each for each in history if (reading.exam.days_since(each.exam) or 0) > 0)
    return [(each.exam, each.finding) for each in before if each.finding.nodule][-1:]


def _figure(picture: Html, caption: str, exam: Exam | None) -> Html:
    date = [tag("b", str(exam.date)), Html("<br>")] if exam else None
    return tag("figure", picture, tag("figcaption", date, caption))


def _measurements(history: Sequence[Reading]) -> Html | None:
    rows = []
    for reading in history:
        date, nodule = str(reading.exam.date or "no date"), reading.finding.nodule
        number = str(reading.location.slice_number) if reading.location else ""
        if nodule:
            rows.append([date, number, *_measured(reading, nodule)])
        else:
            rows.append([date, number, reading.change or "not known", *[""] * (len(HEADINGS) - 3)])
    return table(HEADINGS, rows) if any(each.finding.nodule for each in history) else None


def _measured(reading: Reading, nodule: Nodule) -> list[str]:
    found, described = nodule.measurements, reading.description
    solid = {"solid": "all", "non-solid": "none"}.get(described.nodule_type, "not measured")
    if described.nodule_type == "part-solid" and described.solid_size_mm:
        solid = sentences.solid_part(described)
    return [
        sentences.axes(found),
        f"{rounded(found.mean_diameter_mm)} mm",
        f"{rounded(found.longest_diameter_mm)} mm",
        solid,
        f"{found.volume_mm3:,.0f} mm³",
        f"{round(found.core_hu)} HU",
        OUTLINES[nodule.source],
    ]


def _facts(reading: Reading) -> Iterator[Html]:
    if why_unfit(reading.finding):
        return
    if change := sentences.change(reading):
        yield _row("Change", change)
    if reading.change == NOT_FOUND or reading.finding.nodule is None:
        return
    yield from _appearance(reading, reading.finding.nodule)
    said = reading.judgement
    category = category_name(said.lung_rads).removeprefix("Lung-RADS ")
    yield _row("Lung-RADS", tag("b", f"{category}."), f" {said.lung_rads.rule}")
    advice = said.fleischner.advice and f"If it is incidental: {said.fleischner.advice} "
    yield _row("Fleischner", advice, tag("span.note", said.fleischner.rule))
    yield _row("Cancer risk", _estimate(said.cancer_risk, "for lung cancer within two years"))
    yield _row("Brock", _estimate(said.brock))
    yield _row("Mayo", _estimate(said.mayo, "if it is incidental"))


def _appearance(reading: Reading, nodule: Nodule) -> Iterator[Html]:
    """Where the reader has spoken, our estimate of the same thing is left out."""
    described = reading.description
    ours = {"Type": nodule.measurements.nodule_type, **nodule.estimates()}
    stated = {
        name: text_of(getattr(described, column))
        for column, name in STATED.items()
        if reading.finding.cells.get(column)
    }
    estimated = {name: said for name, said in ours.items() if said and name not in stated}
    for heading, words in (("By the reader", stated), ("Estimated", estimated)):
        if words:
            yield _row(
                heading, "; ".join(f"{name.lower()}: {said}" for name, said in words.items())
            )


def _estimate(estimate: Estimate, of_what: str = "") -> Content:
    if estimate.value is None:
        return tag("span.note", estimate.reason)
    return [tag("b", estimate.text), f" {of_what}".rstrip() + ". ", tag("span.note", estimate.note)]


def _image_score(score: Assessment, model: Model | None) -> Html:
    said, model = score.prediction, model or Model.load()
    content: list[Content] = [tag("b", f"{said.word.capitalize() or 'No prediction'}.")]
    if said.word and said.score is not None:
        threshold = model.shown(model.classifier.threshold)
        content.append(f" The score is {model.shown(said.score)}; from {threshold} up, this model")
        content.append(f" says “{model.words[1]}”.")
        if score.score_range:
            scores = " to ".join(dict.fromkeys(map(model.shown, score.score_range)))
            content.append(f" Slightly different outlines give {scores}.")
        content.append(" It reads only this scan, and ignores change.")
        content.append(tag("ul.note", [tag("li", f"{reason}.") for reason in said.reasons]))
    doubts = without_flags(said.warnings, score.nodule.review)
    content += [tag("p.warning", f"{each[0].upper()}{each[1:]}.") for each in doubts]
    return _row("Image score", content)


def _row(name: str, *content: Content) -> Html:
    return tag("tr", tag("th", name), tag("td", *content))
