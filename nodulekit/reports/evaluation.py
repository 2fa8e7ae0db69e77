"""The evaluation report that every model gets, after training and on a validation cohort."""

from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.evaluation.metrics import roc_points, weighted_sensitivities
from nodulekit.evaluation.outcomes import Outcomes
from nodulekit.evaluation.performance import calibration
from nodulekit.evaluation.statistics import TAILS, bootstrap_patients
from nodulekit.evaluation.summary import Evaluation
from nodulekit.features.descriptions import describe_feature
from nodulekit.features.table import LABELS, FeatureTable
from nodulekit.models.model import Model
from nodulekit.models.training_range import sizes_mm, thicknesses_mm
from nodulekit.reports.figures import BLUE, GREEN, GREY, VERMILION, embed, new_figure
from nodulekit.reports.findings import Findings
from nodulekit.reports.methods import methods_paragraphs, preset_departures
from nodulekit.reports.page import MISSING, write_page

MOST_FEATURES = 12
MOST_ERRORS = 5
MOST_LEVELS = 6
COUNTED_COLUMNS = {
    "stage": "Stage",
    "nodule_type": "Type",
    "manufacturer": "Manufacturer",
    "contrast": "Contrast",
    "outline_source": "Outline",
}
BAND_RATES = np.linspace(0, 1, 101)
LIMITS = (-0.02, 1.02)


def write_evaluation_report(path: Path, folder: Path, findings: Findings) -> None:
    """The page, and in `folder` its figures and tables for a journal."""
    write_page("evaluation.html", path, **evaluation_context(folder, findings))


def evaluation_context(folder: Path, findings: Findings) -> dict[str, Any]:
    """What evaluation.html reads, and so does a page that extends it."""
    model, evaluations = findings.model, findings.evaluations
    table = evaluations[-1].outcomes.table
    return {
        "model": model,
        "sections": [_section(evaluation, model) for evaluation in evaluations],
        "notes": findings.notes,
        "left_out": findings.left_out,
        "provenance": findings.provenance,
        "features": _features_that_matter(model, table),
        "methods": methods_paragraphs(model, evaluations),
        "departures": preset_departures(model),
        "synthetic": model.synthetic or table.is_synthetic,
    }


def _section(evaluation: Evaluation, model: Model) -> dict[str, Any]:
    scored = evaluation.outcomes.scored()
    drawable = evaluation.overall.auc is not None
    return {
        "evaluation": evaluation,
        "cohort": _cohort(evaluation.outcomes.table),
        "roc": roc_figure(evaluation, model.settings.seed) if drawable else None,
        "calibration": calibration_figure(evaluation) if drawable else None,
        "errors": _worst_errors(scored),
    }


def _cohort(table: FeatureTable) -> list[tuple[str, list[str]]]:
    """Rows of (heading, a cell for benign, malignant and all)."""
    sides = [table.labels == 0, table.labels == 1, table.labels >= 0]
    rows = [
        ("Nodules", [str(side.sum()) for side in sides]),
        ("Patients", [str(len(set(table.patient_ids[side]))) for side in sides]),
    ]
    for heading, values in (
        ("Long axis, mm", sizes_mm(table)),
        ("Slice thickness, mm", thicknesses_mm(table)),
    ):
        if not np.isnan(values).all():
            rows.append((f"{heading}: median (quartiles)", [_spread(values[s]) for s in sides]))
    for column, heading in COUNTED_COLUMNS.items():
        names, counts = np.unique(table.cells(column), return_counts=True)
        if (names != "").any():
            for name in names[np.argsort(-counts, kind="stable")[:MOST_LEVELS]].tolist():
                found = table.columns[column] == name
                cells = [str((found & side).sum()) for side in sides]
                rows.append((f"{heading}: {name or 'unknown'}", cells))
    return rows


def _spread(values: np.ndarray) -> str:
    known = values[~np.isnan(values)]
    if not len(known):
        return MISSING
    return "{:.3g} ({:.3g} to {:.3g})".format(*np.percentile(known, (50, 25, 75)))


def _worst_errors(scored: Outcomes) -> list[dict[str, Any]]:
    """The missed malignant nodules that scored lowest, then the benign that scored highest."""
    labels, sizes, rising = scored.table.labels, sizes_mm(scored.table), np.argsort(scored.scores)
    wrong = scored.positive != (labels == 1)
    missed = [row for row in rising if wrong[row] and labels[row] == 1][:MOST_ERRORS]
    alarms = [row for row in rising[::-1] if wrong[row] and labels[row] == 0][:MOST_ERRORS]
    reviews = scored.table.cells("review")
    return [
        {
            "case_id": scored.table.case_ids[row],
            "label": LABELS[labels[row]],
            "score": float(scored.scores[row]),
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
            "description": describe_feature(names[index]),
            "share": float(pushes[index] / pushes.sum()),
        }
        for index in np.argsort(-pushes, kind="stable")[:MOST_FEATURES]
        if pushes[index] > 0
    ]


def roc_figure(evaluation: Evaluation, seed: int) -> str:
    scored = evaluation.outcomes.scored()
    labels, scores, sizes = scored.table.labels, scored.scores, sizes_mm(scored.table)
    overall = evaluation.overall
    figure, axes = new_figure(4.4, 4.1)
    draws = bootstrap_patients(
        lambda weights: weighted_sensitivities(labels, scores, weights, BAND_RATES),
        scored.table.patient_ids,
        seed,
    )
    band = np.nanquantile(draws[1:], TAILS, axis=0)
    axes.fill_between(BAND_RATES, *band, color=BLUE, alpha=0.15, linewidth=0)
    everyone = np.ones(len(labels), dtype=bool)
    curves = [("Model", everyone, scores, overall.auc, BLUE)]
    if evaluation.early:
        early = scored.table.column("stage") == "early"
        curves.append(("Model, early scans", early, scores, evaluation.early.auc, GREEN))
    curves.append(("Size alone", ~np.isnan(sizes), sizes, overall.size_auc, GREY))
    for name, rows, values, auc, colour in curves:
        if auc:
            points = roc_points(labels[rows], values[rows])
            axes.plot(*points, color=colour, label=f"{name}: AUC {auc.value:.3f}")
    if overall.sensitivity and overall.specificity:
        point = 1 - overall.specificity.value, overall.sensitivity.value
        axes.plot(*point, "o", color=VERMILION, label="At the threshold")
    axes.plot((0, 1), (0, 1), ":", color=GREY, linewidth=0.8)
    axes.set(xlabel="1 - specificity", ylabel="Sensitivity", xlim=LIMITS, ylim=LIMITS)
    axes.legend(loc="lower right", fontsize=8.5, frameon=False)
    return embed(figure)


def calibration_figure(evaluation: Evaluation) -> str:
    scores, shares = zip(*calibration(evaluation.outcomes), strict=True)
    figure, axes = new_figure(4.4, 4.1)
    errors = np.array([(each.value - each.low, each.high - each.value) for each in shares]).T
    axes.errorbar(scores, [each.value for each in shares], errors, fmt="o-", capsize=2, lw=1)
    if evaluation.brier:
        axes.plot((0, 1), (0, 1), ":", color=GREY, linewidth=0.8)
    axes.set(xlabel="Mean score", ylabel="Share labelled malignant", ylim=LIMITS)
    return embed(figure)
