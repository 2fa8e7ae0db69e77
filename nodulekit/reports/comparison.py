"""The report of `compare`, and its figures."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.evaluation.comparison import Comparison
from nodulekit.evaluation.metrics import roc_points
from nodulekit.evaluation.statistics import BOOTSTRAP_DRAWS
from nodulekit.reports.figures import BLUE, GREY, journal_figure, literal, picture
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
    curves, labels = {}, []
    for each in comparison.scores:
        known = np.isfinite(each.values)
        curves[each.name] = roc_points(comparison.labels[known], each.values[known])
        fewer = "" if known.all() else f", n = {known.sum()}"
        labels.append(f"{_label(each.name)}: {comparison.aucs[each.name].value:.3f}{fewer}")
    false, true = map(np.concatenate, zip(*curves.values(), strict=True))
    names = [name for name, (rates, _) in curves.items() for _ in rates]
    numbers: dict[str, Any] = {
        "result": names,
        "false_positive_rate": false,
        "true_positive_rate": true,
    }
    with journal_figure(stem, numbers, height=3.2, margins=(0.5, 0.42)) as axes:
        axes.plot([0, 1], [0, 1], color="#D1D5DB", linewidth=0.6, linestyle="-")
        lines = [axes.plot(*curve)[0] for curve in curves.values()]
        axes.set(xlim=(-0.01, 1), ylim=(0, 1.01))
        axes.set(xlabel="1 \N{MINUS SIGN} specificity", ylabel="Sensitivity")
        axes.legend(lines, labels, loc="lower right", title="AUC", alignment="left")
    return picture(stem)


def _differences(stem: Path, comparison: Comparison) -> str:
    pairs = comparison.pairs
    value, low, high = np.array(
        [(p.difference.value, p.difference.low, p.difference.high) for p in pairs]
    ).T
    numbers = {"first": [p.first for p in pairs], "second": [p.second for p in pairs]}
    numbers |= {"difference": value, "low": low, "high": high}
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
