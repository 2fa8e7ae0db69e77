"""The report of `robustness`, and its figures."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.evaluation.robustness.agreement import GRADES, Icc, Measured, limits_of_agreement
from nodulekit.evaluation.statistics import Estimate
from nodulekit.features.names import is_anchored_feature, is_feature_name
from nodulekit.imaging.volume import Integers
from nodulekit.reports.figures import (
    BLUE,
    COLUMN_INCHES,
    GREY,
    PAGE_INCHES,
    VERMILION,
    journal_figure,
    literal,
    picture,
)
from nodulekit.reports.findings import FIGURES_FOLDER, figure_files
from nodulekit.reports.page import write_page
from nodulekit.reports.provenance import Provenance
from nodulekit.storage import remove_stale

MOST_PLOTS, PAIRS_DRAWN, WORST_SHOWN = 8, 6, 10
_PLOTS = [f"bland_altman_{number}" for number in range(1, MOST_PLOTS + 1)]


def robustness_figures(out: Path) -> list[Path]:
    return figure_files(out / FIGURES_FOLDER, ["icc", "dice", *_PLOTS])


def write_robustness_report(
    path: Path,
    measured: Measured,
    icc: Icc,
    dice: Estimate | None,
    plotted: Sequence[str],
    notes: Sequence[str],
    provenance: Provenance,
    synthetic: bool,
) -> None:
    folder, names = path.with_name(FIGURES_FOLDER), measured.repeats.names
    remove_stale(*robustness_figures(path.parent))
    falling = np.argsort(-icc.value, kind="stable")[: np.isfinite(icc.value).sum()]
    by_group = defaultdict[str, Counter[str]](Counter)
    for name, grade in zip(names, icc.grades, strict=True):
        for group in ("All features", _group_of(name)):
            by_group[group][grade] += 1
    # Perturbed copies are alike, so the first stands for all.
    pairs = list(measured.dice)[: 1 if measured.is_perturbed else PAIRS_DRAWN]
    write_page(
        "robustness.html",
        path,
        measured=measured,
        grades=list(GRADES),
        by_group=by_group,
        worst=[
            (names[at], Estimate(icc.value[at], icc.low[at], icc.high[at]))
            for at in falling[::-1][:WORST_SHOWN]
        ],
        dice=dice,
        icc_figure=_icc_figure(folder / "icc", [names[at] for at in falling], icc, falling),
        dice_figure=dice and _dice_figure(folder / "dice", measured),
        plots={
            name: _bland_altman(folder / stem, name, measured, pairs)
            for name, stem in zip(plotted, _PLOTS, strict=False)
        },
        notes=notes,
        provenance=provenance,
        synthetic=synthetic,
    )


def _group_of(name: str) -> str:
    if is_anchored_feature(name):
        return "nodule"
    return name.rpartition("_")[0] if is_feature_name(name) else "other"


def _icc_figure(stem: Path, names: Sequence[str], icc: Icc, order: Integers) -> str:
    value, low, high = icc.value[order], icc.low[order], icc.high[order]
    ranks = np.arange(1, len(order) + 1)
    numbers = {"rank": ranks, "feature": names, "icc": value, "low": low, "high": high}
    with journal_figure(stem, numbers, height=2.6, margins=(0.5, 0.42)) as axes:
        width = min(1.5, 200 / max(len(order), 1))
        axes.vlines(ranks, low, high, color="#A8CFE5", linewidth=width, label="95% interval")
        axes.plot(ranks, value, ".", color=BLUE, markersize=2 * width + 0.5, label="ICC")
        for least in list(GRADES.values())[:-1]:
            axes.axhline(least, color=GREY, linewidth=0.5, linestyle=":")
        axes.set(xlabel="Features, from the most robust", ylabel="ICC(2,1)")
        axes.set_ylim(max(np.nanmin(low, initial=0), -1), 1.01)
        axes.xaxis.get_major_locator().set_params(integer=True)
        axes.legend(loc="lower left")
    return picture(stem)


def _dice_figure(stem: Path, measured: Measured) -> str:
    labels, each = measured.labels, list(measured.dice.items())[:PAIRS_DRAWN]
    columns = {f"{labels[i]} and {labels[j]}": dice for (i, j), dice in each}
    numbers = {"case_id": measured.repeats.case_ids, **columns}
    with journal_figure(stem, numbers, height=2.6, margins=(0.5, 0.42)) as axes:
        axes.boxplot(
            [dice[~np.isnan(dice)] for dice in columns.values()],
            tick_labels=[
                str(j) if measured.is_perturbed else f"{i + 1}\N{EN DASH}{j + 1}"
                for (i, j), _ in each
            ],
            medianprops={"color": BLUE, "linewidth": 1.5},
            flierprops={"markersize": 2, "markeredgewidth": 0.5},
        )
        axes.set(ylim=(0, 1.01), ylabel="Dice")
        axes.set_xlabel("Copy, against the original" if measured.is_perturbed else "Readers")
    return picture(stem)


def _bland_altman(
    stem: Path, name: str, measured: Measured, pairs: Sequence[tuple[int, int]]
) -> str:
    repeats, labels = measured.repeats, measured.labels
    values = repeats.values[:, :, repeats.names.index(name)]
    first, second = (values[:, list(side)] for side in zip(*pairs, strict=True))
    titles = [f"{labels[j]} \N{MINUS SIGN} {labels[i].lower()}" for i, j in pairs]
    means, differences = (first + second) / 2, second - first
    numbers: dict[str, Any] = {
        "feature": [name] * means.size,
        "pair": np.repeat(titles, len(means)),
        "case_id": np.tile(repeats.case_ids, len(pairs)),
        "mean": means.T.ravel(),
        "difference": differences.T.ravel(),
    }
    columns = min(len(pairs), 3)
    rows = math.ceil(len(pairs) / columns)
    size = (2.7, COLUMN_INCHES) if columns == 1 else (0.5 + 1.8 * rows, PAGE_INCHES)
    options: dict[str, Any] = {"sharex": True, "sharey": True, "squeeze": False}
    with journal_figure(stem, numbers, *size, rows, columns, **options) as grid:
        lines = zip(*limits_of_agreement(first, second), strict=True)
        for at, (axes, (bias, low, high)) in enumerate(zip(grid.flat, lines, strict=True)):
            axes.plot(means[:, at], differences[:, at], ".", color=BLUE, alpha=0.6, markersize=3)
            for height, dashes in ((bias, "-"), (low, "--"), (high, "--")):
                axes.axhline(height, color=VERMILION, linewidth=0.8, linestyle=dashes)
            shown = (float(f"{number:.3g}") for number in (bias, low, high))
            limits = "too few values" if np.isnan(low) else "{:g} ({:g} to {:g})".format(*shown)
            axes.set_title(f"{titles[at]}\n{limits}")
        for axes in grid[:, 0]:
            axes.set_ylabel("Difference")
        grid[-1, columns // 2].set_xlabel(f"Mean of the two\n{literal(name)}")
    return picture(stem)
