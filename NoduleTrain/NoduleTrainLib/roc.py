"""The ROC curves of a result, from its files, so that a deleted chart can be drawn again."""

from pathlib import Path
from typing import Any

import numpy as np

from nodulekit.cohort.tables.csv_files import read_rows
from nodulekit.commands.result import Result
from nodulekit.evaluation.metrics import roc_points
from nodulekit.features.table import LABELS
from nodulekit.scene.plots import COLOURS, Series, draw_chart, set_ranges

SIZE_ALONE = "Size alone"
CURVE_FILES = {"study": "roc.csv", "compare": "figures/roc.csv"}


def roc_curves(result: Result) -> list[Series]:
    folder = Path(result.out)
    if file := CURVE_FILES.get(result.command):
        points: dict[str, list[list[float]]] = {}
        for row in read_rows(folder / file):
            point = [float(row["false_positive_rate"]), float(row["true_positive_rate"])]
            points.setdefault(row.get("result") or row["arm"].capitalize(), []).append(point)
        return [_curve(name, *np.transpose(each)) for name, each in points.items()]
    # A test set of the user's own comes first, as it does in the report.
    is_test = any(figure.evaluation == "test" for figure in result.figures)
    rows = read_rows(folder / ("test_predictions.csv" if is_test else "cv_predictions.csv"))
    curves = []
    for name, column in (("Test set" if is_test else "Model", "score"), (SIZE_ALONE, "size_mm")):
        known = [row for row in rows if row["label"] and row["score"] and row[column]]
        labels = [LABELS.index(row["label"]) for row in known]
        if len(set(labels)) == len(LABELS):
            curves.append(_curve(name, *roc_points(labels, [float(r[column]) for r in known])))
    return curves


def draw_roc(chart: Any, curves: list[Series], title: str) -> None:
    draw_chart(chart, curves, title, "1 - specificity", "Sensitivity")
    set_ranges(chart, (0, 1), (0, 1.01))


def _curve(name: str, false_rates: Any, true_rates: Any) -> Series:
    if name == SIZE_ALONE:
        return Series(name, false_rates, true_rates, dashed=True, colour=COLOURS[-1])
    return Series(name, false_rates, true_rates)
