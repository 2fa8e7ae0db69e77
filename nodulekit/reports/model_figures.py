"""What a linear model has learned: its coefficients, its odds ratios and its nomogram."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.evaluation.odds_ratios import OddsRatio, odds_ratios
from nodulekit.features.table import FeatureTable
from nodulekit.models.model import Model
from nodulekit.reports.figures import BLUE, GREY, VERMILION, journal_figure, literal, picture
from nodulekit.reports.nomogram import CHARACTER_INCHES, Nomogram, write_nomogram

PLOT_INCHES, ROW_INCHES = 2.6, 0.17


def model_figures(folder: Path, model: Model, training: FeatureTable | None) -> dict[str, Any]:
    """Write those that the family has, and return what model_figures.html shows."""
    shown: dict[str, Any] = {"coefficients": None, "ratios": None}
    if training is None:
        return shown
    if coefficients := model.classifier.lasso_coefficients():
        _write_coefficients(folder / "coefficients", coefficients)
        shown["coefficients"] = picture(folder / "coefficients")
    if linear := model.classifier.log_odds():
        scored = model.score(training)
        rows = scored.table.with_columns({"label": training.column("label")})
        rows = rows.rows((rows.labels >= 0) & ~np.isnan(scored.scores))
        shown["ratios"] = odds_ratios(linear[0], model.clinical, rows)
        _write_odds_ratios(folder / "odds_ratios", shown["ratios"])
        write_nomogram(folder / "nomogram", Nomogram.of(*linear, model.clinical, rows))
        shown |= {name: picture(folder / name) for name in ("odds_ratios", "nomogram")}
    return shown


def _write_coefficients(stem: Path, coefficients: Mapping[str, float]) -> None:
    names = sorted(coefficients, key=lambda name: -abs(coefficients[name]))
    values = [coefficients[name] for name in names]
    with journal_figure(stem, {"feature": names, "coefficient": values}, **_room(names)) as axes:
        colours = [VERMILION if value > 0 else BLUE for value in values]
        axes.barh(range(len(names)), values, height=0.7, color=colours)
        _label(axes, names, 0, "Coefficient, per standard deviation")


def _write_odds_ratios(stem: Path, ratios: Sequence[OddsRatio]) -> None:
    refitted = [each.refitted for each in ratios]
    value, low, high = np.array([e.three if e else [np.nan] * 3 for e in refitted]).T
    numbers: dict[str, Any] = {
        "feature": [each.name for each in ratios],
        "unit": [each.per for each in ratios],
        "odds_ratio": [each.in_model for each in ratios],
        "unpenalized_odds_ratio": value.tolist(),
        "low": low.tolist(),
        "high": high.tolist(),
    }
    names = [f"{each.name}, {each.per.partition(' (')[0]}" for each in ratios]
    with journal_figure(stem, numbers, **_room(names)) as axes:
        rows = range(len(names))
        axes.hlines(rows, low, high, color=GREY, linewidth=1)
        axes.plot(value, rows, "|", color=GREY, markersize=5)
        axes.plot(numbers["odds_ratio"], rows, "o", color=BLUE)
        # Without a penalty, related features have limits in the millions.
        least, most = min(1, *numbers["odds_ratio"]), max(1, *numbers["odds_ratio"])
        left = max(np.nanmin([least, *low]), least / 4) / 1.2
        right = min(np.nanmax([most, *high]), most * 4) * 1.2
        step = 2.0 ** np.ceil(np.log2(right / left) / 6)
        ticks = step ** np.arange(-6, 7)
        axes.set_xscale("log")
        axes.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
        axes.minorticks_off()
        axes.set_xlim(left, right)
        _label(axes, names, 1, "Odds ratio")


def _room(names: Sequence[str]) -> dict[str, Any]:
    left = CHARACTER_INCHES * max(map(len, names)) + 0.2
    height = ROW_INCHES * len(names) + 0.7
    return {"height": height, "width": left + PLOT_INCHES, "margins": (left, 0.45)}


def _label(axes: Any, names: Sequence[str], no_effect: float, quantity: str) -> None:
    axes.axvline(no_effect, color=GREY, linewidth=0.6, linestyle=":")
    axes.set_yticks(range(len(names)), list(map(literal, names)), fontsize=7)
    axes.set(xlabel=quantity, ylim=(len(names) - 0.4, -0.6))
