"""The report of `compare`, and its figures."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.evaluation.auc import WIDENED
from nodulekit.evaluation.comparison import Comparison
from nodulekit.evaluation.metrics import roc_points
from nodulekit.evaluation.statistics import BOOTSTRAP_DRAWS
from nodulekit.reports.figures import (
    BLUE,
    GREY,
    as_columns,
    draw_rocs,
    journal_figure,
    literal,
    picture,
    roc_room,
)
from nodulekit.reports.findings import FIGURES_FOLDER, figure_files
from nodulekit.reports.page import write_page
from nodulekit.reports.provenance import Provenance
from nodulekit.storage import remove_stale

LONGEST_LABEL = 24


def comparison_figures(out: Path) -> list[Path]:
    return figure_files(out / FIGURES_FOLDER, ["roc", "differences"])


def write_comparison_report(
    path: Path,
    comparison: Comparison,
    notes: Sequence[str],
    provenance: Provenance,
    synthetic: bool,
) -> None:
    folder = path.with_name(FIGURES_FOLDER)
    remove_stale(*comparison_figures(path.parent))
    write_page(
        "comparison.html",
        path,
        comparison=comparison,
        patients=len(set(comparison.patient_ids)),
        widened=WIDENED * any(each.is_out_of_fold for each in comparison.scores),
        draws=BOOTSTRAP_DRAWS,
        roc=_roc(folder / "roc", comparison),
        forest=comparison.pairs and _differences(folder / "differences", comparison),
        notes=notes,
        provenance=provenance,
        synthetic=synthetic,
    )


def _label(name: str) -> str:
    """The middle of a long name goes, as names often differ only at their ends."""
    half = LONGEST_LABEL // 2
    return literal(name if len(name) <= LONGEST_LABEL else f"{name[:half]}…{name[1 - half :]}")


def _roc(stem: Path, comparison: Comparison) -> str:
    curves, points = list[tuple[str, Any, dict[str, Any]]](), list[tuple[str, float, float]]()
    for each in comparison.scores:
        known = np.isfinite(each.values)
        rates = roc_points(comparison.labels[known], each.values[known])
        label = f"{_label(each.name)}: AUC {comparison.aucs[each.name].value:.3f}"
        curves.append((label if known.all() else f"{label}, n = {known.sum()}", rates, {}))
        points += [(each.name, *point) for point in zip(*rates, strict=True)]
    numbers = as_columns(("result", "false_positive_rate", "true_positive_rate"), points)
    with journal_figure(stem, numbers, **roc_room(len(curves))) as axes:
        draw_rocs(axes, curves)
    return picture(stem)


def _differences(stem: Path, comparison: Comparison) -> str:
    pairs = comparison.pairs
    named = ((pair.first, pair.second, *pair.difference.three) for pair in pairs)
    numbers = as_columns(("first", "second", "difference", "low", "high"), named)
    *_, value, low, high = numbers.values()
    rows = np.arange(len(pairs))
    with journal_figure(stem, numbers, height=0.7 + 0.3 * len(pairs)) as axes:
        axes.axvline(0, color=GREY, linewidth=0.6)
        axes.hlines(rows, low, high, color=BLUE)
        axes.plot(value, rows, "o", color=BLUE)
        names = [f"{_label(p.first)}\n\N{MINUS SIGN} {_label(p.second)}" for p in pairs]
        axes.set_yticks(rows, names, fontsize=7)
        axes.set(ylim=(len(pairs) - 0.5, -0.5), xlabel="Difference in AUC")
        axes.locator_params(axis="x", nbins=4)
    return picture(stem)
