"""The study's learning curves and ROC curves."""

from dataclasses import dataclass

import numpy as np

from nodulekit.evaluation.augmentation.intervals import LogFit, log_fit, mean_of_known, t_interval
from nodulekit.evaluation.augmentation.results import ROC_GRID, Results
from nodulekit.evaluation.augmentation.settings import (
    EARLY_ONLY,
    HARMONIZED,
    SIZE_ALONE,
    UNHARMONIZED,
)
from nodulekit.evaluation.statistics import Estimate
from nodulekit.harmonization.settings import ROBUST
from nodulekit.reports.figures import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PAGE_INCHES,
    VERMILION,
    draw_rocs,
    drawing,
    embed,
    roc_room,
)

STYLES = {
    ROBUST: ("#CC79A7", "-"),
    "collective": (VERMILION, "-"),
    "covariate": (BLUE, "-"),
    "separate": (GREEN, "-"),
    UNHARMONIZED: (ORANGE, "-"),
    EARLY_ONLY: (GREY, "--"),
    SIZE_ALONE: ("black", ":"),
}


@dataclass(frozen=True)
class LearningCurve:
    """For each fraction: the mean AUC, its t interval, and the trials that have a model."""

    means: list[float]
    intervals: list[Estimate | None]
    trials: list[int]
    fit: LogFit | None


def learning_curves(results: Results) -> dict[str, LearningCurve]:
    curves = {}
    for arm in (*HARMONIZED, UNHARMONIZED):
        aucs = [results.by_trial(arm, "auc", percent) for percent in results.settings.fractions]
        means = [float(mean_of_known(each)) for each in aucs]
        trials = [int((~np.isnan(each)).sum()) for each in aucs]
        fit = log_fit(results.settings.fractions, means)
        curves[arm] = LearningCurve(means, [t_interval(each) for each in aucs], trials, fit)
    return curves


def learning_figure(results: Results, curves: dict[str, LearningCurve]) -> str:
    percents = np.array(results.settings.fractions)
    with drawing(2.7, PAGE_INCHES, 1, len(curves), sharey=True) as axes:
        for plot, (arm, curve) in zip(axes, curves.items(), strict=True):
            colour = STYLES[arm][0]
            plot.plot(percents, curve.means, "o", color=colour, markersize=4)
            for percent, interval in zip(percents, curve.intervals, strict=True):
                if interval:
                    plot.vlines(percent, interval.low, interval.high, color=colour, linewidth=1)
            if curve.fit:
                fitted = percents[np.array(curve.trials) > 0]
                grid = np.linspace(fitted[0], fitted[-1], 100)
                plot.plot(
                    grid, curve.fit.intercept + curve.fit.slope * np.log(grid), "-", color=colour
                )
            for baseline in (EARLY_ONLY, SIZE_ALONE):
                if auc := results.aucs.get(baseline):
                    tint, dashes = STYLES[baseline]
                    plot.axhline(
                        auc.value, color=tint, linestyle=dashes, linewidth=1, label=baseline
                    )
            fit = f"\nR² {curve.fit.r_squared:.2f}" if curve.fit else ""
            plot.set_title(arm + fit)
            plot.set_xlim(0, 105)
            plot.set_xlabel("Later scans (%)")
        axes[0].set_ylabel("AUC on early scans")
        lines, names = axes[0].get_legend_handles_labels()
        if lines:
            plot.figure.legend(lines, names, loc="outside lower center", ncols=2)
        return embed(plot.figure)


def roc_figure(results: Results) -> str:
    curves = [
        (arm, ([0, *ROC_GRID], [0, *curve]), {"color": STYLES[arm][0], "linestyle": STYLES[arm][1]})
        for arm in results.arms
        if (curve := results.mean_roc(arm)) is not None
    ]
    with drawing(**roc_room(len(curves))) as axes:
        draw_rocs(axes, curves)
        return embed(axes.figure)
