"""A model's figures on a labelled cohort, each with its interval and beside size alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nodulekit.evaluation.auc import delong_p_value
from nodulekit.evaluation.metrics import Confusion, slice_index, weighted_aucs
from nodulekit.evaluation.outcomes import Outcomes
from nodulekit.evaluation.statistics import (
    Estimate,
    bootstrap_interval,
    bootstrap_intervals,
    exact_interval,
)
from nodulekit.imaging.volume import Floats
from nodulekit.models.training_range import sizes_mm

SIZE_BANDS_MM = (6, 15, 30)
CALIBRATION_BINS = 8
MIN_NODULES_A_BIN = 10
MAX_GROUPS = 12


@dataclass(frozen=True)
class Performance:
    """Of the nodules that have a score. A figure that these do not define is None."""

    nodules: int
    patients: int
    unscored: int
    without_size: int
    confusion: Confusion
    auc: Estimate | None
    size_auc: Estimate | None
    auc_minus_size: Estimate | None
    delong_p_against_size: float | None
    sensitivity: Estimate | None
    specificity: Estimate | None
    accuracy: Estimate | None
    balanced_accuracy: Estimate | None
    f1: Estimate | None
    slice_index: Estimate | None = None


def performance(outcomes: Outcomes, seed: int) -> Performance:
    scored = outcomes.scored()
    labels, scores, sizes = scored.table.labels, scored.scores, sizes_mm(scored.table)
    sized, said, shares = ~np.isnan(sizes), scored.positive, scored.slice_shares
    confusion = Confusion.of(labels, said)

    def auc_where_sized(values: Floats, weights: Floats) -> Floats:
        return weighted_aucs(labels[sized], values[sized], weights[:, sized])

    def f1(weights: Floats) -> Floats:
        both = weights @ (labels + said)
        return 2 * (weights @ (labels * said)) / np.where(both > 0, both, np.nan)

    statistics: dict[str, Callable[[Floats], Floats]] = {
        "auc": lambda weights: weighted_aucs(labels, scores, weights),
        "size_auc": lambda weights: auc_where_sized(sizes, weights),
        "auc_minus_size": lambda w: auc_where_sized(scores, w) - auc_where_sized(sizes, w),
        # The AUC of a yes-or-no score is the mean of its sensitivity and specificity.
        "balanced_accuracy": lambda weights: weighted_aucs(labels, said, weights),
        "f1": f1,
    }
    if shares is not None:
        statistics["slice_index"] = lambda w: slice_index(labels, shares, w)
    intervals = bootstrap_intervals(list(statistics.values()), scored.table.patient_ids, seed)
    return Performance(
        nodules=len(labels),
        patients=len(set(scored.table.patient_ids)),
        unscored=len(outcomes.scores) - len(labels),
        without_size=int((~sized).sum()),
        confusion=confusion,
        delong_p_against_size=delong_p_value(labels[sized], scores[sized], sizes[sized]),
        sensitivity=exact_interval(confusion.true_positive, confusion.positives),
        specificity=exact_interval(confusion.true_negative, confusion.negatives),
        accuracy=exact_interval(confusion.true_positive + confusion.true_negative, len(labels)),
        **dict(zip(statistics, intervals, strict=True)),
    )


def subgroups(outcomes: Outcomes) -> dict[str, dict[str, NDArray[np.bool_]]]:
    """The rows of each stage, size band and scanner, under a heading for each kind."""
    table, sizes = outcomes.table, sizes_mm(outcomes.table)
    low, middle, high = SIZE_BANDS_MM
    groups = {
        "size": {
            f"under {low} mm": sizes < low,
            f"{low} to {middle} mm": (sizes >= low) & (sizes <= middle),
            f"over {middle} to {high} mm": (sizes > middle) & (sizes <= high),
            f"over {high} mm": sizes > high,
        }
    }
    for column in ("stage", "manufacturer", "model"):
        cells = table.cells(column)
        names, counts = np.unique(cells, return_counts=True)
        if (names != "").any():
            common = sorted(names[np.argsort(-counts, kind="stable")[:MAX_GROUPS]].tolist())
            groups[column] = {name or "unknown": cells == name for name in common}
    return {
        kind: present
        for kind, each in groups.items()
        if (present := {name: rows for name, rows in each.items() if rows.any()})
    }


def calibration(outcomes: Outcomes) -> list[tuple[float, Estimate]]:
    """(mean score, share that is malignant) for bins of about equal counts. Ties share a bin."""
    scored = outcomes.scored()
    count = min(CALIBRATION_BINS, max(2, len(scored.scores) // MIN_NODULES_A_BIN))
    edges = np.quantile(scored.scores, np.arange(1, count) / count)
    bins, points = np.searchsorted(edges, scored.scores), []
    for each in np.unique(bins):
        labels = scored.table.labels[bins == each]
        if share := exact_interval(int(labels.sum()), len(labels)):
            points.append((float(scored.scores[bins == each].mean()), share))
    return points


def brier_score(outcomes: Outcomes, seed: int) -> Estimate | None:
    """The mean squared error of scores that are meant as probabilities."""
    scored = outcomes.scored()
    errors = (scored.scores - scored.table.labels) ** 2
    return bootstrap_interval(
        lambda weights: weights @ errors / weights.sum(axis=1), scored.table.patient_ids, seed
    )
