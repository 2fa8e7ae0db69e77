"""Where a report has evidence for each item of three reporting checklists.

The numbers are those of CLEAR (Kocak et al. 2023), METRICS (Kocak et al. 2024) and TRIPOD+AI
(Collins et al. 2024). The wording is ours. Evidence is named only for what this run did.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nodulekit.cohort.tables.csv_files import write_rows
from nodulekit.features.names import feature_class
from nodulekit.reports.findings import Findings

CHECKLISTS = ("CLEAR", "METRICS", "TRIPOD+AI")
# A topic's items in each of those.
_ITEMS = {
    "Title, abstract, background and aims": ("1 2 3 4 5 6", "", "1 2 3a 3b 3c 4"),
    "Use of checklists": ("7", "1", ""),
    "Ethics, funding, protocol, patients' part": ("8", "", "17 18a 18b 18c 18d 19"),
    "Design, sources, dates and treatments": ("10 12 13 14", "4 5", "5a 5b 6a 6c"),
    "Reference standard": ("18", "3 7", "8a 8b 8c"),
    "Eligibility and flow of cases": ("11 45", "2", "6b 20a"),
    "Sample size": ("9", "16", "10 21"),
    "Characteristics of the cohort": ("44", "", "20b"),
    "Training against test data": ("", "", "16 20c"),
    "Imaging protocol": ("16", "6 23", ""),
    "Segmentation": ("19 20", "8 9 10", "9c"),
    "Image processing and features": ("21 22 23 24 25 26 27 28", "11 12 13", "7 9a 9b"),
    "Clinical variables": ("17", "", ""),
    "Reliability of the features": ("31", "14", ""),
    "Robustness of an end-to-end network": ("", "17", ""),
    "Missing data": ("29", "", "11"),
    "Class imbalance": ("30", "", "13"),
    "Scaling and selection of features": ("32 33", "15", "12b"),
    "Model, tuning and threshold": ("34 35 37", "", "12c 15"),
    "Confounding by the scanner": ("36", "19", ""),
    "Splitting the data": ("15", "18", "12a"),
    "Internal testing": ("38", "26", ""),
    "External testing": ("", "27", "12g"),
    "Performance and its uncertainty": ("39 40 47", "20 21", "12e 23a"),
    "Calibration": ("", "22", ""),
    "Comparison with a non-radiomic approach": ("41 42 48", "24", ""),
    "Comparison with a simple model": ("", "25", ""),
    "Differences between centres": ("", "", "12d 23b"),
    "Fairness": ("", "", "14"),
    "Updating the model": ("", "", "12f 24"),
    "The features that matter": ("43 46", "", ""),
    "Discussion and use in practice": ("49 50 51 52", "", "25 26 27a 27b 27c"),
    "Sharing data": ("53 54", "28", "18e"),
    "Sharing code and settings": ("55 56", "29", "18f"),
    "Sharing the model": ("57 58", "30", "22"),
}


@dataclass(frozen=True)
class Topic:
    """`evidence` is what the result holds, and `author` what is still to be written or done."""

    title: str
    items: tuple[str, ...]
    evidence: str = ""
    author: str = "Only you can supply this."

    @property
    def status(self) -> str:
        return "open" if not self.evidence else "partly" if self.author else "reported"


def checklist_topics(findings: Findings) -> list[Topic]:
    known = {title: texts for title, *texts in (*_on_data(findings), *_on_results(findings))}
    return [Topic(title, items, *known.get(title, ())) for title, items in _ITEMS.items()]


def write_checklists(path: Path, topics: list[Topic]) -> None:
    rows = [
        (name, item, topic.title, topic.status, topic.evidence, topic.author)
        for place, name in enumerate(CHECKLISTS)
        for topic in topics
        for item in topic.items[place].split()
    ]
    rows.sort(key=lambda row: (row[0], int(row[1].rstrip("abcdefg")), row[1]))
    write_rows(path, ("checklist", "item", "topic", "status", "evidence", "for_the_author"), rows)


def _either(title: str, is_done: object, evidence: str, author: str, todo: str) -> tuple[str, ...]:
    return (title, evidence, author) if is_done else (title, "", todo)


def _on_data(findings: Findings) -> Iterator[tuple[str, ...]]:
    model, table = findings.model, findings.basis.table
    settings, kinds = model.settings, [each.kind for each in findings.evaluations]
    yield "Use of checklists", "", "Complete the published forms, and say that you did."
    yield "Eligibility and flow of cases", "Flow of nodules.", "State who was eligible, and why."
    yield "Sample size", "The counts in the flow and in Table 1.", "Say why they are enough."
    yield "Characteristics of the cohort", "Table 1.", "Add dates and any variables that it lacks."
    yield _either(
        "Training against test data",
        "test" in kinds,
        "Table 1, by set.",
        "Describe differences in setting and eligibility.",
        "This run has no training and test set to compare.",
    )
    yield _either(
        "Imaging protocol",
        any((table.cells(name) != "").any() for name in ("manufacturer", "slice_thickness")),
        "The manufacturer or slice thickness in Table 1.",
        "Give the whole protocol.",
        "The table records no protocol.",
    )
    yield _either(
        "Segmentation",
        model.extraction and model.range.outline_kinds,
        "Methods says how the training outlines were made.",
        "Say who marked or outlined the nodules, and how automatic outlines were checked.",
        "The table does not record how outlines were made.",
    )
    is_standard = all(map(feature_class, model.classifier.feature_names))
    yield _either(
        "Image processing and features",
        model.extraction and table.extraction,
        "Methods, under Outlines and features.",
        "" if is_standard else "Not all inputs are standardized features. Define the others.",
        "The table does not record how its features were computed.",
    )
    yield _either(
        "Clinical variables",
        settings.clinical,
        "Methods, under Clinical variables; Table 1.",
        "Say how and when they were recorded.",
        "None were used.",
    )
    yield _either(
        "Reliability of the features",
        settings.min_icc is not None,
        "Methods, under Feature selection.",
        "Report the ICCs, from the robustness command.",
        "It was not tested in this run.",
    )
    yield "Missing data", "Flow of nodules; Table 1; Methods, under Model.", "Give the causes."
    yield "Class imbalance", "Table 1; Methods, under Model.", ""
    yield "Scaling and selection of features", "Methods, under Model.", _redundancy(findings)
    yield "Model, tuning and threshold", "Methods, under Model.", "Say why you chose this model."
    yield _either(
        "Confounding by the scanner",
        model.harmonizer,
        "Methods, under Harmonization.",
        "Discuss other confounders.",
        "The model does not harmonize features. Discuss confounders.",
    )


def _redundancy(findings: Findings) -> str:
    is_selected = findings.model.classifier.lasso_coefficients()
    return "" if is_selected else "Check there whether redundant features were removed."


def _on_results(findings: Findings) -> Iterator[tuple[str, ...]]:
    model, first = findings.model, findings.evaluations[0]
    is_trained, titles = bool(findings.training), "; ".join(e.title for e in findings.evaluations)
    elsewhere = "See the report of the model's training."
    yield _either("Splitting the data", is_trained, "Methods, under Evaluation.", "", elsewhere)
    yield _either("Internal testing", is_trained, f"{titles}.", "", elsewhere)
    yield _either(
        "External testing",
        first.kind == "external",
        "None of these patients was in the training data.",
        "Say whether they come from another centre.",
        "A test set counts only if it comes from another centre."
        if first.kind == "test"
        else "This run does not show it.",
    )
    yield _either(
        "Performance and its uncertainty",
        first.overall.auc,
        "Tables with 95% intervals; ROC curves"
        + ("; decision curves; predictive values." if first.overall.confusion else "."),
        "Say why you chose these measures.",
        "There is no AUC without both classes.",
    )
    yield _either(
        "Calibration",
        first.calibration and first.calibration.slope,
        "Calibration plot, with slope and intercept.",
        "",
        "These scores have no calibration slope.",
    )
    has_parts = bool(is_trained and model.settings.clinical)
    yield _either(
        "Comparison with a non-radiomic approach",
        has_parts or first.overall.size_auc,
        "The clinical, radiomic and combined models." if has_parts else "Size alone.",
        "" if has_parts else "Compare with a clinical model, or with Brock and Mayo.",
        "No clinical model was fitted, and size alone has no AUC.",
    )
    yield "Comparison with a simple model", "", "Use the compare command with a logistic model."
    yield _either(
        "Differences between centres",
        len(first.groups.get("manufacturer", ())) > 1,
        "Performance by scanner.",
        "Report it by centre, if there were several.",
        "They were not examined.",
    )
    yield "Fairness", "", "It was not examined. Report performance by demographic group."
    yield (
        "Updating the model",
        "",
        "Describe any refitting or recalibration, or say there was none.",
    )
    yield (
        "The features that matter",
        "Their shares of influence.",
        "Describe their values by class.",
    )
    yield _either(
        "Sharing code and settings",
        findings.provenance.command,
        "The command, versions and hashes in the provenance file.",
        "Publish that file.",
        "Publish the script that made this result.",
    )
    yield "Sharing the model", "The model's JSON file.", "Publish it, and state its terms of use."
