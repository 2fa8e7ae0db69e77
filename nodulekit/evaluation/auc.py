"""The AUC with its interval, and the difference of two, for patients with several nodules."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from nodulekit.evaluation.metrics import weighted_aucs
from nodulekit.evaluation.statistics import (
    TAILS,
    Z_95,
    Estimate,
    bootstrap_interval,
    exact_interval,
    independent_count,
    root_of_squares,
)
from nodulekit.imaging.volume import Floats
from nodulekit.settings import DEFAULT_SEED

WIDENED = (
    " As the folds of a cross-validation share their training data, the variances of its AUCs and "
    "their differences were multiplied by a factor from 2 (at chance) to 1 (at an AUC of 1). "
    "An interval below 0.5 was extended to 0.5."
)
_LOG_ODDS = np.linspace(-5, 16, 211)


@dataclass(frozen=True)
class Difference(Estimate):
    """`p_value` is DeLong's, with patients as clusters. It is None where no variance shows."""

    p_value: float | None = None


def widening(auc: float, out_of_fold: bool) -> float:
    """By which the margin of an AUC from cross-validation exceeds that of fixed scores.

    Each fold's patients also train the other folds' models. That doubles the variance for a model
    that learned only noise, and adds less the stronger the model is. The curve between the two ends
    is empirical: `Tools.validation.cross_validated_auc` measures the coverage.
    """
    skill = max(2 * auc - 1, 0)
    return float(np.sqrt(2 - skill**2)) if out_of_fold else 1.0


def widened(estimate: Estimate, factor: float, lowest: float) -> Estimate:
    limits = estimate.value + factor * (np.array([estimate.low, estimate.high]) - estimate.value)
    return Estimate(estimate.value, *np.clip(limits, lowest, 1).tolist())


def auc_interval(
    labels: ArrayLike, scores: ArrayLike, patient_ids: ArrayLike, out_of_fold: bool = False
) -> Estimate | None:
    """From DeLong's variance over patients, on the logit scale. None without both classes.

    Near 0 or 1 that variance vanishes, as a bootstrap's does. So the interval always reaches as far
    as that of perfectly separated classes. `out_of_fold` scores can lie far below chance where
    there is nothing to learn, so their interval always reaches up to 0.5.
    """
    positive, patients = np.asarray(labels) == 1, np.asarray(patient_ids)
    if positive.all() or not positive.any():
        return None
    value, parts = _auc_by_patient(positive, scores, patients)
    counts = [independent_count(patients[side]) for side in (positive, ~positive)]
    surest = _limit_if_separated(*counts)
    if value in (0, 1):
        low = high = value
    elif (variance := _variance(parts)) is None or min(counts) < 2:
        # An AUC never varies more than a share of the rarer class does.
        rough = exact_interval(value * min(counts), min(counts))
        low, high = (rough.low, rough.high) if rough else (0, 1)
    else:
        margin = Z_95 * np.sqrt(variance) * widening(value, out_of_fold) / (value * (1 - value))
        low, high = special.expit(special.logit(value) + np.array([-margin, margin])).tolist()
    return Estimate(value, min(low, surest), max(high, 1 - surest, 0.5 * out_of_fold))


def auc_difference(
    labels: ArrayLike,
    scores: ArrayLike,
    other_scores: ArrayLike,
    patient_ids: ArrayLike,
    seed: int = DEFAULT_SEED,
    out_of_fold: tuple[bool, bool] = (False, False),
) -> Difference | None:
    """The first AUC minus the other on the same cases, by a bootstrap of patients."""
    one = auc_interval(labels, scores, patient_ids, out_of_fold[0])
    other = auc_interval(labels, other_scores, patient_ids, out_of_fold[1])
    if not (one and other):
        return None
    drawn = bootstrap_interval(
        lambda w: weighted_aucs(labels, scores, w) - weighted_aucs(labels, other_scores, w),
        patient_ids,
        seed,
    )
    assert drawn
    wider = max(map(widening, (one.value, other.value), out_of_fold))
    value, low, high = widened(drawn, wider, -1).three
    p_value = delong_p_value(labels, scores, other_scores, patient_ids, wider)
    # Draws show no spread for a score that separates the classes, or for a class of one patient.
    if p_value is None or {one.value, other.value} & {0.0, 1.0}:
        low = min(low, value - root_of_squares(one.value - one.low, other.high - other.value))
        high = max(high, value + root_of_squares(one.high - one.value, other.value - other.low))
    is_reversed = np.array([one.value, other.value]) < 0.5 * np.array(out_of_fold)
    if is_reversed.any():
        # The truth may be chance, which is the AUC of a constant score.
        first, second = np.where(is_reversed[:, None], 0.0, np.array([scores, other_scores]))
        if at_chance := auc_difference(labels, first, second, patient_ids, seed, out_of_fold):
            low, high = min(low, at_chance.low), max(high, at_chance.high)
            p_value = max(p_value or 0, at_chance.p_value) if at_chance.p_value else None
    return Difference(value, low, high, p_value)


def delong_p_value(
    labels: ArrayLike,
    scores: ArrayLike,
    other_scores: ArrayLike,
    patient_ids: ArrayLike | None = None,
    wider: float = 1.0,
) -> float | None:
    """DeLong's two-sided test of equal AUCs, with Obuchowski's (1997) variance for clusters.

    None with fewer than two patients in a class, or so few that no variance shows.
    """
    positive = np.asarray(labels) == 1
    patients = np.arange(len(positive)) if patient_ids is None else np.asarray(patient_ids)
    if min(len(np.unique(patients[side])) for side in (positive, ~positive)) < 2:
        return None
    (one, parts), (other, other_parts) = (
        _auc_by_patient(positive, each, patients) for each in (scores, other_scores)
    )
    if (variance := _variance(parts - other_parts)) is None:
        return 1.0 if one == other else None
    return float(2 * special.ndtr(-abs(one - other) / (wider * np.sqrt(variance))))


def _auc_by_patient(
    positive: NDArray[np.bool_], scores: ArrayLike, patient_ids: ArrayLike
) -> tuple[float, Floats]:
    """The AUC, and how far each patient moves it: a row for each class, NaN if not in it."""
    values, owner = np.asarray(scores), np.unique(patient_ids, return_inverse=True)[1]
    beats = _share_below(values[positive], values[~positive])
    is_beaten = 1 - _share_below(values[~positive], values[positive])
    auc, parts = float(beats.mean()), np.full((2, owner.max() + 1), np.nan)
    for part, side, shares in zip(parts, (positive, ~positive), (beats, is_beaten), strict=True):
        part[owner[side]] = np.bincount(owner[side], shares - auc)[owner[side]] / len(shares)
    return auc, parts


def _variance(parts: Floats) -> float | None:
    """Obuchowski's equation 4. None if it is nothing but rounding."""
    patients = np.array([*np.isfinite(parts).sum(axis=1), parts.shape[1]])
    sums = [*np.nansum(parts**2, axis=1), 2 * np.nansum(parts.prod(axis=0))]
    variance = float(patients / np.maximum(patients - 1, 1) @ sums)
    return variance if variance > 1e-24 else None


def _limit_if_separated(*counts: float) -> float:
    """The true AUC at which classes of these sizes are separated in 2.5% of cohorts.

    That is exact for exponential scores, Hanley and McNeil's model, with the rarer class the wider.
    """
    rate = min(counts) * np.exp(-_LOG_ODDS)
    log_chance = np.log(rate) + special.betaln(rate, max(counts) + 1)
    return float(special.expit(np.interp(np.log(TAILS[0]), log_chance, _LOG_ODDS)))


def _share_below(values: Floats, others: Floats) -> Floats:
    """The share of `others` below each value, a tie counting half."""
    ordered = np.sort(others)
    below = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return below / (2 * len(others))
