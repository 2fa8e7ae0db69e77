"""The demo's commands, and what its index shows of each. All figures come from their results."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from nodulekit.cohort.tables.csv_files import read_rows
from nodulekit.commands.result import Result

CLICK_LIST = "new-patients/click.csv"


@dataclass(frozen=True)
class Step:
    """`command` runs in the demo's folder, and `key_result` says in a sentence what came of it.

    `links` maps a caption to the pattern of its file. The first is a page, and the index repeats
    up to four of its figures that `figures` matches.
    """

    title: str
    command: str
    key_result: Callable[[Result], str]
    links: dict[str, str]
    figures: str


def _score(result: Result) -> str:
    [row] = read_rows(Path(result.out))
    return f"The ready model says “{row['prediction']}”. {row['reasons']}."


def _changes(result: Result) -> str:
    rows = [row for row in read_rows(Path(result.out, "findings.csv")) if row["change"]]
    worst = max(rows, key=lambda row: row["lung_rads"])
    *others, last = (f"{row['nodule_id']} is {row['change']}" for row in rows)
    changes = f"{', '.join(others)} and {last}"
    days = worst["doubling_time_days"] and f"{float(worst['doubling_time_days']):.0f} days"
    return (
        f"After a year, {changes}. {worst['nodule_id']} is Lung-RADS {worst['lung_rads']}, with a "
        f"cancer risk of {float(worst['cancer_risk']):.0%}."
    ) + (days and f" Its volume doubles in {days}.")


def _outlined(result: Result) -> str:
    count, failed = sum(result.counts.values()), result.counts["failed"]
    return f"{count - failed} of {count} nodules were outlined and measured, each from one box."


def _auc(result: Result) -> str:
    figures = {each.name: each for each in result.figures if each.rows == "all"}
    auc, by_size = figures["auc"], figures["size_auc"]
    return (
        f"On {auc.nodules} nodules, the AUC is {auc.value:.2f} (95% interval {auc.low:.2f} to "
        f"{auc.high:.2f}). Size alone gives {by_size.value:.2f}."
    )


STEPS = (
    Step(
        "One click gives an outline, measurements and a score",
        f"predict {CLICK_LIST} --out click/score.csv --reports click",
        _score,
        {"The nodule's page": "click/*.html"},
        "<svg",
    ),
    Step(
        "A second scan gives growth, Lung-RADS and cancer risk",
        "report follow-up/cases.csv --out report",
        _changes,
        {"The patient's report": "report/*.html", "Findings table": "report/findings.csv"},
        "lungs from the front|Axial, lung|size over time",
    ),
    Step(
        "A cohort from two scanners gives a table of features",
        "extract cohort/cases.csv --out study",
        _outlined,
        {"All outlines": "study/contact_sheet.html", "Feature table": "study/features.csv"},
        "<img",
    ),
    Step(
        "The features are harmonized across the two scanners",
        "harmonize study --batch manufacturer --out harmonized",
        lambda result: result.headline[0],
        {"Harmonization report": "harmonized/report.html"},
        "Box plots",
    ),
    Step(
        "A model is trained and cross-validated",
        "train study --batch manufacturer --clinical age sex smoking --out model",
        _auc,
        {"Evaluation report": "model/report.html"},
        'alt="(roc|calibration)"',
    ),
    Step(
        "The model scores new patients",
        "predict new-patients/cases.csv --model model --out scores.csv",
        _auc,
        {"Validation report": "scores.report.html", "Scores": "scores.csv"},
        'alt="(roc|Flow)',
    ),
)
