"""One evaluation's figures for a journal. Each function saves one, and returns its caption."""

from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.evaluation.auc import widening
from nodulekit.evaluation.metrics import roc_points, weighted_sensitivities
from nodulekit.evaluation.outcomes import Outcomes
from nodulekit.evaluation.parts import CLINICAL
from nodulekit.evaluation.probabilities import calibration_bins, net_benefit, predictive_values
from nodulekit.evaluation.statistics import TAILS, Estimate, bootstrap_patients
from nodulekit.evaluation.summary import Evaluation
from nodulekit.models.training_range import sizes_mm
from nodulekit.reports.figures import (
    BLUE,
    COLOURS,
    DASHES,
    GREEN,
    GREY,
    LIMITS,
    MARGINS,
    TICKS,
    VERMILION,
    as_columns,
    draw_rocs,
    journal_figure,
    picture,
    roc_room,
    unit_square,
)
from nodulekit.reports.findings import EVALUATION_FIGURES, TEST_PREFIX

RATES = np.linspace(0, 1, 101)
PERCENTS = np.arange(1, 100) / 100


def write_evaluation_figures(
    folder: Path, evaluation: Evaluation, seed: int
) -> list[dict[str, str]]:
    """The name, picture and caption of each. There are none without both classes."""
    if evaluation.overall.auc is None:
        return []
    prefix = TEST_PREFIX if evaluation.kind == "test" else ""
    roc, calibration, decision, values = (folder / (prefix + name) for name in EVALUATION_FIGURES)
    captions = {
        roc: _roc(roc, evaluation, seed),
        calibration: _calibration(calibration, evaluation),
    }
    if evaluation.calibration or evaluation.outcomes.has_predictions:
        captions[decision] = _decision_curve(decision, evaluation)
    if evaluation.outcomes.has_predictions:
        captions[values] = _predictive_values(values, evaluation)
    return [
        {"name": stem.name, "src": picture(stem), "caption": caption}
        for stem, caption in captions.items()
    ]


def _roc(stem: Path, evaluation: Evaluation, seed: int) -> str:
    scored, overall = evaluation.outcomes.scored(), evaluation.overall
    labels, scores, sizes = scored.table.labels, scored.scores, sizes_mm(scored.table)
    draws = bootstrap_patients(
        lambda weights: weighted_sensitivities(labels, scores, weights, RATES),
        scored.table.patient_ids,
        seed,
    )
    assert overall.auc
    limits = np.quantile(draws[1:][~np.isnan(draws[1:]).any(axis=1)], TAILS, axis=0)
    wider = widening(overall.auc.value, scored.is_out_of_fold)
    low, high = np.clip(draws[0] + wider * (limits - draws[0]), 0, 1)
    early = scored.table.cells("stage") == "early"
    wanted = (
        *(
            (name, ~np.isnan(own.scores), own.scores, auc, colour)
            for name, own, auc, colour in _models(evaluation)
        ),
        ("Early scans", early, scores, evaluation.early and evaluation.early.auc, GREEN),
        ("Size alone", ~np.isnan(sizes), sizes, overall.size_auc, "black"),
    )
    lines, curves = dict[str, Any](), list[tuple[str, Any, dict[str, Any]]]()
    for name, rows, values, auc, colour in (each for each in wanted if each[3]):
        lines[name] = roc_points(labels[rows], values[rows])
        style = {"color": colour, "linestyle": DASHES[len(curves)]}
        curves.append((f"{name}: AUC {auc:.2f}", lines[name], style))
    lines |= {"Lower limit": (RATES, low), "Upper limit": (RATES, high)}
    if overall.sensitivity and overall.specificity:
        lines["Threshold"] = [1 - overall.specificity.value], [overall.sensitivity.value]
        dot = {"color": VERMILION, "linestyle": "", "marker": "o", "markersize": 5}
        curves.append(("At the threshold", lines["Threshold"], dot))
    points = ((name, *pair) for name, each in lines.items() for pair in zip(*each, strict=True))
    numbers = as_columns(("curve", "false_positive_rate", "sensitivity"), points)
    with journal_figure(stem, numbers, **roc_room(len(curves))) as axes:
        axes.fill_between(RATES, low, high, color=BLUE, alpha=0.15, linewidth=0)
        draw_rocs(axes, curves)
    return "ROC curves. The band is the model's 95% interval, by a bootstrap of patients."


def _calibration(stem: Path, evaluation: Evaluation) -> str:
    scored, line = evaluation.outcomes.scored(), evaluation.calibration
    bins = calibration_bins(scored.table.labels, scored.scores, scored.table.patient_ids)
    rows = [(score, count, *_three(share)) for score, count, share in bins]
    numbers = as_columns(("mean_score", "nodules", "share_malignant", "low", "high"), rows)
    scores, _, shares, low, high = numbers.values()
    with journal_figure(stem, numbers, height=3.15, margins=MARGINS) as axes:
        axes.vlines(scores, low, high, color=BLUE, linewidth=0.8)
        axes.plot(scores, shares, "o-", color=BLUE)
        if not line:
            axes.set(xlabel="Mean score", ylabel="Share labelled malignant")
            axes.set(ylim=LIMITS, yticks=TICKS)
            axes.locator_params("x", nbins=5)
            return "Labels by score, with 95% intervals. This model's score is not a probability."
        unit_square(axes, "Predicted probability", "Share labelled malignant", diagonal=True)
        stated = {"Slope": line.slope, "Intercept": line.intercept}
        text = "\n".join(f"{name} {each:.2f}" for name, each in stated.items() if each)
        # A model that predicts too little lies above the diagonal, where the text would be.
        is_above = bool(line.intercept and line.intercept.value > 0)
        place = (1, 0.01, "right", "bottom") if is_above else (0.01, 1, "left", "top")
        axes.text(*place[:2], text, ha=place[2], va=place[3], fontsize=7)
    caption = "Calibration, with 95% intervals. A calibrated score follows the dotted line."
    return caption + ("" if line.slope else " There is no slope, as the classes do not overlap.")


def _decision_curve(stem: Path, evaluation: Evaluation) -> str:
    scored = evaluation.outcomes.scored()
    labels, is_probability = scored.table.labels, evaluation.calibration is not None
    curves = {}
    for name, own, _, colour in _models(evaluation):
        # The clinical model is logistic, and one threshold would make it look worse than it is.
        risks = own.own_scores if is_probability or name.lower() == CLINICAL else own.positive
        known = ~np.isnan(own.scores)
        curves[name] = net_benefit(labels[known], risks[known], PERCENTS), colour
    everyone = net_benefit(labels, np.ones(len(labels)), PERCENTS)
    numbers = {"threshold": PERCENTS, **{name.lower(): line for name, (line, _) in curves.items()}}
    numbers |= {"all": everyone, "none": 0 * PERCENTS}
    with journal_figure(stem, numbers, height=2.9, margins=(0.62, MARGINS[1])) as axes:
        for (name, (line, colour)), dashes in zip(curves.items(), DASHES, strict=False):
            axes.plot(PERCENTS, line, color=colour, linestyle=dashes, label=name)
        axes.plot(PERCENTS, everyone, color=GREY, linestyle=DASHES[4], label="Act on all")
        axes.plot((0, 1), (0, 0), color="black", linestyle=DASHES[3], label="Act on none")
        axes.set(xlabel="Threshold probability", ylabel="Net benefit", xlim=LIMITS, xticks=TICKS)
        axes.set_ylim(-0.15 * labels.mean(), 1.4 * labels.mean())
        axes.locator_params("y", nbins=5, steps=(1, 2, 5))
        axes.legend(loc="upper right", ncols=2)
    source = "" if is_probability else " A score that is no probability counts as yes or no."
    return f"Decision curve, at this cohort's prevalence of {labels.mean():.1%}.{source}"


def _predictive_values(stem: Path, evaluation: Evaluation) -> str:
    overall, stated = evaluation.overall, evaluation.prevalence
    assert overall.sensitivity
    assert overall.specificity
    assert stated
    prevalences = np.unique([*PERCENTS, stated]).tolist()
    pairs = (predictive_values(overall.sensitivity, overall.specificity, p) for p in prevalences)
    rows = [(p, *_three(a), *_three(b)) for p, (a, b) in zip(prevalences, pairs, strict=True)]
    names = [name + part for name in ("ppv", "npv") for part in ("", "_low", "_high")]
    numbers = as_columns(("prevalence", *names), rows)
    styles = (("ppv", evaluation.ppv, BLUE, "-"), ("npv", evaluation.npv, VERMILION, DASHES[1]))
    with journal_figure(stem, numbers, height=3.0, margins=(MARGINS[0], 0.85)) as axes:
        for name, value, colour, dashes in (each for each in styles if each[1]):
            band = numbers[f"{name}_low"], numbers[f"{name}_high"]
            axes.fill_between(prevalences, *band, color=colour, alpha=0.15, linewidth=0)
            label = f"{name.upper()} at {100 * stated:.3g}%: {value:.1%}"
            axes.plot(prevalences, numbers[name], color=colour, linestyle=dashes, label=label)
        axes.plot((stated, stated), LIMITS, color=GREY, linestyle=DASHES[3], linewidth=0.8)
        unit_square(axes, "Prevalence", "Predictive value")
        axes.figure.legend(loc="lower center")
    return "PPV and NPV at the model's threshold, with 95% intervals, by prevalence."


def _models(evaluation: Evaluation) -> list[tuple[str, Outcomes, Estimate | None, str]]:
    """The name, outcomes, AUC and colour of the model and of its parts, on its scored nodules."""
    rows, parts = ~np.isnan(evaluation.outcomes.scores), evaluation.parts
    name = "Combined" if parts else "Model"
    return [(name, evaluation.outcomes.rows(rows), evaluation.overall.auc, BLUE)] + [
        (name.capitalize(), part.outcomes.rows(rows), part.performance.auc, colour)
        for (name, part), colour in zip(parts.items(), COLOURS[3:], strict=False)
        if part.performance.auc
    ]


def _three(estimate: Estimate | None) -> tuple[float, ...]:
    return estimate.three if estimate else (np.nan,) * 3
