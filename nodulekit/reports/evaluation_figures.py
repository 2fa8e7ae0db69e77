"""One evaluation's figures for a journal. Each function saves one, and returns its caption."""

from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.evaluation.metrics import roc_points, weighted_sensitivities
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
    VERMILION,
    journal_figure,
    picture,
)
from nodulekit.reports.findings import EVALUATION_FIGURES, TEST_PREFIX

RATES = np.linspace(0, 1, 101)
PERCENTS = np.arange(1, 100) / 100
LIMITS, TICKS = (-0.02, 1.02), (0, 0.25, 0.5, 0.75, 1)
MARGINS = (0.56, 0.42)
SQUARE: dict[str, Any] = {"height": 3.15, "margins": MARGINS}
_COVERING: dict[str, Any] = {"frameon": True, "framealpha": 1, "edgecolor": "none"}


def write_evaluation_figures(
    folder: Path, evaluation: Evaluation, seed: int
) -> list[dict[str, str]]:
    """The name, picture and caption of each. There are none without both classes."""
    if evaluation.overall.auc is None:
        return []
    prefix = TEST_PREFIX if evaluation.kind == "test" else ""
    stems = roc, calibration, decision, values = [folder / (prefix + n) for n in EVALUATION_FIGURES]
    captions = (
        _roc(roc, evaluation, seed),
        _calibration(calibration, evaluation),
        _decision_curve(decision, evaluation),
        _predictive_values(values, evaluation),
    )
    return [
        {"name": stem.name, "src": picture(stem), "caption": caption}
        for stem, caption in zip(stems, captions, strict=True)
    ]


def _roc(stem: Path, evaluation: Evaluation, seed: int) -> str:
    scored, overall = evaluation.outcomes.scored(), evaluation.overall
    labels, scores, sizes = scored.table.labels, scored.scores, sizes_mm(scored.table)
    draws = bootstrap_patients(
        lambda weights: weighted_sensitivities(labels, scores, weights, RATES),
        scored.table.patient_ids,
        seed,
    )
    low, high = np.quantile(draws[1:][~np.isnan(draws[1:]).any(axis=1)], TAILS, axis=0)
    early = scored.table.cells("stage") == "early"
    wanted = (
        ("Model", slice(None), scores, overall.auc, BLUE),
        ("Early scans", early, scores, evaluation.early and evaluation.early.auc, GREEN),
        ("Size alone", ~np.isnan(sizes), sizes, overall.size_auc, "black"),
        *(
            (name.capitalize(), ~np.isnan(own), own, part.performance.auc, colour)
            for (name, part), colour in zip(evaluation.parts.items(), COLOURS[3:], strict=False)
            for own in [part.outcomes.scores[~np.isnan(evaluation.outcomes.scores)]]
        ),
    )
    curves = {
        name: (roc_points(labels[rows], values[rows]), auc, colour)
        for name, rows, values, auc, colour in wanted
        if auc
    }
    assert overall.sensitivity
    assert overall.specificity
    point = [1 - overall.specificity.value], [overall.sensitivity.value]
    lines: dict[str, Any] = {name: points for name, (points, *_) in curves.items()}
    lines |= {"Model, lower limit": (RATES, low), "Model, upper limit": (RATES, high)}
    lines["Threshold"] = point
    rows = [(name, *pair) for name, each in lines.items() for pair in zip(*each, strict=True)]
    numbers = _columns(("curve", "false_positive_rate", "sensitivity"), rows)
    with journal_figure(stem, numbers, **SQUARE) as axes:
        axes.fill_between(RATES, low, high, color=BLUE, alpha=0.15, linewidth=0)
        for (name, (points, auc, colour)), dashes in zip(curves.items(), DASHES, strict=False):
            axes.plot(*points, color=colour, linestyle=dashes, label=f"{name}: {auc:.2f}")
        axes.plot(*point, "o", color=VERMILION, markersize=5, label="At the threshold")
        _unit_square(axes, "1 \N{MINUS SIGN} specificity", "Sensitivity", diagonal=True)
        axes.legend(loc="lower right", title="AUC (95% CI)", title_fontsize=7, **_COVERING)
    return "ROC curves. The band is the model's 95% interval, by a bootstrap of patients."


def _calibration(stem: Path, evaluation: Evaluation) -> str:
    scored, line = evaluation.outcomes.scored(), evaluation.calibration
    bins = calibration_bins(scored.table.labels, scored.scores, scored.table.patient_ids)
    rows = [(score, count, *_three(share)) for score, count, share in bins]
    numbers = _columns(("mean_score", "nodules", "share_malignant", "low", "high"), rows)
    scores, _, shares, low, high = numbers.values()
    with journal_figure(stem, numbers, **SQUARE) as axes:
        axes.vlines(scores, low, high, color=BLUE, linewidth=0.8)
        axes.plot(scores, shares, "o-", color=BLUE)
        if not line:
            axes.set(xlabel="Mean score", ylabel="Share labelled malignant")
            axes.set(ylim=LIMITS, yticks=TICKS)
            return "Labels by score, with 95% intervals. This model's score is not a probability."
        _unit_square(axes, "Predicted probability", "Share labelled malignant", diagonal=True)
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
    model = net_benefit(labels, scored.scores if is_probability else scored.positive, PERCENTS)
    everyone = net_benefit(labels, np.ones(len(labels)), PERCENTS)
    numbers = {"threshold": PERCENTS, "model": model, "all": everyone, "none": 0 * PERCENTS}
    with journal_figure(stem, numbers, height=2.6, margins=(0.62, MARGINS[1])) as axes:
        axes.plot(PERCENTS, model, color=BLUE, label="Model")
        axes.plot(PERCENTS, everyone, color=VERMILION, linestyle=DASHES[1], label="Act on all")
        axes.plot((0, 1), (0, 0), color="black", linestyle=DASHES[3], label="Act on none")
        axes.set(xlabel="Threshold probability", ylabel="Net benefit", xlim=LIMITS, xticks=TICKS)
        axes.set_ylim(-0.15 * labels.mean(), 1.35 * labels.mean())
        axes.locator_params("y", nbins=5, steps=(1, 2, 5))
        axes.legend(loc="upper right")
    source = "" if is_probability else " It uses the model's yes-or-no prediction."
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
    numbers = _columns(("prevalence", *names), rows)
    styles = (("ppv", evaluation.ppv, BLUE, "-"), ("npv", evaluation.npv, VERMILION, DASHES[1]))
    with journal_figure(stem, numbers, height=3.0, margins=(MARGINS[0], 0.85)) as axes:
        for name, value, colour, dashes in (each for each in styles if each[1]):
            band = numbers[f"{name}_low"], numbers[f"{name}_high"]
            axes.fill_between(prevalences, *band, color=colour, alpha=0.15, linewidth=0)
            label = f"{name.upper()} at {100 * stated:.3g}%: {value:.1%}"
            axes.plot(prevalences, numbers[name], color=colour, linestyle=dashes, label=label)
        axes.plot((stated, stated), LIMITS, color=GREY, linestyle=DASHES[3], linewidth=0.8)
        _unit_square(axes, "Prevalence", "Predictive value")
        axes.figure.legend(loc="lower center")
    return "PPV and NPV at the model's threshold, with 95% intervals, by prevalence."


def _unit_square(axes: Any, across: str, up: str, diagonal: bool = False) -> None:
    if diagonal:
        axes.plot((0, 1), (0, 1), color=GREY, linestyle=DASHES[3], linewidth=0.8)
    axes.set(xlabel=across, ylabel=up, xlim=LIMITS, ylim=LIMITS, xticks=TICKS, yticks=TICKS)


def _three(estimate: Estimate | None) -> tuple[float, ...]:
    return (estimate.value, estimate.low, estimate.high) if estimate else (np.nan,) * 3


def _columns(names: tuple[str, ...], rows: list[Any]) -> dict[str, tuple[Any, ...]]:
    return dict(zip(names, zip(*rows, strict=True), strict=True))
