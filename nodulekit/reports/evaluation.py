"""The evaluation report that every model gets, after training and on a validation cohort."""

from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.cohort.tables.csv_files import write_rows
from nodulekit.evaluation.outcomes import Outcomes
from nodulekit.evaluation.summary import Evaluation
from nodulekit.features.descriptions import Description, describe_feature
from nodulekit.features.table import LABELS, FeatureTable
from nodulekit.models.facts import is_term
from nodulekit.models.model import Model
from nodulekit.models.training_range import sizes_mm
from nodulekit.reports.checklists import checklist_topics, write_checklists
from nodulekit.reports.departures import changed_settings, readings
from nodulekit.reports.evaluation_figures import write_evaluation_figures
from nodulekit.reports.figures import picture
from nodulekit.reports.findings import CHECKLISTS_FILE, FLOW_FIGURE, TABLE_ONE_FILE, Findings
from nodulekit.reports.flow import write_flow
from nodulekit.reports.methods import methods_paragraphs
from nodulekit.reports.model_figures import model_figures
from nodulekit.reports.page import write_page
from nodulekit.reports.table_one import table_one

MOST_FEATURES = 12
MOST_ERRORS = 5


def write_evaluation_report(path: Path, folder: Path, findings: Findings) -> None:
    """The page, and in `folder` its figures and tables for a journal."""
    write_page("evaluation.html", path, **evaluation_context(folder, findings))


def evaluation_context(folder: Path, findings: Findings, search: str = "") -> dict[str, Any]:
    """What evaluation.html reads, and so does a page that extends it."""
    model, evaluations = findings.model, findings.evaluations
    table = evaluations[-1].outcomes.table
    write_flow(folder / FLOW_FIGURE, findings)
    write_rows(folder / TABLE_ONE_FILE, *(characteristics := table_one(findings)))
    write_checklists(folder / CHECKLISTS_FILE, topics := checklist_topics(findings))
    return {
        "model": model,
        "flow": picture(folder / FLOW_FIGURE),
        "table_one": characteristics,
        "topics": topics,
        "sections": [_section(folder, each, model) for each in evaluations],
        "notes": findings.notes,
        "left_out": findings.left_out,
        "provenance": findings.provenance,
        "features": _features_that_matter(model, table),
        "learned": model_figures(folder, model, findings.training),
        "methods": methods_paragraphs(findings, search),
        "departures": changed_settings(model),
        "readings": readings(model),
        "synthetic": model.synthetic or table.is_synthetic,
    }


def _section(folder: Path, evaluation: Evaluation, model: Model) -> dict[str, Any]:
    return {
        "evaluation": evaluation,
        "figures": write_evaluation_figures(folder, evaluation, model.settings.seed),
        "errors": _worst_errors(evaluation.outcomes.scored()),
    }


def _worst_errors(scored: Outcomes) -> list[dict[str, Any]]:
    """The missed malignant nodules that scored lowest, then the benign that scored highest."""
    labels, sizes = scored.table.labels, sizes_mm(scored.table)
    rising = np.argsort(scored.own_scores)
    wrong = (scored.positive != (labels == 1)) & scored.has_predictions
    missed = [row for row in rising if wrong[row] and labels[row] == 1][:MOST_ERRORS]
    alarms = [row for row in rising[::-1] if wrong[row] and labels[row] == 0][:MOST_ERRORS]
    reviews = scored.table.cells("review")
    return [
        {
            "case_id": scored.table.case_ids[row],
            "label": LABELS[labels[row]],
            "score": float(scored.own_scores[row]),
            "size_mm": float(sizes[row]),
            "review": reviews[row],
        }
        for row in (*missed, *alarms)
    ]


def _features_that_matter(model: Model, table: FeatureTable) -> list[dict[str, Any]]:
    scored = model.score(table)
    pushes = np.abs(np.nan_to_num(model.classifier.contributions(scored.table))).sum(axis=0)
    names = model.classifier.feature_names
    return [
        {
            "name": names[index],
            "description": _described(names[index], model),
            "share": float(pushes[index] / pushes.sum()),
        }
        for index in np.argsort(-pushes, kind="stable")[:MOST_FEATURES]
        if pushes[index] > 0
    ]


def _described(name: str, model: Model) -> Description:
    is_clinical = is_term(name, model.settings.clinical)
    return (
        Description("Clinical", name.replace("=", ": ")) if is_clinical else describe_feature(name)
    )
