"""A model's figures on a labelled cohort, each with its interval and beside size alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nodulekit.evaluation.auc import auc_difference, auc_interval
from nodulekit.evaluation.metrics import Confusion, slice_index
from nodulekit.evaluation.outcomes import Outcomes
from nodulekit.evaluation.statistics import (
    Estimate,
    bootstrap_interval,
    exact_interval,
    proportion,
    root_of_squares,
)
from nodulekit.models.training_range import sizes_mm

SIZE_BANDS_MM = (6, 15, 30)
MAX_GROUPS = 12


@dataclass(frozen=True)
class Performance:
    """Of the nodules that have a score. A figure that these do not define is None."""

    nodules: int
    malignant: int
    patients: int
    unscored: int
    without_size: int
    confusion: Confusion | None
    auc: Estimate | None
    size_auc: Estimate | None
    auc_minus_size: Estimate | None
    delong_p_against_size: float | None
    sensitivity: Estimate | None
    specificity: Estimate | None
    accuracy: Estimate | None
    balanced_accuracy: Estimate | None
    f1: Estimate | None
    slice_index: Estimate | None
    balanced_sensitivity: Estimate | None
    balanced_specificity: Estimate | None
    """These two hold at the balanced threshold, if the model has one."""


def performance(outcomes: Outcomes, seed: int) -> Performance:
    scored, out_of_fold = outcomes.scored(), outcomes.is_out_of_fold
    labels, scores, sizes = scored.table.labels, scored.scores, sizes_mm(scored.table)
    sized, patients, malignant = ~np.isnan(sizes), scored.table.patient_ids, labels == 1
    against_size = labels[sized], scores[sized], sizes[sized], patients[sized]
    gain = auc_difference(*against_size, seed, (out_of_fold, False))

    def share_right(said: NDArray[np.bool_] | None, rows: NDArray[np.bool_]) -> Estimate | None:
        if said is None or not scored.has_predictions:
            return None
        return proportion((said == malignant)[rows], patients[rows])

    said = scored.positive
    sensitivity, specificity = share_right(said, malignant), share_right(said, ~malignant)
    return Performance(
        nodules=len(labels),
        malignant=int(malignant.sum()),
        patients=len(set(patients)),
        unscored=len(outcomes.scores) - len(labels),
        without_size=int((~sized).sum()),
        confusion=Confusion.of(labels, said) if scored.has_predictions else None,
        auc=auc_interval(labels, scores, patients, out_of_fold),
        size_auc=auc_interval(labels[sized], sizes[sized], patients[sized]),
        auc_minus_size=gain and Estimate(*gain.three),
        delong_p_against_size=gain.p_value if gain else None,
        sensitivity=sensitivity,
        specificity=specificity,
        accuracy=share_right(said, labels >= 0),
        balanced_accuracy=sensitivity and specificity and mean_of(sensitivity, specificity),
        f1=f1_score(share_right(said, malignant | said)),
        slice_index=_slice_index(scored, seed) if scored.has_predictions else None,
        balanced_sensitivity=share_right(scored.balanced_positive, malignant),
        balanced_specificity=share_right(scored.balanced_positive, ~malignant),
    )


def mean_of(one: Estimate, other: Estimate) -> Estimate:
    value = (one.value + other.value) / 2
    below = root_of_squares(one.value - one.low, other.value - other.low)
    above = root_of_squares(one.high - one.value, other.high - other.value)
    return Estimate(value, value - below / 2, value + above / 2)


def f1_score(found: Estimate | None) -> Estimate | None:
    """From the share of true positives among the nodules that are, or are called, malignant."""
    return found and Estimate(*(2 * share / (1 + share) for share in found.three))


def _slice_index(scored: Outcomes, seed: int) -> Estimate | None:
    labels, shares, patients = scored.table.labels, scored.slice_shares, scored.table.patient_ids
    if shares is None:
        return None
    index = bootstrap_interval(lambda w: slice_index(labels, shares, w), patients, seed)
    if index and index.low == index.high:
        # No draw shows a spread, so the index is as sure as a share of the rarer class's patients.
        count = min(len(set(patients[labels == label])) for label in (0, 1))
        return exact_interval(index.value * count, count)
    return index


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


def brier_score(outcomes: Outcomes, seed: int) -> Estimate | None:
    """The mean squared error of scores that are meant as probabilities."""
    scored = outcomes.scored()
    errors = (scored.own_scores - scored.table.labels) ** 2
    return bootstrap_interval(
        lambda weights: weights @ errors / weights.sum(axis=1), scored.table.patient_ids, seed
    )
